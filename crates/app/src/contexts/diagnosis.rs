//! Trying each context's credentials, the connection to KSeF and the clock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use sluza_domain::alerts::expires_soon;
use sluza_domain::{CallMessage, ContextId, DiagnosisMessage, Message};
use sluza_engine::{Credential, LoginCheck};
use sluza_invoice::in_warsaw;
use sluza_ksef::Certificate;
use sluza_ksef::permissions::Permission;

use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;

const TIMEOUT: Duration = Duration::from_secs(40);
/// Filing works with any clock, but dates near midnight and a certificate's validity are judged by ours.
const CLOCK_TOLERANCE_SECONDS: i64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CheckResult {
    Ok,
    Warning,
    Failed,
}

pub struct ContextCheck {
    pub name: &'static str,
    /// `None` for the connection and the clock.
    pub context: Option<ContextId>,
    pub result: CheckResult,
    pub detail: Box<Message>,
}

type Outcome = (CheckResult, Box<Message>);

impl App {
    /// Hands each result to `report` as soon as it is known. It ends early if KSeF cannot be reached.
    pub async fn diagnose(
        &self,
        caller: &Caller,
        context: Option<&str>,
        mut report: impl FnMut(ContextCheck) -> std::io::Result<()>,
    ) -> Result<()> {
        caller.check_is_admin()?;
        let ids: BTreeSet<ContextId> = self.contexts(caller, context)?.into_iter().collect();
        let credentials = self.credentials.load();
        let chosen = || ids.iter().filter_map(|id| credentials.get(id));
        let mut add = |name: &'static str, context: Option<ContextId>, (result, detail): Outcome| {
            report(ContextCheck { name, context, result, detail })
        };
        for one in chosen() {
            self.engine
                .offline_certificate(&one.id())
                .iter()
                .try_for_each(|read| add("offline", Some(one.id()), offline_certificate(read)))?;
        }
        let mut has_reached_ksef = false;
        for one in chosen() {
            if matches!(one.login, Credential::Unusable(_)) {
                add("credential", Some(one.id()), credential(&one.login, None, self.now()))?;
                continue;
            }
            let LoginCheck { clock_error, egress_ip, has_logged_in, result } =
                self.engine.try_login(&one.id(), TIMEOUT).await;
            let expires_at = match has_logged_in {
                true => self.engine.token_expiry(&one.id()).await.ok().flatten(),
                false => None,
            };
            add("credential", Some(one.id()), credential(&one.login, expires_at, self.now()))?;
            let Some(clock_error) = clock_error else {
                let unreachable = DiagnosisMessage::Unreachable { last: result.err().unwrap_or_default() };
                return Ok(add("connection", None, (CheckResult::Failed, unreachable.into()))?);
            };
            if !std::mem::replace(&mut has_reached_ksef, true) {
                add("connection", None, (CheckResult::Ok, DiagnosisMessage::Connected { egress_ip }.into()))?;
                add("clock", None, clock(clock_error.as_secs()))?;
            }
            let login = result
                .map_or_else(|why| (CheckResult::Failed, why), |()| (CheckResult::Ok, DiagnosisMessage::LogsIn.into()));
            add("login", Some(one.id()), login)?;
            if has_logged_in {
                let granted = tokio::time::timeout(TIMEOUT, self.engine.permissions(&one.id())).await;
                add(
                    "permissions",
                    Some(one.id()),
                    permissions(granted.unwrap_or_else(|_| Err(CallMessage::TimedOut.into()))),
                )?;
            }
        }
        Ok(())
    }
}

fn describe(certificate: &Certificate) -> Box<Message> {
    let valid_until = in_warsaw(certificate.not_after).date();
    DiagnosisMessage::Certificate { subject: certificate.subject.clone(), valid_until }.into()
}

fn offline_certificate(read: &std::result::Result<Arc<Certificate>, Box<Message>>) -> Outcome {
    match read {
        Err(why) => (CheckResult::Failed, why.clone()),
        Ok(own) if own.may_be_offline_only => (CheckResult::Ok, describe(own)),
        Ok(own) => (CheckResult::Warning, DiagnosisMessage::NotOfflineType { certificate: describe(own) }.into()),
    }
}

fn permissions(granted: std::result::Result<BTreeSet<Permission>, Box<Message>>) -> Outcome {
    let granted = match granted {
        Ok(granted) => granted,
        Err(last) => return (CheckResult::Warning, DiagnosisMessage::PermissionsUnknown { last }.into()),
    };
    let [write, read, introspection] = [Permission::InvoiceWrite, Permission::InvoiceRead, Permission::Introspection]
        .map(|one| !granted.contains(&one));
    let lacks = DiagnosisMessage::LacksPermissions { write, read, introspection }.into();
    match (write, read || introspection) {
        (true, _) => (CheckResult::Failed, lacks),
        (false, true) => (CheckResult::Warning, lacks),
        (false, false) => (CheckResult::Ok, DiagnosisMessage::HasAllPermissions.into()),
    }
}

fn credential(login: &Credential, token_expiry: Option<Timestamp>, now: Timestamp) -> Outcome {
    match login {
        Credential::Unusable(why) => (CheckResult::Failed, why.clone()),
        Credential::Token(_) => {
            token_expiry.map_or((CheckResult::Warning, DiagnosisMessage::TokenLogin.into()), |at| {
                let result = if expires_soon(at, now) { CheckResult::Warning } else { CheckResult::Ok };
                (result, DiagnosisMessage::Token { valid_until: in_warsaw(at).date() }.into())
            })
        }
        Credential::Certificate(own) if own.may_be_offline_only => {
            (CheckResult::Warning, DiagnosisMessage::MayBeOfflineType { certificate: describe(own) }.into())
        }
        Credential::Certificate(own) => (CheckResult::Ok, describe(own)),
    }
}

fn clock(seconds: i64) -> Outcome {
    match seconds.abs() {
        ..=CLOCK_TOLERANCE_SECONDS => (CheckResult::Ok, DiagnosisMessage::ClockAgrees.into()),
        _ => (CheckResult::Failed, DiagnosisMessage::ClockDiffers { seconds }.into()),
    }
}
