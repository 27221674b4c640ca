//! The promises, checked against the sandbox's ledger and the network's log. No engine logic is used here.

use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::State;
use sluza_sandbox::{CallRecord, Entry, Operation, Rate, Throttle};

use crate::faults::{ProcessFault, Sent};
use crate::run::History;
use crate::scenario::Destiny;

/// A permit is good for this long after its final check, so a shorter stall can delay a request past it.
const PERMIT_DEADLINE: Duration = Duration::from_secs(5);
/// A call may take its permit under limits that it read 5 s before, and may leave 5 s after that.
const TIME_TO_APPLY_LIMITS: Duration = Duration::from_secs(10);

/// Every breach of a promise, each starting with the promise's name.
pub(crate) fn check(history: &History) -> Vec<String> {
    [
        no_resend_draws_a_440,
        nothing_is_lost,
        no_call_during_a_known_pause,
        no_429_of_our_own,
        corrections_follow_their_originals,
        offline_invoices_are_filed_as_such,
        crate::archive::the_copy_equals_the_ledger,
    ]
    .iter()
    .flat_map(|checker| checker(history))
    .collect()
}

fn entries<'a>(entries: &'a [Entry], hash: &'a str) -> impl Iterator<Item = &'a Entry> {
    entries.iter().filter(move |entry| entry.hash == hash)
}

/// Each acknowledged invoice ends as it should, and with the ledger's KSeF number.
fn nothing_is_lost(history: &History) -> Vec<String> {
    let breach = |(new, destiny): &(sluza_engine::NewInvoice, Destiny)| {
        let (number, hash) = (&new.invoice.number, new.invoice.hash.to_string());
        let Some(record) = history.records.iter().find(|record| record.hash == new.invoice.hash) else {
            return Some(format!("lost: {number} is not in the store"));
        };
        let filed_as = entries(&history.ledger.invoices, &hash).find_map(|entry| entry.ksef_number.clone());
        // Nobody here sends the technical correction that it waits for.
        let is_held = history.records.iter().any(|other| {
            other.is_offline && other.state == State::Rejected && new.invoice.corrects.contains(&other.number)
        });
        let has_ended_well = match destiny {
            _ if is_held && crate::run::follows_its_original(record) => return None,
            Destiny::MaybeCancelled if record.state == State::Cancelled => true,
            Destiny::Filed | Destiny::MaybeCancelled => record.state == State::Accepted && record.has_upo,
            Destiny::Adopted => record.state == State::Accepted,
            Destiny::Rejected(code) => {
                record.state == State::Rejected
                    && record.reason.as_ref().is_some_and(|reason| reason.code.name() == *code)
            }
        };
        if !has_ended_well {
            return Some(format!("lost: {number} should be {destiny:?}, but is {record:?}"));
        }
        (record.ksef_number.as_deref() != filed_as.as_deref())
            .then(|| format!("wrong number: {number} has {:?}, the ledger {filed_as:?}", record.ksef_number))
    };
    history.acknowledged.iter().filter_map(breach).collect()
}

/// Apart from arrivals that KSeF itself failed, no invoice of ours arrives twice.
fn no_resend_draws_a_440(history: &History) -> Vec<String> {
    let ours = &history.ledger.invoices[history.entries_of_others..];
    let breach = |(new, _): &(sluza_engine::NewInvoice, Destiny)| {
        let statuses: Vec<u16> = entries(ours, &new.invoice.hash.to_string()).map(|entry| entry.status).collect();
        let decisive = statuses.iter().filter(|status| ![405, 435, 500, 550].contains(*status)).count();
        (decisive > 1).then(|| format!("duplicate: {} arrived with statuses {statuses:?}", new.invoice.number))
    };
    history.acknowledged.iter().filter_map(breach).collect()
}

/// An invoice that got its codes while an ordinary send of it was on its way would be filed in the wrong mode.
fn offline_invoices_are_filed_as_such(history: &History) -> Vec<String> {
    let ours = &history.ledger.invoices[history.entries_of_others..];
    let breach = |record: &sluza_domain::InvoiceRecord| {
        let is_wrong = entries(ours, &record.hash.to_string())
            .any(|entry| entry.status == 200 && entry.offline != record.is_offline);
        is_wrong.then(|| format!("wrong mode: {} has is_offline {}", record.number, record.is_offline))
    };
    history.records.iter().filter_map(breach).collect()
}

fn corrections_follow_their_originals(history: &History) -> Vec<String> {
    let ours = &history.ledger.invoices[history.entries_of_others..];
    let accepted =
        |number: &String| ours.iter().find(|entry| entry.number.as_ref() == Some(number) && entry.status == 200);
    let is_plain = |number: &&String| {
        history.acknowledged.iter().any(|(new, _)| new.invoice.number == **number && new.invoice.corrects.is_empty())
    };
    let breach = |(new, _): &(sluza_engine::NewInvoice, Destiny)| {
        let (correction, original) =
            (accepted(&new.invoice.number)?, accepted(new.invoice.corrects.first().filter(is_plain)?)?);
        (Some(correction.received_at) < original.finished_at)
            .then(|| format!("order: {} overtook its original", new.invoice.number))
    };
    history.acknowledged.iter().filter_map(breach).collect()
}

