//! The XAdES request: what the sandbox makes of it, and what xmlsec1 and the ministry's schema do.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use rcgen::{CertificateParams, DnType, KeyPair, SignatureAlgorithm};
use sluza_ksef::{Certificate, Client, ContextIdentifier, auth};

use crate::contract::{Recorder, reference};
use crate::world::{self, OUR_IP, World, in_virtual_time};

/// The certificate, and its PEM.
pub(crate) fn certificate(algorithm: &'static SignatureAlgorithm, names_a_nip: bool) -> (Certificate, String) {
    let (key, mut parameters) = (KeyPair::generate_for(algorithm).unwrap(), CertificateParams::default());
    parameters.distinguished_name.push(DnType::OrganizationName, "Żegluga & Syn, <\"Śluza\">");
    if names_a_nip {
        parameters.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 97]), "VATPL-5265877635");
    }
    let pem = parameters.self_signed(&key).unwrap().pem();
    (Certificate::read(pem.as_bytes(), Some(key.serialize_pem().as_bytes()), None).unwrap(), pem)
}

pub(crate) async fn log_in(client: &Client, context: &ContextIdentifier, certificate: &Certificate) {
    let challenge = client.call(&auth::challenge(), None).await.result.unwrap();
    let login = client.call(&auth::with_certificate(context, certificate, &challenge), None).await.result.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    let status =
        client.call(&auth::status(&login, auth::StatusRoute::Original), Some(&login.authentication_token.token)).await;
    assert_eq!(status.result, Ok(auth::LoginStatus::Succeeded));
}

/// Logs in, and returns the sandbox with the signed request that it took.
fn signed_request(context: &ContextIdentifier, certificate: &Certificate) -> (World, String) {
    in_virtual_time(async {
        let recorder = Recorder(World::new(world::config(1), Duration::ZERO..Duration::from_millis(1)), Arc::default());
        log_in(&World::client(recorder.clone()), context, certificate).await;
        let request = recorder.1.lock().unwrap()[1].0.body().to_vec();
        (recorder.0, String::from_utf8(request).unwrap())
    })
}

/// Edits to each signed part: the request, the signed properties, and the signed info.
const TAMPERING: [(&str, &str); 3] = [
    (">5265877635", ">7010002139"),
    ("<xades:SigningTime>2026", "<xades:SigningTime>2025"),
    ("<ds:Reference URI", "<ds:Reference Id=\"x\" URI"),
];

#[test]
fn the_sandbox_refuses_a_request_that_was_tampered_with() {
    let (certificate, _) = certificate(&rcgen::PKCS_ECDSA_P256_SHA256, false);
    let (world, request) = signed_request(&ContextIdentifier::Nip("5265877635".into()), &certificate);
    assert!(request.contains("certificateFingerprint"));
    let refusal = |body: String| {
        let reply = world
            .sandbox
            .handle(Request::post("/v2/auth/xades-signature").body(Bytes::from(body)).unwrap(), OUR_IP)
            .reply
            .unwrap();
        let body: serde_json::Value = serde_json::from_slice(reply.body()).unwrap();
        body["exception"]["exceptionDetailList"][0]["exceptionCode"].clone()
    };
    assert_eq!(TAMPERING.map(|(from, to)| refusal(request.replace(from, to))), [9105; 3]);
    assert_eq!(refusal(request), 21111, "the signature is good, but its challenge is used");
}

#[test]
#[ignore = "needs xmlsec1, and the ministry's files in SLUZA_REFERENCE_DIR"]
fn xmlsec1_verifies_the_signature_and_the_request_fits_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    let passes = |program: &str, arguments: &[&str], request: &str| {
        std::fs::write(folder.path().join("request.xml"), request).unwrap();
        Command::new(program).args(arguments).arg("request.xml").current_dir(&folder).output().unwrap().status.success()
    };
    let schema = reference("schemas/auth/schemat_auth_v2-1.xsd");
    for (algorithm, context) in [
        (&rcgen::PKCS_RSA_SHA256, ContextIdentifier::Nip("5265877635".into())),
        (&rcgen::PKCS_ECDSA_P256_SHA256, ContextIdentifier::InternalId("5265877635-12345".into())),
    ] {
        let (certificate, pem) = certificate(algorithm, true);
        let (_, request) = signed_request(&context, &certificate);
        std::fs::write(folder.path().join("signer.pem"), pem).unwrap();
        let verify = |request: &str| {
            passes("xmlsec1", &["--verify", "--id-attr:Id", "SignedProperties", "--trusted-pem", "signer.pem"], request)
        };
        assert!(verify(&request) && request.contains("certificateSubject"), "{request}");
        assert_eq!(TAMPERING.map(|(from, to)| verify(&request.replace(from, to))), [false; 3]);

        // The schema describes the request before it is signed.
        let unsigned = format!("{}</AuthTokenRequest>", request.split("<ds:Signature ").next().unwrap());
        assert!(
            passes("xmllint", &["--noout", "--nonet", "--schema", schema.to_str().unwrap()], &unsigned),
            "{unsigned}"
        );
    }
}
