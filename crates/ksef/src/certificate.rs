//! A certificate with its private key, read from the files that users really have.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RSA_PSS_SHA256, RsaEncoding, RsaKeyPair,
};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use x509_cert::der::Decode;
use x509_parser::certificate::X509Certificate;
use x509_parser::pem::Pem;

use crate::Digest;

/// How subjects carry a NIP or a PESEL. KSeF knows any other certificate only by its fingerprint.
const IDENTIFIER_PREFIXES: [&str; 5] = ["PNOPL", "PESEL", "TINPL", "NIP", "VATPL"];

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum CertificateError {
    #[default]
    NotACertificate,
    NoKey,
    UnusableKey,
    UnsupportedKey,
    UnknownEncryption,
    PasswordNeeded,
    WrongPassword,
    KeyMismatch,
    NotOfflineType,
    Expired(Timestamp),
    NotYetValid(Timestamp),
}

enum PrivateKey {
    Rsa(RsaKeyPair),
    P256(EcdsaKeyPair),
}

pub struct Certificate {
    key: PrivateKey,
    pub(crate) der: Vec<u8>,
    /// As RFC 4514 writes names.
    pub subject: String,
    pub(crate) issuer: String,
    pub(crate) serial_number: String,
    /// The serial number as KSeF writes it: hexadecimal, in 16 digits or more.
    pub serial: String,
    pub(crate) names_its_holder: bool,
    /// KSeF's Offline certificates, which cannot log in, are only for non-repudiation. So are some that can.
    pub may_be_offline_only: bool,
    /// Its key usage allows logging in, as that of KSeF's Authentication type does and that of its Offline type does
    /// not.
    pub is_for_authentication: bool,
    not_before: Timestamp,
    pub not_after: Timestamp,
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.der == other.der
    }
}

impl Certificate {
    /// Without `key_file`, the key is looked for in `file`: a PKCS#12 bundle, or PEM with both.
    pub fn read(
        file: &[u8],
        key_file: Option<&[u8]>,
        password: Option<&SecretString>,
    ) -> Result<Self, CertificateError> {
        let password = password.map(ExposeSecret::expose_secret);
        let mut chain = blocks(file, "CERTIFICATE");
        chain.retain(|der| x509_parser::parse_x509_certificate(der).is_ok());
        let key = if chain.is_empty() {
            let bundle = open_bundle(file, password)?;
            let (_, entry) = bundle.private_key_chain().ok_or(CertificateError::NoKey)?;
            chain = entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
            PrivateKey::read(entry.key().as_der(), None)?
        } else {
            let pem_with_key = key_file
                .or(Some(file).filter(|file| contains(file, "PRIVATE KEY-----")))
                .ok_or(CertificateError::NoKey)?;

            let der = blocks(pem_with_key, "PRIVATE KEY").into_iter().next().ok_or(CertificateError::UnusableKey);
            // OpenSSL's old format says `Proc-Type: 4,ENCRYPTED`, and PKCS#8 has `ENCRYPTED` in its label.
            der.and_then(|der| PrivateKey::read(&der, password)).map_err(|error| match error {
                CertificateError::UnusableKey if contains(pem_with_key, "ENCRYPTED") => {
                    CertificateError::UnknownEncryption
                }
                error => error,
            })?
        };

        let mut parsed = chain.iter().filter_map(|der| Some((der, x509_parser::parse_x509_certificate(der).ok()?.1)));
        let own = parsed.find(|(_, certificate)| *certificate.public_key().subject_public_key.data == *key.public());
        let (der, certificate) = own.ok_or(CertificateError::KeyMismatch)?;
        Self::describe(key, der, &certificate).ok_or(CertificateError::NotACertificate)
    }

