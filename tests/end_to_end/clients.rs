//! Clients that are generated from the OpenAPI document with no overrides, and the page that shows the document.

use std::path::PathBuf;
use std::process::Command;

use crate::browser::Browser;
use crate::node::call;
use crate::office::{Ksef, Office, Ran, sample};

fn office_with_document(ksef: &Ksef) -> Office {
    let office = Office::at(&ksef.url);
    office.write("openapi.json", office.run("serve --openapi").exits(0).stdout);
    office
}

fn succeeds(command: &mut Command) -> Ran {
    Ran::from(command.output().unwrap()).exits(0)
}

fn assert_filed(ksef: &Ksef, printed: &Ran, count: usize) {
    assert_eq!(printed.stdout.lines().filter(|number| ksef.sandbox.document(number).is_some()).count(), count);
    assert_eq!(ksef.counts(), (count, 0));
}

#[test]
#[ignore = "needs a Python with openapi-python-client in SLUZA_SDK_PYTHON"]
fn a_python_sdk_that_is_generated_has_every_operation_and_files() {
    let ksef = Ksef::start(&[]);
    let (office, python) = (office_with_document(&ksef), std::env::var("SLUZA_SDK_PYTHON").unwrap());
    let generate = "-m openapi_python_client generate --path openapi.json --meta none";
    let generated = succeeds(office.program(&python).args(generate.split(' ')));
    assert!(!(generated.stdout + &generated.stderr).contains("will be omitted"));
    office.write("invoice.json", include_str!("../../samples/invoice.json"));
    office.write("invoice.xml", sample("1"));
    office.write("with_python.py", include_str!("../clients/with_python.py"));
    let (key, node) = (office.key("erp"), office.serve());
    assert_filed(&ksef, &succeeds(office.program(&python).args(["with_python.py", &node.url, &key])), 2);
}

#[test]
#[ignore = "needs Node, and the packages of tests/clients in SLUZA_NODE_MODULES"]
fn a_typescript_client_that_is_generated_has_every_operation_and_files() {
    let ksef = Ksef::start(&[]);
    let (office, modules) = (office_with_document(&ksef), PathBuf::from(std::env::var("SLUZA_NODE_MODULES").unwrap()));
    std::os::unix::fs::symlink(&modules, office.path("node_modules")).unwrap();
    let run = |line: &str| succeeds(office.program("node").args(line.split(' ')));
    run("node_modules/.bin/openapi-typescript openapi.json --output sluza.d.ts");
    let read = |name: &str| std::fs::read_to_string(office.path(name)).unwrap();
    assert_eq!(
        read("sluza.d.ts").matches(": operations[").count(),
        read("openapi.json").matches("operationId").count()
    );
    office.write("with_typescript.mts", include_str!("../clients/with_typescript.mts"));
    run("node_modules/.bin/tsc --strict --skipLibCheck --module nodenext --target es2022 with_typescript.mts");
    let (key, node) = (office.key("erp"), office.serve());
    assert_filed(&ksef, &run(&format!("with_typescript.mjs {} {key}", node.url)), 1);
}

#[test]
fn files_also_pass_as_plain_bytes() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let (key, node, bytes) = (office.key("erp"), office.serve(), "application/octet-stream");
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("1.xml", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut zip, sample("1").as_bytes()).unwrap();
    let zip = zip.finish().unwrap().into_inner();
    let rows = node.send(&key, "POST /v1/invoices?zip=true", &[("content-type", bytes)], zip).is(202);
    let line = format!("GET /v1/invoices/{}/xml", rows["invoices"][0]["id"].as_str().unwrap());
    let xml = node.send(&key, &line, &[("accept", bytes)], "");
    assert_eq!((xml.headers["content-type"].to_str().unwrap(), xml.text()), (bytes, sample("1")));
}

#[test]
#[ignore = "needs Chromium"]
fn the_reference_needs_no_key_and_shows_every_operation() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let node = office.serve();
    let url = format!("{}/docs", node.url);
    let page = call("GET", &url, &[], "").unwrap().text();
    assert_eq!(page.matches("<summary>").count(), sluza_web::openapi().to_string().matches("operationId").count());
    for target in page.split("href=\"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(page.contains(&format!("id=\"{target}\"")), "{target}");
    }
    let browser = Browser::start(&office);
    browser.open(&url);
    browser.choose("#submit_invoice summary");
    browser.wait_for("Idempotency-Key");
    browser.photograph("reference");
    assert_eq!(browser.errors(), [""; 0]);
}
