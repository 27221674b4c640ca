//! The settings file, `sluza.toml`.

use std::sync::Arc;

use sluza_app::{Converter, Nbp, Stripe};
use sluza_domain::{ContextId, Directory};
use sluza_store::DatabaseUrl;

mod contexts;
mod credentials;
mod ksef;
mod server;
mod sync;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};
use serde::Deserialize;

pub(crate) use self::contexts::ContextSettings;
use self::credentials::SourceTable;
pub(crate) use self::credentials::{Credentials, credential_reader, variable_of};
pub(crate) use self::ksef::KsefSettings;
pub(crate) use self::sync::days;

pub(crate) const DEFAULT_FILE: &str = "sluza.toml";
pub(crate) const TEMPLATE: &str = include_str!("template.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    data_dir: Option<PathBuf>,
    database_url: Option<String>,
    database_url_env: Option<String>,
    encryption_key_env: Option<String>,
    encryption_key_file: Option<PathBuf>,
    ksef: Option<KsefSettings>,
    /// For the contexts that name no credential of their own.
    #[serde(default)]
    credentials: SourceTable,
    #[serde(skip)]
    shared: credentials::Sources,
    #[serde(default)]
    pub(crate) server: server::ServerTable,
    #[serde(default)]
    pub(crate) sync: sync::SyncSettings,
    #[serde(skip)]
    pub(crate) directory: Directory,
    #[serde(default)]
    pub(crate) pace: sluza_pace::Settings,
    #[serde(default)]
    stripe: sluza_stripe::Settings,
    gateway: Option<sluza_gateway::Settings>,
    pub(crate) sentry: Option<crate::error_reports::SentrySettings>,
    #[serde(default)]
    pub(crate) contexts: Vec<ContextSettings>,
    /// Where the file is. Relative paths start from there.
    #[serde(skip)]
    pub(crate) file: PathBuf,
}

impl Settings {
    pub(crate) fn load(file: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(file).map_err(|error| {
            let advice = if error.kind() == std::io::ErrorKind::NotFound { "; `sluza init` writes one" } else { "" };
            anyhow!("cannot read the settings file {}: {error}{advice}", file.display())
        })?;
        Self::parse(&text, file).with_context(|| file.display().to_string())
    }

    /// For commands that can do without settings. A file that was asked for by name must exist.
    pub(crate) fn load_if_present(file: &Path) -> anyhow::Result<Self> {
        if file == Path::new(DEFAULT_FILE) && !file.exists() { Self::parse("", file) } else { Self::load(file) }
    }

    pub(crate) fn parse(text: &str, file: &Path) -> anyhow::Result<Self> {
        // The parser's own message quotes the line, which may hold a secret put there by mistake.
        let mut settings: Self = toml::from_str(text).map_err(|error: toml::de::Error| {
            let line =
                1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count();
            anyhow!("line {line}: {}", error.message())
        })?;
        let shared =
            std::mem::take(&mut settings.credentials).choose().map_err(|rule| anyhow!("[credentials] {rule}"))?;
        for ContextSettings { id, name, sources, auto_offline, seller, logo, .. } in &mut settings.contexts {
            settings
                .directory
                .add((&*id).into(), name.as_deref())
                .map_err(|twice| anyhow!("two contexts are called {twice}"))?;
            seller.iter().for_each(|seller| settings.directory.set_seller((&*id).into(), seller.clone()));
            logo.iter()
                .for_each(|logo| settings.directory.set_logo_file((&*id).into(), file.with_file_name("").join(logo)));
            sources.login = sources.login.take().or_else(|| shared.login.clone());
            sources.offline = sources.offline.take().or_else(|| shared.offline.clone());
            if *auto_offline && sources.offline.is_none() {
                bail!("the context {} has auto_offline, and so needs offline_certificate", id.value());
            }
        }
        settings.shared = shared;
        settings.file = file.to_owned();
        settings.server.folder = settings.path("");
        Ok(settings)
    }

    /// `None` for SQLite.
    pub(crate) fn database(&self) -> anyhow::Result<Option<DatabaseUrl>> {
        let url = match (&self.database_url, &self.database_url_env) {
            (None, None) => return Ok(None),
            (Some(url), None) => url.clone(),
            (None, Some(name)) => variable_of("database_url_env", name)?,
            (Some(_), Some(_)) => bail!("give database_url or database_url_env, not both"),
        };
        DatabaseUrl::parse(&url, &self.path("")).map(Some).map_err(|cause| anyhow!("database_url: {cause}"))
    }

