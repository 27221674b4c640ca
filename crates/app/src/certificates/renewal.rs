//! Renewing the certificates in the store before they expire.

use std::time::Duration;

use sluza_domain::ContextId;
use sluza_domain::tenants::{Enrolment, Lifecycle, is_due_for_renewal};
use sluza_engine::Credential;
use sluza_ksef::certificates::CertificateType;
use tokio::time::{Instant, sleep, timeout};

use super::{CertificateOwner, CertificateRequest};
use crate::error::Result;
use crate::{App, Caller};

const INTERVAL: Duration = Duration::from_secs(3600);
/// How long one context keeps the others waiting. An open request is taken up again in the next round.
const WAIT: Duration = Duration::from_secs(20);
/// Changes that come in a burst share a round.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);

impl App {
    /// Never returns.
    pub(crate) async fn renew_certificates(&self) {
        loop {
            let began = Instant::now();
            // The engine logs database errors.
            let due = self.due_renewals().await.unwrap_or_default();
            let delay = SHORTEST_INTERVAL.max(began.elapsed() * 100).min(INTERVAL);
            for (context, kind) in due {
                self.renew(&context, kind).await;
            }
            sleep(delay).await;
            let _ = timeout(INTERVAL, self.certificates_changed.notified()).await;
        }
    }

    async fn due_renewals(&self) -> Result<Vec<(ContextId, CertificateType)>> {
        let open = self.store.open_enrolments().await?.into_iter().filter(|open| open.key_file.is_none());
        let mut due: Vec<(ContextId, CertificateType)> = open.map(|open| (open.context, open.kind)).collect();
        for (id, certificate) in self.engine.certificates() {
            if !is_due_for_renewal(certificate.not_after, self.now()) {
                continue;
            }
            let is_offline =
                self.engine.offline_certificate(&id).is_some_and(|own| own.is_ok_and(|own| own == certificate));
            let kind = if is_offline { CertificateType::Offline } else { CertificateType::Authentication };
            let is_ours = self.store.stored_context(&id).await?.is_some_and(|own| {
                let has_own =
                    own.own_secret(Enrolment::purposes(kind).0).is_some() && (is_offline || own.has_own_login());
                has_own && own.lifecycle == Lifecycle::Active && !own.settings.is_renewal_off
            });
            let last = self.store.enrolment(&id, kind).await?;
            if is_ours && last.is_none_or(|last| last.finished_at.is_some() && !last.delays_renewal(self.now())) {
                due.push((id, kind));
            }
        }
        // Only a login with a certificate can ask for one. The alert tells of the others.
        let (directory, credentials) = (self.directory.load(), self.credentials.load());
        let can_ask =
            |id: &ContextId| credentials.get(id).is_some_and(|own| matches!(own.login, Credential::Certificate(_)));
        due.retain(|(id, _)| directory.is_stored(id) && can_ask(id));
        Ok(due)
    }

    async fn renew(&self, context: &ContextId, kind: CertificateType) {
        let holder = CertificateOwner { context: context.to_string(), login: None };
        let request = CertificateRequest { holder, kind, folder: None, wait: WAIT, is_renewal: true };
        let kind = <&str>::from(kind);
        match self.request_certificate(&Caller::renewal(), &request).await {
            Ok(Ok(issued)) => {
                tracing::info!(%context, kind, serial = issued.certificate.serial, "a certificate is renewed")
            }
            Ok(Err(name)) => tracing::info!(%context, kind, name, "KSeF has not issued the certificate yet"),
            Err(error) => tracing::warn!(%context, kind, %error, "a certificate could not be renewed"),
        }
    }
}
