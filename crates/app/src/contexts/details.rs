//! Describing contexts, without their secrets.

use sluza_domain::tenants::{Lifecycle, SecretPurpose, StoredContext};
use sluza_domain::{ContextId, RequestMessage};
use sluza_engine::Credential;

use super::credentials::ContextCredentials;
use crate::error::{AppError, Result};
use crate::reports::{CheckReport, ContextReport, CredentialReport};
use crate::{App, Audience, Caller, ContextCheck, Wording};

fn describe(credential: &Credential, same_as: Option<&str>, audience: Audience) -> CredentialReport {
    let report = CredentialReport { same_as: same_as.map(str::to_owned), ..CredentialReport::default() };
    match credential {
        Credential::Token(_) => CredentialReport { r#type: "token", ..report },
        Credential::Unusable(why) => {
            CredentialReport { r#type: "unusable", problem: Some(why.words(audience)), ..report }
        }
        Credential::Certificate(own) => CredentialReport {
            r#type: "certificate",
            subject: Some(own.subject.clone()),
            serial_number: Some(own.serial.clone()),
            valid_until: Some(own.not_after),
            ..report
        },
    }
}

/// Whose secret of this purpose a context uses, unless it is its own.
fn credential_owner(context: &StoredContext, purpose: SecretPurpose) -> Option<&str> {
    let is_own =
        if purpose == SecretPurpose::Login { context.has_own_login() } else { context.own_secret(purpose).is_some() };
    let other = context.credential_of.as_deref().filter(|other| context.secret_of(other, purpose).is_some());
    (!is_own).then(|| other.unwrap_or("settings"))
}

impl App {
    /// `stored` is `None` for a context of the settings file.
    fn report(
        &self,
        caller: &Caller,
        id: &ContextId,
        stored: Option<&StoredContext>,
        audience: Audience,
    ) -> ContextReport {
        let (directory, all) = (self.directory.load(), self.credentials.load());
        // The credential_owner may be another tenant.
        let credentials: Option<&ContextCredentials> = all.get(id).filter(|_| caller.is_admin());
        let offline = credentials.and_then(|own| own.offline.clone());
        let offline = offline.map(|read| read.map_or_else(Credential::Unusable, Credential::Certificate));
        let credential_owner = |purpose: SecretPurpose| credential_owner(stored?, purpose);
        let settings = stored.map(|own| own.settings.clone()).unwrap_or_default();
        ContextReport {
            id: id.to_string(),
            name: settings.name.or(directory.name(id).map(str::to_owned)),
            source: if stored.is_some() { "store" } else { "file" },
            status: stored.map_or(Lifecycle::Active, |own| own.lifecycle).into(),
            seller: settings.seller.or(directory.seller(id).cloned()),
            has_logo: stored.map_or(directory.logo(id).is_some(), |own| own.has_logo),
            credential: credentials.map(|own| describe(&own.login, credential_owner(SecretPurpose::Login), audience)),
            offline_certificate: offline.map(|own| describe(&own, credential_owner(SecretPurpose::Offline), audience)),
            auto_offline: all.get(id).map_or(settings.auto_offline, |own| own.auto_offline),
            renew_certificates: stored.is_some() && !settings.is_renewal_off,
            stripe: settings.stripe,
            sync: settings.sync,
            ..ContextReport::default()
        }
    }

    /// Only an admin sees the credentials, and a removed context.
    pub async fn describe_context(&self, caller: &Caller, typed: &str, audience: Audience) -> Result<ContextReport> {
        let (id, stored) = self.any_context(typed).await?;
        let directory = self.directory.load();
        let is_active = directory.contains(&id) && caller.sees(&id);
        let stored = stored.filter(|own| own.has_data() && !directory.is_in_file(&id));
        if !(is_active || (stored.is_some() && caller.is_admin())) {
            return Err(AppError::not_found(RequestMessage::NoSuchContext { name: typed.into() }));
        }
        let mut report = self.report(caller, &id, stored.as_ref(), audience);
        if !is_active {
            report.unfinished = Some(self.store.count_unfiled(&id).await?);
        }
        Ok(report)
    }

    /// The same, after trying its login as `doctor` does.
    pub async fn check_context(&self, caller: &Caller, id: &ContextId, audience: Audience) -> Result<ContextReport> {
        caller.check_is_admin()?;
        let mut checks = Vec::new();
        let add = |ContextCheck { name, result, detail, .. }: ContextCheck| {
            checks.push(CheckReport { check: name, result, detail: detail.words(audience) });
            Ok(())
        };
        self.diagnose(caller, Some(id), add).await?;
        Ok(ContextReport { checks, ..self.describe_context(caller, id, audience).await? })
    }

    /// Those of the settings file and then those of the store, removed ones too.
    pub async fn describe_all_contexts(&self, caller: &Caller) -> Result<Vec<ContextReport>> {
        caller.check_is_admin()?;
        self.refresh_contexts().await?;
        let (sources, audience) = (self.registry(), caller.channel().english());
        let in_file = sources.file_directory.as_listed().iter().map(|id| (id, None));
        let stored = sources.stored.iter().filter(|(id, own)| own.has_data() && !sources.file_directory.contains(id));
        let all = in_file.chain(stored.map(|(id, own)| (id, Some(own))));
        Ok(all.map(|(id, stored)| self.report(caller, id, stored, audience)).collect())
    }
}
