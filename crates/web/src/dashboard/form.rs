//! The fields of a form that was posted.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use sluza_http::read_body;
use url::form_urlencoded;

use crate::problem::Problem;

const MAX_BYTES: usize = 8_192;
/// Enough for a logo and two certificates. A larger logo still gets its own message.
const MAX_UPLOAD_BYTES: usize = 8_000_000;

/// It has no `Debug`, since a field may be a secret.
#[derive(Default)]
pub(super) struct Form(BTreeMap<String, Bytes>);

pub(super) type Posted = axum::Extension<Arc<Form>>;

impl Form {
    pub(super) async fn read(body: Body) -> Result<Self, Problem> {
        let bytes = read_body(body, MAX_BYTES, None).await?;
        Ok(Self(form_urlencoded::parse(&bytes).map(|(name, text)| (name.into(), text.into_owned().into())).collect()))
    }

    pub(super) async fn read_with_files(body: Body, boundary: String) -> Result<Self, Problem> {
        let bytes = read_body(body, MAX_UPLOAD_BYTES, None).await?;
        let mut parts = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(bytes)]), boundary);
        let wrong = |error: multer::Error| Problem::bad_request(error.to_string());
        let mut form = Self::default();
        while let Some(field) = parts.next_field().await.map_err(wrong)? {
            form.0.insert(field.name().unwrap_or_default().to_owned(), field.bytes().await.map_err(wrong)?);
        }
        Ok(form)
    }

    /// A field that was left empty is not there.
    pub(super) fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|bytes| &bytes[..]).filter(|bytes| !bytes.is_empty())
    }

    /// The rest of each field's name that has this start.
    pub(super) fn names_after(&self, start: &str) -> Vec<&str> {
        self.0.keys().filter_map(|name| name.strip_prefix(start)).collect()
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(name)?).trim().to_owned()).filter(|text| !text.is_empty())
    }
}
