//! The ministry's public keys, and the session keys that are wrapped with them.

use aws_lc_rs::cipher::{
    AES_256, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::rsa::{OAEP_SHA256_MGF1SHA256, OaepPublicEncryptingKey, PublicEncryptingKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Call, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum KeyUse {
    KsefTokenEncryption,
    SymmetricKeyEncryption,
    #[serde(other)]
    Unknown,
}

#[derive(Clone)]
pub struct PublicKey {
    pub(crate) id: Option<String>,
    key: PublicEncryptingKey,
    usage: Vec<KeyUse>,
    valid_from: Timestamp,
    valid_to: Timestamp,
}

/// The keys that KSeF publishes. During a rotation there are several for one use.
#[derive(Clone)]
pub struct PublicKeys(Vec<PublicKey>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Certificate {
    certificate: String,
    public_key_id: Option<String>,
    usage: Vec<KeyUse>,
    valid_from: Timestamp,
    valid_to: Timestamp,
}

impl PublicKeys {
    pub fn fetch() -> Call<PublicKeys> {
        Call::get(Operation::PublicKeys, &["security", "public-key-certificates"]).reading_json(
            |certificates: Vec<Certificate>| Some(Self(certificates.into_iter().filter_map(PublicKey::read).collect())),
        )
    }

    /// The newest key that is valid at `now`. If none is, our clock is probably wrong, so the
    /// newest of all is offered and KSeF decides.
    pub fn newest(&self, purpose: KeyUse, now: Timestamp) -> Option<&PublicKey> {
        let suitable = self.0.iter().filter(|key| key.usage.contains(&purpose));
        suitable.max_by_key(|key| ((key.valid_from..key.valid_to).contains(&now), key.valid_from))
    }
}

impl PublicKey {
    fn read(wire: Certificate) -> Option<Self> {
        let der = BASE64_STANDARD.decode(wire.certificate).ok()?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
        let key = PublicEncryptingKey::from_der(certificate.public_key().raw).ok()?;
        Some(Self {
            id: wire.public_key_id,
            key,
            usage: wire.usage,
            valid_from: wire.valid_from,
            valid_to: wire.valid_to,
        })
    }

    /// RSA-OAEP with SHA-256 for both digest and mask, as Base64. `None` if `secret` is too long.
    pub(crate) fn encrypt(&self, secret: &[u8]) -> Option<String> {
        let key = OaepPublicEncryptingKey::new(self.key.clone()).ok()?;
        let mut buffer = vec![0; key.ciphertext_size()];
        Some(BASE64_STANDARD.encode(key.encrypt(&OAEP_SHA256_MGF1SHA256, secret, &mut buffer, None).ok()?))
    }
}

/// One session's AES-256 key followed by its IV.
#[derive(Clone)]
pub struct SessionKey(pub [u8; 48]);

/// A [`SessionKey`] that only KSeF can open.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WrappedKey {
    encrypted_symmetric_key: String,
    initialization_vector: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key_id: Option<String>,
}

impl SessionKey {
    pub fn generate() -> Self {
        let mut bytes = [0; 48];
        aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of randomness");
        Self(bytes)
    }

    pub fn wrap(&self, public_key: &PublicKey) -> WrappedKey {
        WrappedKey {
            encrypted_symmetric_key: public_key
                .encrypt(&self.0[..32])
                .expect("32 bytes fit any RSA key of 2048 bits or more"),
            initialization_vector: BASE64_STANDARD.encode(&self.0[32..]),
            public_key_id: public_key.id.clone(),
        }
    }

    /// AES-256-CBC with PKCS#7. The IV is not put before the ciphertext, whatever the ministry's guide says.
    pub(crate) fn encrypt(&self, mut data: Vec<u8>) -> Vec<u8> {
        let encrypted = UnboundCipherKey::new(&AES_256, &self.0[..32])
            .and_then(PaddedBlockEncryptingKey::cbc_pkcs7)
            .and_then(|key| key.less_safe_encrypt(&mut data, EncryptionContext::Iv128(self.0[32..].try_into()?)));
        encrypted.expect("the key and the IV have AES-256's lengths");
        data
    }

    pub(crate) fn decrypt(&self, mut data: Vec<u8>) -> Option<Vec<u8>> {
        let key = UnboundCipherKey::new(&AES_256, &self.0[..32]).and_then(PaddedBlockDecryptingKey::cbc_pkcs7).ok()?;
        let length = key.decrypt(&mut data, DecryptionContext::Iv128(self.0[32..].try_into().ok()?)).ok()?.len();
        data.truncate(length);
        Some(data)
    }
}
