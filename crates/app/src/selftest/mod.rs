//! The self-test: each thing that Sluza relies on, tried with the real engine on a KSeF that takes any identity.
//!
//! A check fails if Sluza could not work with what it found, and warns if KSeF only differs from the sandbox.
//! The report is for a bug report, so it is in English and holds nothing secret.

mod archive;
mod assumptions;
mod filing;
mod network;
mod trial;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use sluza_engine::{Context, Credential, Engine, Execution, OfflineIssuer, Pacing, Settings};
use sluza_invoice::in_warsaw;
use sluza_ksef::test_identity::{SelfSigned, random_nip};
use sluza_ksef::{Client, ContextIdentifier, Environment, Transport};
use sluza_store::Store;
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::network::Network;
use self::trial::Trial;
use crate::{CheckResult, SetupError};

/// KSeF takes a few seconds for an invoice, and a few minutes until an export has it.
const TIME_FOR_A_CHECK: Duration = Duration::from_secs(60);
const TIME_FOR_THE_EXPORT: Duration = Duration::from_secs(4 * 60);
/// After this the checks that are left fail, so that a KSeF which answers nothing does not take a quarter of an hour.
const TIME_FOR_ALL: Duration = Duration::from_secs(7 * 60);

pub struct SelfTest {
    pub base_url: Url,
    pub transport: Arc<dyn Transport>,
    /// An empty store.
    pub store: Store,
    pub execution: Execution,
    /// Where the XSDs are downloaded from. Without it, that check is left out with a warning.
    pub schema_host: Option<Url>,
}

pub struct SelfTestRow {
    pub check: &'static str,
    pub result: CheckResult,
    pub detail: String,
}

/// A check's result, unless it failed. The error says what went wrong.
type Outcome = Result<(CheckResult, String), String>;
type Check = for<'a> fn(&'a Trial) -> Pin<Box<dyn Future<Output = Outcome> + 'a>>;

/// In order. Later checks use the invoice that `online_send` has filed.
const CHECKS: [(&str, Check); 21] = [
    ("login", |trial| Box::pin(trial.login())),
    ("permissions", |trial| Box::pin(trial.permissions())),
    ("limits", |trial| Box::pin(trial.limits())),
    ("online_send", |trial| Box::pin(trial.online_send())),
    ("invoice_upo", |trial| Box::pin(trial.invoice_upo())),
    ("batch", |trial| Box::pin(trial.batch())),
    ("session_upo", |trial| Box::pin(trial.session_upo())),
    ("session_counts", |trial| Box::pin(trial.session_counts())),
    ("duplicate_440", |trial| Box::pin(trial.duplicate())),
    ("lost_reply", |trial| Box::pin(trial.lost_reply())),
    ("lost_request", |trial| Box::pin(trial.lost_request())),
    ("rejection", |trial| Box::pin(trial.rejection())),
    ("offline_invoice", |trial| Box::pin(trial.offline_invoice())),
    ("technical_correction", |trial| Box::pin(trial.technical_correction())),
    ("invoice_statuses", |trial| Box::pin(trial.invoice_statuses())),
    ("refused_calls", |trial| Box::pin(trial.refused_calls())),
    ("attachment", |trial| Box::pin(trial.attachment())),
    ("link_with_token", |trial| Box::pin(trial.link_with_token())),
    ("empty_export", |trial| Box::pin(trial.empty_export())),
    ("export", |trial| Box::pin(trial.export())),
    ("xsd_download", |trial| Box::pin(trial.xsd_download())),
];

/// The self-test files made-up invoices, so of the ministry's hosts it accepts only TEST's.
pub fn check_selftest_url(url: &Url) -> Result<(), SetupError> {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let is_the_ministrys = host == "mf.gov.pl" || host.ends_with(".mf.gov.pl");
    if is_the_ministrys && Some(host) != Environment::Test.base_url().host_str() {
        return Err(SetupError(format!(
            "the self-test files made-up invoices, so it runs on KSeF TEST and never on DEMO or production ({host})"
        )));
    }
    Ok(())
}

impl SelfTest {
    /// Hands each row to `report` as soon as it is known.
    pub async fn run(self, mut report: impl FnMut(SelfTestRow)) -> Result<(), SetupError> {
        let trial = self.prepare()?;
        let checks = async {
            let end = Instant::now() + TIME_FOR_ALL;
            let mut has_login = true;
            for (check, run) in CHECKS {
                let time = if check == "export" { TIME_FOR_THE_EXPORT } else { TIME_FOR_A_CHECK };
                let outcome = match has_login || check == "xsd_download" {
                    true => timeout_at(end.min(Instant::now() + time), run(&trial))
                        .await
                        .unwrap_or_else(|_| Err(trial.why_late())),
                    false => Err("not tried, since the login failed".into()),
                };
                has_login &= check != "login" || outcome.is_ok();
                let (result, detail) = outcome.unwrap_or_else(|why| (CheckResult::Failed, why));
                report(SelfTestRow { check, result, detail });
            }
        };
        tokio::select! {
            () = checks => {}
            () = trial.engine.run() => {}
        }
        Ok(())
    }

    fn prepare(self) -> Result<Trial, SetupError> {
        check_selftest_url(&self.base_url)?;
        let network = Arc::new(Network::new(self.transport));
        let client = Client::new(self.base_url, network.clone()).map_err(|error| SetupError(error.to_string()))?;
        let nip = random_nip();
        let today = in_warsaw(self.store.wall()).date();
        let id = ContextIdentifier::Nip(nip.clone());
        let credential = Credential::Certificate(SelfSigned::for_login(&nip, today).read().into());
        let settings = Settings {
            pacing: Pacing::new(Environment::Test),
            contexts: vec![Context { id: id.clone(), credential, former: Vec::new() }],
            execution: self.execution,
            announcements_url: None,
        };
        let engine = Engine::new(self.store, client.clone(), settings);
        let certificate = Ok(SelfSigned::for_offline(&nip, today).read().into());
        engine.set_offline_issuers(vec![OfflineIssuer { context: id, certificate, is_automatic: false }]);
        Ok(Trial { engine, client, network, context: nip.as_str().into(), today, schema_host: self.schema_host })
    }
}