    fn describe(key: PrivateKey, der: &[u8], certificate: &X509Certificate<'_>) -> Option<Self> {
        let name = |raw: &[u8]| x509_cert::name::Name::from_der(raw).ok().map(|name| name.to_string());
        let identifiers = certificate
            .subject()
            .iter_attributes()
            .filter(|part| ["2.5.4.5", "2.5.4.97"].contains(&&*part.attr_type().to_id_string()));
        let mut identifiers = identifiers.filter_map(|part| part.as_str().ok());
        let signs_logins = certificate.key_usage().ok().flatten().map(|usage| usage.value.digital_signature());
        Some(Self {
            key,
            der: der.to_vec(),
            subject: name(certificate.subject().as_raw())?,
            issuer: name(certificate.issuer().as_raw())?,
            serial_number: certificate.serial.to_string(),
            serial: format!("{:016X}", certificate.serial),
            names_its_holder: identifiers.any(|value| IDENTIFIER_PREFIXES.iter().any(|prefix| value.contains(prefix))),
            may_be_offline_only: signs_logins == Some(false),
            is_for_authentication: signs_logins == Some(true),
            not_before: Timestamp::from_second(certificate.validity().not_before.timestamp()).ok()?,
            not_after: Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX),
        })
    }

    /// Without its key.
    pub fn to_pem(&self) -> String {
        pem("CERTIFICATE", &self.der)
    }

    /// With its key, which is not encrypted. [`Certificate::read`] reads it back.
    pub fn to_pem_with_key(&self) -> SecretString {
        let key = match &self.key {
            PrivateKey::Rsa(key) => key.as_der().map(|der| pem("PRIVATE KEY", der.as_ref())),
            PrivateKey::P256(key) => key.to_pkcs8v1().map(|der| pem("PRIVATE KEY", der.as_ref())),
        };
        (self.to_pem() + &key.expect("a key that was read can be written")).into()
    }

    /// The SHA-256 of the certificate.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&self.der)
    }

    pub fn check_validity(&self, now: Timestamp) -> Result<(), CertificateError> {
        match now {
            _ if now > self.not_after => Err(CertificateError::Expired(self.not_after)),
            _ if now < self.not_before => Err(CertificateError::NotYetValid(self.not_before)),
            _ => Ok(()),
        }
    }

    /// The algorithm of [`Certificate::sign`], as XML Signature names it.
    pub(crate) fn signature_method(&self) -> &'static str {
        match self.key {
            PrivateKey::Rsa(_) => "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256",
            PrivateKey::P256(_) => "http://www.w3.org/2001/04/xmldsig-more#ecdsa-sha256",
        }
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.sign_with(&RSA_PKCS1_SHA256, message)
    }

    /// As QR code II wants it: with RSA, that is PSS with a salt of 32 bytes.
    pub fn sign_link(&self, link: &[u8]) -> Vec<u8> {
        self.sign_with(&RSA_PSS_SHA256, link)
    }

    /// An ECDSA signature is R‖S, not DER.
    fn sign_with(&self, rsa_padding: &'static dyn RsaEncoding, message: &[u8]) -> Vec<u8> {
        let signed = match &self.key {
            PrivateKey::P256(key) => {
                key.sign(&SystemRandom::new(), message).map(|signature| signature.as_ref().to_vec())
            }
            PrivateKey::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(rsa_padding, &SystemRandom::new(), message, &mut signature).map(|()| signature)
            }
        };
        signed.expect("a key that was accepted can sign")
    }
}

impl PrivateKey {
    /// PKCS#8, encrypted or not, PKCS#1 or SEC1.
    fn read(der: &[u8], password: Option<&str>) -> Result<Self, CertificateError> {
        if let Ok(encrypted) = EncryptedPrivateKeyInfoRef::try_from(der) {
            if encrypted.encryption_algorithm.pbes2().is_none() {
                return Err(CertificateError::UnknownEncryption);
            }
            let plain = encrypted
                .decrypt(password.ok_or(CertificateError::PasswordNeeded)?)
                .map_err(|_| CertificateError::WrongPassword)?;
            return Self::read(plain.as_bytes(), None).map_err(|_| CertificateError::UnsupportedKey);
        }
        let rsa = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).map(Self::Rsa);
        rsa.or_else(|_| EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, der).map(Self::P256))
            .map_err(|_| CertificateError::UnusableKey)
    }

    fn public(&self) -> &[u8] {
        match self {
            Self::Rsa(key) => key.public_key().as_ref(),
            Self::P256(key) => key.public_key().as_ref(),
        }
    }
}

fn open_bundle(file: &[u8], password: Option<&str>) -> Result<KeyStore, CertificateError> {
    KeyStore::from_pkcs12(file, password.unwrap_or_default(), Pkcs12ImportPolicy::Relaxed).map_err(
        |error| match error {
            p12_keystore::error::Error::MacError(_) if password.is_some() => CertificateError::WrongPassword,
            p12_keystore::error::Error::MacError(_) => CertificateError::PasswordNeeded,
            _ => CertificateError::NotACertificate,
        },
    )
}

fn contains(file: &[u8], words: &str) -> bool {
    file.windows(words.len()).any(|window| window == words.as_bytes())
}

/// The PEM blocks that have such a label, or else the whole file as DER.
fn blocks(file: &[u8], label: &str) -> Vec<Zeroizing<Vec<u8>>> {
    if !contains(file, "-----BEGIN") {
        return vec![file.to_vec().into()];
    }
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    Pem::iter_from_buffer(text)
        .map_while(Result::ok)
        .filter(|block| block.label.ends_with(label))
        .map(|block| block.contents.into())
        .collect()
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines: Vec<String> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}
