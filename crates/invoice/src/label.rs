//! What can be read of a file that may be wrong, so that a person can tell which invoice it was meant to be.

use roxmltree::Node;

use crate::checker::guarded;
use crate::form::Path;
use crate::issuing::Request;
use crate::{Form, Hash, Invoice, MAX_NUMBER_CHARS, Nip, is_json, with_root, xml};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileLabel {
    pub hash: Option<Hash>,
    pub issuer: Option<Nip>,
    pub kind: Option<String>,
    pub number: Option<String>,
}

fn if_storable(text: String) -> Option<String> {
    Some(text).filter(|text| (1..=MAX_NUMBER_CHARS).contains(&text.chars().count()) && !text.contains('\0'))
}

impl FileLabel {
    pub fn read(bytes: &[u8]) -> Self {
        let read = || match is_json(bytes) {
            _ if bytes.len() > crate::HIGHEST_SIZE_LIMIT => None,
            true => Request::read(bytes).ok().map(|request| Self::from(&request)),
            false => with_root(bytes, Self::of_root).ok().flatten(),
        };
        let found = guarded(|| Ok(read())).ok().flatten();
        Self { hash: Some(Hash::of(bytes)), ..found.unwrap_or_default() }
    }

    fn of_root(root: Node<'_, '_>) -> Option<Self> {
        let form = root.tag_name().namespace().and_then(Form::with_namespace)?;
        let text = |path: Path| if_storable(xml::token(xml::first(root, path)?));
        let issuer = crate::invoice::issuer(root, form).ok();
        Some(Self { hash: None, issuer, kind: text(form.spec().kind), number: text(form.spec().number) })
    }
}

impl From<&Invoice> for FileLabel {
    fn from(Invoice { hash, json_hash, issuer, kind, number, .. }: &Invoice) -> Self {
        // The XML that is made from JSON has the time of its making.
        let hash = json_hash.or(Some(*hash));
        Self { hash, issuer: Some(issuer.clone()), kind: Some(kind.clone()), number: Some(number.clone()) }
    }
}

impl From<&Request> for FileLabel {
    fn from(request: &Request) -> Self {
        Self {
            hash: Some(Hash::of(&request.canonical_json())),
            issuer: request.issuer(),
            kind: Some(request.document().invoice_type().code().xml.to_owned()),
            number: request.document().number.clone().and_then(if_storable),
        }
    }
}
