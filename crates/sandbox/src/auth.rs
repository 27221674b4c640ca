//! Logins: challenges, KSeF tokens, and the bearer tokens that follow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http::Response;
use jiff::Timestamp;
use rand::RngExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Effect;
use crate::credentials::{Credential, Denial};
use crate::crypto::{Purpose, base64};
use crate::faults::Fault;
use crate::gate::Call;
use crate::replies::{Answer, Problem, empty, invalid, json_reply};
use crate::routes::Operation;
use crate::world::World;

const CHALLENGE_LIFE: Duration = Duration::from_secs(10 * 60);
const LOGIN_TOKEN_LIFE: Duration = Duration::from_secs(45 * 60);
const LOGIN_TIME: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::EnumString)]
pub(crate) enum ContextKind {
    Nip,
    InternalId,
    NipVatUe,
    PeppolId,
}

#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) reference: String,
    pub(crate) kind: ContextKind,
    pub(crate) context: String,
    pub(crate) credential: Credential,
    /// Those of the access token that a call came with. A later grant does not change them.
    pub(crate) permissions: Vec<&'static str>,
    started_at: Timestamp,
    checked_at: Timestamp,
    /// The status that it ends with, and why.
    outcome: (u16, &'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum TokenKind {
    Operation,
    Context,
    Refresh,
}

#[derive(Default)]
pub(crate) struct Logins {
    challenges: HashMap<String, Timestamp>,
    tokens: HashMap<String, (TokenKind, Arc<Login>, Timestamp)>,
    redeemed: HashSet<String>,
    revoked: HashSet<String>,
    /// Logins whose tokens are bound to an address that their holder has left.
    moved: HashSet<String>,
}

impl World {
    pub(crate) fn challenge(&mut self, call: &Call<'_>) -> Response<Bytes> {
        let challenge = self.new_reference("CR");
        let issued_at = Timestamp::from_millisecond(self.now.as_millisecond()).unwrap_or(self.now);
        self.logins.challenges.insert(challenge.clone(), issued_at);
        let body = json!({
            "challenge": challenge, "timestamp": issued_at, "timestampMs": issued_at.as_millisecond(),
            "clientIp": call.ip,
        });
        json_reply(200, &body)
    }

    /// Uses a challenge up, and returns the time that it was issued at.
    pub(crate) fn take_challenge(&mut self, challenge: &str) -> Result<Timestamp, Problem> {
        let issued_at =
            self.logins.challenges.remove(challenge).filter(|issued_at| self.now < *issued_at + CHALLENGE_LIFE);
        issued_at.ok_or_else(|| Problem::BadRequest(21111, "It is unknown, used or expired.".into()))
    }

    pub(crate) fn token_login(&mut self, call: &Call<'_>) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Body {
            challenge: String,
            context_identifier: Identifier,
            encrypted_token: String,
            public_key_id: Option<String>,
        }
        #[derive(Deserialize)]
        struct Identifier {
            r#type: ContextKind,
            value: String,
        }
        let body: Body = call.json()?;
        let proof = self.unseal(
            Purpose::Token,
            body.public_key_id.as_deref(),
            &base64("encryptedToken", &body.encrypted_token)?,
        )?;
        let stamp = format!("|{}", self.take_challenge(&body.challenge)?.as_millisecond());
        let credential = match proof.as_deref().map(String::from_utf8_lossy) {
            None => Err((450, "The token cannot be decrypted.")),
            Some(proof) => proof
                .strip_suffix(&stamp)
                .map_or(Err((450, "The token's time is not the challenge's.")), Credential::named),
        };
        self.start_login(call, body.context_identifier.r#type, body.context_identifier.value, credential)
    }

    pub(crate) fn start_login(
        &mut self,
        call: &Call<'_>,
        kind: ContextKind,
        context: String,
        credential: Result<Credential, Denial>,
    ) -> Answer {
        let is_digits =
            |text: &str, count: usize| text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_well_formed = match (kind, context.split_once('-')) {
            (ContextKind::Nip, _) => is_digits(&context, 10),
            (ContextKind::InternalId, Some((nip, unit))) => is_digits(nip, 10) && is_digits(unit, 5),
            (ContextKind::NipVatUe, Some((nip, vat))) => {
                is_digits(nip, 10) && vat.starts_with(|first: char| first.is_ascii_uppercase())
            }
            (kind, _) => kind == ContextKind::PeppolId,
        };
        if !is_well_formed {
            return Err(invalid(format!("the context's value does not fit its type {kind:?}")));
        }
        let login = Arc::new(Login {
            reference: self.new_reference("AU"),
            kind,
            context,
            permissions: Vec::new(),
            started_at: self.now,
            checked_at: self.now + call.fault(Effect::SlowLogin).map_or(LOGIN_TIME, Fault::duration),
            outcome: credential.as_ref().err().copied().unwrap_or((200, "The login succeeded.")),
            credential: credential.unwrap_or_default(),
        });
        let token = self.issue(TokenKind::Operation, &login, LOGIN_TOKEN_LIFE);
        Ok(json_reply(202, &json!({ "referenceNumber": login.reference, "authenticationToken": token })))
    }

