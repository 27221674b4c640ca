//! Logging in with an enveloped XAdES signature. The signature is verified; any issuer is trusted.

use aws_lc_rs::digest;
use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use base64::prelude::{BASE64_STANDARD, Engine};
use bergshamra_c14n::{C14nMode, canonicalize_doc};
use bergshamra_xml::{Document, NodeId, NodeSet};

use crate::credentials::Credential;
use crate::gate::Call;
use crate::replies::{Answer, Problem};
use crate::world::World;

const DS: &str = "http://www.w3.org/2000/09/xmldsig#";
const XADES: &str = "http://uri.etsi.org/01903/v1.3.2#";
const REQUESTS: [&str; 2] = ["http://ksef.mf.gov.pl/auth/token/2.0", "http://ksef.mf.gov.pl/auth/token/2.1"];
const MAX_REQUEST_BYTES: usize = 100_000;

impl World {
    pub(crate) fn xades_login(&mut self, call: &Call<'_>) -> Answer {
        let text = str::from_utf8(call.request.body()).ok().filter(|text| text.len() <= MAX_REQUEST_BYTES);
        let document = text.and_then(|text| bergshamra_xml::uppsala::parse(text).ok());
        let document = Signed(document.ok_or_else(|| Problem::BadRequest(21001, "It is not XML.".into()))?);
        let certificate = match document.0.get_elements_by_tag_name_ns(DS, "Signature")[..] {
            [] => return Err(Problem::BadRequest(9102, String::new())),
            [signature] => document.verify(signature).ok_or_else(|| Problem::BadRequest(9105, String::new()))?,
            _ => return Err(Problem::BadRequest(9103, String::new())),
        };

        let field = |name: &str| {
            let found =
                REQUESTS.iter().find_map(|namespace| document.0.get_elements_by_tag_name_ns(namespace, name).pop());
            found.map(|element| document.0.text_content_deep(element).trim().to_owned())
        };
        let context = ["Nip", "InternalId", "NipVatUe", "PeppolId"]
            .into_iter()
            .find_map(|kind| Some((kind.parse().ok()?, field(kind)?)));
        let (Some((kind, context)), Some(challenge), Some(_)) =
            (context, field("Challenge"), field("SubjectIdentifierType"))
        else {
            return Err(Problem::BadRequest(21401, "It is not an AuthTokenRequest.".into()));
        };
        self.take_challenge(&challenge)?;

        let denial = self.denial_of_certificate(&certificate);
        let (_, certificate) = x509_parser::parse_x509_certificate(&certificate).map_err(|_| Problem::Internal)?;
        let (validity, name) =
            (certificate.validity(), certificate.subject().iter_common_name().find_map(|name| name.as_str().ok()));
        let is_valid =
            (validity.not_before.timestamp()..=validity.not_after.timestamp()).contains(&self.now.as_second());
        let own_ids = [format!("VATPL-{context}"), format!("TINPL-{context}")];
        let mut attributes = certificate.subject().iter_attributes().filter_map(|part| part.as_str().ok());
        let names_the_context = attributes.any(|value| own_ids.iter().any(|id| id == value));
        let credential = match Credential::named(name.unwrap_or_default()) {
            Err((450, _)) => Err((460, "The certificate is revoked.")),
            _ if !is_valid => Err((460, "The certificate is not valid at this time.")),
            named => named.map(|named| {
                named.of_certificate(crate::certificates::attributes(certificate.subject()), names_the_context)
            }),
        };
        self.start_login(call, kind, context, denial.map_or(credential, Err))
    }
}

struct Signed<'a>(Document<'a>);

