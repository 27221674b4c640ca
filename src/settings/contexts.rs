//! The `[[contexts]]` tables: whom Sluza files for, and with which credential.

use std::path::PathBuf;

use serde::Deserialize;
use sluza_domain::tenants::identifier;
use sluza_invoice::Nip;
use sluza_invoice::issuing::SellerDetails;
use sluza_ksef::ContextIdentifier;
use sluza_stripe::AccountSettings;

use super::credentials::{SourceTable, Sources};

#[derive(Deserialize)]
#[serde(try_from = "Table")]
pub(crate) struct ContextSettings {
    pub(crate) id: ContextIdentifier,
    pub(crate) name: Option<String>,
    pub(super) seller: Option<SellerDetails>,
    pub(super) logo: Option<PathBuf>,
    pub(super) stripe: AccountSettings,
    /// Its own, or else those in `[credentials]` once the whole file is read.
    pub(super) sources: Sources,
    pub(super) auto_offline: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    /// Often typed without quotes, as a number.
    nip: Option<toml::Value>,
    internal_id: Option<String>,
    nip_vat_ue: Option<String>,
    name: Option<String>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
    password_env: Option<String>,
    offline_certificate: Option<PathBuf>,
    offline_private_key: Option<PathBuf>,
    offline_password_env: Option<String>,
    #[serde(default)]
    auto_offline: bool,
    seller: Option<SellerDetails>,
    logo: Option<PathBuf>,
    stripe: Option<AccountSettings>,
}

impl TryFrom<Table> for ContextSettings {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let id = match (table.nip, table.internal_id, table.nip_vat_ue) {
            (Some(nip), None, None) => {
                let typed = nip.as_str().map_or_else(|| nip.to_string(), str::to_owned);
                ContextIdentifier::Nip(Nip::from_typed(&typed).map_err(|error| error.to_string())?.to_string())
            }
            (None, Some(typed), None) => identifier::internal_id(&typed)
                .ok_or(format!("{typed:?} is not an internal id such as 5265877635-12345"))?,
            (None, None, Some(typed)) => identifier::nip_vat_ue(&typed)
                .ok_or(format!("{typed:?} is not a NIP and an EU VAT number such as 5265877635-ATU12345678"))?,
            _ => return Err("a context needs exactly one of nip, internal_id and nip_vat_ue".into()),
        };
        let keys = SourceTable {
            token_env: table.token_env,
            token_file: table.token_file,
            certificate: table.certificate,
            private_key: table.private_key,
            password_env: table.password_env,
            offline_certificate: table.offline_certificate,
            offline_private_key: table.offline_private_key,
            offline_password_env: table.offline_password_env,
        };
        let sources = keys.choose().map_err(|problem| format!("the context {} {problem}", id.value()))?;
        if table.stripe.is_some() && table.seller.is_none() {
            return Err(format!("the context {} has [contexts.stripe], and so needs [contexts.seller]", id.value()));
        }
        Ok(Self {
            id,
            name: table.name,
            seller: table.seller,
            logo: table.logo,
            stripe: table.stripe.unwrap_or_default(),
            sources,
            auto_offline: table.auto_offline,
        })
    }
}
