//! A made-up taxpayer for KSeF TEST, which takes self-signed certificates.

use aws_lc_rs::rand;
use jiff::civil::Date;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, KeyUsagePurpose};

use crate::Certificate;

const ORGANIZATION_IDENTIFIER: [u64; 4] = [2, 5, 4, 97];

/// A certificate and its key, as PEM.
pub struct SelfSigned {
    pub certificate: String,
    pub private_key: String,
}

/// A NIP with a valid check digit. TEST's data is shared, so each user needs one of their own.
pub fn random_nip() -> String {
    loop {
        let mut digits = [0; 9];
        rand::fill(&mut digits).expect("the system has a source of randomness");
        // A NIP starts with the code of a tax office, which is safest without zeros.
        let digits: Vec<u32> = digits.iter().map(|byte| 1 + u32::from(*byte) % 9).collect();
        let check =
            digits.iter().zip([6, 5, 7, 2, 3, 4, 5, 6, 7]).map(|(digit, weight)| digit * weight).sum::<u32>() % 11;
        if check < 10 {
            return digits.iter().chain([&check]).map(u32::to_string).collect();
        }
    }
}

impl SelfSigned {
    /// A company's seal. It names the NIP, so KSeF takes it for the context's owner.
    pub fn for_login(nip: &str, today: Date) -> Self {
        Self::new(nip, today, KeyUsagePurpose::DigitalSignature)
    }

    /// It has the key usage of KSeF's Offline type, but no buyer can verify what it signs.
    pub fn for_offline(nip: &str, today: Date) -> Self {
        Self::new(nip, today, KeyUsagePurpose::ContentCommitment)
    }

    fn new(nip: &str, today: Date, usage: KeyUsagePurpose) -> Self {
        let mut name = DistinguishedName::new();
        name.push(DnType::CountryName, "PL");
        name.push(DnType::OrganizationName, "Sluza test");
        name.push(DnType::CustomDnType(ORGANIZATION_IDENTIFIER.into()), format!("VATPL-{nip}"));
        name.push(DnType::CommonName, "Sluza test");
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = name;
        parameters.key_usages = vec![usage];
        parameters.not_before = rcgen::date_time_ymd((today.year() - 1).into(), 12, 1);
        parameters.not_after = rcgen::date_time_ymd((today.year() + 2).into(), 1, 1);
        let sign = || -> Result<Self, rcgen::Error> {
            let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
            Ok(Self { certificate: parameters.self_signed(&key)?.pem(), private_key: key.serialize_pem() })
        };
        sign().expect("a P-256 key can be made, and can sign")
    }

    pub fn read(&self) -> Certificate {
        Certificate::read(self.certificate.as_bytes(), Some(self.private_key.as_bytes()), None)
            .expect("it was made in a form that Sluza reads")
    }
}
