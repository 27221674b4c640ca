//! The client's requests and the sandbox's replies, checked against the ministry's OpenAPI files and UPO schema.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use serde_json::{Value, json};
use sluza_domain::Mode;
use sluza_domain::sync::SyncPlan;
use sluza_ksef::{ContextIdentifier, Endpoint, Group, RateLimits, Transport, TransportError, collective_ids};
use sluza_sandbox::{Config, Contract, Rate};
use tokio::time::timeout;

use crate::run::file_elsewhere;
use crate::signatures;
use crate::world::{self, CONTEXTS, World, in_virtual_time};

const CONTRACTS: [(Contract, &str); 2] =
    [(Contract::V2_6_1, "2.6.1-production.json"), (Contract::V2_9_0, "2.9.0-test.json")];

pub(crate) type Exchange = (Request<Bytes>, Response<Bytes>);

pub(crate) fn reference(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SLUZA_REFERENCE_DIR").expect("SLUZA_REFERENCE_DIR is set")).join("ksef").join(path)
}

fn openapi(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(reference("openapi").join(file)).unwrap()).unwrap()
}

#[derive(Clone)]
pub(crate) struct Recorder(pub(crate) World, pub(crate) Arc<Mutex<Vec<Exchange>>>);

impl Transport for Recorder {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        Box::pin(async move {
            let reply = self.0.send(request.clone()).await?;
            self.1.lock().unwrap().push((request, reply.clone()));
            Ok(reply)
        })
    }
}

/// Drives the engine through every call that it can make, then makes those that only other clients do.
async fn use_collective_ids(world: &World, login: &sluza_engine::Login) {
    let filed = world.sandbox.ledger().invoices.into_iter().filter_map(|invoice| invoice.ksef_number);
    let numbers = Vec::from_iter(filed.take(2).map(sluza_ksef::KsefNumber));
    let identifier = login.call(&collective_ids::create(&numbers)).await.unwrap();
    let found = login.call(&collective_ids::with_invoice(&numbers[0], None)).await.unwrap().items.remove(0);
    let span = (found.date_created - Duration::from_secs(60), found.date_created + Duration::from_secs(60));
    let listed = login.call(&collective_ids::created_within(span.0, span.1, None)).await.unwrap().items.remove(0);
    assert_eq!([&found.identifier, &listed.identifier], [&identifier; 2]);
    assert_eq!(login.call(&collective_ids::members(&[identifier], None)).await.unwrap().items.len(), 2);
}

async fn record(contract: Contract) -> Vec<Exchange> {
    let config = Config { contract, access_token_life: Duration::from_secs(30), export_size: 4, ..world::config(7) };
    let world = World::new(config, Duration::from_millis(5)..Duration::from_millis(20));
    let invoice = |number: &str, mode| world::invoice(CONTEXTS[0], number, 100, None, mode);
    file_elsewhere(&world, vec![invoice("twice", Mode::Online)]).await;
    for fault in [
        "wrong_original",
        "lose_reply,on=send,skip=1,times=1",
        "bad_gateway,on=send,skip=2,times=1",
        "throttle,on=send,skip=4,times=1",
        "lose_part,times=1",
        "expire_token,skip=9,times=1",
        "firewall_page,on=download_upo",
    ] {
        world.sandbox.add_fault(fault.parse().unwrap());
    }

    let recorder = Recorder(world.clone(), Arc::default());
    let engine = world.engine_with("token", recorder.clone(), || Ok(())).await.unwrap();
    let online = ["A &amp; <B>", "2", "3", "4", "5"].map(|number| invoice(number, Mode::Online));
    engine
        .submit(online.into_iter().chain(["twice", "6", "7"].map(|number| invoice(number, Mode::Batch))).collect())
        .await
        .unwrap();
    timeout(Duration::from_secs(300), engine.run()).await.unwrap_err();
    world.sandbox.clear_faults();
    world.sandbox.add_fault("invoice_failure,times=1,code=450".parse().unwrap());
    let mut replaces = None;
    for net in [1, 2] {
        let mut new = world::invoice(CONTEXTS[0], "offline", net, None, Mode::Batch);
        (new.options.is_offline, new.options.replaces) = (true, replaces);
        engine.submit(vec![new]).await.unwrap();
        timeout(Duration::from_secs(100), engine.run()).await.unwrap_err();
        replaces = world::records(engine.store()).await.pop().map(|record| record.id);
    }
    assert!(world.sandbox.ledger().invoices.last().unwrap().corrected_hash.is_some());
    engine.permissions(&CONTEXTS[0].into()).await.unwrap();
    world.sandbox.add_fault("security_block,on=start_export,times=1".parse().unwrap());
    let plan = SyncPlan { context: Some(CONTEXTS[0].into()), ..SyncPlan::default() };
    timeout(Duration::from_secs(200), engine.keep_in_sync(&plan)).await.unwrap_err();
    if contract != Contract::V2_6_1 {
        use_collective_ids(&world, &engine.login(&CONTEXTS[0].into()).unwrap()).await;
    }
    let (client, (certificate, _)) =
        (World::client(recorder.clone()), signatures::certificate(&rcgen::PKCS_ECDSA_P256_SHA256, true));
    signatures::log_in(&client, &ContextIdentifier::Nip(CONTEXTS[0].into()), &certificate).await;
    let powerless = world.engine_with("readonly", recorder.clone(), || Ok(())).await.unwrap();
    powerless.submit(vec![invoice("8", Mode::Online)]).await.unwrap();
    timeout(Duration::from_secs(5), powerless.run()).await.unwrap_err();

    let token = recorder
        .1
        .lock()
        .unwrap()
        .iter()
        .rev()
        .find_map(|(request, _)| request.headers().get("authorization").cloned())
        .unwrap();
    let by_hand = async |method: &str, path: &str| {
        let request =
            Request::builder().method(method).uri(format!("http://127.0.0.1/v2{path}")).header("authorization", &token);
        recorder.send(request.body(Bytes::new()).unwrap()).await.unwrap();
    };
    // These carry no X-Error-Format, so their errors come in the old shape.
    let number = world.sandbox.ledger().invoices[0].ksef_number.clone().unwrap();
    by_hand("GET", &format!("/invoices/ksef/{number}")).await;
    by_hand("GET", &format!("/invoices/ksef/{}", number.replace("-2026", "-2027"))).await;
    world.sandbox.add_fault("throttle,times=1".parse().unwrap());
    by_hand("GET", "/limits/context").await;
    by_hand("DELETE", "/auth/sessions/current").await;
    std::mem::take(&mut recorder.1.lock().unwrap())
}

