//! Sessions and submissions, and what online and batch sessions have in common.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;

use crate::Effect;
use crate::auth::{ContextKind, Login};
use crate::batch::Batch;
use crate::credentials::INTROSPECTION;
use crate::crypto::{Cipher, Encryption};
use crate::document::{FORMS, Form};
use crate::gate::Call;
use crate::replies::{Problem, invalid};
use crate::routes::Operation;
use crate::world::{Event, World};

pub(crate) const OPEN: u16 = 100;

pub(crate) struct Session {
    pub(crate) reference: String,
    pub(crate) login: Arc<Login>,
    pub(crate) form: &'static Form,
    /// `None` if the key could not be decrypted.
    pub(crate) cipher: Option<Cipher>,
    pub(crate) batch: Option<Batch>,
    pub(crate) status: u16,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    pub(crate) valid_until: Timestamp,
    pub(crate) submissions: Vec<usize>,
    pub(crate) upo_references: Vec<String>,

    /// The rest is what faults did to it.
    pub(crate) hidden_until: Timestamp,
    pub(crate) in_maintenance_until: Timestamp,
    pub(crate) doomed_to: Option<u16>,
    pub(crate) upo_delay: Duration,
}

/// One arrival of an invoice in a session.
pub(crate) struct Submission {
    pub(crate) session: usize,
    pub(crate) ordinal: usize,
    pub(crate) reference: String,
    pub(crate) file_name: Option<String>,
    pub(crate) hash: String,
    /// Empty if it could not be decrypted.
    pub(crate) bytes: Bytes,
    pub(crate) is_declared_offline: bool,
    /// As declared, or because it arrived after its day of issue.
    pub(crate) is_offline: bool,
    /// In a technical correction, the original's.
    pub(crate) corrected_hash: Option<String>,
    pub(crate) received_at: Timestamp,

    pub(crate) status: u16,
    pub(crate) detail: Option<String>,
    pub(crate) finished_at: Option<Timestamp>,
    pub(crate) number: Option<String>,
    pub(crate) issued_on: Option<jiff::civil::Date>,
    pub(crate) ksef_number: Option<String>,
    /// With status 440: the original's KSeF number, and the session that is named for it.
    pub(crate) original: Option<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Opening {
    form_code: FormCode,
    encryption: Encryption,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FormCode {
    system_code: String,
    schema_version: String,
    value: String,
}

impl Session {
    /// Its opener and the context's owner may use it. A holder of Introspection may only read it.
    pub(crate) fn is_open_to(&self, login: &Login, operation: Operation) -> bool {
        let may_inspect = operation.reads_a_session() && login.permissions.contains(&INTROSPECTION);
        self.login.context == login.context
            && (self.login.credential.name == login.credential.name || login.credential.is_owner || may_inspect)
    }
}

impl World {
    pub(crate) fn open_session(
        &mut self,
        call: &Call<'_>,
        login: &Arc<Login>,
        batch: Option<Batch>,
        life: Duration,
    ) -> Result<usize, Problem> {
        let Opening { form_code: code, encryption } = call.json()?;
        let form = FORMS.iter().find(|form| {
            [form.system_code, form.schema_version, form.value]
                == [&code.system_code, &code.schema_version, &code.value]
        });
        let form = form
            .filter(|form| batch.is_none() || form.value != "PEF")
            .ok_or_else(|| invalid("formCode is not supported here"))?;
        if form.value == "PEF" && login.kind != ContextKind::PeppolId {
            return Err(Problem::MissingPermission(&["PefInvoiceWrite"]));
        }
        let cipher = self.session_cipher(&encryption)?;
        let lasting = |effect: Effect| call.fault(effect).map_or(Duration::ZERO, |fault| fault.duration());
        let forced =
            call.fault(Effect::SessionFailure).map(|fault| fault.code.filter(|_| batch.is_some()).unwrap_or(415));
        let is_tar_gz = batch.as_ref().is_some_and(Batch::is_tar_gz);
        let forced = forced.or(call.fault(Effect::TarGzFailure).filter(|_| is_tar_gz).map(|_| 430));

        let (index, reference) = (self.sessions.len(), self.new_reference(if batch.is_some() { "SB" } else { "SO" }));
        self.session_by_reference.insert(reference.clone(), index);
        self.sessions.push(Session {
            reference,
            login: login.clone(),
            form,
            doomed_to: if cipher.is_none() { Some(415) } else { forced },
            cipher,
            batch,
            status: OPEN,
            created_at: self.now,
            updated_at: self.now,
            valid_until: self.now + life,
            submissions: Vec::new(),
            upo_references: Vec::new(),
            hidden_until: self.now + lasting(Effect::SessionNotFound),
            in_maintenance_until: self.now,
            upo_delay: lasting(Effect::LateUpo),
        });
        self.schedule(life, Event::EndOfLife(index));
        Ok(index)
    }

    /// The session that the call's path names. `batch` says which kind it must be, if that matters.
    pub(crate) fn find_session(&self, call: &Call<'_>, login: &Login, batch: Option<bool>) -> Result<usize, Problem> {
        let is_visible = |index: &usize| {
            let session = &self.sessions[*index];
            self.now >= session.hidden_until && batch.is_none_or(|batch| batch == session.batch.is_some())
        };
        let index = self.session_by_reference.get(call.route.first).copied().filter(is_visible);
        let index = index.ok_or_else(|| Problem::BadRequest(21173, call.route.first.to_owned()))?;
        if self.sessions[index].is_open_to(login, call.route.operation) { Ok(index) } else { Err(Problem::NotYours) }
    }

    pub(crate) fn require_open(&self, session: usize) -> Result<(), Problem> {
        match self.sessions[session].status {
            OPEN => Ok(()),
            status => Err(Problem::BadRequest(21180, format!("The session has status {status}."))),
        }
    }

    pub(crate) fn set_status(&mut self, session: usize, status: u16) {
        (self.sessions[session].status, self.sessions[session].updated_at) = (status, self.now);
    }

    pub(crate) fn submit(
        &mut self,
        session: usize,
        hash: String,
        bytes: Bytes,
        file_name: Option<String>,
        is_offline: bool,
    ) -> usize {
        let (index, reference) = (self.submissions.len(), self.new_reference("EE"));
        self.sessions[session].submissions.push(index);
        self.submissions.push(Submission {
            session,
            ordinal: self.sessions[session].submissions.len(),
            reference,
            file_name,
            hash,
            bytes,
            is_declared_offline: is_offline,
            is_offline,
            corrected_hash: None,
            received_at: self.now,
            status: 150,
            detail: None,
            finished_at: None,
            number: None,
            issued_on: None,
            ksef_number: None,
            original: None,
        });
        index
    }

    /// KSeF closes an online session that was left open, and cancels such a batch.
    pub(crate) fn end_of_life(&mut self, session: usize) {
        match &self.sessions[session] {
            Session { status: OPEN, batch: None, .. } => self.shut_online(session),
            Session { status: OPEN, .. } => self.set_status(session, 440),
            _ => {}
        }
    }
}
