//! The alert rules: from the current situation to the conditions that hold, grouped by cause.

use super::DiskSpace;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sluza_invoice::{business_day_before, in_warsaw, next_warsaw_midnight, warsaw_midnight};
use sluza_ksef::Group;

use super::{AlertCondition, AlertKind, AlertSubject, BacklogCount, Forecast, Stage};
use crate::invoice::deadlines::DeadlineCount;
use crate::{ContextId, InvoiceId, MinuteTraffic, Notice, ReasonCode};

const CERTIFICATE_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);
const BUDGET_WARNING: Duration = Duration::from_secs(30 * 60);
/// This many long waits within an hour are a pattern.
const REPEATED_PAUSES: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    pub queue_age: Duration,
    pub unknown_age: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { queue_age: Duration::from_secs(15 * 60), unknown_age: Duration::from_secs(5 * 60) }
    }
}

#[derive(Default)]
pub struct Situation {
    pub now: Timestamp,
    pub backlog: Vec<BacklogCount>,
    pub deadlines: Vec<DeadlineCount>,
    pub traffic: Vec<GroupTraffic>,
    /// Contexts, each with a warning of KSeF's.
    pub notices: Vec<(ContextId, Notice)>,
    /// Contexts, each with the expiry of its token.
    pub tokens: Vec<(ContextId, Timestamp)>,
    /// Contexts, each with its certificate's serial number and expiry.
    pub certificates: Vec<(ContextId, String, Timestamp)>,
    /// Contexts, each with the code of a cursor's error.
    pub stalled_cursors: Vec<(ContextId, ReasonCode)>,
    /// Contexts, each with the id of an invoice that was filed and then voided in Stripe.
    pub voided: Vec<(ContextId, InvoiceId)>,
    pub without_credential: Vec<ContextId>,
    /// KSeF refuses this node's credential for them, so it leaves their work to other nodes.
    pub denied_here: Vec<ContextId>,
    pub without_offline_certificate: Vec<ContextId>,
    pub behind_breaker: Vec<ContextId>,
    /// Of the data folder, if the store is in one.
    pub store_space: Option<DiskSpace>,
    pub inbox_space: Option<DiskSpace>,
    pub is_inbox_failing: bool,
    pub firing: Vec<AlertCondition>,
}

/// One context's last hour in one group.
pub struct GroupTraffic {
    pub context: ContextId,
    pub group: Group,
    pub minutes: Vec<MinuteTraffic>,
    pub budget: Option<u32>,
}

#[derive(Default)]
struct Conditions(BTreeMap<(AlertKind, String), BTreeMap<ContextId, AlertSubject>>);

impl Conditions {
    fn add(&mut self, kind: AlertKind, cause: &str, context: &ContextId, count: usize, at: Option<Timestamp>) {
        let subjects = self.0.entry((kind, cause.to_owned())).or_default();
        let subject =
            subjects.entry(context.clone()).or_insert(AlertSubject { context: context.clone(), count: 0, at });
        (subject.count, subject.at) = (subject.count + count, subject.at.min(at));
    }
}

/// Whether it is time to warn that a certificate or a token expires.
pub fn expires_soon(expires_at: Timestamp, now: Timestamp) -> bool {
    expires_at.duration_since(now) <= CERTIFICATE_WARNING
}

