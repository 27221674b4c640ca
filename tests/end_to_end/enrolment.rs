//! Getting, renewing and revoking KSeF's certificates.

use sluza_sandbox::Operation;

use crate::certificates::issue;
use crate::office::{Ksef, OTHER_NIP, sample_of, wait_until};
use crate::tenants::office_with_key;

const LOGIN: &str = "--certificate owner.crt --private-key owner.key";

fn enrolments(ksef: &Ksef) -> usize {
    ksef.sandbox.calls().iter().filter(|call| call.operation == Operation::Enrol).count()
}

#[test]
fn a_lost_reply_costs_no_second_certificate() {
    let ksef = Ksef::start(&["lose_reply,on=enrol,times=1"]);
    let office = office_with_key(&ksef);
    issue(&office, "owner", 700);
    office.run("certificate request").exits(1).says("this context has a token");
    office.run(&format!("certificate request {LOGIN} --timeout 0s")).exits(3);
    let issued = office.run(&format!("certificate request {LOGIN} --json")).exits(0).rows().remove(0);
    assert_eq!(enrolments(&ksef), 1);

    let [file, key, serial] =
        ["certificate", "private_key", "serial_number"].map(|name| issued[name].as_str().unwrap());
    office.edit_settings("token_env = 'KSEF_TOKEN'", &format!("certificate = '{file}'\nprivate_key = '{key}'"));
    office.run("doctor").exits(0);
    office.run(&format!("certificate revoke {serial}")).exits(2).says("still uses");
    office.run(&format!("certificate revoke {serial} --reason key_compromise")).exits(0);
    assert_eq!(office.run(&format!("certificate list --json {LOGIN}")).rows()[0]["status"], "revoked");
    office.run("doctor").exits(1);
}

#[test]
fn a_request_that_may_have_arrived_is_looked_for_and_not_repeated() {
    let ksef = Ksef::start(&["lose_request,on=enrol,times=1"]);
    let office = office_with_key(&ksef);
    issue(&office, "owner", 700);
    for _ in 0..2 {
        office.run(&format!("certificate request {LOGIN} --timeout 1s")).exits(3).says("not issued");
    }
    assert!(enrolments(&ksef) == 0 && ksef.has_seen(Operation::ListCertificates, 2));
}

#[test]
fn two_nodes_renew_a_shared_certificate_once_and_an_offline_one_can_be_added() {
    let ksef = Ksef::start(&["lose_reply,on=enrol,times=1"]);
    let office = office_with_key(&ksef);
    issue(&office, "owner", 10);
    office.run(&format!("context add 9512003457 --name Biuro {LOGIN} --check")).exits(0).says("login");
    office.run(&format!("context add {OTHER_NIP} --same-as Biuro")).exits(0).says("shared with 9512003457");
    let shown = || office.run(&format!("context show --json {OTHER_NIP}")).exits(0).rows().remove(0);
    let before = shown()["credential"].clone();
    let (key, nodes) = (office.key("erp"), [office.serve(), office.serve()]);
    wait_until("it is renewed", || shown()["credential"]["serial_number"] != before["serial_number"]);
    assert!(shown()["credential"]["valid_until"].as_str() > before["valid_until"].as_str());
    assert_eq!(nodes[1].submit(&key, "wait=60", sample_of(OTHER_NIP, "1")).is(202)["state"], "accepted");
    assert_eq!(enrolments(&ksef), 1);

    office.run("certificate request --context Biuro --type offline").exits(0).says("uses it from now on");
    assert!(nodes[0].submit(&key, "offline=true", sample_of(OTHER_NIP, "2")).is(202)["qr_certificate"].is_string());
    office.run("context remove Biuro").exits(0);
    office.run("context erase 9512003457 --confirm 9512003457").exits(1).says("shared with other contexts");
}
