//! A local authority and a backend, for trying the gateway and for testing it.
//!
//! Tokens are signed here without the library that verifies them.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const AUDIENCE: &str = "api";

pub struct Signer {
    id: String,
    key: PrivateKey,
}

enum PrivateKey {
    Rsa(RsaKeyPair),
    Ec(EcdsaKeyPair),
}

fn base64url(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Signer {
    pub fn rsa(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            key: PrivateKey::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).expect("a key can be generated")),
        }
    }

    pub fn ec(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            key: PrivateKey::Ec(
                EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).expect("a key can be generated"),
            ),
        }
    }

    pub fn jwk(&self) -> Value {
        match &self.key {
            PrivateKey::Rsa(key) => {
                let PublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
                json!({ "kty": "RSA", "use": "sig", "kid": self.id, "n": base64url(n), "e": base64url(e) })
            }
            PrivateKey::Ec(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({ "kty": "EC", "crv": "P-256", "kid": self.id, "x": base64url(x), "y": base64url(y) })
            }
        }
    }

    pub fn public_pem(&self) -> String {
        let der = match &self.key {
            PrivateKey::Rsa(key) => key.public_key().as_der(),
            PrivateKey::Ec(key) => key.public_key().as_der(),
        };
        let der = der.expect("a public key can be written");
        let lines: Vec<String> = der.as_ref().chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
        format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", lines.join("\n"))
    }

    pub fn sign(&self, claims: &Value) -> String {
        let algorithm = if matches!(self.key, PrivateKey::Rsa(_)) { "RS256" } else { "ES256" };
        let header = json!({ "alg": algorithm, "typ": "JWT", "kid": self.id });
        let message = format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()));
        let signature: Result<String, Unspecified> = match &self.key {
            PrivateKey::Ec(key) => key.sign(&SystemRandom::new(), message.as_bytes()).map(base64url),
            PrivateKey::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
                    .map(|()| base64url(signature))
            }
        };
        format!("{message}.{}", signature.expect("a generated key can sign"))
    }
}

/// An OpenID authority on loopback.
#[derive(Clone, Default)]
pub struct Authority {
    pub issuer: String,
    /// `None` while it is down.
    keys: Arc<Mutex<Option<Vec<Value>>>>,
    fetches: Arc<AtomicUsize>,
}

impl Authority {
    pub async fn start(signers: &[&Signer]) -> io::Result<Self> {
        let state = Self::default();
        state.publish(Some(signers));
        let served = state.clone();
        let address = serve(move |request| std::future::ready(served.answer(&request))).await?;
        Ok(Self { issuer: format!("http://{address}"), ..state })
    }

    fn answer(&self, request: &Request<Incoming>) -> Response<Full<Bytes>> {
        // As the firewalls of some real authorities do.
        if !request.headers().contains_key("user-agent") {
            return json_reply(403, &json!({}));
        }
        if request.uri().path() == "/.well-known/openid-configuration" {
            let issuer = format!(
                "http://{}",
                request.headers().get("host").and_then(|host| host.to_str().ok()).unwrap_or_default()
            );
            return json_reply(200, &json!({ "jwks_uri": format!("{issuer}/keys"), "issuer": issuer }));
        }
        self.fetches.fetch_add(1, Ordering::Relaxed);
        match &*self.keys.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(keys) => json_reply(200, &json!({ "keys": keys })),
            None => json_reply(503, &json!({})),
        }
    }

    /// Replaces its keys. `None` takes it down.
    pub fn publish(&self, signers: Option<&[&Signer]>) {
        *self.keys.lock().unwrap_or_else(PoisonError::into_inner) =
            signers.map(|signers| signers.iter().map(|signer| signer.jwk()).collect());
    }

    /// How often its keys have been asked for.
    pub fn fetches(&self) -> usize {
        self.fetches.load(Ordering::Relaxed)
    }

    /// The claims of a token that is good for a day.
    pub fn claims(&self, subject: &str) -> Value {
        let tomorrow = jiff::Timestamp::now().as_second() + 86_400;
        json!({ "iss": self.issuer, "sub": subject, "aud": AUDIENCE, "exp": tomorrow })
    }
}

/// A backend that says what it was asked, with the status that `?status=` names.
pub async fn start_backend() -> io::Result<SocketAddr> {
    serve(|request| {
        let status = request.uri().query().and_then(|query| query.strip_prefix("status=")?.parse().ok());
        let body = json!({ "method": request.method().as_str(), "path": request.uri().path() });
        std::future::ready(json_reply(status.filter(|status| (200..600).contains(status)).unwrap_or(200), &body))
    })
    .await
}

fn json_reply(status: u16, body: &Value) -> Response<Full<Bytes>> {
    Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(format!("{body}\n").into())
        .expect("a valid status")
}

/// Serves HTTP on a free loopback port, in the background.
pub async fn serve<Reply, Body>(
    answer: impl Fn(Request<Incoming>) -> Reply + Clone + Send + 'static,
) -> io::Result<SocketAddr>
where
    Reply: Future<Output = Response<Body>> + Send + 'static,
    Body: hyper::body::Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = answer.clone();
            let service =
                hyper::service::service_fn(move |request| futures_util::FutureExt::never_error(answer(request)));
            tokio::spawn(async move {
                hyper_util::server::conn::auto::Builder::new(TokioExecutor::new())
                    .serve_connection(TokioIo::new(stream), service)
                    .await
            });
        }
    });
    Ok(address)
}
