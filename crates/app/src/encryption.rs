//! Sealing secrets for the store with AES-256-GCM, under keys that are not in the store.

use std::io::Write;
use std::path::PathBuf;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use secrecy::{ExposeSecret, SecretString};
use sluza_domain::tenants::{Action, SealedSecret, SecretPurpose};
use sluza_domain::{CredentialMessage, ReasonCode, TenantMessage};
use sluza_invoice::Hash;

use crate::error::{AppError, Result};
use crate::secrets::read_secret;
use crate::{App, Caller};

/// Other housekeeping waits for no more than this many secrets to be written.
const RESEALED_AT_ONCE: usize = 500;

/// Where the settings say that the keys are. It is read anew for each use, so that a rotation needs no restart.
#[derive(Clone, Default)]
pub struct KeySource {
    pub variable: Option<String>,
    pub file: Option<PathBuf>,
    pub folder: PathBuf,
}

/// The first key seals, and all of them open.
pub(crate) struct Keyring(Vec<(String, RandomizedNonceKey)>);

pub struct Resealed {
    pub resealed: usize,
    /// Those that none of the keys opens.
    pub unreadable: usize,
}

/// 32 random bytes in Base64.
pub fn new_encryption_key() -> String {
    BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
}

impl KeySource {
    fn text(&self) -> std::result::Result<String, CredentialMessage> {
        read_secret("encryption_key", self.variable.as_deref(), self.file.as_deref(), &self.folder)?
            .ok_or(CredentialMessage::NoEncryptionKey)
    }

    pub(crate) fn read(&self) -> std::result::Result<Keyring, CredentialMessage> {
        Keyring::parse(&self.text()?)
    }

    /// Why the keys cannot be used, if the settings name any.
    pub fn fault(&self) -> Option<CredentialMessage> {
        self.read().err().filter(|fault| *fault != CredentialMessage::NoEncryptionKey)
    }
}

/// A secret opens only in the place that it was sealed for.
fn place(owner: &str, purpose: SecretPurpose, version: i64) -> Aad<String> {
    Aad::from(format!("sluza secret\n{owner}\n{}\n{version}", <&str>::from(purpose)))
}

impl Keyring {
    fn parse(text: &str) -> std::result::Result<Self, CredentialMessage> {
        let key = |typed: &str| {
            let bytes = BASE64_STANDARD.decode(typed).ok()?;
            let id = Hash::of(&[b"sluza key id", &bytes[..]].concat()).0[..4]
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            Some((id, RandomizedNonceKey::new(&AES_256_GCM, &bytes).ok()?))
        };
        text.split_whitespace().map(key).collect::<Option<_>>().map(Self).ok_or(CredentialMessage::InvalidEncryptionKey)
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.0.iter().map(|(id, _)| id.clone()).collect()
    }

    pub(crate) fn seal(&self, owner: &str, purpose: SecretPurpose, version: i64, text: &SecretString) -> SealedSecret {
        let (key_id, key) = &self.0[0];
        let mut sealed = text.expose_secret().as_bytes().to_vec();
        let nonce =
            key.seal_in_place_append_tag(place(owner, purpose, version), &mut sealed).expect("it is short enough");
        sealed.extend(nonce.as_ref());
        SealedSecret { owner: owner.into(), purpose, version, key_id: key_id.clone(), sealed }
    }

    pub(crate) fn open(&self, secret: &SealedSecret) -> std::result::Result<SecretString, CredentialMessage> {
        let SealedSecret { owner, purpose, version, key_id, sealed } = secret;
        let key = self.0.iter().find(|(id, _)| id == key_id);
        let (_, key) = key.ok_or_else(|| CredentialMessage::WrongEncryptionKey { key_id: key_id.clone() })?;
        let open = || {
            let (sealed, nonce) = sealed.split_last_chunk::<NONCE_LEN>()?;
            let mut buffer = secrecy::zeroize::Zeroizing::new(sealed.to_vec());
            let text = key.open_in_place(Nonce::from(nonce), place(owner, *purpose, *version), &mut buffer).ok()?;
            Some(SecretString::from(str::from_utf8(text).ok()?))
        };
        open().ok_or(CredentialMessage::SecretDamaged)
    }
}

