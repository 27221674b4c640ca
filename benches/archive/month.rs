//! A large month: its bytes in the store once it is filed and synced, its verification, and its files for people.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use sluza_invoice::sample::Sample;
use sluza_sandbox::{Config, Sandbox};

use crate::world::CONTEXTS;

const COUNT: u32 = 100_000;

fn measure(folder: &Path, arguments: &str) {
    let mut command = Command::new("time");
    command.args(["-o", "cost", "-f", "%U s user, %S s system, %e s, %M kB", env!("CARGO_BIN_EXE_sluza")]);
    command.args(arguments.split(' ')).current_dir(folder).env("TOKEN", "any").stdout(Stdio::null());
    let output = command.output().expect("GNU time is installed");
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    print!("  {arguments}: {}", std::fs::read_to_string(folder.join("cost")).unwrap());
}

pub(crate) fn run() {
    let (folder, today) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), jiff::Timestamp::now());
    let (folder, issued_on) = (folder.path(), sluza_invoice::in_warsaw(today).date());
    std::fs::create_dir(folder.join("in")).unwrap();
    let mut bytes = 0;
    for serial in 0..COUNT {
        let (number, net) = (&format!("FV/{serial}/2026"), serial * 7_919 % 9_000);
        let xml = Sample { seller: CONTEXTS[0], number, issued_on, net, corrects: None }.to_xml();
        bytes += xml.len();
        std::fs::write(folder.join(format!("in/{serial}.xml")), xml).unwrap();
    }
    println!("\nA month of {COUNT} sales of {} bytes", bytes / COUNT as usize);

    let sandbox = Sandbox::new(Config { storage_delay: Duration::ZERO, ..Config::default() });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (address, month) = (listener.local_addr().unwrap(), issued_on.strftime("%Y-%m"));
    runtime.spawn(sandbox.serve(listener));
    let settings = format!(
        "[ksef]\nenvironment = 'test'\nxsd_check = false\nbase_url = 'http://{address}/v2'\n\
         [sync]\nsince = {month}-01\n[[contexts]]\nnip = {}\ntoken_env = 'TOKEN'",
        CONTEXTS[0]
    );
    std::fs::write(folder.join("sluza.toml"), settings).unwrap();
    measure(folder, "send in");
    std::thread::sleep(Duration::from_secs(1));
    measure(folder, "sync --role seller --role buyer");
    let stored: u64 =
        std::fs::read_dir(folder.join("data")).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    println!("  {} bytes in the store for each", stored / u64::from(COUNT));
    measure(folder, &format!("verify --month {month}"));
    measure(folder, &format!("archive --month {month} --pdf --zip month.zip"));
    let zip =
        zip::ZipArchive::new(std::io::BufReader::new(std::fs::File::open(folder.join("month.zip")).unwrap())).unwrap();
    assert_eq!(zip.file_names().flatten().filter(|name| name.ends_with(".pdf")).count(), COUNT as usize);
}
