//! `sluza serve` as an operator runs it: webhooks, the inbox, signals and backups.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;
use sluza_sandbox::Operation;

use crate::api::zip;
use crate::node::{column, path_of};
use crate::office::{Ksef, OTHER_NIP, Office, sample, sample_of, wait_until};
use crate::receiver::Receiver;

#[test]
fn webhooks_outlast_a_receiver_that_is_down_and_a_crash() {
    let ksef = Ksef::start(&["invoice_failure,skip=1,times=1,code=450", "invoice_failure,skip=2,times=1,code=470"]);
    let office = Office::at(&ksef.url);
    let events = "events = ['invoice.accepted', 'invoice.rejected', 'invoice.blocked']";
    let (receiver, elsewhere) = (Receiver::of(&office, events), Receiver::of(&office, "contexts = []"));
    receiver.is_down.store(true, Ordering::SeqCst);
    let (key, node) = (office.key("erp"), office.serve());
    let invoices = ["1", "2", "3"].map(|number| node.submit(&key, "wait=60", sample(number)).is(202));
    wait_until("each has failed once", || node.log().matches("a webhook failed").count() >= 3);
    office.signal(&node.process.0, "TERM");
    node.wait_for_log("stopping");
    std::thread::sleep(Duration::from_millis(500));
    drop(node);

    receiver.is_down.store(false, Ordering::SeqCst);
    let _node = office.serve();
    for (kind, invoice) in ["invoice.accepted", "invoice.rejected", "invoice.blocked"].into_iter().zip(invoices) {
        assert_eq!(receiver.wait_for(kind)["data"]["id"], invoice["id"]);
    }
    assert_eq!((receiver.events().len(), elsewhere.events().len()), (3, 0));
}

#[test]
fn the_inbox_takes_finished_files_and_writes_their_results() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.add_settings("[server]\ninbox = 'in'\ninbox_quiet_time = 1");
    office.write("in/slow.xml", &sample("slow")[..300]);
    office.write("in/Żółć 1.XML", sample("1"));
    office.write("in/bad.xml", "<Faktura/>");
    office.write("in/many.zip", zip(&[("2.xml", &sample("2")), ("3.xml", &sample("3"))]));
    office.write("in/draft.tmp", sample("draft"));
    let _node = office.serve();
    let result = |name: &str| -> Vec<Value> {
        wait_until(&format!("{name} is there"), || office.path("in").join(name).exists());
        let text = std::fs::read_to_string(office.path(format!("in/{name}.json"))).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };

    assert_eq!(result("failed/bad.xml")[0]["reason_code"], "not_an_invoice");
    let filed = Value::from([result("done/Żółć 1.XML"), result("done/many.zip")].concat());
    let upos: Vec<_> = std::fs::read_dir(office.path("in/done/upo")).unwrap().collect();
    assert_eq!(upos.len(), 1, "one batch has one UPO");
    assert_eq!(column(&filed, "jpk_marker"), ["-"; 3], "a late invoice loses its marker with its KSeF number");
    for (number, file) in column(&filed, "ksef_number").iter().zip(column(&filed, "upo_file")) {
        assert!(std::fs::read_to_string(office.path("in").join(file)).unwrap().contains(number));
    }

    office.write("in/slow.xml", sample("slow"));
    office.write("in/Żółć 1.XML", sample("1"));
    assert_eq!(result("done/slow.xml")[0]["state"], "accepted");
    assert_eq!(result("done/Żółć 1 (2).XML")[0]["id"], filed[0]["id"]);
    assert!(office.path("in/draft.tmp").exists());
    assert_eq!(ksef.counts(), (4, 0));
}

#[test]
fn every_copy_of_an_invoice_leaves_the_inbox_and_none_moves_it_to_another_context() {
    let ksef = Ksef::start(&["slow_processing,times=1,seconds=1"]);
    let office = Office::at(&ksef.url);
    office.write("revoked", "invalid");
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_file = 'revoked'"));
    office.add_settings("[server]\ninbox = 'in'\ninbox_quiet_time = 0.5");
    office.write("elsewhere.xml", sample("elsewhere"));
    office.run(&format!("send --context {OTHER_NIP} elsewhere.xml")).exits(1);

    office.write("in/elsewhere.xml", sample("elsewhere"));
    (0..300).for_each(|copy| office.write(&format!("in/{copy}.xml"), sample("1")));
    let _node = office.serve();
    wait_until("every copy is done", || (0..300).all(|copy| office.path(format!("in/done/{copy}.xml")).exists()));
    assert_eq!(office.run("status --json elsewhere").rows()[0]["context"], OTHER_NIP);
    assert_eq!(ksef.counts(), (1, 0));
}

#[test]
fn sighup_reloads_contexts_and_wrong_settings_change_nothing() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    assert_eq!(node.submit(&key, "", sample_of(OTHER_NIP, "1")).problem(422), "no_context");

    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_env = 'KSEF_TOKEN'"));
    office.signal(&node.process.0, "HUP");
    node.wait_for_log("the contexts are reloaded");
    office.add_settings("nonsense");
    office.signal(&node.process.0, "HUP");
    node.wait_for_log("the old settings stay in force");
    assert_eq!(node.submit(&key, "wait=60", sample_of(OTHER_NIP, "1")).is(202)["state"], "accepted");
}

#[test]
fn sigterm_answers_those_who_wait_and_lets_a_send_finish() {
    let ksef = Ksef::start(&["slow_reply,on=send,times=1,seconds=2"]);
    let office = Office::at(&ksef.url);
    let (key, mut node) = (office.key("till"), office.serve());
    let invoice = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| node.submit(&key, "wait=5m", sample("1")).is(202));
        wait_until("the send is in flight", || ksef.has_seen(Operation::Send, 1));
        office.signal(&node.process.0, "TERM");
        waiting.join().unwrap()
    });
    assert_eq!(node.process.0.wait().unwrap().code(), Some(0));

    assert_eq!(office.serve().get(&key, &path_of(&invoice, "?wait=60")).is(200)["state"], "accepted");
    assert!(!ksef.has_seen(Operation::ListInvoices, 1), "nothing was left unknown");
}

#[test]
fn a_backup_of_a_running_server_restores_and_files_nothing_twice() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    let before = node.submit(&key, "wait=60", sample("before")).is(202);
    office.run("backup copy.db").exits(0);
    office.run("backup copy.db").exits(2).says("exists already");
    let after = node.submit(&key, "wait=60", sample("after")).is(202);
    drop(node);

    std::fs::remove_dir_all(office.path("data")).unwrap();
    office.write("data/sluza.db", std::fs::read(office.path("copy.db")).unwrap());
    let node = office.serve();
    assert_eq!(node.get(&key, &path_of(&before, "")).is(200)["ksef_number"], before["ksef_number"]);
    assert_eq!(node.submit(&key, "wait=80", sample("after")).is(202)["ksef_number"], after["ksef_number"]);
    assert_eq!(ksef.counts().0, 2);
}

#[test]
fn a_server_stops_when_a_newer_version_has_migrated_its_store() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let mut nodes = [office.serve(), office.start(office.command("pace --listen 127.0.0.1:0"))];
    let store = rusqlite::Connection::open(office.path("data/sluza.db")).unwrap();
    store.execute_batch("INSERT INTO migrations VALUES (999)").unwrap();
    for node in &mut nodes {
        node.wait_for_log("a newer Sluza has migrated this store to format 999");
        assert_eq!(node.process.0.wait().unwrap().code(), Some(2));
    }
}