impl Signed<'_> {
    fn child(&self, parent: NodeId, name: &str) -> Option<NodeId> {
        self.0.first_child_element_by_name_ns(parent, DS, name)
    }

    fn algorithm(&self, parent: NodeId, name: &str) -> Option<&str> {
        self.0.get_attribute(self.child(parent, name)?, "Algorithm")
    }

    fn base64(&self, element: NodeId) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.0.text_content_deep(element).split_whitespace().collect::<String>()).ok()
    }

    /// Whether the `DigestMethod` and `DigestValue` under `parent` are those of `bytes`.
    fn is_digest_of(&self, parent: NodeId, bytes: &[u8]) -> Option<bool> {
        let algorithm = match self.algorithm(parent, "DigestMethod")?.rsplit('#').next()? {
            "sha256" => &digest::SHA256,
            "sha384" => &digest::SHA384,
            "sha512" => &digest::SHA512,
            _ => return None,
        };
        Some(digest::digest(algorithm, bytes).as_ref() == self.base64(self.child(parent, "DigestValue")?)?)
    }

    fn canonical(&self, nodes: &NodeSet, mode: C14nMode) -> Option<Vec<u8>> {
        canonicalize_doc::<&str>(&self.0, mode, Some(nodes), &[]).ok()
    }

    /// The signer's certificate, if the signature covers the whole request and the signed properties that name it.
    fn verify(&self, signature: NodeId) -> Option<Vec<u8>> {
        let tree = |root: NodeId| NodeSet::tree_without_comments(root, &self.0);
        let signed_info = self.child(signature, "SignedInfo")?;
        let properties = self.0.get_elements_by_tag_name_ns(XADES, "SignedProperties").pop()?;
        let mut covered = Vec::new();
        for reference in self.0.child_elements_by_name_ns(signed_info, DS, "Reference") {
            let (target, nodes) = match self.0.get_attribute(reference, "URI")?.strip_prefix('#') {
                None => (self.0.root(), NodeSet::all_without_comments(&self.0).subtract(&tree(signature))),
                Some(id) => {
                    let target = self
                        .0
                        .descendants(signature)
                        .into_iter()
                        .find(|node| self.0.get_attribute(*node, "Id") == Some(id))?;
                    (target, tree(target))
                }
            };
            let transforms =
                self.child(reference, "Transforms").map(|transforms| self.0.children(transforms)).unwrap_or_default();
            let mode = transforms
                .into_iter()
                .find_map(|transform| C14nMode::from_uri(self.0.get_attribute(transform, "Algorithm")?));
            self.is_digest_of(reference, &self.canonical(&nodes, mode.unwrap_or(C14nMode::Inclusive))?)?
                .then(|| covered.push(target))?;
        }

        let der = self.base64(*self.0.get_elements_by_tag_name_ns(DS, "X509Certificate").first()?)?;
        let is_named = |digest: NodeId| {
            self.0.descendants(properties).contains(&digest) && self.is_digest_of(digest, &der) == Some(true)
        };
        let names_it = self.0.get_elements_by_tag_name_ns(XADES, "CertDigest").into_iter().any(is_named);
        let algorithm: &dyn VerificationAlgorithm =
            match self.algorithm(signed_info, "SignatureMethod")?.rsplit('#').next()? {
                "rsa-sha256" => &signature::RSA_PKCS1_2048_8192_SHA256,
                "rsa-sha384" => &signature::RSA_PKCS1_2048_8192_SHA384,
                "rsa-sha512" => &signature::RSA_PKCS1_2048_8192_SHA512,
                "sha256-rsa-MGF1" => &signature::RSA_PSS_2048_8192_SHA256,
                "ecdsa-sha256" => &signature::ECDSA_P256_SHA256_FIXED,
                "ecdsa-sha384" => &signature::ECDSA_P384_SHA384_FIXED,
                _ => return None,
            };
        let message = self.canonical(
            &tree(signed_info),
            C14nMode::from_uri(self.algorithm(signed_info, "CanonicalizationMethod")?)?,
        )?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
        let key = UnparsedPublicKey::new(algorithm, &certificate.public_key().subject_public_key.data);
        key.verify(&message, &self.base64(self.child(signature, "SignatureValue")?)?).ok()?;
        (names_it && covered.contains(&self.0.root()) && covered.contains(&properties)).then_some(der)
    }
}
