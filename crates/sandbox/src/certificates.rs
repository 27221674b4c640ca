//! KSeF's own certificates: enrolment, listing and revocation. Each belongs to the subject that asked for it.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use rand::RngExt as _;
use rcgen::{CertificateParams, DistinguishedName, DnType, Issuer, KeyPair, KeyUsagePurpose, SignatureAlgorithm};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::prelude::{FromDer, X509Name};

use crate::auth::Login;
use crate::credentials::Denial;
use crate::gate::Call;
use crate::replies::{Answer, Problem, empty, invalid, json_reply};
use crate::world::World;

const ISSUING_TIME: Duration = Duration::from_millis(300);
const LIFE: Duration = Duration::from_secs(730 * 24 * 3600);
/// The limits for a person with a PESEL, which are the lowest.
const MAX_ENROLMENTS: usize = 12;
const MAX_ACTIVE: usize = 6;
/// The last number of each attribute's OID below 2.5.4, and its name in the API.
const ATTRIBUTES: [(u64, &str); 8] = [
    (3, "commonName"),
    (4, "surname"),
    (5, "serialNumber"),
    (6, "countryName"),
    (10, "organizationName"),
    (42, "givenName"),
    (45, "uniqueIdentifier"),
    (97, "organizationIdentifier"),
];

pub(crate) type Attributes = BTreeMap<(u64, &'static str), String>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Authentication,
    Offline,
}

pub(crate) struct Issued {
    /// The name of the credential that asked for it.
    holder: String,
    reference: String,
    name: String,
    kind: Kind,
    serial: String,
    der: Vec<u8>,
    requested_at: Timestamp,
    is_revoked: bool,
}

struct RequestedKey(Vec<u8>, &'static SignatureAlgorithm);

impl rcgen::PublicKeyData for RequestedKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.1
    }
}

pub(crate) fn attributes(name: &X509Name<'_>) -> Attributes {
    let value = |number: u64| {
        let found = name.iter_attributes().find(|part| part.attr_type().to_id_string() == format!("2.5.4.{number}"));
        Some(found?.as_str().ok()?.to_owned())
    };
    let mut found: Attributes = ATTRIBUTES.into_iter().filter_map(|own| Some((own, value(own.0)?))).collect();
    found.entry(ATTRIBUTES[3]).or_insert("PL".into());
    found
}

fn refusal(code: u32, details: &str) -> Problem {
    Problem::BadRequest(code, details.into())
}

/// The subject and the key of a signing request whose signature holds.
fn read_request(der: &[u8]) -> Option<(Attributes, RequestedKey)> {
    let (_, request) = X509CertificationRequest::from_der(der).ok()?;
    let info = &request.certification_request_info;
    let (verifier, algorithm): (&dyn VerificationAlgorithm, _) =
        match request.signature_algorithm.algorithm.to_id_string().as_str() {
            "1.2.840.10045.4.3.2" => (&signature::ECDSA_P256_SHA256_ASN1, &rcgen::PKCS_ECDSA_P256_SHA256),
            "1.2.840.113549.1.1.11" => (&signature::RSA_PKCS1_2048_8192_SHA256, &rcgen::PKCS_RSA_SHA256),
            _ => return None,
        };
    let key = &info.subject_pki.subject_public_key.data;
    UnparsedPublicKey::new(verifier, key).verify(info.raw, &request.signature_value.data).ok()?;
    Some((attributes(&info.subject), RequestedKey(key.to_vec(), algorithm)))
}

impl World {
    fn own_certificates<'a>(&'a self, login: &'a Login) -> impl DoubleEndedIterator<Item = &'a Issued> {
        self.certificates.iter().filter(|issued| issued.holder == login.credential.name)
    }

    fn is_ready(&self, issued: &Issued) -> bool {
        issued.requested_at + ISSUING_TIME <= self.now
    }

