//! The self-test passes on the sandbox, and each of its checks notices when that behaviour is broken.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use rayon::prelude::*;
use sluza_app::{CheckResult, SelfTest, SelfTestRow};
use sluza_engine::Execution;
use sluza_ksef::{Transport, TransportError};
use sluza_sandbox::{Config, Contract};
use sluza_store::Store;

use crate::world::{self, World, in_virtual_time};

/// A schema that lets any FA(3) pass.
const SCHEMA: &str = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"
    targetNamespace="http://crd.gov.pl/wzor/2025/06/25/13775/">
    <xs:element name="Faktura"><xs:complexType><xs:sequence>
    <xs:any processContents="skip" maxOccurs="unbounded"/></xs:sequence></xs:complexType></xs:element></xs:schema>"#;

#[derive(Clone, Copy, Debug)]
enum Break {
    Nothing,
    Fault(&'static str),
    /// In the replies to paths that hold the first text, the second becomes the third.
    Reply(&'static str, &'static str, &'static str),
}

struct Broken(World, Break);

impl Transport for Broken {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        Box::pin(async move {
            let path = request.uri().path().to_owned();
            let mut reply =
                if path.ends_with(".xsd") { Response::new(SCHEMA.into()) } else { self.0.send(request).await? };
            if let Break::Reply(part, from, to) = self.1
                && path.contains(part)
            {
                reply.headers_mut().remove("x-ms-meta-hash");
                *reply.body_mut() = String::from_utf8_lossy(reply.body()).replace(from, to).into();
            }
            Ok(reply)
        })
    }
}

fn run(contract: Contract, broken: Break) -> (Vec<SelfTestRow>, Duration, usize) {
    in_virtual_time(async {
        let config = Config { contract, is_after_sunset: true, ..world::config(1) };
        let world = World::new(config, Duration::from_millis(20)..Duration::from_millis(80));
        if let Break::Fault(fault) = broken {
            world.sandbox.add_fault(fault.parse().unwrap());
        }
        let test = SelfTest {
            base_url: "http://127.0.0.1/v2".parse().unwrap(),
            store: Store::open_inline(world.database.clone(), "test", world.clock.clone(), || Ok(())).await.unwrap(),
            transport: Arc::new(Broken(world.clone(), broken)),
            execution: Execution::Simulated { seed: 1 },
            schema_host: "http://127.0.0.1".parse().ok(),
        };
        let began = tokio::time::Instant::now();
        let mut rows = Vec::new();
        test.run(|row| rows.push(row)).await.unwrap();
        (rows, began.elapsed(), world.sandbox.ledger().throttled)
    })
}

#[test]
fn it_passes_under_every_contract_within_the_quotas() {
    for contract in [Contract::V2_6_1, Contract::V2_9_0, Contract::V2_10] {
        let (rows, took, throttled) = run(contract, Break::Nothing);
        rows.iter().for_each(|row| assert_eq!(row.result, CheckResult::Ok, "{}: {}", row.check, row.detail));
        assert!(took < Duration::from_secs(90) && throttled == 0, "{took:?}");
    }
}

#[test]
fn each_check_fails_when_its_behaviour_is_broken() {
    let cases = [
        ("login", Break::Fault("bad_request,on=xades_login")),
        ("permissions", Break::Fault("bad_request,on=own_grants")),
        ("limits", Break::Fault("firewall_page,on=context_limits")),
        ("online_send", Break::Fault("invoice_failure,times=1,code=450")),
        ("invoice_upo", Break::Reply("/upo", "NumerKSeFDokumentu>", "Numer>")),
        ("batch", Break::Fault("bad_request,on=open_batch")),
        ("session_upo", Break::Fault("late_upo,on=open_batch,seconds=9000")),
        ("session_counts", Break::Reply("-SB-", r#""invoiceCount":3"#, r#""invoiceCount":4"#)),
        ("duplicate_440", Break::Reply("/invoices/", r#""code":440"#, r#""code":450"#)),
        ("lost_reply", Break::Fault("firewall_page,on=list_invoices,skip=2")),
        ("lost_request", Break::Fault("server_error,on=close_online")),
        ("rejection", Break::Reply("/invoices/", r#""code":450"#, r#""code":470"#)),
        ("offline_invoice", Break::Reply("/invoices/", r#""Offline""#, r#""Online""#)),
        ("technical_correction", Break::Fault("bad_request,on=send,skip=8,times=1,code=21167")),
        ("invoice_statuses", Break::Reply("/invoices/", r#""code":410"#, r#""code":200"#)),
        ("refused_calls", Break::Reply("/invoices", r#""errors":[{"code":21180"#, r#""errors":[{"code":"?""#)),
        ("attachment", Break::Fault("bad_request,on=open_batch,skip=1")),
        ("link_with_token", Break::Fault("firewall_page,on=download_upo")),
        ("empty_export", Break::Reply("/exports/", "permanentStorageHwmDate", "other")),
        ("export", Break::Fault("damaged_metadata")),
        ("xsd_download", Break::Reply(".xsd", "Faktura", "Paragon")),
    ];
    let all: BTreeSet<&str> = run(Contract::V2_9_0, Break::Nothing).0.iter().map(|row| row.check).collect();
    assert_eq!(cases.iter().map(|(check, _)| *check).collect::<BTreeSet<_>>(), all);

    cases.into_par_iter().for_each(|(check, broken)| {
        let (rows, took, _) = run(Contract::V2_9_0, broken);
        let row = rows.iter().find(|row| row.check == check).unwrap();
        assert_eq!(row.result, CheckResult::Failed, "{check}: {}", row.detail);
        assert!(!row.detail.starts_with("not tried") && took <= Duration::from_secs(7 * 60), "{check}: {}", row.detail);
    });
}
