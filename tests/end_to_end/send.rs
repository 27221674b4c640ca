//! `sluza send`, in one process.

use std::io::Write;

use sluza_sandbox::Operation;

use crate::office::{Ksef, NIP, Office, Ran, sample};

#[test]
fn a_folder_goes_as_one_batch_and_sending_it_again_changes_nothing() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 25);

    let first = office.run("send --json in").exits(0).says("25 accepted");
    ksef.assert_holds(&office, &first.rows());
    assert!(ksef.sandbox.ledger().invoices.iter().all(|entry| entry.in_batch));
    let keys = [
        "id",
        "context",
        "source_id",
        "file",
        "number",
        "state",
        "ksef_number",
        "accepted_at",
        "reason_code",
        "reason",
    ];
    assert!(keys.iter().all(|key| first.rows()[0].get(key).is_some()), "{}", first.stdout);

    let calls = ksef.sandbox.calls().len();
    assert_eq!(office.run("send --json in").exits(0).stdout, first.stdout);
    assert_eq!((ksef.counts(), ksef.sandbox.calls().len()), ((25, 0), calls));
}

#[test]
fn lone_invoices_go_online_and_share_a_session_across_runs() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 2);
    for file in ["in/00000.xml", "in/00001.xml"] {
        ksef.assert_holds(&office, &office.run(&format!("send --json {file}")).exits(0).rows());
    }
    let count = |operation| ksef.sandbox.calls().iter().filter(|call| call.operation == operation).count();
    assert_eq!((count(Operation::OpenOnline), count(Operation::Send), count(Operation::RateLimits)), (1, 2, 1));
}

#[test]
fn a_bad_file_is_named_with_its_cause_and_the_rest_go_on() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write("in/a.xml", sample("A"));
    office.write("in/b.xml", &sample("B").as_bytes()[..200]);
    office.write("in/c.xml", sample("C").replace("<P_2>C</P_2>", ""));
    office.write("in/d.xml", sample("D").replace(NIP, "7010002139"));
    office.write("in/e.zip", "not an archive");
    office.write("in/.DS_Store", "");
    office.write("in/sub/f.XML", sample("F"));

    let ran = office.run("send --json in missing.xml").exits(1).says("its issuer's NIP is 7010002139");
    assert_eq!(
        ran.results(),
        ["accepted", "malformed_xml", "missing_element", "no_context", "unreadable", "accepted", "unreadable"]
    );
    assert_eq!((&ran.rows()[1]["file"], &ran.rows()[1]["state"]), (&"in/b.xml".into(), &"rejected".into()));
    assert_eq!(ksef.counts(), (2, 0));
}

#[test]
fn other_bytes_under_a_held_number_are_refused_with_the_holder() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write("1.xml", sample("FV/1"));
    office.write("2.xml", sample("FV/1").replace("T06:00:00Z", "T07:30:00Z"));
    office.write("3.xml", sample("FV/1").replace("barką", "promem"));

    let rows = office.run("send --json 1.xml 2.xml 3.xml").exits(1).rows();
    for (row, is_reexport) in [(&rows[1], true), (&rows[2], false)] {
        let reason = row["reason"].as_str().unwrap();
        assert_eq!(
            (&row["reason_code"], reason.contains("DataWytworzeniaFa")),
            (&"number_conflict".into(), is_reexport)
        );
        assert!(
            ["id", "ksef_number"]
                .iter()
                .all(|key| reason.contains(rows[0][key].as_str().unwrap()) && row["conflict"][key] == rows[0][key])
        );
    }
    assert_eq!(ksef.counts(), (1, 0));

    // A new store knows nothing, so KSeF's 440 and the hash have to tell the same.
    std::fs::remove_dir_all(office.path("data")).unwrap();
    assert_eq!(office.run("send --json 3.xml").exits(1).results(), ["number_conflict"]);
    assert_eq!(office.run("send --json 1.xml").exits(0).rows()[0]["ksef_number"], rows[0]["ksef_number"]);
}

#[test]
fn a_fixed_copy_wins_over_its_rejected_version_in_the_same_folder() {
    let ksef = Ksef::start(&["invoice_failure,times=1,code=450"]);
    let office = Office::at(&ksef.url);
    office.write("in/a.xml", sample("1"));
    office.write("in/b.xml", sample("1").replace("barką", "promem"));
    assert_eq!(
        office.run("send --json in").exits(1).says("send this file again").results(),
        ["invalid_invoice", "number_conflict"]
    );
    assert_eq!(office.run("send --json in").exits(1).results(), ["number_conflict", "accepted"]);
}

#[test]
fn sending_again_moves_an_unsent_invoice_to_the_new_context_and_mode() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 2);
    office.edit_settings(NIP, "7010002139");
    office.run("send --no-wait --mode online --context 7010002139 in").exits(0);
    office.edit_settings("7010002139", NIP);
    ksef.assert_holds(&office, &office.run("send --json --mode batch in").exits(0).rows());
    assert!(ksef.sandbox.ledger().invoices.iter().all(|entry| entry.in_batch));
}

#[test]
fn cancelling_frees_a_number_only_while_ksef_cannot_have_the_invoice() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write("a.xml", sample("1"));
    office.write("b.xml", sample("1").replace("barką", "promem"));
    office.run("send --no-wait a.xml").exits(0);
    office.run("send --no-wait b.xml").exits(1).says("to free its number, run `sluza cancel`");
    assert_eq!(office.run("cancel --json 1").exits(0).results(), ["cancelled"]);
    ksef.assert_holds(&office, &office.run("send --json b.xml").exits(0).rows());
    office.run("cancel 1").exits(1).says("KSeF has it");
    assert_eq!(ksef.counts(), (1, 0));
}

