//! Who a token or a certificate stands for, and what it may do.
//!
//! Any credential opens any context, unless its name starts with one of the words in [`Credential::named`].

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::Login;
use crate::certificates::Attributes;
use crate::gate::Call;
use crate::replies::{Answer, Problem, empty, invalid, json_reply};
use crate::world::World;

pub(crate) const INTROSPECTION: &str = "Introspection";
const PERMISSIONS: [&str; 3] = ["InvoiceRead", "InvoiceWrite", INTROSPECTION];
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The status that refuses a login, and why.
pub(crate) type Denial = (u16, &'static str);

#[derive(Clone, Default)]
pub(crate) struct Credential {
    /// The token, or the certificate's common name. Each name is a subject of its own.
    pub(crate) name: String,
    pub(crate) is_certificate: bool,
    pub(crate) subject: Attributes,
    /// An owner has every permission, and may use all of the context's sessions.
    pub(crate) is_owner: bool,
    permissions: &'static [&'static str],
}

impl Credential {
    pub(crate) fn named(name: &str) -> Result<Self, Denial> {
        let permissions: &[&str] = match name {
            _ if name.starts_with("invalid") => return Err((450, "The token is not valid.")),
            _ if name.starts_with("powerless") => return Err((415, "No permissions are granted.")),
            _ if name.starts_with("readonly") => &["InvoiceRead"],
            _ if name.starts_with("writeonly") => &["InvoiceWrite"],
            _ if name.starts_with("auditor") => &PERMISSIONS,
            _ => &["InvoiceRead", "InvoiceWrite"],
        };
        Ok(Self {
            name: name.to_owned(),
            is_certificate: false,
            is_owner: name.starts_with("owner"),
            permissions,
            subject: Attributes::new(),
        })
    }

    /// A certificate that carries the context's own NIP is its owner's.
    pub(crate) fn of_certificate(self, subject: Attributes, names_the_context: bool) -> Self {
        Self { subject, is_certificate: true, is_owner: self.is_owner || names_the_context, ..self }
    }
}

impl World {
    /// What an access token gets if it is issued now.
    pub(crate) fn permissions_of(&self, credential: &Credential) -> Vec<&'static str> {
        let is_granted = |permission: &&str| {
            credential.is_owner
                || credential.permissions.contains(permission)
                || self.grants.contains(&(credential.name.clone(), (*permission).to_owned()))
        };
        PERMISSIONS.into_iter().filter(is_granted).collect()
    }

    pub(crate) fn grant(&mut self, body: &[u8]) -> Answer {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Grant {
            credential: String,
            permission: String,
        }
        let Grant { credential, permission } = serde_json::from_slice(body).map_err(invalid)?;
        if !PERMISSIONS.contains(&permission.as_str()) {
            return Err(invalid(format!("the permission must be one of {}", PERMISSIONS.join(", "))));
        }
        self.grants.insert((credential, permission));
        Ok(empty(204))
    }

    pub(crate) fn own_grants(&self, call: &Call<'_>, login: &Login) -> Answer {
        call.page_size(100)?;
        let granted = self.permissions_of(&login.credential);
        if login.credential.is_owner {
            return Ok(json_reply(200, &json!({ "permissions": [], "ownerPermissions": granted, "hasMore": false })));
        }
        let describe = |(index, permission): (usize, &&str)| {
            json!({
                "id": format!("00000000-0000-4000-8000-{index:012}"),
                "permissionScope": permission,
                "description": "Granted by the sandbox",
                "permissionState": "Active",
                "startDate": self.config.start,
                "canDelegate": false,
            })
        };
        let permissions: Vec<Value> = granted.iter().enumerate().map(describe).collect();
        Ok(json_reply(200, &json!({ "permissions": permissions, "hasMore": false })))
    }

    /// A login may read only its own token, whose reference is the part before the first `|`.
    pub(crate) fn token_status(&self, call: &Call<'_>, login: &Login) -> Answer {
        let Credential { name, is_certificate, .. } = &login.credential;
        if *is_certificate || name.split('|').next() != Some(call.route.first) {
            return Err(Problem::NotYours);
        }
        let valid_from: Timestamp = self.config.start;
        let days = if name.starts_with("expiring") { 10 } else { 90 };
        let body = json!({
            "referenceNumber": call.route.first,
            "contextIdentifier": { "type": format!("{:?}", login.kind), "value": login.context },
            "description": "A token of the sandbox",
            "requestedPermissions": self.permissions_of(&login.credential),
            "dateCreated": valid_from,
            "validFrom": valid_from,
            "validTo": valid_from + days * DAY,
            "status": "Active",
        });
        Ok(json_reply(200, &body))
    }
}
