//! The commands around `send`.

use crate::office::{Ksef, NIP, Office, Ran, sample};
use crate::sandbox_process::{control, ledger, sandbox_process};

#[test]
fn the_demo_needs_nothing_and_leaves_only_a_pdf() {
    let office = Office::empty();
    let demo = office.run("demo").exits(0).says("1,000 filed, 0 duplicates").says("KSeF number: 5265877635-");
    demo.says("502").says("1 forced, 0 of Sluza's own making");
    assert_eq!(std::fs::read_dir(office.path("")).unwrap().count(), 1);
    assert!(std::fs::read(office.path("sluza-demo.pdf")).unwrap().starts_with(b"%PDF"));
}

#[test]
fn the_readmes_first_steps_work_against_the_sandbox_command() {
    let (_sandbox, url) = sandbox_process(&["--fault", "lose_reply,on=close_batch,times=1"]);
    let office = Office::empty();
    office.run("send x").exits(2).says("`sluza init` writes one");
    office.run("init --sandbox").exits(0);
    office.run("init").exits(2).says("sluza.toml exists already");
    office.edit_settings("http://127.0.0.1:9000/v2", &url);

    assert_eq!(control(&url, "POST", "faults", r#"{"effect":"lose_part","on":"send"}"#).0, 400);
    assert_eq!(control(&url, "POST", "faults", r#"{"effect":"lose_part","times":1}"#).0, 204);
    let sent = office.command("send").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/invoices")).output().unwrap();
    Ran::from(sent).exits(0).says("4 accepted");
    let ledger = ledger(&url);
    assert_eq!(
        (&ledger["filed"], &ledger["duplicates"], ledger["faults"].as_array().unwrap().len()),
        (&4.into(), &0.into(), 2)
    );
}

#[test]
fn wrong_settings_are_named_and_exit_2() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 1);
    Ran::from(office.command("send in").env_remove("KSEF_TOKEN").output().unwrap()).exits(2).says("KSEF_TOKEN");
    office.run("send --context nobody in").exits(2).says("no context \"nobody\"");
    office.edit_settings("'test'", "'production'");
    office.run("status").exits(2).says("holds invoices for the test environment");
    office.edit_settings("environment", "enviroment");
    office.run("status").exits(2).says("line 2: unknown field `enviroment`");
    assert!(ksef.sandbox.calls().is_empty());
}

#[test]
fn status_shows_attempts_filters_and_keeps_text_as_text() {
    let ksef = Ksef::start(&["invoice_failure,times=1", "invoice_failure,skip=2,times=1,code=450"]);
    let office = Office::at(&ksef.url);
    office.write("1.xml", sample("=1+1;\"x\""));
    office.write("2\n.xml", sample("FV/2"));
    office.run("send 1.xml").exits(0);
    office.run("send 2\n.xml").exits(1).says("2U+000A.xml");

    let attempts = office.run("status --json =1+1;\"x\"").exits(0).rows()[0]["attempts"].clone();
    assert_eq!((&attempts[0]["status"], &attempts[1]["outcome"]), (&550.into(), &"accepted".into()));
    assert!(
        attempts[1]["replay_reason"].as_str().unwrap().contains("550")
            && attempts[0]["session_reference"] != attempts[1]["session_reference"]
    );
    office.run("status FV/2").exits(0).says("KSeF rejected it with status 450");
    office.run("status FV/3").exits(2).says("no invoice has");
    assert_eq!(office.run("status --json --state rejected --context żegluga").results(), ["invalid_invoice"]);
    assert_eq!(
        (
            office.run("status --json --since 2020-01-01").rows().len(),
            office.run("status --json --since 2999-01-01").rows().len()
        ),
        (2, 0)
    );
    office.run("status --csv").exits(0).says("\u{feff}id;context;").says(";\"'=1+1;\"\"x\"\"\";accepted;");
}

#[test]
fn upo_fetches_the_invoices_own_and_falls_back_to_its_sessions() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 3);
    let rows = office.run("send --json in").exits(0).rows();
    let documents = |serial: usize| {
        let ran = office
            .run(&format!("upo {}", rows[serial]["id"].as_str().unwrap()))
            .exits(0)
            .says(rows[serial]["ksef_number"].as_str().unwrap());
        ran.stdout.matches("<Dokument>").count()
    };
    assert_eq!(documents(0), 1);
    drop(ksef);
    assert_eq!((documents(0), documents(1)), (1, 3));
}

#[test]
fn a_bad_token_blocks_only_its_context_until_retry() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.edit_settings("[[contexts]]", "[[contexts]]\nnip = '7010002139'\ntoken_file = 'token.txt'\n[[contexts]]");
    office.write("token.txt", "invalid");
    office.write("in/1.xml", sample("1"));
    office.write("in/2.xml", sample("2").replace(NIP, "7010002139"));

    assert_eq!(
        office.run("send --json in").exits(1).says("does not accept the token").results(),
        ["accepted", "login_failed"]
    );
    office.run("upo 2").exits(1).says("only an accepted invoice has a UPO");
    office.write("token.txt", "\u{feff}fixed\r\n");
    assert_eq!(office.run("retry --all --json").exits(0).results(), ["accepted"]);
    assert_eq!(ksef.counts(), (2, 0));
}

#[test]
fn limits_shows_what_ksef_reports_less_headroom() {
    let ksef = Ksef::start(&[]);
    ksef.sandbox.set_rate(NIP, "invoiceSend", sluza_sandbox::Rate { per_second: 1, per_minute: -1, per_hour: 50 });
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 1);
    office.run("send in").exits(0);
    let row =
        office.run("limits --json").exits(0).rows().into_iter().find(|row| row["group"] == "invoiceSend").unwrap();
    assert_eq!(row["hour"], serde_json::json!({ "used": 1, "budget": 45, "limit": 50 }));
    assert_eq!(
        (&row["second"]["budget"], &row["minute"], &row["egress_ip"]),
        (&1.into(), &().into(), &"127.0.0.1".into())
    );
}

#[test]
fn bash_completes_commands_and_flags() {
    let office = Office::empty();
    office.write("completions", office.run("completions bash").exits(0).stdout);
    let script =
        ". ./completions; COMP_WORDS=(sluza send --off); COMP_CWORD=2; _sluza sluza --off send; echo $COMPREPLY";
    assert_eq!(office.program("bash").args(["-c", script]).output().unwrap().stdout, b"--offline\n");
}
