//! KSeF's certificates: asking for one, renewing those in the store, listing and revoking.

mod enrolment;
mod renewal;

use std::sync::Arc;
use std::time::Duration;

use sluza_domain::tenants::{Action, identifier};
use sluza_domain::{CallFailure, CallMessage, ContextId, Message, ReasonCode, TenantMessage};
use sluza_engine::{Credential, Login};
use sluza_ksef::certificates::{self, Listed, RevocationReason};
use sluza_ksef::{Call, Certificate};

pub use self::enrolment::{CertificateRequest, Issued};
use crate::error::{AppError, Result};
use crate::{App, Caller};

const CALL_TIMEOUT: Duration = Duration::from_secs(120);
/// A subject can have a few hundred certificates at most.
const MAX_PAGES: usize = 20;

/// Whose certificates are meant.
#[derive(Clone)]
pub struct CertificateOwner {
    /// An identifier or a name.
    pub context: String,
    /// Logs in instead of the context's own credential, as for a context that has only a token.
    pub login: Option<Arc<Certificate>>,
}

fn refused(message: impl Into<Message>) -> AppError {
    AppError::new(ReasonCode::NoCertificate, message)
}

fn failed(failure: &CallFailure) -> AppError {
    refused(*failure.message())
}

async fn call<T>(login: &Login, call: &Call<T>) -> Result<T> {
    let result = tokio::time::timeout(CALL_TIMEOUT, login.call(call)).await;
    result.map_err(|_| refused(CallMessage::TimedOut))?.map_err(|failure| failed(&failure))
}

impl App {
    fn login_with(&self, context: &ContextId, certificate: Arc<Certificate>) -> Result<Login> {
        let identifier = identifier::parse(context);
        let identifier =
            identifier.ok_or_else(|| refused(TenantMessage::NotAnIdentifier { typed: context.to_string() }))?;
        Ok(self.engine.login_with(identifier, Credential::Certificate(certificate)))
    }

    fn login_of(&self, caller: &Caller, holder: &CertificateOwner) -> Result<(ContextId, Login)> {
        let id = self.context(caller, &holder.context)?;
        let login = match (&holder.login, self.login_obstacle(&id)) {
            (Some(certificate), _) => self.login_with(&id, certificate.clone())?,
            (None, Some(obstacle)) => return Err(refused(obstacle)),
            (None, None) => self.engine.login(&id).map_err(|why| refused(*why))?,
        };
        Ok((id, login))
    }

    /// Those of the subject that logs in, the newest first.
    pub async fn certificates(&self, caller: &Caller, holder: &CertificateOwner) -> Result<Vec<Listed>> {
        caller.check_is_admin()?;
        let (_, login) = self.login_of(caller, holder)?;
        let mut all = Vec::new();
        for page in 0..MAX_PAGES {
            let listing = call(&login, &certificates::list(None, page)).await?;
            all.extend(listing.certificates);
            if !listing.has_more {
                break;
            }
        }
        Ok(all)
    }

    /// A certificate that a context still uses is revoked only if its key is compromised.
    pub async fn revoke_certificate(
        &self,
        caller: &Caller,
        holder: &CertificateOwner,
        serial: &str,
        reason: RevocationReason,
    ) -> Result<()> {
        caller.check_may_manage()?;
        let (id, login) = self.login_of(caller, holder)?;
        let serial = serial.trim().to_uppercase();
        let user = self.engine.certificates().into_iter().find(|(_, certificate)| certificate.serial == serial);
        if let Some((context, _)) = user.filter(|_| !matches!(reason, RevocationReason::KeyCompromise)) {
            return Err(AppError::new(ReasonCode::Conflict, TenantMessage::CertificateInUse { context }));
        }
        if let Err(error) = call(&login, &certificates::revoke(&serial, reason)).await {
            // Its reply may have been lost, now or in an earlier run.
            let all = self.certificates(caller, holder).await.unwrap_or_default();
            if !all.iter().any(|own| own.serial == serial && own.status == "Revoked") {
                return Err(error);
            }
        }
        self.record(caller.did(Action::CertificateRevoked).in_context(&id).about(&serial)).await
    }
}