    /// Whether they differ in more than a reload applies.
    pub(crate) fn needs_restart_after(&self, old: &Self) -> bool {
        let store =
            |settings: &Self| (settings.data_dir(), settings.database_url.clone(), settings.database_url_env.clone());
        let ksef = |settings: &Self| settings.ksef.as_ref().map(KsefSettings::connection);
        store(self) != store(old) || self.server != old.server || self.sync != old.sync || ksef(self) != ksef(old)
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file.with_file_name("").join(path)
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.path(self.data_dir.as_deref().unwrap_or(Path::new("data")))
    }

    /// The data folder, if the store is in PostgreSQL instead.
    pub(crate) fn unused_folder(&self) -> Option<PathBuf> {
        (self.database_url.is_some() || self.database_url_env.is_some()).then(|| self.data_dir())
    }

    /// `None` if the XSD check is off.
    pub(crate) fn schema_dir(&self) -> Option<PathBuf> {
        let folder = self.ksef.as_ref().and_then(|ksef| ksef.schema_dir.as_deref()).unwrap_or(Path::new("schemas"));
        self.ksef.as_ref().is_none_or(|ksef| ksef.xsd_check != Some(false)).then(|| self.path(folder))
    }

    /// Sluza's own files and folders, which are not invoices wherever they lie.
    pub(crate) fn own_paths(&self) -> Vec<PathBuf> {
        let credentials = self
            .contexts
            .iter()
            .flat_map(|context| context.sources.all())
            .flat_map(|source| source.files())
            .map(|file| self.path(file));
        // A user's own folder may be called `data` too.
        let data_dir = Some(self.data_dir()).filter(|folder| folder.join(sluza_store::Store::FILE_NAME).exists());
        [self.file.clone()]
            .into_iter()
            .chain(data_dir)
            .chain(self.encryption_key_file.as_ref().map(|file| self.path(file)))
            .chain(self.schema_dir())
            .chain(self.contexts.iter().filter_map(|context| Some(self.path(context.logo.as_ref()?))))
            .chain(credentials)
            .collect()
    }

    pub(crate) fn ksef(&self) -> anyhow::Result<&KsefSettings> {
        let advice =
            if self.gateway.is_some() { "; the gateway alone is checked by `sluza gateway --check`" } else { "" };
        self.ksef
            .as_ref()
            .with_context(|| format!("{} needs a [ksef] table that names the environment{advice}", self.file.display()))
    }

    /// Fails if a logo cannot be used.
    pub(crate) fn check_logos(&self) -> anyhow::Result<()> {
        self.contexts.iter().filter_map(|context| context.logo.as_ref()).try_for_each(|file| {
            let read = || anyhow::Ok(sluza_render::Logo::read(&std::fs::read(self.path(file))?)?);
            read().map(drop).with_context(|| format!("cannot use the logo {}", file.display()))
        })
    }

    pub(crate) fn nbp(&self) -> Nbp {
        Nbp::new(self.stripe.nbp_url.clone())
    }

    /// For a command that converts files without the engine.
    pub(crate) fn converter(&self, directory: Arc<Directory>, context: Option<&str>) -> anyhow::Result<Converter> {
        let named = self.context_in(&directory, context)?;
        Ok(Converter { checker: crate::schemas::checker(self)?, directory, named, allowed: None })
    }

    /// An account for each context that has a `[contexts.seller]`.
    pub(crate) fn stripe(&self) -> anyhow::Result<Stripe> {
        let is_production =
            self.ksef.as_ref().is_some_and(|ksef| ksef.environment == sluza_ksef::Environment::Production);
        let account = |own: &ContextSettings| Some(((&own.id).into(), own.seller.clone()?, own.stripe.clone()));
        let accounts = self.contexts.iter().filter_map(account);
        let addresses = sluza_app::StripeAddresses {
            stripe: self.stripe.base_url.clone(),
            nbp: self.nbp(),
            public_url: self.server.public_url.clone(),
        };
        Ok(Stripe::new(addresses, is_production, accounts, &self.path(""))?)
    }