#[test]
fn a_lasting_failure_is_named_and_a_closed_pipe_hides_no_status() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url.replace("/v2", "/v3"));
    office.write_invoices("in", 1);
    office.run("send --timeout 9s in").exits(3).says("HTTP 404");

    let mut child = office.command("send missing.xml").spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn zips_and_standard_input_work() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let mut zip = zip::ZipWriter::new(std::fs::File::create(office.path("Eksport.ZIP")).unwrap());
    for (name, content) in
        [("luty/ż 1.xml", sample("1")), ("__MACOSX/._1.xml", String::new()), ("./2.xml", sample("2"))]
    {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    office.write("3.xml", sample("3"));

    let piped = |file: &str| {
        Ran::from(
            office.command("send --json -").stdin(std::fs::File::open(office.path(file)).unwrap()).output().unwrap(),
        )
    };
    assert_eq!(office.run("send --json Eksport.ZIP").exits(0).rows()[0]["file"], "Eksport.ZIP/luty/ż 1.xml");
    assert_eq!(piped("Eksport.ZIP").exits(0).results(), ["accepted"; 2]);
    assert_eq!(piped("3.xml").exits(0).results(), ["accepted"]);
    assert_eq!(ksef.counts(), (3, 0));
}

#[test]
fn no_wait_only_queues_and_a_timeout_leaves_the_rest_pending() {
    let ksef = Ksef::start(&["throttle,on=open_batch,times=1,seconds=6"]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 3);

    let queued = Ran::from(office.command("send --json --no-wait in").env_remove("KSEF_TOKEN").output().unwrap());
    assert_eq!((queued.exits(0).results(), ksef.sandbox.calls().len()), (vec!["queued".to_owned(); 3], 0));
    office.run("send --timeout 3s in").exits(3).says("waiting for the end of KSeF's 429 pause on batchSession until");
    office.run("limits").exits(0).says("paused until");
    ksef.assert_holds(&office, &office.run("send --json in").exits(0).rows());
    assert_eq!(ksef.sandbox.ledger().throttled, 1, "the pause outlived the process");
}

#[test]
fn a_batch_of_several_parts_arrives_whole() {
    use rand::{RngExt, SeedableRng};
    let ksef = Ksef::start(&["firewall_page,on=upload_part,times=1", "lose_part,skip=1,times=1"]);
    let office = Office::at(&ksef.url);
    let noise: String = rand::rngs::StdRng::seed_from_u64(1)
        .sample_iter(rand::distr::Alphanumeric)
        .take(900_000)
        .map(char::from)
        .collect();
    (0..14).for_each(|serial| {
        office.write(&format!("in/{serial}.xml"), format!("{}<!--{noise}-->", sample(&serial.to_string())))
    });

    ksef.assert_holds(&office, &office.run("send --json in").exits(0).rows());
    assert_eq!(
        ksef.sandbox.calls().iter().filter(|call| call.operation == Operation::UploadPart).count(),
        4,
        "two parts, twice"
    );
}

#[test]
fn the_contexts_own_size_limits_decide_what_is_too_large() {
    let ksef = Ksef::start(&[]);
    ksef.sandbox.set_invoice_size(NIP, 1, 4);
    let office = Office::at(&ksef.url);
    let padded = |number: &str, bytes: usize| {
        sample(number).replace("</Faktura>", &format!("<!--{}--></Faktura>", "x".repeat(bytes)))
    };
    office.write("large.xml", padded("large", 1_500_000));
    office.write("larger.xml", padded("larger", 4_500_000));

    assert_eq!(office.run("check --json large.xml").exits(1).results(), ["too_large"]);
    let sent = office.run("send --json --mode online large.xml larger.xml").exits(1).says("KSeF takes 4000000 bytes");
    assert_eq!(sent.results(), ["accepted", "too_large"]);
    assert!(ksef.sandbox.ledger().invoices[0].in_batch, "only a batch takes it");
    office.run("check large.xml").exits(0);
    let (key, node) = (office.key("erp"), office.serve());
    assert_eq!(node.submit(&key, "wait=60", padded("by HTTP", 3_500_000)).is(202)["state"], "accepted");
}

#[test]
fn a_security_block_shows_its_incident_id_and_the_details_of_a_400_stay_out_of_the_log() {
    let ksef = Ksef::start(&["security_block,on=open_online,times=1", "bad_request,on=send,skip=1"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    let invoice = node.submit(&key, "wait=60", sample("1")).is(202);
    assert_eq!(invoice["state"], "accepted");
    let incident =
        || node.get(&key, &crate::node::path_of(&invoice, "")).is(200)["incident_ids"][0].as_str().map(str::to_owned);
    crate::office::wait_until("the incident is stored", || incident().is_some());
    assert!(node.log().contains(&incident().unwrap()));
    office.run("status 1").says(&incident().unwrap());

    let refused = node.submit(&key, "wait=60", sample("2")).is(202);
    assert!(refused["reason"].as_str().unwrap().contains("The cause is a fault"));
    assert!(node.log().contains("21405") && !node.log().contains("The cause is a fault"));
}
