//! A context's former credentials. KSeF shows a session only to the subject that opened it, so they finish their own.

use sluza_domain::{CallFailure, CredentialId};
use sluza_ksef::Call;

use super::{CallError, ContextClient};

/// Sessions last hours, so credentials that are older than this many changes have none left.
pub(crate) const MAX_FORMER: usize = 3;

impl ContextClient {
    /// Whether this process can still log in as the credential.
    pub(crate) fn has_credential(&self, id: &CredentialId) -> bool {
        self.credential_id == *id || self.former.iter().any(|former| former.credential_id == *id)
    }

    /// Makes a call about a session that is safe to repeat. If the opener is not known, each credential is tried.
    pub(crate) async fn call_about<T>(&self, opened_by: Option<&CredentialId>, call: &Call<T>) -> Result<T, CallError> {
        let is_of_no_use = |result: &Result<T, CallError>| match result {
            Err(CallError::Failed(failure)) => matches!(failure, CallFailure::LoginDenied(_)) || failure.is_forbidden(),
            _ => false,
        };
        if let Some(opener) = self.former.iter().find(|former| Some(&former.credential_id) == opened_by) {
            let result = opener.call(call).await;
            if !is_of_no_use(&result) {
                return result;
            }
        }
        let own = self.call(call).await;
        if opened_by.is_none() && own.as_ref().is_err_and(CallError::is_foreign_session) {
            for former in &self.former {
                let result = former.call(call).await;
                if !is_of_no_use(&result) {
                    return result;
                }
            }
        }
        own
    }
}