/// OpenAPI 3.0's dialect as JSON Schema, and stricter: a field that the contract does not name is an error.
fn strict(schema: &Value) -> Value {
    let Value::Object(fields) = schema else {
        return schema.as_array().map_or_else(|| schema.clone(), |items| items.iter().map(strict).collect());
    };
    let mut converted: Value = fields
        .iter()
        .filter(|(name, _)| *name != "example")
        .map(|(name, value)| (name.clone(), strict(value)))
        .collect();
    if fields.contains_key("properties") {
        converted["additionalProperties"] = false.into();
    }
    if fields.get("nullable") == Some(&true.into()) {
        json!({ "anyOf": [converted, { "type": "null" }] })
    } else {
        converted
    }
}

struct Api {
    document: Value,
    components: Value,
}

impl Api {
    fn validate(&self, schema: &Value, value: &Value, place: &str) {
        let root = json!({ "allOf": [strict(schema)], "components": self.components });
        let validator = jsonschema::draft4::options().should_validate_formats(true).build(&root).unwrap();
        let errors: Vec<String> =
            validator.iter_errors(value).map(|error| format!("{}: {error}", error.instance_path())).collect();
        assert!(errors.is_empty(), "{place}: {errors:#?}");
    }

    fn validate_body(&self, declared: &Value, headers: &http::HeaderMap, body: &Bytes, place: &str) {
        let Some(content_type) = headers.get("content-type").map(|value| value.to_str().unwrap()) else {
            return assert!(body.is_empty() && declared.get("content").is_none(), "{place}: the body is missing");
        };
        let media =
            declared["content"].get(content_type).unwrap_or_else(|| panic!("{place}: {content_type} is not declared"));
        if content_type.ends_with("json") {
            self.validate(&media["schema"], &serde_json::from_slice(body).unwrap(), place);
        }
    }

