//! The calls of a login: challenge, proof, status, redeem, and later refresh.

use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use crate::status::StatusInfo;
use crate::{Call, Certificate, ContextIdentifier, Operation, PublicKey, xades};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    pub(crate) challenge: String,
    timestamp_ms: i64,
    /// KSeF's clock.
    pub timestamp: Timestamp,
    /// Our address as KSeF sees it.
    pub client_ip: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    #[serde(deserialize_with = "secret")]
    pub token: SecretString,
    pub valid_until: Timestamp,
}

fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SecretString, D::Error> {
    String::deserialize(deserializer).map(SecretString::from)
}

/// A login that KSeF is still checking. Its token is good for [`status`] and [`redeem`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingLogin {
    reference_number: String,
    pub authentication_token: Token,
}

/// Where a login's status is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusRoute {
    /// From contract 2.10 on.
    Rev2,
    /// Until 2027-06-15.
    Original,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LoginStatus {
    Pending,
    Succeeded,
    /// KSeF gave up for reasons of its own. A new login may pass.
    Interrupted,
    /// The credential is not accepted for this context.
    Denied {
        code: u16,
        text: String,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub access_token: Token,
    pub refresh_token: Token,
}

pub fn challenge() -> Call<Challenge> {
    Call::post(Operation::Challenge, &["auth", "challenge"]).reading_json(Some)
}

/// `None` if the text is too long to be a KSeF token.
pub fn with_token(
    context: &ContextIdentifier,
    token: &SecretString,
    challenge: &Challenge,
    key: &PublicKey,
) -> Option<Call<PendingLogin>> {
    let proof = SecretString::from(format!("{}|{}", token.expose_secret(), challenge.timestamp_ms));
    let body = json!({
        "challenge": challenge.challenge,
        "contextIdentifier": context,
        "encryptedToken": key.encrypt(proof.expose_secret().as_bytes())?,
        "publicKeyId": key.id,
    });
    Some(Call::post(Operation::Login, &["auth", "ksef-token"]).json(&body).reading_json(Some))
}

/// The signing time is a little before KSeF's own clock, which must not find it in the future.
pub fn with_certificate(
    context: &ContextIdentifier,
    certificate: &Certificate,
    challenge: &Challenge,
) -> Call<PendingLogin> {
    let signed_at = challenge.timestamp.saturating_sub(SignedDuration::from_secs(5)).unwrap_or(challenge.timestamp);
    let request = xades::signed_request(context, &challenge.challenge, certificate, signed_at);
    Call::post(Operation::Login, &["auth", "xades-signature"]).body("application/xml", request).reading_json(Some)
}

pub fn status(login: &PendingLogin, route: StatusRoute) -> Call<LoginStatus> {
    #[derive(Deserialize)]
    struct Wire {
        status: StatusInfo<u16>,
    }
    let path: &[&str] = match route {
        StatusRoute::Rev2 => &["auth", "rev2", &login.reference_number],
        StatusRoute::Original => &["auth", &login.reference_number],
    };
    Call::get(Operation::LoginStatus, path).reading_json(|Wire { status }| {
        Some(match status.code {
            ..200 => LoginStatus::Pending,
            200 => LoginStatus::Succeeded,
            500.. => LoginStatus::Interrupted,
            code => LoginStatus::Denied { code, text: status.text() },
        })
    })
}

/// Works once for each login, so a lost reply means a new login.
pub fn redeem() -> Call<Tokens> {
    Call::post(Operation::Redeem, &["auth", "token", "redeem"]).reading_json(Some)
}

/// A dead refresh token is refused with 400, not 401.
pub fn refresh() -> Call<Token> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        access_token: Token,
    }
    Call::post(Operation::Refresh, &["auth", "token", "refresh"]).reading_json(|wire: Wire| Some(wire.access_token))
}
