//! Who is calling a use case, and what they may do.

use sluza_domain::tenants::{Action, Actor, AuditEntry};
use sluza_domain::{ApiKey, ContextId, Directory, KeyRights, ReasonCode, RequestMessage, TenantMessage};
use sluza_invoice::Hash;

use crate::error::{AppError, Result};
use crate::messages::Channel;

#[derive(Clone, Debug)]
pub struct Caller {
    /// What timelines and the feed of changes call them.
    name: String,
    /// In ascending order. `None` for an operator, who sees every context.
    contexts: Option<Vec<ContextId>>,
    rights: KeyRights,
    /// The digest of its key, if it has one.
    key: Option<Hash>,
    /// What the audit log calls them.
    actor: Actor,
    channel: Channel,
}

impl Caller {
    /// A person who can read the settings file and the store is an operator.
    pub fn command_line() -> Self {
        let user = whoami::username().unwrap_or_else(|_| "unknown user".into());
        Self { actor: Actor::new(&user, "command_line"), ..Self::admin("command line") }
    }

    pub(crate) fn renewal() -> Self {
        Self { actor: Actor::new("Sluza", "renewal"), ..Self::admin("Sluza") }
    }

    pub(crate) fn stripe() -> Self {
        Self { actor: Actor::new("Stripe", "stripe"), ..Self::admin("Stripe") }
    }

    fn admin(name: &str) -> Self {
        Self::new(name, None, KeyRights { is_admin: true, ..KeyRights::default() }, Channel::CommandLine)
    }

    fn new(name: &str, contexts: Option<Vec<ContextId>>, rights: KeyRights, channel: Channel) -> Self {
        Self { name: name.into(), contexts, rights, key: None, actor: Actor::new(name, channel.into()), channel }
    }

    pub(crate) fn inbox() -> Self {
        Self::new("inbox", None, KeyRights::default(), Channel::Inbox)
    }

    /// A webhook or a link, which only reads.
    pub(crate) fn reader(name: String, contexts: Option<Vec<ContextId>>) -> Self {
        Self::new(&name, contexts, KeyRights { is_read_only: true, ..KeyRights::default() }, Channel::Api)
    }

    /// The key does not see a context that has left the directory.
    pub(crate) fn of_key(key: &ApiKey, directory: &Directory, channel: Channel) -> Self {
        let contexts =
            key.contexts.as_ref().map(|own| own.iter().filter(|id| directory.contains(id)).cloned().collect());
        Self { key: Some(key.digest), ..Self::new(&key.name, contexts, key.rights, channel) }
    }

    pub(crate) fn key(&self) -> Option<Hash> {
        self.key
    }

    pub(crate) fn actor(&self) -> &Actor {
        &self.actor
    }

    pub(crate) fn did(&self, action: Action) -> AuditEntry {
        self.actor.did(action)
    }

    pub(crate) fn expires_at(&self) -> Option<jiff::Timestamp> {
        self.rights.expires_at
    }

    pub fn is_admin(&self) -> bool {
        self.rights.is_admin
    }

    pub fn check_is_admin(&self) -> Result<()> {
        if self.is_admin() { Ok(()) } else { Err(AppError::new(ReasonCode::AdminOnly, TenantMessage::AdminOnly)) }
    }

    /// For changes to contexts, keys and certificates. A handler may ask first, to leave the body unread.
    pub fn check_may_manage(&self) -> Result<()> {
        self.check_is_admin().and_then(|()| self.check_may_write())
    }

    /// The key whose webhooks the caller manages, or `None` for all webhooks.
    pub fn webhook_owner(&self, is_change: bool) -> Result<Option<Hash>> {
        match self.rights {
            KeyRights { is_admin: true, .. } if is_change => self.check_may_write().map(|()| None),
            KeyRights { is_admin: true, .. } => Ok(None),
            KeyRights { manages_webhooks: true, .. } if self.key.is_some() => Ok(self.key),
            _ => Err(AppError::new(ReasonCode::AdminOnly, TenantMessage::MayNotManageWebhooks)),
        }
    }

    /// What its forms must send back. It is the same for each login with one key, and nobody without the key has it.
    pub fn form_token(&self) -> Option<String> {
        self.key.map(|digest| Hash::of(format!("form {digest}").as_bytes()).to_string())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn channel(&self) -> Channel {
        self.channel
    }

    /// Lets a page leave out the buttons that would be refused.
    pub fn is_read_only(&self) -> bool {
        self.rights.is_read_only
    }

    pub(crate) fn contexts(&self) -> Option<&[ContextId]> {
        self.contexts.as_deref()
    }

    pub(crate) fn is_operator(&self) -> bool {
        self.contexts.is_none()
    }

    /// Anyone who can write to the inbox's folder is its caller, so it must not undo an operator's choice of context.
    pub(crate) fn may_move_invoices(&self) -> bool {
        self.is_operator() && self.channel != Channel::Inbox
    }

    pub(crate) fn sees(&self, context: &ContextId) -> bool {
        self.contexts().is_none_or(|own| own.binary_search(context).is_ok())
    }

    pub fn check_may_write(&self) -> Result<()> {
        if self.rights.is_read_only {
            Err(AppError::new(ReasonCode::ReadOnly, RequestMessage::ReadOnlyKey))
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_is_operator(&self) -> Result<()> {
        if self.is_operator() {
            Ok(())
        } else {
            Err(AppError::new(ReasonCode::OperatorOnly, RequestMessage::OperatorOnly))
        }
    }

    /// For changes that affect every context.
    pub(crate) fn check_may_administer(&self) -> Result<()> {
        self.check_may_write().and_then(|()| self.check_is_operator())
    }

    /// Another caller's context gets the same answer as one that does not exist.
    pub(crate) fn check_sees(&self, context: &ContextId) -> Result<()> {
        if self.sees(context) {
            Ok(())
        } else {
            Err(AppError::not_found(RequestMessage::NoSuchContext { name: context.to_string() }))
        }
    }
}