    /// The path template that fits with the fewest variables.
    fn template(&self, method: &str, path: &str) -> &str {
        let fits = |template: &str| {
            template.split('/').count() == path.split('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
        };
        let candidates = self.document["paths"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(template, item)| fits(template) && item.get(method).is_some());
        candidates
            .map(|(template, _)| template)
            .min_by_key(|template| template.matches('{').count())
            .unwrap_or_else(|| panic!("no {method} {path}"))
    }

    fn check(&self, (request, reply): &Exchange, path: &str) -> String {
        let method = request.method().as_str().to_lowercase();
        let template = self.template(&method, path);
        let (operation, place) =
            (&self.document["paths"][template][&method], format!("{method} {template} {}", reply.status().as_u16()));
        assert_eq!(request.headers().contains_key("authorization"), operation.get("security").is_some(), "{place}");
        self.validate_body(&operation["requestBody"], request.headers(), request.body(), &place);

        let in_path = template
            .split('/')
            .zip(path.split('/'))
            .filter_map(|(name, value)| Some((name.strip_prefix('{')?.strip_suffix('}')?, value)));
        let in_query = request
            .uri()
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter_map(|pair| pair.split_once('='));
        for (name, value) in in_path.chain(in_query) {
            let parameter =
                operation["parameters"].as_array().unwrap().iter().find(|parameter| parameter["name"] == name).unwrap();
            self.validate(
                &parameter["schema"],
                &value.parse::<i64>().map_or_else(|_| value.into(), Value::from),
                &place,
            );
        }

        // The contract declares no 5xx; those are the faults.
        if !reply.status().is_server_error() {
            let declared = operation["responses"]
                .get(reply.status().as_str())
                .unwrap_or_else(|| panic!("{place} is not declared"));
            self.validate_body(declared, reply.headers(), reply.body(), &place);
            let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
            if let Some(code) = body["errors"][0]["code"]
                .as_u64()
                .or(body["exception"]["exceptionDetailList"][0]["exceptionCode"].as_u64())
            {
                assert!(
                    declared["description"].as_str().unwrap().contains(&code.to_string()),
                    "{place}: {code} is not listed"
                );
            }
            for name in declared["headers"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name)
                .filter(|name| *name != "X-System-Warning")
            {
                assert!(reply.headers().contains_key(name), "{place}: {name} is missing");
            }
        }
        place
    }
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn requests_and_replies_follow_both_contracts() {
    for (contract, file) in CONTRACTS {
        let document = openapi(file);
        let api = Api { components: json!({ "schemas": strict(&document["components"]["schemas"]) }), document };
        let mut seen = BTreeSet::new();
        for exchange in in_virtual_time(record(contract)) {
            match exchange.0.uri().path().strip_prefix("/v2") {
                // The engine asks once whether the contract is 2.10, which has no OpenAPI file.
                Some(path) if path.starts_with("/auth/rev2/") => assert_eq!(exchange.1.status(), 404),
                Some(path) => drop(seen.insert(api.check(&exchange, path))),
                None => assert!(!exchange.0.headers().contains_key("authorization"), "a link got the access token"),
            }
        }
        let with_status =
            |status: &str| seen.iter().filter(|place| place.rsplit(' ').next().unwrap().starts_with(status)).count();
        assert!(
            with_status("2") >= 25 && ["400", "401", "403", "429"].iter().all(|status| with_status(status) > 0),
            "{seen:#?}"
        );
    }
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn upos_are_valid_against_their_schema() {
    let folder = tempfile::tempdir().unwrap();
    let upos: Vec<Bytes> = in_virtual_time(record(Contract::V2_9_0))
        .into_iter()
        .filter(|(request, reply)| {
            request.uri().path().contains("/upo") && reply.headers().contains_key("x-ms-meta-hash")
        })
        .map(|(_, reply)| reply.into_body())
        .collect();
    let kinds: BTreeSet<bool> =
        upos.iter().map(|upo| String::from_utf8_lossy(upo).contains("OpisPotwierdzenia")).collect();
    assert_eq!(kinds.len(), 2, "both an invoice's and a session's UPO are checked");
    for upo in upos {
        let file = folder.path().join("upo.xml");
        std::fs::write(&file, upo).unwrap();
        let lint = Command::new("xmllint")
            .args(["--noout", "--nonet", "--schema"])
            .arg(reference("schemas/upo/upo-v4-3.xsd"))
            .arg(file)
            .output()
            .unwrap();
        assert!(lint.status.success(), "{}", String::from_utf8_lossy(&lint.stderr));
    }
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn built_in_limits_are_the_contracts() {
    let document = openapi(CONTRACTS[1].1);
    let example =
        &document["paths"]["/rate-limits"]["get"]["responses"]["200"]["content"]["application/json"]["example"];
    let published: BTreeMap<String, Rate> = serde_json::from_value(example.clone()).unwrap();
    assert_eq!(published.len(), 17);
    for (group, rate) in published {
        assert_eq!(Rate::default_for(&group), Some(rate), "the sandbox's {group}");
        assert_eq!(json!(group.parse::<Group>().unwrap().default_rate()), json!(rate), "the client's {group}");
    }
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn every_operation_is_mapped_to_a_group_that_has_its_limits() {
    for (_, file) in CONTRACTS {
        for (template, item) in openapi(file)["paths"].as_object().unwrap() {
            let segments: Vec<&str> = template[1..].split('/').collect();
            let endpoint = Endpoint::find(&segments);
            let starred: Vec<&str> =
                segments.iter().map(|name| if name.starts_with('{') { "*" } else { name }).collect();
            assert_eq!(endpoint.path, starred.join("/"));
            // With no groups reported, as under 2.6.1, a close counts as an open.
            let group = if file == CONTRACTS[0].1 {
                RateLimits::default().charged_group(endpoint.group)
            } else {
                endpoint.group
            };
            let mut rate = json!(group.default_rate());
            rate.as_object_mut().unwrap().retain(|_, limit| *limit != -1);
            for operation in item.as_object().unwrap().values() {
                assert_eq!(operation["x-rate-limits"], rate, "{template}");
            }
        }
    }
}
