//! `sluza pace`, in front of the sandbox and in front of `sluza gateway`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use sluza_gateway::trial::{self, Authority, Signer};
use sluza_ksef::auth::{self, LoginStatus};
use sluza_ksef::{Client, ContextIdentifier, HttpTransport, KeyUse, PublicKeys};
use sluza_sandbox::{Operation, Rate};

use crate::dashboard::Visitor;
use crate::monitoring::metric;
use crate::node::{Node, RUNTIME, Reply, call};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, Ran, wait_until};
use crate::sandbox_process::Running;
use crate::sdk::sdk;

const CUSTOMER: &str = "/customers/97809c40-b9af-4f57-a40f-c7172b38236f/info";

fn pace(office: &Office) -> Node {
    office.start(office.command("pace --listen 127.0.0.1:0"))
}

/// Logs in at `base_url`, and returns an access token that has been refreshed once.
fn log_in(base_url: &str, nip: &str) -> String {
    use secrecy::ExposeSecret;
    let client =
        Client::new(base_url.parse().unwrap(), std::sync::Arc::new(HttpTransport::new(true).unwrap())).unwrap();
    RUNTIME.block_on(async {
        let keys = client.call(&PublicKeys::fetch(), None).await.result.unwrap();
        let challenge = client.call(&auth::challenge(), None).await.result.unwrap();
        let key = keys.newest(KeyUse::KsefTokenEncryption, challenge.timestamp).unwrap();
        let proof = auth::with_token(&ContextIdentifier::Nip(nip.into()), &"any".into(), &challenge, key).unwrap();
        let login = client.call(&proof, None).await.result.unwrap();
        let token = Some(&login.authentication_token.token);
        while client.call(&auth::status(&login, auth::StatusRoute::Original), token).await.result.unwrap()
            != LoginStatus::Succeeded
        {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        let refresh = client.call(&auth::redeem(), token).await.result.unwrap().refresh_token.token;
        client.call(&auth::refresh(), Some(&refresh)).await.result.unwrap().token.expose_secret().to_owned()
    })
}

fn get(url: &str, token: &str) -> Reply {
    call("GET", url, &[("authorization", &format!("Bearer {token}"))], "").unwrap()
}

fn retry_after(reply: &Reply) -> u64 {
    assert_eq!((reply.status, reply.headers["sluza-paced"].to_str().unwrap()), (429, "not-sent"));
    reply.headers["retry-after"].to_str().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs a Python with ksef2 in SLUZA_SDK_PYTHON"]
fn eight_sdk_processes_and_a_send_draw_no_429_with_the_proxy_and_some_without() {
    let [paced, unpaced] = [true, false].map(|is_paced| {
        let ksef = Ksef::start(&[]);
        ksef.sandbox.set_rate(NIP, "invoiceSend", Rate { per_second: 3, per_minute: 30, per_hour: 180 });
        ksef.sandbox.set_rate(NIP, "onlineSession", Rate { per_second: 2, per_minute: 30, per_hour: 120 });
        let office = Office::at(&ksef.url);
        let proxy = pace(&office);
        let folders: Vec<String> = (0..9).map(|serial| format!("in{serial}")).collect();
        folders.iter().for_each(|folder| office.write_invoices(folder, 2));
        let (url, logins) = (if is_paced { &proxy.url } else { &ksef.url }, ["token", "certificate"].iter().cycle());
        let workers =
            folders[1..].iter().zip(logins).map(|(folder, login)| sdk(&office, &[url, NIP, login, "online", folder]));
        let workers: Vec<_> = workers.map(|mut worker| worker.spawn().unwrap()).collect();
        wait_until("the workers have begun", || ksef.has_seen(Operation::OpenOnline, 1));
        office.run("send --mode online in0");
        for ran in workers.into_iter().map(|worker| Ran::from(worker.wait_with_output().unwrap())).filter(|_| is_paced)
        {
            ran.exits(0);
        }
        let ledger = ksef.sandbox.ledger();
        println!("paced: {is_paced}; {} filed, {} × 429", ledger.filed, ledger.throttled);
        (ledger.filed, ledger.throttled)
    });
    assert!(paced == (18, 0) && unpaced.1 > 0, "{paced:?} {unpaced:?}");
}

#[test]
fn a_context_is_learnt_held_to_its_own_limits_and_shown() {
    let ksef = Ksef::start(&[]);
    ksef.sandbox.set_rate(OTHER_NIP, "sessionList", Rate { per_second: 5, per_minute: 3, per_hour: 60 });
    let office = Office::at(&ksef.url);
    let proxies = [pace(&office), pace(&office)];
    let token = log_in(&proxies[0].url, OTHER_NIP);
    let list = |base_url: &str, token: &str| {
        get(&format!("{base_url}/x/../Sessions/?sessionType=Online").replace("Sessions", "sessions"), token)
    };
    assert_eq!([0, 1].map(|index| list(&proxies[index].url, &token).status), [200; 2]);
    let refused = list(&proxies[1].url, &token);
    assert!((30..=60).contains(&retry_after(&refused)));
    assert_eq!(refused.is(429)["status"]["code"], 429);

    let stranger = log_in(&ksef.url, OTHER_NIP);
    retry_after(&list(&proxies[0].url.replace("/v2", &format!("/contexts/{OTHER_NIP}/v2")), &stranger));
    assert_eq!(list(&proxies[0].url, &stranger).status, 200);
    assert_eq!(get(&proxies[0].url.replace("/v2", "/v2/../sandbox/ledger"), "").status, 404);
    assert_eq!(ksef.sandbox.ledger().throttled, 0);

    let used =
        |row: &Value| (row["group"] == "sessionList").then(|| format!("{} {}", row["context"], row["minute"]["used"]));
    let mut rows: Vec<String> = office.run("limits --json").exits(0).rows().iter().filter_map(used).collect();
    rows.sort();
    assert_eq!(rows, [format!("\"{NIP}\" 0"), format!("\"{OTHER_NIP}\" 2"), "\"unknown\" 1".to_owned()]);
    let (key, node) = (office.key("ops"), office.serve());
    wait_until("the metrics show it", || metric(&node, &key, "paced_call_wait_seconds_count", &["turned_away"]) == 2.0);
    assert!(Visitor::log_in(&node, &key).get(&format!("/contexts/{OTHER_NIP}")).text().contains("group-sessionList"));
    let stored = std::fs::read(office.path("data/sluza.db-wal")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(&token) && !proxies[0].log().contains(&token));
}

#[test]
fn a_429_pauses_everybody_a_caller_who_hangs_up_is_dropped_and_no_write_is_replayed() {
    let ksef = Ksef::start(&["throttle,on=list_sessions,times=1,seconds=3", "lose_reply,on=logout"]);
    let office = Office::at(&ksef.url);
    let proxies = [pace(&office), pace(&office)];
    let token = log_in(&proxies[0].url, NIP);
    let real = get(&format!("{}/sessions?sessionType=Online", proxies[0].url), &token);
    assert!(real.status == 429 && !real.headers.contains_key("sluza-paced"));

    let mut impatient =
        TcpStream::connect(proxies[1].url.trim_start_matches("http://").trim_end_matches("/v2")).unwrap();
    write!(
        impatient,
        "GET /v2/sessions?sessionType=Batch HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\n\r\n"
    )
    .unwrap();
    std::thread::sleep(Duration::from_millis(200));
    drop(impatient);
    assert_eq!(get(&format!("{}/sessions?sessionType=Online", proxies[1].url), &token).status, 200);

    let bearer = format!("Bearer {token}");
    let lost = call("DELETE", &format!("{}/auth/sessions/current", proxies[0].url), &[("authorization", &bearer)], "");
    assert_eq!(lost.unwrap().problem(502), "outcome_unknown");
    let calls = ksef.sandbox.calls();
    let count = |operation: Operation| calls.iter().filter(|call| call.operation == operation).count();
    assert_eq!([Operation::ListSessions, Operation::Logout].map(count), [2, 1]);
}

#[test]
fn a_pause_of_closes_still_holds_once_the_limits_give_them_a_counter() {
    let ksef =
        Ksef::start(&["throttle,on=rate_limits,times=1,seconds=1", "throttle,on=close_batch,times=1,seconds=3037"]);
    let office = Office::at(&ksef.url);
    let proxy = pace(&office);
    let (token, url) = (log_in(&ksef.url, NIP), proxy.url.replace("/v2", &format!("/contexts/{NIP}/v2")));
    let bearer = format!("Bearer {token}");
    let close = || call("POST", &format!("{url}/sessions/batch/1/close"), &[("authorization", &bearer)], "").unwrap();
    // The proxy has failed to get the limits, so this close counts as an open.
    let real = close();
    assert!(real.status == 429 && !real.headers.contains_key("sluza-paced"));

    office.write_invoices("in", 1);
    office.run("send --mode online in").exits(0);
    // The proxy reads the limits that `send` has stored at most a second later.
    std::thread::sleep(Duration::from_secs(1));
    assert!(retry_after(&close()) > 2900);
    assert!(ksef.has_seen(Operation::RateLimits, 2) && !ksef.has_seen(Operation::CloseBatch, 2));
}

#[test]
fn a_client_with_no_limiter_gets_no_429_from_the_gateway_in_either_accounting() {
    for accounting in ["exact", "apim"] {
        let (signer, office) = (Signer::ec("key"), Office::empty());
        let (authority, backend) = RUNTIME
            .block_on(async { (Authority::start(&[&signer]).await.unwrap(), trial::start_backend().await.unwrap()) });
        let settings = format!(
            "[gateway]\nlisten = '127.0.0.1:0'\nupstream = 'http://{backend}'\naccounting = '{accounting}'\n\
             named_values = {{ customer-calls = 30, customer-period = 3, identity-calls = 4, identity-period = 3 }}\n\
             authorities = [{{ issuer = '{}', audiences = ['api'] }}]",
            authority.issuer
        );
        office.write("sluza.toml", settings);
        let mut gateway = Running(office.command("gateway").spawn().unwrap());
        let mut notes = BufReader::new(gateway.0.stderr.take().unwrap()).lines();
        let direct =
            notes.find_map(|line| Some(format!("http://{}", line.unwrap().split_once("listening on ")?.1))).unwrap();
        office
            .add_settings(&format!("[pace]\nprofile = 'econnect'\nupstream = '{direct}'\nheadroom = 0\nperiod = '3s'"));
        let (proxy, token) = (pace(&office), signer.sign(&authority.claims("anna")));

        // Another program has used some of the quota, and refusals of a customer's calls use none.
        (0..10).for_each(|_| assert_eq!(get(&format!("{direct}{CUSTOMER}"), &token).status, 200));
        (0..5).for_each(|_| assert_eq!(get(&format!("{}{CUSTOMER}?status=403", proxy.url), &token).status, 403));
        std::thread::scope(|scope| {
            for (path, calls) in [(CUSTOMER, 10); 7].into_iter().chain([("/me", 3); 3]) {
                let (url, token) = (format!("{}{path}", proxy.url), &token);
                scope.spawn(move || {
                    (0..calls).for_each(|_| assert_eq!(get(&url, token).status, 200, "{accounting} {path}"))
                });
            }
        });
        let mut limits: Vec<u64> = office
            .run("limits --json")
            .exits(0)
            .rows()
            .iter()
            .map(|row| row["minute"]["limit"].as_u64().unwrap())
            .collect();
        limits.sort_unstable();
        assert_eq!(limits, [4, 30]);
    }
}
