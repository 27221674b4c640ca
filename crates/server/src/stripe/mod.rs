//! Stripe's objects on their way through Sluza: taken in, converted once, and told their KSeF number.

mod conversion;
pub(crate) mod webhook;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;
use serde_json::Value;
use sluza_engine::Engine;
use sluza_invoice::{Nip, in_warsaw};
use sluza_store::{InvoiceRecord, NewDraft, StoreError};
use sluza_stripe::{AccountSettings, Api, ApiError, Conversion, Document, Kind, Nbp, Seller, Settings};

pub use self::conversion::Unconverted;
use crate::secrets;

/// Stripe lists by the time of creation, and an invoice can be a draft for long before it is issued.
const LONGEST_DRAFT: SignedDuration = SignedDuration::from_hours(92 * 24);

/// The Stripe accounts of all contexts.
#[derive(Default)]
pub struct Stripe {
    accounts: BTreeMap<String, Account>,
}

pub struct Account {
    context: String,
    nip: Nip,
    seller: Seller,
    settings: AccountSettings,
    is_production: bool,
    nbp: Nbp,
    /// Each is `None` if the settings name none, and an error if it cannot be read.
    api: Result<Option<Api>, String>,
    webhook_secrets: Result<Option<SecretString>, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Stripe {
    pub fn add(&mut self, account: Account) {
        self.accounts.insert(account.context.clone(), account);
    }

    pub fn accounts(&self) -> impl Iterator<Item = (&str, &Account)> {
        self.accounts.iter().map(|(context, account)| (context.as_str(), account))
    }
}

impl Account {
    /// The error is for people.
    pub fn new(
        context: &str,
        (seller, settings): (Seller, AccountSettings),
        addresses: &Settings,
        folder: &Path,
        is_production: bool,
    ) -> Result<Self, String> {
        let key = secrets::read("api_key", &settings.api_key_env, &settings.api_key_file, folder);
        let api = |key: String| {
            Api::new(&addresses.base_url, key.into()).map_err(|error| format!("[stripe] base_url: {error}"))
        };
        let secrets =
            secrets::read("webhook_secret", &settings.webhook_secret_env, &settings.webhook_secret_file, folder);
        Ok(Self {
            context: context.to_owned(),
            nip: context.get(..10).unwrap_or_default().parse::<Nip>().map_err(|error| error.to_string())?,
            nbp: Nbp::new(&addresses.nbp_url).map_err(|error| format!("[stripe] nbp_url: {error}"))?,
            api: key.and_then(|key| key.map(api).transpose()),
            webhook_secrets: secrets.map(|secrets| secrets.map(SecretString::from)),
            seller,
            settings,
            is_production,
        })
    }

    /// Why a secret that the settings name cannot be used, if one cannot.
    pub fn fault(&self) -> Option<&String> {
        self.api.as_ref().err().or(self.webhook_secrets.as_ref().err())
    }

    pub fn has_api_key(&self) -> bool {
        !matches!(self.api, Ok(None))
    }

    fn api(&self) -> Result<&Api, String> {
        let missing = || "it needs Stripe's API; set api_key_env in [contexts.stripe]".to_owned();
        self.api.as_ref().map_err(String::clone)?.as_ref().ok_or_else(missing)
    }

    fn conversion(&self) -> Conversion<'_> {
        Conversion { nip: &self.nip, seller: &self.seller, settings: &self.settings, is_production: self.is_production }
    }

    /// Stores an object as it is. One that cannot be read in full is stored too, and blocked when its turn comes.
    async fn take(&self, engine: &Engine, object: &Value) -> Result<InvoiceRecord, IntakeError> {
        let source_id = object["id"].as_str().ok_or_else(|| IntakeError::Unreadable("the object has no id".into()))?;
        let today = in_warsaw(engine.store().wall()).date();
        let source = NewDraft {
            id: engine.new_id(),
            context: self.context.clone(),
            source_id: source_id.to_owned(),
            number: object["number"].as_str().unwrap_or(source_id).to_owned(),
            issued_on: Document::read(object).map_or(today, |document| document.issued_on()),
            json: object.to_string().into_bytes(),
            is_void: object["status"] == "void",
        };
        Ok(engine.store().add_source(source).await?)
    }

    /// Takes in what was issued since then, and returns it all, known or not.
    pub async fn backfill(&self, engine: &Engine, since: Timestamp) -> Result<Vec<InvoiceRecord>, IntakeError> {
        let (api, mut taken) = (self.api().map_err(IntakeError::Unreadable)?, Vec::new());
        for (kind, created) in [(Kind::Invoice, since - LONGEST_DRAFT), (Kind::CreditNote, since)] {
            let (mut after, mut has_more) = (None::<String>, true);
            while has_more {
                let page;
                (page, has_more) = api.list(kind, created, after.as_deref()).await?;
                after = page.last().and_then(|last| last["id"].as_str()).map(str::to_owned);
                has_more &= after.is_some();
                for object in page.iter().filter(|object| object["status"] != "draft") {
                    let issued_at =
                        object["status_transitions"]["finalized_at"].as_i64().or(object["created"].as_i64());
                    let is_known = self.source(engine, object).await?.is_some();
                    // A number that is already in its metadata was given through another program or store.
                    let is_wanted = issued_at >= Some(since.as_second())
                        && (is_known || object["metadata"]["ksef_number"].is_null());
                    if is_wanted || (is_known && object["status"] == "void") {
                        taken.push(self.take(engine, object).await?);
                    }
                }
            }
        }
        Ok(taken)
    }

    async fn source(&self, engine: &Engine, object: &Value) -> Result<Option<sluza_store::DraftSource>, StoreError> {
        engine.store().source(&self.context, object["id"].as_str().unwrap_or_default()).await
    }
}