    /// Why a certificate that the sandbox has issued cannot log in.
    pub(crate) fn denial_of_certificate(&self, der: &[u8]) -> Option<Denial> {
        let issued = self.certificates.iter().find(|issued| issued.der == der)?;
        match issued.kind {
            _ if issued.is_revoked => Some((460, "The certificate is revoked.")),
            Kind::Offline => Some((460, "A certificate of the Offline type cannot log in.")),
            Kind::Authentication => None,
        }
    }

    /// How many more enrolments and active certificates the subject may have.
    fn certificates_left(&self, login: &Login) -> (usize, usize) {
        let active = self.own_certificates(login).filter(|issued| !issued.is_revoked).count();
        (MAX_ENROLMENTS - self.own_certificates(login).count(), MAX_ACTIVE - active)
    }

    pub(crate) fn certificate_limits(&self, login: &Login) -> Answer {
        let (enrolments, certificates) = self.certificates_left(login);
        let body = json!({
            "canRequest": enrolments > 0 && certificates > 0,
            "enrollment": { "remaining": enrolments, "limit": MAX_ENROLMENTS },
            "certificate": { "remaining": certificates, "limit": MAX_ACTIVE },
        });
        Ok(json_reply(200, &body))
    }

    pub(crate) fn enrolment_data(login: &Login) -> Answer {
        if !login.credential.is_certificate {
            return Err(refusal(25001, "This way of logging in cannot ask for a certificate."));
        }
        let subject: BTreeMap<&str, &String> =
            login.credential.subject.iter().map(|(key, text)| (key.1, text)).collect();
        Ok(json_reply(200, &subject))
    }