pub(super) fn conditions(situation: &Situation, thresholds: Thresholds) -> Vec<AlertCondition> {
    let (mut found, now) = (Conditions::default(), situation.now);
    for BacklogCount { context, stage, reason_code, count, oldest } in &situation.backlog {
        let is_older_than = |age: Duration| Duration::try_from(now.duration_since(*oldest)).is_ok_and(|own| own >= age);
        let mut add = |kind: AlertKind, cause: &str| found.add(kind, cause, context, *count, Some(*oldest));
        match stage {
            Stage::Blocked => add(AlertKind::InvoiceBlocked, reason_code.map_or("", ReasonCode::name)),
            Stage::Unknown if is_older_than(thresholds.unknown_age) => add(AlertKind::OutcomeUnknown, ""),
            // During an outage every queue ages, and the outage has its own alert.
            _ if situation.behind_breaker.contains(context) => {}
            _ if Stage::QUEUES.contains(stage) && is_older_than(thresholds.queue_age) => {
                add(AlertKind::QueueAgeing, stage.into());
            }
            _ => {}
        }
    }
    let today = in_warsaw(now).date();
    for DeadlineCount { context, deadline, count } in
        situation.deadlines.iter().filter(|due| business_day_before(due.deadline) <= today)
    {
        let kind = if today > *deadline { AlertKind::DeadlineMissed } else { AlertKind::DeadlineNear };
        let last_second = next_warsaw_midnight(warsaw_midnight(*deadline)) - Duration::from_secs(1);
        found.add(kind, "", context, *count, Some(last_second));
    }
    for usage @ GroupTraffic { context, group, minutes, .. } in &situation.traffic {
        let pauses: u32 = minutes.iter().map(|minute| minute.long_pauses).sum();
        if pauses >= REPEATED_PAUSES {
            found.add(AlertKind::LongPauses, group.name(), context, pauses as usize, None);
        }
        if let Some((used, left)) = running_out(usage, &situation.firing) {
            found.add(AlertKind::BudgetRunningOut, group.name(), context, used as usize, Some(now + left));
        }
    }
    for (context, serial_number, expires_at) in &situation.certificates {
        if expires_soon(*expires_at, now) {
            found.add(AlertKind::CertificateExpiring, serial_number, context, 1, Some(*expires_at));
        }
    }
    for (context, code) in situation.stalled_cursors.iter().filter(|(_, code)| *code != ReasonCode::RoleNotAllowed) {
        // The unusable credential is the cause, and has its own alert.
        if !situation.without_credential.contains(context) {
            found.add(AlertKind::SyncStalled, code.name(), context, 1, None);
        }
    }
    situation.voided.iter().for_each(|(context, id)| found.add(AlertKind::FiledInvoiceVoided, id, context, 1, None));
    for (context, expires_at) in situation.tokens.iter().filter(|(_, at)| expires_soon(*at, now)) {
        found.add(AlertKind::TokenExpiring, "", context, 1, Some(*expires_at));
    }
    for (context, notice) in &situation.notices {
        match notice {
            Notice::Warning(text) => found.add(AlertKind::KsefNotice, text, context, 1, None),
            Notice::Gone(operation) => found.add(AlertKind::UpgradeNeeded, operation, context, 1, None),
        }
    }
    for (kind, cause, contexts) in [
        (AlertKind::CredentialUnusable, "", &situation.without_credential),
        (AlertKind::CredentialUnusable, "offline_certificate", &situation.without_offline_certificate),
        (AlertKind::CredentialUnusable, ReasonCode::LoginFailed.name(), &situation.denied_here),
        (AlertKind::KsefUnreachable, "", &situation.behind_breaker),
    ] {
        contexts.iter().for_each(|context| found.add(kind, cause, context, 1, None));
    }
    let is_inbox_full = situation.inbox_space.is_some_and(DiskSpace::is_full);
    for (kind, cause, holds) in [
        (AlertKind::DiskLow, "store", situation.store_space.is_some_and(DiskSpace::is_low)),
        (AlertKind::DiskLow, "inbox", situation.inbox_space.is_some_and(DiskSpace::is_low) && !is_inbox_full),
        (AlertKind::DiskFull, "inbox", is_inbox_full),
        (AlertKind::InboxFailing, "", situation.is_inbox_failing && !is_inbox_full),
    ] {
        if holds {
            found.0.entry((kind, cause.to_owned())).or_default();
        }
    }
    let condition = |((kind, cause), subjects): ((AlertKind, String), BTreeMap<ContextId, AlertSubject>)| {
        AlertCondition { kind, cause, subjects: subjects.into_values().collect() }
    };
    found.0.into_iter().map(condition).collect()
}

