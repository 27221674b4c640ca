//! The statuses and listings of sessions and their invoices.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Operation;
use crate::auth::Login;
use crate::faults::Effect;
use crate::gate::Call;
use crate::replies::{Answer, Problem, invalid, json_reply};
use crate::session::Session;
use crate::world::World;

const UPO_LINK_LIFE: Duration = Duration::from_secs(3 * 24 * 3600);

impl World {
    /// All, accepted and failed.
    fn counts(&self, session: &Session) -> [usize; 3] {
        let with = |wanted: fn(u16) -> bool| {
            session.submissions.iter().filter(|index| wanted(self.submissions[**index].status)).count()
        };
        [session.submissions.len(), with(|status| status == 200), with(|status| status > 200)]
    }

    pub(crate) fn session_status(&self, call: &Call<'_>, login: &Login) -> Answer {
        let session = &self.sessions[self.find_session(call, login, None)?];
        // KSeF has been seen to write a count of zero as null.
        let [all, accepted, failed] = self.counts(session).map(|count| (count > 0).then_some(count));
        let all = match call.fault(Effect::WrongCount) {
            Some(fault) => (fault.code != Some(0)).then(|| all.unwrap_or(0) + 1),
            None => all,
        };
        let mut body = session_summary(session);
        (body["invoiceCount"], body["successfulInvoiceCount"], body["failedInvoiceCount"]) =
            (json!(all), json!(accepted), json!(failed));
        if !session.upo_references.is_empty() && self.now >= session.updated_at + session.upo_delay {
            let expires_at = self.now + UPO_LINK_LIFE;
            let page = |reference: &String| {
                let url = self.link(call, &format!("{}/upo/{reference}", session.reference), expires_at);
                json!({ "referenceNumber": reference, "downloadUrl": url, "downloadUrlExpirationDate": expires_at })
            };
            body["upo"] = json!({ "pages": session.upo_references.iter().map(page).collect::<Vec<_>>() });
        }
        Ok(json_reply(200, &body))
    }

    pub(crate) fn list_sessions(&self, call: &Call<'_>, login: &Login) -> Answer {
        let wants_batch = call.query("sessionType").ok_or_else(|| invalid("sessionType is required"))? == "Batch";
        let reference = call.query("referenceNumber");
        let sessions = self.sessions.iter().rev().filter(|session| {
            session.is_open_to(login, call.route.operation)
                && session.batch.is_some() == wants_batch
                && reference.as_ref().is_none_or(|reference| *reference == session.reference)
        });
        page(call, "sessions", sessions, |session| {
            let (mut item, [all, accepted, failed]) = (session_summary(session), self.counts(session).map(Value::from));
            item["referenceNumber"] = json!(session.reference);
            (item["totalInvoiceCount"], item["successfulInvoiceCount"], item["failedInvoiceCount"]) =
                (all, accepted, failed);
            item
        })
    }

    pub(crate) fn list_invoices(&self, call: &Call<'_>, login: &Login) -> Answer {
        let session = &self.sessions[self.find_session(call, login, None)?];
        let is_wanted =
            |index: &&usize| call.route.operation == Operation::ListInvoices || self.submissions[**index].status > 200;
        page(call, "invoices", session.submissions.iter().filter(is_wanted), |index| self.row(call, *index))
    }

    pub(crate) fn invoice_status(&self, call: &Call<'_>, login: &Login) -> Answer {
        let session = &self.sessions[self.find_session(call, login, None)?];
        let index = session.submissions.iter().find(|index| self.submissions[**index].reference == call.route.second);
        Ok(json_reply(200, &self.row(call, *index.ok_or_else(|| invalid("the session has no such invoice"))?)))
    }

    fn row(&self, call: &Call<'_>, index: usize) -> Value {
        let submission = &self.submissions[index];
        let description = match submission.status {
            150 => "Processing",
            200 => "Accepted",
            405 => "Cancelled with its session",
            410 => "Not permitted",
            415 => "Attachment not allowed",
            430 => "Invalid file",
            435 => "Not decrypted",
            440 => "Duplicate",
            450 => "Invalid content",
            550 => "Cancelled by the system; try again",
            _ => "Unknown error",
        };
        let mut row = json!({
            "ordinalNumber": submission.ordinal,
            "referenceNumber": submission.reference,
            "invoiceHash": submission.hash,
            "invoiceNumber": submission.number,
            "invoiceFileName": submission.file_name,
            "invoicingDate": submission.received_at,
            "status": { "code": submission.status, "description": description },
        });
        if let (Some(detail), Some(_)) = (&submission.detail, submission.finished_at) {
            row["status"]["details"] = json!([detail]);
        }
        if let Some((number, session)) = &submission.original {
            row["status"]["extensions"] =
                json!({ "originalKsefNumber": number, "originalSessionReferenceNumber": session });
        }
        if let Some(number) = &submission.ksef_number {
            (row["ksefNumber"], row["acquisitionDate"]) = (json!(number), json!(submission.finished_at));
            row["invoicingMode"] = json!(if submission.is_offline { "Offline" } else { "Online" });
            row["permanentStorageDate"] =
                json!(self.held_as(number).map(|held| held.stored_at).filter(|at| *at <= self.now));
        }
        if self.has_own_upo(index) {
            let (path, expires_at) = (
                format!("{}/upo/{}", self.sessions[submission.session].reference, submission.reference),
                self.now + UPO_LINK_LIFE,
            );
            (row["upoDownloadUrl"], row["upoDownloadUrlExpirationDate"]) =
                (json!(self.link(call, &path, expires_at)), json!(expires_at));
        }
        row
    }
}

fn session_summary(session: &Session) -> Value {
    let description = match session.status {
        100 => "Open",
        150 | 170 => "Closed; processing",
        200 => "Processed",
        405 | 430 | 435 => "The package is damaged",
        415 => "The key cannot be decrypted",
        420 => "Too many invoices",
        440 => "Cancelled",
        445 => "No invoice was accepted",
        _ => "Unknown error",
    };
    json!({
        "status": { "code": session.status, "description": description },
        "dateCreated": session.created_at,
        "dateUpdated": session.updated_at,
        "validUntil": session.valid_until,
    })
}

fn page<T>(call: &Call<'_>, name: &str, items: impl Iterator<Item = T>, describe: impl Fn(T) -> Value) -> Answer {
    let size = call.page_size(1000)?;
    let start = call.header("x-continuation-token").map_or(Some(0), |token| token.strip_prefix("from-")?.parse().ok());
    let start: usize = start.ok_or_else(|| Problem::BadRequest(21418, String::new()))?;
    let mut items = items.skip(start);
    let rows: Vec<Value> = items.by_ref().take(size).map(describe).collect();
    let continuation = items.next().map(|_| format!("from-{}", start + size));
    Ok(json_reply(200, &json!({ name: rows, "continuationToken": continuation })))
}
