//! Getting, listing and revoking KSeF's own certificates.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyPair};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::call::{Call, Operation};

/// The most that KSeF gives.
const PAGE_SIZE: usize = 50;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum CertificateType {
    Authentication,
    Offline,
}

/// The subject of the certificate that the login was signed with. A request must repeat it exactly.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    common_name: String,
    country_name: String,
    given_name: Option<String>,
    surname: Option<String>,
    serial_number: Option<String>,
    unique_identifier: Option<String>,
    organization_name: Option<String>,
    organization_identifier: Option<String>,
}

pub enum EnrolmentStatus {
    Pending,
    Issued { serial: String },
    Failed { text: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(rename = "certificateSerialNumber")]
    pub serial: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: CertificateType,
    pub common_name: String,
    /// `Active`, `Blocked`, `Revoked` or `Expired`.
    pub status: String,
    pub valid_from: Timestamp,
    pub valid_to: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub certificates: Vec<Listed>,
    pub has_more: bool,
}

#[derive(Clone, Copy, Debug, Serialize, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum RevocationReason {
    Unspecified,
    Superseded,
    KeyCompromise,
}

impl Subject {
    /// Makes a P-256 key, and returns it as PEM with its signing request as DER.
    pub fn new_key_and_request(&self) -> (SecretString, Vec<u8>) {
        let attributes = [
            (3, Some(&self.common_name)),
            (4, self.surname.as_ref()),
            (5, self.serial_number.as_ref()),
            (6, Some(&self.country_name)),
            (10, self.organization_name.as_ref()),
            (42, self.given_name.as_ref()),
            (45, self.unique_identifier.as_ref()),
            (97, self.organization_identifier.as_ref()),
        ];
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = DistinguishedName::new();
        for (number, text) in attributes.into_iter().filter_map(|(number, text)| Some((number, text?))) {
            // X.520 allows only this encoding for a serial number and a country.
            let printable = text.as_str().try_into().ok().filter(|_| matches!(number, 5 | 6));
            let value = printable.map_or_else(|| DnValue::Utf8String(text.clone()), DnValue::PrintableString);
            parameters.distinguished_name.push(DnType::from_oid(&[2, 5, 4, number]), value);
        }
        let sign = || -> Result<(SecretString, Vec<u8>), rcgen::Error> {
            let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
            Ok((key.serialize_pem().into(), parameters.serialize_request(&key)?.der().to_vec()))
        };
        sign().expect("a P-256 key can be made, and can sign")
    }
}

/// Whether the subject may ask for one more certificate.
pub fn may_request() -> Call<bool> {
    Call::get(Operation::CertificateLimits, &["certificates", "limits"])
        .reading_json(|wire: serde_json::Value| wire["canRequest"].as_bool())
}

pub fn subject() -> Call<Subject> {
    Call::get(Operation::EnrolmentData, &["certificates", "enrollments", "data"]).reading_json(Some)
}

/// Yields the enrolment's reference.
pub fn enrol(name: &str, kind: CertificateType, signing_request: &[u8]) -> Call<String> {
    let csr = BASE64_STANDARD.encode(signing_request);
    Call::post(Operation::Enrol, &["certificates", "enrollments"])
        .json(&json!({ "certificateName": name, "certificateType": kind, "csr": csr }))
        .reading_json(|wire: serde_json::Value| wire["referenceNumber"].as_str().map(str::to_owned))
}

pub fn status(reference: &str) -> Call<EnrolmentStatus> {
    Call::get(Operation::EnrolmentStatus, &["certificates", "enrollments", reference]).reading_json(
        |wire: serde_json::Value| {
            Some(match wire["status"]["code"].as_u64()? {
                200 => EnrolmentStatus::Issued { serial: wire["certificateSerialNumber"].as_str()?.into() },
                ..400 => EnrolmentStatus::Pending,
                code => {
                    let description = wire["status"]["description"].as_str().unwrap_or_default();
                    EnrolmentStatus::Failed { text: format!("{code} {description}") }
                }
            })
        },
    )
}

/// Yields the certificate as DER.
pub fn retrieve(serial: &str) -> Call<Vec<u8>> {
    Call::post(Operation::RetrieveCertificate, &["certificates", "retrieve"])
        .json(&json!({ "certificateSerialNumbers": [serial] }))
        .reading_json(|wire: serde_json::Value| {
            BASE64_STANDARD.decode(wire["certificates"][0]["certificate"].as_str()?).ok()
        })
}

/// One page of the subject's certificates, or of those whose name contains `name`.
pub fn list(name: Option<&str>, page: usize) -> Call<Listing> {
    Call::post(Operation::ListCertificates, &["certificates", "query"])
        .query(&format!("pageSize={PAGE_SIZE}&pageOffset={page}"))
        .json(&name.map_or(json!({}), |name| json!({ "name": name })))
        .reading_json(Some)
}

pub fn revoke(serial: &str, reason: RevocationReason) -> Call<()> {
    Call::post(Operation::RevokeCertificate, &["certificates", serial, "revoke"])
        .json(&json!({ "revocationReason": reason }))
        .reading_nothing()
}