/// Our calls that reached KSeF, each with its sender's view of it.
fn our_calls(history: &History) -> impl Iterator<Item = (&CallRecord, &Sent)> {
    history
        .calls
        .iter()
        .filter_map(|call| Some((call, &history.log.sent[call.request_id.as_ref()?.parse::<usize>().ok()?])))
}

fn same_counter(one: &CallRecord, other: &CallRecord) -> bool {
    one.context == other.context && one.counter == other.counter
}

fn is_undisturbed(history: &History, process: usize, instant: Timestamp) -> bool {
    !history.log.process_faults.iter().any(|(victim, at, _)| *victim == process && *at == instant)
}

/// A process that wakes may find its lease gone, and then drops its work as a crash would.
fn is_end_of_stall(history: &History, process: usize, instant: Timestamp) -> bool {
    history.log.process_faults.iter().any(|(victim, at, process_fault)| {
        *victim == process && matches!(process_fault, ProcessFault::Stall(length) if *at + *length == instant)
    })
}

fn was_delayed_after_its_check(history: &History, call: &CallRecord, sent: &Sent) -> bool {
    let is_its_stall = |(victim, at, process_fault): &(usize, Timestamp, ProcessFault)| {
        let ProcessFault::Stall(length) = *process_fault else { return false };
        *victim == sent.process && length <= PERMIT_DEADLINE && (*at..=*at + length).contains(&sent.at)
    };
    call.is_late || history.log.process_faults.iter().any(is_its_stall)
}

/// A pause is known to the process that read the 429, and to all unless that process was struck at that very instant.
fn no_call_during_a_known_pause(history: &History) -> Vec<String> {
    let mut breaches = Vec::new();
    for (refused, receiver) in our_calls(history) {
        let (Some(seconds), Some((known_at, 429))) = (refused.retry_after, receiver.answer) else { continue };
        let is_shared = is_undisturbed(history, receiver.process, known_at);
        for (call, sent) in our_calls(history).filter(|(call, _)| same_counter(call, refused)) {
            let is_during = sent.at > known_at && sent.at < known_at + Duration::from_secs(seconds);
            if is_during
                && (is_shared || sent.process == receiver.process)
                && !was_delayed_after_its_check(history, call, sent)
            {
                breaches.push(format!(
                    "pause ignored: {} was sent at {}, within {seconds} s of {known_at}",
                    call.operation, sent.at
                ));
            }
        }
    }
    breaches
}

/// A 429 is ours if our own punctual calls filled a window of the limits that we had been told.
fn no_429_of_our_own(history: &History) -> Vec<String> {
    let breach = |(refused, sent): (&CallRecord, &Sent)| {
        if refused.throttle != Some(Throttle::OverLimit) || was_delayed_after_its_check(history, refused, sent) {
            return None;
        }
        let rate = known_rate(history, refused, sent.at);
        let ours_within = |seconds: u64| {
            let earlier = our_calls(history).take_while(|(call, _)| !std::ptr::eq(*call, refused));
            earlier
                .filter(|(call, _)| {
                    same_counter(call, refused) && !call.is_late && call.at + Duration::from_secs(seconds) > refused.at
                })
                .count()
        };
        let windows = [(rate.per_second, 1), (rate.per_minute, 60), (rate.per_hour, 3600)];
        let (limit, seconds) =
            windows.into_iter().find(|(limit, seconds)| *limit >= 0 && ours_within(*seconds) >= *limit as usize)?;
        Some(format!("own 429: {} at {} went over {limit} in {seconds} s", refused.operation, refused.at))
    };
    our_calls(history).filter_map(breach).collect()
}

/// The loosest limits that Sluza could honestly have believed in at `at`.
fn known_rate(history: &History, call: &CallRecord, at: Timestamp) -> Rate {
    let group = call.counter.split('/').next().unwrap();
    let is_shared_reading = |(reading, sent): &(&CallRecord, &Sent)| {
        (reading.operation, reading.status, &reading.context) == (Operation::RateLimits, 200, &call.context)
            && sent.answer.is_some_and(|(read_at, status)| {
                status == 200
                    && read_at + TIME_TO_APPLY_LIMITS < at
                    && is_undisturbed(history, sent.process, read_at)
                    && !is_end_of_stall(history, sent.process, read_at)
            })
    };
    let read_at = our_calls(history).filter(is_shared_reading).map(|(reading, _)| reading.at).last();
    let changes =
        history.lowered.iter().filter(|(_, context, changed, _)| *context == call.context && *changed == group);
    changes.fold(Rate::default_for(group).unwrap(), |known, (changed_at, _, _, rate)| match read_at {
        Some(read_at) if *changed_at < read_at => *rate,
        _ => Rate {
            per_second: known.per_second.max(rate.per_second),
            per_minute: known.per_minute.max(rate.per_minute),
            ..known
        },
    })
}
