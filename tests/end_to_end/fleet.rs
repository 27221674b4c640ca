//! Real nodes on a real PostgreSQL, with one killed, one frozen, and the database restarted.

use std::collections::BTreeSet;

use sluza_sandbox::{Config, Operation, Rate, Throttle};

use crate::node::{Node, call, column, path_of};
use crate::office::{Ksef, NIP, Office, sample, sample_of, wait_until};
use crate::postgres_server::Postgres;
use crate::receiver::Receiver;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_fleet_loses_nothing_and_files_nothing_twice() {
    let (database, ksef) = (Postgres::start("", &[]), Ksef::start(&[]));
    ksef.sandbox.set_rate(NIP, "invoiceSend", Rate { per_second: 4, per_minute: 100, per_hour: 180 });
    let office = Office::at(&ksef.url);
    office.edit_settings("[ksef]", &format!("database_url = '{}'\n[ksef]", database.new_database()));
    let receiver = Receiver::of(&office, "events = ['invoice.accepted']");
    let key = office.key("erp");
    let mut count = 0;
    // Each invoice goes to all the nodes at once.
    let mut submit = |nodes: &[&Node], mode: &str, how_many: usize| {
        for _ in 0..how_many {
            count += 1;
            let (xml, query, key) = (&sample(&count.to_string()), &format!("mode={mode}"), &key);
            let replies: Vec<_> = std::thread::scope(|scope| {
                let calls: Vec<_> =
                    nodes.iter().map(|node| scope.spawn(move || node.submit(key, query, &**xml))).collect();
                calls.into_iter().map(|call| call.join().unwrap()).collect()
            });
            assert_eq!(replies.iter().filter(|reply| reply.status == 202).count(), 1, "{replies:?}");
            assert!(replies.iter().all(|reply| reply.headers["location"] == replies[0].headers["location"]));
        }
    };
    let stall_next = |operation: Operation| {
        ksef.sandbox.add_fault(format!("slow_reply,on={operation},times=1,seconds=4").parse().unwrap());
        let seen = ksef.sandbox.calls().iter().filter(|call| call.operation == operation).count();
        let ksef = &ksef;
        move || wait_until("KSeF has acted", || ksef.has_seen(operation, seen + 1))
    };

    let (killed, in_flight) = (office.serve(), stall_next(Operation::Send));
    submit(&[&killed], "online", 4);
    in_flight();
    let frozen = office.serve();
    drop(killed);
    wait_until("the second node takes over", || ksef.counts().0 >= 2);

    let in_flight = stall_next(Operation::Send);
    submit(&[&frozen], "online", 4);
    in_flight();
    office.signal(&frozen.process.0, "STOP");
    let third = office.serve();
    submit(&[&third], "online", 2);
    wait_until("the third node takes over", || ksef.counts().0 == 10);
    office.signal(&frozen.process.0, "CONT");
    submit(&[&frozen, &third], "online", 10);

    let in_flight = stall_next(Operation::CloseBatch);
    submit(&[&frozen, &third], "batch", 20);
    in_flight();
    database.crash();
    let ready = |node: &Node| call("GET", &format!("{}/readyz", node.url), &[], "").unwrap().status;
    assert_eq!((ready(&frozen), ready(&third)), (503, 503));
    assert_eq!(third.submit(&key, "", sample("refused")).problem(503), "database_unavailable");
    database.resume();
    wait_until("the nodes are ready", || ready(&frozen) == 200 && ready(&third) == 200);

    let heard = || receiver.events().iter().map(|event| event["data"]["id"].to_string()).collect::<BTreeSet<_>>().len();
    wait_until("every invoice is announced", || heard() == 40);
    let listed = &third.get(&key, "/v1/invoices").is(200)["invoices"];
    for (number, ksef_number) in column(listed, "number").iter().zip(column(listed, "ksef_number")) {
        assert_eq!(ksef.sandbox.document(&ksef_number).unwrap(), sample(number));
    }
    assert_eq!(frozen.get(&key, &path_of(&listed[0], "/upo")).status, 200);
    assert_eq!((ksef.counts(), ksef.sandbox.ledger().throttled), ((40, 0), 0));
    for node in [&frozen, &third] {
        assert_eq!(crate::monitoring::metric(node, &key, "filing_seconds_count", &["accepted"]), 40.0);
        let visitor = crate::dashboard::Visitor::log_in(node, &key);
        for path in ["/", "/alerts", "/invoices?q=%25", &format!("/contexts/{NIP}")] {
            assert_eq!(visitor.get(path).status, 200, "{path}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn many_contexts_on_postgres_survive_lost_replies_killed_nodes_and_a_crashed_database() {
    const CONTEXTS: usize = 8;
    const ROUNDS: usize = 4;
    let faults = [
        "lose_reply,rate=0.04",
        "bad_gateway_after,on=send,rate=0.2",
        "lose_request,on=send,rate=0.1",
        "server_error_after,on=close_batch,rate=0.4",
        "lose_part,rate=0.2",
        "invoice_failure,rate=0.05",
        "throttle,rate=0.02,seconds=1",
    ];
    let (database, ksef) = (Postgres::start("", &[]), Ksef::with(Config { seed: 18, ..Config::default() }, &faults));
    let office = Office::at(&ksef.url);
    office.edit_settings("[ksef]", &format!("database_url = '{}'\n[ksef]", database.new_database()));
    let nip = |serial: usize| (5_265_000_000 + serial).to_string();
    (0..CONTEXTS).for_each(|serial| {
        office.add_settings(&format!("[[contexts]]\nnip = '{}'\ntoken_env = 'KSEF_TOKEN'", nip(serial)))
    });
    let key = office.key("erp");
    let mut nodes = [office.serve(), office.serve()];
    for round in 0..ROUNDS {
        for serial in 0..CONTEXTS * 2 {
            let (xml, mode) =
                (sample_of(&nip(serial / 2), &format!("{round}/{serial}")), ["mode=online", "mode=batch"][serial % 2]);
            wait_until("a node takes it", || nodes[serial / 2 % 2].submit(&key, mode, &*xml).status < 300);
        }
        wait_until("some have arrived", || ksef.sandbox.ledger().invoices.len() > round * 4);
        if round == 1 {
            database.crash();
            database.resume();
        } else {
            nodes[round % 2] = office.serve();
        }
    }
    ksef.sandbox.clear_faults();

    let listed = || nodes[0].get(&key, "/v1/invoices").is(200)["invoices"].as_array().unwrap().clone();
    wait_until("KSeF has all", || ksef.counts().0 == CONTEXTS * 2 * ROUNDS);
    wait_until("each has its number", || listed().iter().all(|row| row["state"] == "accepted"));
    for row in listed() {
        let [context, number, ksef_number] =
            ["context", "number", "ksef_number"].map(|field| row[field].as_str().unwrap().to_owned());
        assert_eq!(ksef.sandbox.document(&ksef_number).unwrap(), sample_of(&context, &number));
    }
    assert_eq!(ksef.sandbox.ledger().duplicates, 0);
    // A call sent before a forced 429 is known is refused too. The simulation can tell it from an ignored pause.
    let over_limit: Vec<_> =
        ksef.sandbox.calls().into_iter().filter(|call| call.throttle == Some(Throttle::OverLimit)).collect();
    assert_eq!(over_limit, []);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_that_is_moved_to_postgres_finishes_its_work_exactly_once() {
    let (server, ksef) =
        (Postgres::start("fsync = off", &[]), Ksef::start(&["slow_reply,on=close_batch,times=1,seconds=60"]));
    let (office, url) = (Office::at(&ksef.url), server.new_database());
    let key = office.key("erp");
    office.write_invoices("in", 60);
    let mut sending = crate::sandbox_process::Running(office.command("send in").spawn().unwrap());
    wait_until("the batch is closed", || ksef.has_seen(Operation::CloseBatch, 1));
    office.run(&format!("migrate --to {url}")).exits(2).says("stop it first");
    sending.0.kill().and_then(|()| sending.0.wait()).unwrap();
    office.write_invoices("later", 3);
    office.run("send later --no-wait");

    office.run(&format!("migrate --to {url}")).exits(0).says("63 invoices");
    office.run("send later").exits(2).says("moved to PostgreSQL");
    office.edit_settings("[ksef]", &format!("database_url = '{url}'\n[ksef]"));
    office.run("migrate").exits(0).says("An earlier run");
    ksef.assert_holds(&office, &office.run("send in later --json").exits(0).rows());
    assert_eq!(ksef.counts(), (63, 0));
    assert_eq!(office.serve().get(&key, "/v1/invoices").is(200)["invoices"].as_array().unwrap().len(), 63);
}
