//! Metrics, alerts, and the rules and the runbook that go with them.

use std::collections::BTreeSet;
use std::time::Duration;

use sluza_domain::alerts::AlertKind;
use sluza_sandbox::{Config, Contract, Rate};
use strum::VariantArray;

use crate::node::{Node, column, path_of};
use crate::office::{Ksef, NIP, Office, Ran, sample, sample_of, wait_until};
use crate::receiver::Receiver;

/// The sum of the series with this name whose lines hold all these words.
pub(crate) fn metric(node: &Node, key: &str, name: &str, words: &[&str]) -> f64 {
    let text = node.get(key, "/metrics").text();
    let is_wanted =
        |line: &&str| line.starts_with(&format!("sluza_{name}{{")) && words.iter().all(|word| line.contains(word));
    text.lines().filter(is_wanted).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn project_file(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn every_node_reports_what_the_ledger_saw() {
    let faults =
        ["throttle,on=send,times=1,seconds=2", "lose_reply,on=send,times=1", "invoice_failure,times=1,code=550"];
    // An older contract's log would lack the calls to rev2, which it does not know.
    let config = Config { contract: Contract::V2_10, processing_time: Duration::from_millis(100), ..Config::default() };
    let ksef = Ksef::with(config, &faults);
    let office = Office::at(&ksef.url);
    let (key, nodes) = (office.key("prometheus"), [office.serve(), office.serve()]);
    for (serial, node) in nodes.iter().enumerate() {
        node.submit(&key, "wait=60&mode=online", sample(&serial.to_string())).is(202);
    }
    office.write("3.xml", sample("3"));
    office.run("send 3.xml").exits(0);

    for node in &nodes {
        let read = |name: &str, words: &[&str]| metric(node, &key, name, words);
        let counted = || ksef.sandbox.calls().iter().filter(|call| !call.counter.is_empty()).count() as f64;
        wait_until("every call is counted", || read("ksef_calls_total", &[]) == counted());
        for (name, words, expected) in [
            ("ksef_calls_total", &["\"test\"", NIP, "\"127.0.0.1\"", "\"invoiceSend\"", "\"ok\""][..], 3.0),
            ("ksef_calls_total", &["\"throttled\""], 1.0),
            ("ksef_calls_total", &["\"unanswered\""], 1.0),
            ("retry_after_seconds_sum", &["invoiceSend"], 2.0),
            ("invoice_statuses_total", &["\"550\""], 1.0),
            ("recoveries_total", &["send_found"], 1.0),
            ("filing_seconds_bucket", &["accepted", "+Inf"], 3.0),
            ("filing_attempts_sum", &["accepted"], 4.0),
            ("limit", &["\"invoiceSend\"", "hour"], 180.0),
            ("budget_used_ratio", &["\"invoiceSend\"", "hour"], 5.0 / 162.0),
            ("queue_depth", &["\"send\""], 0.0),
        ] {
            assert_eq!(read(name, words), expected, "{name} {words:?}");
        }
    }
}

#[test]
fn a_thousand_contexts_make_few_series_and_one_cause_makes_one_alert() {
    let office = Office::at(&Ksef::start(&[]).url);
    let nips: Vec<String> = (0..1_000).map(|serial| (5_265_000_000_u64 + serial).to_string()).collect();
    office.add_settings("[credentials]\ntoken_file = 'missing'");
    office.add_settings(&nips.iter().map(|nip| format!("[[contexts]]\nnip = {nip}\n")).collect::<String>());
    nips.iter().step_by(10).for_each(|nip| office.write(&format!("in/{nip}.xml"), sample_of(nip, "1")));
    office.run("send --no-wait in").exits(0);
    let (key, node) = (office.key("prometheus"), office.serve());

    wait_until("all are blocked", || metric(&node, &key, "blocked_invoices", &[]) == 100.0);
    let text = node.get(&key, "/metrics").text();
    let labels: BTreeSet<&str> = text.split("context=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(labels.len() == 21 && text.lines().count() < 3_000, "{labels:?}");
    let sizes = || {
        let alerts = node.get(&key, "/v1/alerts").is(200);
        alerts["alerts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|alert| alert["contexts"].as_array().unwrap().len())
            .collect::<Vec<_>>()
    };
    wait_until("there are two alerts", || sizes() == [100, 1_000]);
}

#[test]
fn an_alert_fires_once_on_two_nodes_and_clears() {
    let ksef = Ksef::start(&["invoice_failure,times=2,code=470"]);
    let office = Office::at(&ksef.url);
    let receiver = Receiver::of(&office, "events = ['alert.fired', 'alert.cleared']");
    let (key, nodes) = (office.key("ops"), [office.serve(), office.serve()]);
    let blocked = ["1", "2"].map(|number| nodes[0].submit(&key, "wait=60", sample(number)).is(202));

    let fired = receiver.wait_for("alert.fired")["data"].clone();
    assert_eq!([&fired["kind"], &fired["cause"]], ["invoice_blocked", "unknown_status"]);
    assert!(fired["action"].as_str().unwrap().contains("retry"));
    assert_eq!(metric(&nodes[1], &key, "alerts", &["invoice_blocked"]), 1.0);

    blocked.iter().for_each(|invoice| drop(nodes[1].post(&key, &path_of(invoice, "/retry")).is(200)));
    assert_eq!(receiver.wait_for("alert.cleared")["data"]["id"], fired["id"]);
    let logs = nodes.map(|node| node.log()).concat();
    assert_eq!((receiver.events().len(), logs.matches("an alert fired").count()), (2, 1));
}

#[test]
fn trends_raise_their_alerts() {
    let ksef =
        Ksef::start(&["warning,on=rate_limits", "lose_request,on=send,skip=9", "firewall_page,on=list_invoices"]);
    ksef.sandbox.set_rate(NIP, "invoiceSend", Rate { per_second: 10, per_minute: 30, per_hour: 12 });
    let office = Office::at(&ksef.url);
    office.add_settings("[server.alerts]\nqueue_age = '2s'\nunknown_age = '1s'");
    office.write_invoices("in", 12);
    office.run("send --no-wait --mode online in").exits(0);
    let (key, node) = (office.key("ops"), office.serve());

    for kind in ["outcome_unknown", "queue_ageing", "budget_running_out", "ksef_notice"] {
        wait_until(kind, || column(&node.get(&key, "/v1/alerts").is(200)["alerts"], "kind").contains(&kind.to_owned()));
    }
    assert_eq!(metric(&node, &key, "unknown_outcomes", &[]), 1.0);
    assert_eq!(metric(&node, &key, "queue_depth", &["\"send\""]), 2.0);
}

#[test]
fn each_alert_has_a_rule_and_an_entry_in_the_runbook() {
    let [rules, runbook] = ["deploy/prometheus/rules.yml", "docs/runbook.md"]
        .map(|path| std::fs::read_to_string(project_file(path)).unwrap());
    for kind in AlertKind::VARIANTS.iter().map(<&str>::from) {
        assert!(runbook.contains(&format!("\n## {kind}\n")) && rules.contains(&format!("runbook.md#{kind}")), "{kind}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_rules_fire_as_they_should() {
    let ksef = Ksef::start(&["throttle,on=send,times=1,seconds=1"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("prometheus"), office.serve());
    node.submit(&key, "wait=60", sample("1")).is(202);
    wait_until("the 429 is counted", || metric(&node, &key, "retry_after_seconds_count", &[]) == 1.0);
    office.write("scrape", node.get(&key, "/metrics").body);

    let promtool = |arguments: &[&str]| {
        let scrape = std::fs::File::open(office.path("scrape")).unwrap();
        Ran::from(office.program("promtool").args(arguments).stdin(scrape).output().unwrap()).exits(0);
    };
    promtool(&["check", "metrics"]);
    promtool(&["check", "rules", &project_file("deploy/prometheus/rules.yml")]);
    promtool(&["test", "rules", &project_file("tests/prometheus/rules_test.yml")]);

    // This context has no certificate.
    let rules = std::fs::read_to_string(project_file("deploy/prometheus/rules.yml")).unwrap();
    let names = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.starts_with("sluza_"));
    let scrape = node.get(&key, "/metrics").text();
    let missing: BTreeSet<&str> = names.filter(|name| !scrape.contains(&format!("\n{name}{{"))).collect();
    assert_eq!(missing, ["sluza_certificate_expiry_timestamp_seconds"].into());
}
