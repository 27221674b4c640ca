//! An `AuthTokenRequest` with an enveloped XAdES-BES signature.
//!
//! Each signed part is written in its exclusive canonical form from the start: no white space between
//! elements, no empty-element tags, and each namespace declared where it is first used. So the bytes
//! that are hashed are the bytes that are sent, and no XML needs parsing.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use quick_xml::escape::partial_escape;

use crate::{Certificate, ContextIdentifier, Digest};

const DS: &str = r#"xmlns:ds="http://www.w3.org/2000/09/xmldsig#""#;
const XADES: &str = r#"xmlns:xades="http://uri.etsi.org/01903/v1.3.2#""#;
const EXCLUSIVE: &str = "http://www.w3.org/2001/10/xml-exc-c14n#";
const SHA256: &str = "http://www.w3.org/2001/04/xmlenc#sha256";

/// `namespace` is needed outside a `ds:` element.
fn digest_of(bytes: impl AsRef<[u8]>, namespace: &str) -> String {
    let digest = String::from(Digest::of(bytes.as_ref()));
    format!(
        "<ds:DigestMethod{namespace} Algorithm=\"{SHA256}\"></ds:DigestMethod>\
         <ds:DigestValue{namespace}>{digest}</ds:DigestValue>"
    )
}

pub(crate) fn signed_request(
    context: &ContextIdentifier,
    challenge: &str,
    certificate: &Certificate,
    signed_at: Timestamp,
) -> String {
    let kind: &str = context.into();
    let subject = if certificate.names_its_holder { "certificateSubject" } else { "certificateFingerprint" };
    let request = format!(
        "<AuthTokenRequest xmlns=\"http://ksef.mf.gov.pl/auth/token/2.1\"><Challenge>{}</Challenge>\
         <ContextIdentifier><{kind}>{}</{kind}></ContextIdentifier>\
         <SubjectIdentifierType>{subject}</SubjectIdentifierType>",
        partial_escape(challenge),
        partial_escape(context.value()),
    );
    let properties = format!(
        "<xades:SignedProperties {XADES} Id=\"SignedProperties\"><xades:SignedSignatureProperties>\
         <xades:SigningTime>{signed_at:.0}</xades:SigningTime><xades:SigningCertificate><xades:Cert>\
         <xades:CertDigest>{}</xades:CertDigest><xades:IssuerSerial><ds:X509IssuerName {DS}>{}</ds:X509IssuerName>\
         <ds:X509SerialNumber {DS}>{}</ds:X509SerialNumber></xades:IssuerSerial>\
         </xades:Cert></xades:SigningCertificate></xades:SignedSignatureProperties></xades:SignedProperties>",
        digest_of(&certificate.der, &format!(" {DS}")),
        partial_escape(&certificate.issuer),
        certificate.serial_number,
    );
    let canonical = format!("<ds:Transform Algorithm=\"{EXCLUSIVE}\"></ds:Transform>");
    let signed_info = format!(
        "<ds:SignedInfo {DS}><ds:CanonicalizationMethod Algorithm=\"{EXCLUSIVE}\"></ds:CanonicalizationMethod>\
         <ds:SignatureMethod Algorithm=\"{}\"></ds:SignatureMethod><ds:Reference URI=\"\"><ds:Transforms>\
         <ds:Transform Algorithm=\"http://www.w3.org/2000/09/xmldsig#enveloped-signature\"></ds:Transform>\
         {canonical}</ds:Transforms>{}</ds:Reference>\
         <ds:Reference Type=\"http://uri.etsi.org/01903#SignedProperties\" URI=\"#SignedProperties\">\
         <ds:Transforms>{canonical}</ds:Transforms>{}</ds:Reference></ds:SignedInfo>",
        certificate.signature_method(),
        digest_of(format!("{request}</AuthTokenRequest>"), ""),
        digest_of(&properties, ""),
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>{request}<ds:Signature {DS} Id=\"Signature\">{signed_info}\
         <ds:SignatureValue>{}</ds:SignatureValue>\
         <ds:KeyInfo><ds:X509Data><ds:X509Certificate>{}</ds:X509Certificate></ds:X509Data></ds:KeyInfo>\
         <ds:Object><xades:QualifyingProperties {XADES} Target=\"#Signature\">{properties}\
         </xades:QualifyingProperties></ds:Object>\
         </ds:Signature></AuthTokenRequest>",
        BASE64_STANDARD.encode(certificate.sign(signed_info.as_bytes())),
        BASE64_STANDARD.encode(&certificate.der),
    )
}
