//! Reading another program's login as it passes: whose context it is for, and which tokens it is given.

use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use crate::Endpoint;
use crate::auth::Token;

/// A request for a login is a few kilobytes, and this also bounds how deep it can nest.
const MAX_XML_TAGS: usize = 500;
const MAX_CONTEXT_BYTES: usize = 40;

impl Endpoint {
    pub fn starts_login(self) -> bool {
        matches!(self.path, "auth/ksef-token" | "auth/xades-signature")
    }

    pub fn gives_tokens(self) -> bool {
        self.starts_login() || matches!(self.path, "auth/token/redeem" | "auth/token/refresh")
    }
}

/// Whether the text has the shape of a context's identifier, and so is fit for a key or a label.
pub fn is_context(text: &str) -> bool {
    (1..=MAX_CONTEXT_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// The context that a login by token or by signature asks for.
pub fn context_of_login(request: &[u8]) -> Option<String> {
    fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
        object.as_object()?.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
    let text = str::from_utf8(request).ok()?.trim_start_matches('\u{feff}');
    let context = match serde_json::from_str::<Value>(text) {
        Ok(json) => field(field(&json, "contextIdentifier")?, "value")?.as_str()?.to_owned(),
        Err(_) if text.matches('<').count() > MAX_XML_TAGS => return None,
        Err(_) => {
            let document = roxmltree::Document::parse(text).ok()?;
            let identifier = document.descendants().find(|node| node.tag_name().name() == "ContextIdentifier")?;
            identifier.first_element_child()?.text()?.trim().to_owned()
        }
    };
    Some(context).filter(|context| is_context(context))
}

/// Each token in a reply, with its expiry.
pub fn tokens_in(reply: &[u8]) -> Vec<(SecretString, Timestamp)> {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    let tokens =
        ["authenticationToken", "accessToken", "refreshToken"].map(|name| Token::deserialize(&reply[name]).ok());
    tokens.into_iter().flatten().map(|token| (token.token, token.valid_until)).collect()
}
