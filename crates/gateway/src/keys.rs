//! Public keys in a JWKS, and checking a signature with one.

use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_KEYS: usize = 100;
const P521_COORDINATE_BYTES: usize = 66;
pub(crate) const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"];

pub(crate) type Error = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Key {
    pub(crate) jwk: Value,
    public: PublicKey,
}

enum PublicKey {
    Common(DecodingKey),
    /// An uncompressed point. The JWT library does not know this curve.
    P521(Vec<u8>),
}

impl Key {
    /// `None` unless it is a public RSA or EC key for signatures. A shared secret is never one.
    fn read(jwk: Value) -> Option<Self> {
        let coordinate = |name: &str| {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(jwk[name].as_str()?).ok()?;
            Some([vec![0; P521_COORDINATE_BYTES.checked_sub(bytes.len())?], bytes].concat())
        };
        let public = match jwk["kty"].as_str().filter(|_| jwk.get("use").is_none_or(|purpose| purpose == "sig"))? {
            "EC" if jwk["crv"] == "P-521" => PublicKey::P521([vec![4], coordinate("x")?, coordinate("y")?].concat()),
            "EC" | "RSA" => PublicKey::Common(DecodingKey::from_jwk(&Jwk::deserialize(&jwk).ok()?).ok()?),
            _ => return None,
        };
        Some(Self { jwk, public })
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.jwk["kid"].as_str()
    }

    /// `signature` is in Base64url.
    pub(crate) fn has_signed(&self, algorithm: &str, message: &[u8], signature: &str) -> bool {
        let is_allowed = self.jwk["alg"].as_str().is_none_or(|only| only == algorithm);
        is_allowed
            && match &self.public {
                PublicKey::Common(key) => algorithm.parse::<Algorithm>().is_ok_and(|algorithm| {
                    key.family() == algorithm.family()
                        && jsonwebtoken::crypto::verify(signature, message, key, algorithm).unwrap_or(false)
                }),
                PublicKey::P521(point) => {
                    let key = UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point);
                    algorithm == "ES512"
                        && BASE64_URL_SAFE_NO_PAD.decode(signature).is_ok_and(|own| key.verify(message, &own).is_ok())
                }
            }
    }
}

pub(crate) fn read_keys(document: &[u8]) -> Result<Vec<Key>, Error> {
    #[derive(Deserialize)]
    struct Document {
        keys: Vec<serde_json::Value>,
    }
    Ok(json::<Document>(document)?.keys.into_iter().filter_map(Key::read).take(MAX_KEYS).collect())
}

pub(crate) fn json<T: DeserializeOwned>(document: &[u8]) -> Result<T, Error> {
    Ok(serde_json::from_slice(document.strip_prefix("\u{feff}".as_bytes()).unwrap_or(document))?)
}