    pub(crate) fn enrol(&mut self, call: &Call<'_>, login: &Login) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Body {
            certificate_name: String,
            certificate_type: Kind,
            csr: String,
        }
        let Body { certificate_name: name, certificate_type: kind, csr } = call.json()?;
        let is_allowed = |own: char| own.is_ascii_alphanumeric() || "_- ąćęłńóśźżĄĆĘŁŃÓŚŹŻ".contains(own);
        if !(5..=100).contains(&name.chars().count()) || !name.chars().all(is_allowed) {
            return Err(invalid("certificateName must have 5 to 100 letters, digits, spaces, _ or -"));
        }
        if !login.credential.is_certificate {
            return Err(refusal(25002, "This way of logging in cannot ask for a certificate."));
        }
        let request = BASE64_STANDARD.decode(csr).ok().and_then(|der| read_request(&der));
        let (subject, key) = request.ok_or_else(|| refusal(25004, "The CSR or its signature is not valid."))?;
        if subject != login.credential.subject {
            return Err(refusal(25003, "The CSR's data are not those of the login."));
        }
        match self.certificates_left(login) {
            (0, _) => return Err(refusal(25006, "The limit of enrolments is reached.")),
            (_, 0) => return Err(refusal(25007, "The limit of certificates is reached.")),
            _ => {}
        }
        let (reference, serial) = (self.new_reference("EH"), self.rng.random::<u64>() >> 2 | 1 << 56);
        let der = self.sign_certificate(&subject, &key, kind, serial).map_err(|_| Problem::Internal)?;
        let reply = json_reply(202, &json!({ "referenceNumber": reference, "timestamp": self.now }));
        self.certificates.push(Issued {
            holder: login.credential.name.clone(),
            reference,
            name,
            kind,
            serial: format!("{serial:016X}"),
            der,
            requested_at: self.now,
            is_revoked: false,
        });
        Ok(reply)
    }

    fn sign_certificate(
        &self,
        subject: &Attributes,
        key: &RequestedKey,
        kind: Kind,
        serial: u64,
    ) -> Result<Vec<u8>, rcgen::Error> {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = DistinguishedName::new();
        for ((number, _), text) in subject {
            parameters.distinguished_name.push(DnType::from_oid(&[2, 5, 4, *number]), text.as_str());
        }
        let since_1970 = Duration::from_secs(self.now.as_second().unsigned_abs());
        parameters.not_before = rcgen::date_time_ymd(1970, 1, 1) + since_1970;
        parameters.not_after = parameters.not_before + LIFE;
        parameters.serial_number = Some(serial.into());
        parameters.key_usages = vec![match kind {
            Kind::Authentication => KeyUsagePurpose::DigitalSignature,
            Kind::Offline => KeyUsagePurpose::ContentCommitment,
        }];
        let issuer = Issuer::new(CertificateParams::default(), KeyPair::generate()?);
        Ok(parameters.signed_by(key, &issuer)?.der().to_vec())
    }

    pub(crate) fn enrolment_status(&self, call: &Call<'_>, login: &Login) -> Answer {
        let issued = self.own_certificates(login).find(|issued| issued.reference == call.route.first);
        let issued = issued.ok_or_else(|| refusal(25005, "There is no such enrolment."))?;
        let mut body = json!({
            "requestDate": issued.requested_at,
            "status": { "code": 100, "description": "The request is being processed." },
        });
        if self.is_ready(issued) {
            body["status"] = json!({ "code": 200, "description": "The certificate is issued." });
            body["certificateSerialNumber"] = json!(issued.serial);
        }
        Ok(json_reply(200, &body))
    }

    pub(crate) fn retrieve_certificates(&self, call: &Call<'_>, login: &Login) -> Answer {
        let body: Value = call.json()?;
        let serials = body["certificateSerialNumbers"].as_array().filter(|serials| (1..=10).contains(&serials.len()));
        let serials = serials.ok_or_else(|| invalid("certificateSerialNumbers must have 1 to 10 items"))?;
        let describe = |issued: &Issued| {
            json!({
                "certificate": BASE64_STANDARD.encode(&issued.der),
                "certificateName": issued.name,
                "certificateSerialNumber": issued.serial,
                "certificateType": issued.kind,
            })
        };
        let is_wanted = |issued: &&Issued| self.is_ready(issued) && serials.contains(&json!(issued.serial));
        let found: Vec<Value> = self.own_certificates(login).filter(is_wanted).map(describe).collect();
        Ok(json_reply(200, &json!({ "certificates": found })))
    }

    pub(crate) fn query_certificates(&self, call: &Call<'_>, login: &Login) -> Answer {
        let (size, filter): (usize, Value) = (call.page_size(50)?, call.json()?);
        let page: usize = call.query("pageOffset").map_or(Ok(0), |page| page.parse().map_err(invalid))?;
        let describe = |issued: &Issued| {
            json!({
                "certificateSerialNumber": issued.serial,
                "name": issued.name,
                "type": issued.kind,
                "commonName": issued.holder,
                "status": if issued.is_revoked { "Revoked" } else { "Active" },
                "subjectIdentifier": { "type": "Nip", "value": login.context.get(..10) },
                "validFrom": issued.requested_at,
                "validTo": issued.requested_at + LIFE,
                "requestDate": issued.requested_at,
            })
        };
        let fits = |listed: &Value| {
            let is_equal = |field: &&str| filter[field].is_null() || filter[field] == listed[field];
            ["certificateSerialNumber", "type", "status"].iter().all(is_equal)
                && listed["name"].as_str().unwrap_or_default().contains(filter["name"].as_str().unwrap_or_default())
        };
        let ready = self.own_certificates(login).rev().filter(|issued| self.is_ready(issued));
        let mut found: Vec<Value> = ready.map(describe).filter(fits).skip(page.saturating_mul(size)).collect();
        let has_more = found.len() > size;
        found.truncate(size);
        Ok(json_reply(200, &json!({ "certificates": found, "hasMore": has_more })))
    }

    pub(crate) fn revoke_certificate(&mut self, call: &Call<'_>, login: &Login) -> Answer {
        let is_named =
            |issued: &&mut Issued| issued.holder == login.credential.name && issued.serial == call.route.first;
        let issued = self.certificates.iter_mut().find(is_named);
        let issued = issued.ok_or_else(|| refusal(25008, "There is no such certificate."))?;
        if std::mem::replace(&mut issued.is_revoked, true) {
            return Err(refusal(25009, "The certificate is revoked already."));
        }
        Ok(empty(204))
    }
}