    pub(crate) fn key_source(&self) -> sluza_app::KeySource {
        let (variable, file) = (self.encryption_key_env.clone(), self.encryption_key_file.clone());
        sluza_app::KeySource { variable, file, folder: self.path("") }
    }

    /// Whether contexts are worth looking for in the store, for a command that can do without it.
    pub(crate) fn may_have_stored_contexts(&self) -> bool {
        let has_key = self.encryption_key_env.is_some() || self.encryption_key_file.is_some();
        self.ksef.is_some() && (has_key || self.contexts.is_empty())
    }

    pub(crate) fn has_store(&self) -> anyhow::Result<bool> {
        Ok(self.database()?.is_some() || self.data_dir().join(sluza_store::Store::FILE_NAME).exists())
    }

    pub(crate) fn check_has_contexts(&self, directory: &Directory) -> anyhow::Result<()> {
        let has_any = !directory.as_listed().is_empty();
        anyhow::ensure!(
            has_any,
            "{} needs a [[contexts]] table, or a context from `sluza context add`",
            self.file.display()
        );
        Ok(())
    }

    pub(crate) fn gateway(self) -> anyhow::Result<sluza_gateway::Settings> {
        let folder = self.path("");
        let mut gateway = self.gateway.with_context(|| {
            format!(
                "{} needs a [gateway] table; the file that `sluza init` writes ends with an example",
                self.file.display()
            )
        })?;
        gateway.folder = folder;
        Ok(gateway)
    }

    /// The context that `--context` names.
    pub(crate) fn context_in(&self, directory: &Directory, name: Option<&str>) -> anyhow::Result<Option<ContextId>> {
        let find = |name: &str| {
            directory.find(name).cloned().with_context(|| format!("{} has no context {name:?}", self.file.display()))
        };
        name.map(find).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        Settings::parse(text, Path::new("sluza.toml")).err().unwrap().to_string()
    }

    #[test]
    fn the_template_is_valid_and_paths_start_from_the_file() {
        let settings = Settings::parse(TEMPLATE, Path::new("/etc/sluza/sluza.toml")).unwrap();
        assert_eq!(settings.data_dir(), Path::new("/etc/sluza/data"));
        assert_eq!(Settings::parse("", Path::new("sluza.toml")).unwrap().data_dir(), Path::new("data"));
    }

    #[test]
    fn a_file_as_people_type_it_is_understood() {
        for nip in ["5265877635", "\"PL 526-587-76-35\""] {
            let text = format!("\u{feff}[[contexts]]\r\nnip = {nip}\r\nname = 'Żegluga'\r\ntoken_env = 'T'\r\n");
            let settings = Settings::parse(&text, Path::new("sluza.toml")).unwrap();
            for name in ["Żegluga", "żegluga", "526 587 76 35"] {
                assert_eq!(
                    settings.context_in(&settings.directory, Some(name)).unwrap().as_deref(),
                    Some("5265877635")
                );
            }
        }
    }

    #[test]
    fn compound_identifiers_are_understood_as_typed() {
        for (line, value) in [
            ("internal_id = '526-587-76-35-12345'", "5265877635-12345"),
            ("nip_vat_ue = 'PL5265877635-at U12345678'", "5265877635-ATU12345678"),
        ] {
            let settings =
                Settings::parse(&format!("[[contexts]]\n{line}\ncertificate = 'a.p12'"), Path::new("")).unwrap();
            assert_eq!(settings.contexts[0].id.value(), value);
        }
        assert!(error("[[contexts]]\ninternal_id = '5265877635'\ntoken_env = 'T'").contains("is not an internal id"));
    }

    #[test]
    fn mistakes_are_named_with_their_line_and_no_secret() {
        let unknown = error("[[contexts]]\nnip = '5265877635'\ntoken = 'hunter2'");
        assert!(unknown.starts_with("line 3: unknown field `token`") && !unknown.contains("hunter2"), "{unknown}");
        assert!(error("[ksef]\nheadroom = 0.1").contains("missing field `environment`"));
        assert!(error("[ksef]\nenvironment = 'test'\nheadroom = 10").starts_with("line 3: headroom"));
        assert!(error("\n[[contexts]]\nnip = '123'\ntoken_env = 'T'").contains("is not a NIP"));
        assert_eq!(
            error(&"[[contexts]]\nnip = '5265877635'\ntoken_env = 'T'\n".repeat(2)),
            "two contexts are called 5265877635"
        );
    }
}