/// What is used of the budget, and how long the rest lasts, if that is worth an alert.
fn running_out(
    GroupTraffic { context, group, minutes, budget }: &GroupTraffic,
    firing: &[AlertCondition],
) -> Option<(u32, Duration)> {
    // A first import is meant to use every export that it can get.
    let budget = budget.filter(|_| Forecast::applies_to(*group) && *group != Group::InvoiceExport)?;
    let Forecast { used, pace, runs_out_in } = Forecast::of(minutes, budget);
    let is_firing = firing.iter().any(|condition| {
        (condition.kind, condition.cause.as_str()) == (AlertKind::BudgetRunningOut, group.name())
            && condition.subjects.iter().any(|subject| subject.context == *context)
    });
    // The planner spaces batches to fit the budget exactly, which needs no alert.
    let outruns_budget = pace > budget + budget / 2;
    let is_spaced = matches!(group, Group::BatchSession | Group::BatchSessionClose);
    let needs_alert = |left: &Duration| match is_spaced {
        true => outruns_budget && (is_firing || *left <= BUDGET_WARNING),
        false => is_firing || *left <= BUDGET_WARNING,
    };
    runs_out_in.filter(needs_alert).map(|left| (used, left))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alerts::forecast::tests::minutes;

    fn check(situation: &Situation) -> Vec<String> {
        let describe = |AlertCondition { kind, cause, subjects }: AlertCondition| {
            let subjects: Vec<String> = subjects.iter().map(|one| format!("{}×{}", one.context, one.count)).collect();
            format!("{} {cause}: {}", <&str>::from(kind), subjects.join(" "))
        };
        conditions(situation, Thresholds::default()).into_iter().map(describe).collect()
    }

    fn backlog_count(context: &str, stage: Stage, reason_code: Option<&str>, age_in_minutes: i64) -> BacklogCount {
        let oldest = Timestamp::UNIX_EPOCH - SignedDuration::from_mins(age_in_minutes);
        BacklogCount {
            context: context.into(),
            stage,
            reason_code: reason_code.map(|name| name.parse().unwrap()),
            count: 2,
            oldest,
        }
    }

    #[test]
    fn a_backlog_fires_by_its_age_and_are_grouped_by_cause() {
        let backlog = vec![
            backlog_count("a", Stage::Send, None, 14),
            backlog_count("a", Stage::Status, None, 15),
            backlog_count("a", Stage::Status, None, 20),
            backlog_count("a", Stage::Unknown, None, 4),
            backlog_count("b", Stage::Unknown, None, 5),
            backlog_count("a", Stage::Blocked, Some("login_failed"), 0),
            backlog_count("b", Stage::Blocked, Some("login_failed"), 0),
            backlog_count("b", Stage::Rejected, Some("invalid_invoice"), 99),
            backlog_count("c", Stage::Send, None, 99),
        ];
        assert_eq!(
            check(&Situation { backlog, behind_breaker: vec!["c".into()], ..Situation::default() }),
            [
                "invoice_blocked login_failed: a×2 b×2",
                "ksef_unreachable : c×1",
                "outcome_unknown : b×2",
                "queue_ageing status: a×4"
            ]
        );
    }

    #[test]
    fn a_shared_certificate_is_one_alert() {
        let entry = |context: &str, serial: &str, days: i64| {
            (context.into(), serial.into(), Timestamp::UNIX_EPOCH + SignedDuration::from_hours(days * 24))
        };
        let certificates = vec![entry("a", "1", 30), entry("b", "1", 30), entry("c", "2", 31)];
        assert_eq!(check(&Situation { certificates, ..Situation::default() }), ["certificate_expiring 1: a×1 b×1"]);
    }

    #[test]
    fn a_budget_alert_fires_late_clears_later_and_spares_spaced_batches() {
        for (group, budget, runs, was_firing, fires) in [
            (Group::InvoiceSend, 162, &[(10, 6)][..], false, true),
            (Group::InvoiceSend, 162, &[(10, 3)], false, false),
            (Group::InvoiceSend, 162, &[(10, 3)], true, true),
            (Group::InvoiceSend, 162, &[(10, 2)], true, false),
            (Group::BatchSession, 54, &[(6, 0), (54, 1)], false, false),
            (Group::BatchSession, 54, &[(3, 18)], false, true),
            (Group::InvoiceExport, 18, &[(2, 9)], false, false),
        ] {
            let subjects = vec![AlertSubject { context: "a".into(), count: 1, at: None }];
            let firing = AlertCondition { kind: AlertKind::BudgetRunningOut, cause: group.name().into(), subjects };
            let situation = Situation {
                traffic: vec![GroupTraffic {
                    context: "a".into(),
                    group,
                    minutes: minutes(runs),
                    budget: Some(budget),
                }],
                firing: was_firing.then_some(firing).into_iter().collect(),
                ..Situation::default()
            };
            assert_eq!(!check(&situation).is_empty(), fires, "{group:?} {runs:?} {was_firing}");
        }
    }
}