    fn status_of(&self, login: &Login) -> (u16, &'static str) {
        if self.now < login.checked_at { (100, "The login is in progress.") } else { login.outcome }
    }

    pub(crate) fn login_status(&self, call: &Call<'_>) -> Answer {
        let login = self.holder(call, TokenKind::Operation)?;
        if login.reference != call.route.first {
            return Err(Problem::BadRequest(21304, "There is no such login.".into()));
        }
        let (code, description) = self.status_of(&login);
        let (method, category) = if login.credential.is_certificate {
            ("InternalCertificate", "XadesSignature")
        } else {
            ("Token", "Token")
        };
        let mut body = json!({
            "startDate": login.started_at,
                        "authenticationMethodInfo": { "category": category, "code": "sandbox", "displayName": method },
            "status": { "code": code, "description": description },
            "isTokenRedeemed": self.logins.redeemed.contains(&login.reference),
        });
        if call.route.operation == Operation::LoginStatus {
            body["authenticationMethod"] = json!(method);
        }
        Ok(json_reply(200, &body))
    }

    pub(crate) fn redeem(&mut self, call: &Call<'_>) -> Answer {
        let login = self.holder(call, TokenKind::Operation)?;
        if self.status_of(&login).0 != 200 || !self.logins.redeemed.insert(login.reference.clone()) {
            return Err(Problem::BadRequest(
                21301,
                "The login has not succeeded, or its tokens were taken already.".into(),
            ));
        }
        let access = self.issue(TokenKind::Context, &login, self.config.access_token_life);
        let refresh = self.issue(TokenKind::Refresh, &login, self.config.refresh_token_life);
        Ok(json_reply(200, &json!({ "accessToken": access, "refreshToken": refresh })))
    }

    pub(crate) fn refresh(&mut self, call: &Call<'_>) -> Answer {
        let login =
            self.holder(call, TokenKind::Refresh).ok().filter(|login| !self.logins.revoked.contains(&login.reference));
        let login = login.ok_or_else(|| Problem::BadRequest(21301, "The refresh token is dead.".into()))?;
        self.check_address(&login)?;
        let access = self.issue(TokenKind::Context, &login, self.config.access_token_life);
        Ok(json_reply(200, &json!({ "accessToken": access })))
    }

    /// Ends the refresh token. Access tokens live out their time.
    pub(crate) fn logout(&mut self, login: &Login) -> Response<Bytes> {
        self.logins.revoked.insert(login.reference.clone());
        empty(204)
    }

    pub(crate) fn authenticate(&mut self, call: &Call<'_>) -> Result<Arc<Login>, Problem> {
        let login = self.holder(call, TokenKind::Context)?;
        if call.fault(Effect::NewAddress).is_some() {
            self.logins.moved.insert(login.reference.clone());
        }
        self.check_address(&login)?;
        let Some(fault) = call.fault(Effect::ExpireToken) else { return Ok(login) };
        self.logins.tokens.remove(call.bearer().unwrap_or_default());
        if fault.code == Some(400) {
            self.logout(&login);
        }
        Err(Problem::Unauthorized)
    }

    fn check_address(&self, login: &Login) -> Result<(), Problem> {
        if self.logins.moved.contains(&login.reference) { Err(Problem::OtherAddress) } else { Ok(()) }
    }

    fn holder(&self, call: &Call<'_>, wanted: TokenKind) -> Result<Arc<Login>, Problem> {
        match call.bearer().and_then(|token| self.logins.tokens.get(token)) {
            Some((kind, login, valid_until)) if *kind == wanted && self.now < *valid_until => Ok(login.clone()),
            _ => Err(Problem::Unauthorized),
        }
    }

    /// Shaped like KSeF's JWTs, since some clients read the claims, but looked up in a table instead of being signed.
    fn issue(&mut self, kind: TokenKind, login: &Arc<Login>, life: Duration) -> Value {
        let valid_until = self.now + life;
        let login = Arc::new(Login { permissions: self.permissions_of(&login.credential), ..Login::clone(login) });
        let claims = json!({
            "typ": format!("{kind}Token"), "cit": format!("{:?}", login.kind), "civ": login.context,
            "per": json!(login.permissions).to_string(), "iat": self.now.as_second(), "exp": valid_until.as_second(),
        });
        let parts: [&[u8]; 3] =
            [br#"{"alg":"HS256","typ":"JWT"}"#, &claims.to_string().into_bytes(), &self.rng.random::<[u8; 32]>()];
        let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        self.logins.tokens.insert(token.clone(), (kind, login, valid_until));
        json!({ "token": token, "validUntil": valid_until })
    }
}
