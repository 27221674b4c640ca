//! Who is calling a use case, and what they may do.

use sluza_domain::{ApiKey, ContextId, ReasonCode, RequestMessage};

use crate::error::{AppError, Result};
use crate::messages::Channel;

#[derive(Clone, Debug)]
pub struct Caller {
    /// What timelines and the feed of changes call them.
    name: String,
    /// In ascending order. `None` for an operator, who sees every context.
    contexts: Option<Vec<ContextId>>,
    is_read_only: bool,
    channel: Channel,
}

impl Caller {
    /// A person who can read the settings file and the store is an operator.
    pub fn command_line() -> Self {
        Self { name: "command line".into(), contexts: None, is_read_only: false, channel: Channel::CommandLine }
    }

    pub(crate) fn inbox() -> Self {
        Self { name: "inbox".into(), contexts: None, is_read_only: false, channel: Channel::Inbox }
    }

    /// A webhook or a link, which only reads.
    pub(crate) fn reader(name: String, contexts: Option<Vec<ContextId>>) -> Self {
        Self { name, contexts, is_read_only: true, channel: Channel::Api }
    }

    pub(crate) fn of_key(key: &ApiKey, channel: Channel) -> Self {
        Self { name: key.name.clone(), contexts: key.contexts.clone(), is_read_only: key.is_read_only, channel }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn channel(&self) -> Channel {
        self.channel
    }

    /// Lets a page leave out the buttons that would be refused.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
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

    pub(crate) fn check_may_write(&self) -> Result<()> {
        if self.is_read_only { Err(AppError::new(ReasonCode::ReadOnly, RequestMessage::ReadOnlyKey)) } else { Ok(()) }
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