pub(crate) fn without_key(why: CredentialMessage) -> AppError {
    AppError::new(ReasonCode::NoEncryptionKey, why)
}

/// The server must still be able to read a key file that root has rotated.
fn copy_access(from: &std::fs::Metadata, to: &std::fs::File) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(to, Some(from.uid()), Some(from.gid()))?;
    }
    to.set_permissions(from.permissions())
}

impl App {
    pub(crate) fn keyring(&self) -> Result<Keyring> {
        self.key_source.load().read().map_err(without_key)
    }

    pub(crate) fn open_secret(&self, secret: &SealedSecret) -> Result<SecretString> {
        self.keyring()?.open(secret).map_err(without_key)
    }

    /// Seals every secret with the first key.
    pub async fn reseal(&self, caller: &Caller) -> Result<Resealed> {
        caller.check_may_manage()?;
        let keyring = self.keyring()?;
        let stale = self.store.secrets_not_sealed_by(keyring.0[0].0.clone()).await?;
        let mut resealed = 0;
        for chunk in stale.chunks(RESEALED_AT_ONCE) {
            let reseal = |old: &SealedSecret| {
                Some((old.clone(), keyring.seal(&old.owner, old.purpose, old.version, &keyring.open(old).ok()?)))
            };
            let pairs: Vec<(SealedSecret, SealedSecret)> = chunk.iter().filter_map(reseal).collect();
            resealed += pairs.len();
            self.store.reseal(pairs).await?;
        }
        self.record(caller.did(Action::SecretsResealed).about(&keyring.0[0].0)).await?;
        Ok(Resealed { resealed, unreadable: stale.len() - resealed })
    }

    /// Puts a new key first in the key file, and reseals. The old keys stay, since backups need them.
    pub async fn rotate_encryption_key(&self, caller: &Caller) -> Result<Resealed> {
        caller.check_may_manage()?;
        let source = self.key_source.load();
        self.keyring()?;
        let file = source.file.as_ref().ok_or_else(|| AppError::bad_request(TenantMessage::KeyIsNotInAFile))?;
        let file = source.folder.join(file).canonicalize()?;
        let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        writeln!(draft, "{}\n{}", new_encryption_key(), source.text().map_err(without_key)?)?;
        copy_access(&file.metadata()?, draft.as_file())?;
        draft.as_file().sync_all()?;
        draft.persist(&file).map_err(|failure| failure.error)?;
        // No secret may be sealed with a key that a power cut could take away.
        if cfg!(unix) {
            std::fs::File::open(file.with_file_name(""))?.sync_all()?;
        }
        self.reseal(caller).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_opens_only_with_its_key_and_in_its_place() {
        let (old, new) = (new_encryption_key(), new_encryption_key());
        let sealed = Keyring::parse(&old).unwrap().seal("a", SecretPurpose::Login, 1, &"token".into());
        let both = Keyring::parse(&format!("{new}\r\n{old}")).unwrap();
        assert_eq!(both.open(&sealed).unwrap().expose_secret(), "token");
        let wrong = Keyring::parse(&new).unwrap().open(&sealed);
        assert!(matches!(wrong, Err(CredentialMessage::WrongEncryptionKey { .. })));
        for moved in [
            SealedSecret { owner: "b".into(), ..sealed.clone() },
            SealedSecret { version: 2, ..sealed.clone() },
            SealedSecret { purpose: SecretPurpose::Offline, ..sealed.clone() },
            SealedSecret { sealed: vec![1], ..sealed.clone() },
        ] {
            assert!(matches!(both.open(&moved), Err(CredentialMessage::SecretDamaged)));
        }
        assert!(Keyring::parse("c2hvcnQ=").is_err());
    }
}
