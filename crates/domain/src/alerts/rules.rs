//! The alert rules: from the current situation to the conditions that hold, grouped by cause.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sluza_invoice::{business_day_before, in_warsaw, next_warsaw_midnight, warsaw_midnight};

use super::{
    AlertCondition, AlertKind, AlertSubject, BacklogCount, DiskSpace, GroupTraffic, Outlook, Stage, StripeProblems,
};
use crate::invoice::deadlines::DeadlineCount;
use crate::{ContextId, Notice, ReasonCode};

const CERTIFICATE_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);
const BUDGET_WARNING: Duration = Duration::from_secs(30 * 60);
/// This many long waits within an hour are a pattern.
const REPEATED_PAUSES: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    pub queue_age: Duration,
    pub unknown_age: Duration,
    /// How long a sale that Sluza did not file is reported. `None` if it is not.
    pub foreign_sales: Option<Duration>,
}

impl Thresholds {
    pub const FOREIGN_SALES_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { queue_age: Duration::from_secs(15 * 60), unknown_age: Duration::from_secs(5 * 60), foreign_sales: None }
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
    pub stripe: StripeProblems,
    /// Contexts, each with the number of its recent sales that Sluza did not file, and the time of the first.
    pub foreign_sales: Vec<(ContextId, usize, Timestamp)>,
    pub without_credential: Vec<ContextId>,
    /// KSeF refuses this node's credential for them, so it leaves their work to other nodes.
    pub denied_here: Vec<ContextId>,
    pub without_offline_certificate: Vec<ContextId>,
    pub behind_breaker: Vec<ContextId>,
    /// Of the data folder, if the store is in one.
    pub store_space: Option<DiskSpace>,
    pub inbox_space: Option<DiskSpace>,
    pub is_inbox_failing: bool,
    /// A SQLite store beside the PostgreSQL one has invoices that are not filed.
    pub has_unused_store: bool,
    pub firing: Vec<AlertCondition>,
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

    fn add_stripe(
        &mut self,
        StripeProblems { voided, voided_elsewhere, credits_of_voided, refunds, refused_write_backs }: &StripeProblems,
    ) {
        for (kind, invoices) in [
            (AlertKind::FiledInvoiceVoided, voided),
            (AlertKind::OtherInvoiceVoided, voided_elsewhere),
            (AlertKind::CreditOfVoidedInvoice, credits_of_voided),
        ] {
            invoices.iter().for_each(|(context, id)| self.add(kind, id, context, 1, None));
        }
        refunds.iter().for_each(|one| self.add(AlertKind::RefundNotCorrected, &one.cause(), &one.context, 1, None));
        for (context, answer, count) in refused_write_backs {
            self.add(AlertKind::WriteBackRefused, answer, context, *count, None);
        }
    }
}

/// Whether it is time to warn that a certificate or a token expires.
pub fn expires_soon(expires_at: Timestamp, now: Timestamp) -> bool {
    expires_at.duration_since(now) <= CERTIFICATE_WARNING
}

pub(super) fn conditions(situation: &Situation, thresholds: Thresholds) -> Vec<AlertCondition> {
    let (mut found, now) = (Conditions::default(), situation.now);
    for BacklogCount { context, group: stage, reason_code, count, oldest } in &situation.backlog {
        let is_older_than = |age: Duration| Duration::try_from(now.duration_since(*oldest)).is_ok_and(|own| own >= age);
        let mut add = |kind: AlertKind, cause: &str| found.add(kind, cause, context, *count, Some(*oldest));
        let reason = reason_code.map_or("", ReasonCode::name);
        match stage {
            Stage::Blocked => add(AlertKind::InvoiceBlocked, reason),
            Stage::Rejected => add(AlertKind::InvoiceRejected, reason),
            Stage::Refused => add(AlertKind::FileRefused, reason),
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
        // Missed deadlines can be as many as the days of a backlog, so they share one alert.
        let (kind, cause) = match today > *deadline {
            true => (AlertKind::DeadlineMissed, String::new()),
            false => (AlertKind::DeadlineNear, deadline.to_string()),
        };
        let last_second = next_warsaw_midnight(warsaw_midnight(*deadline)) - Duration::from_secs(1);
        found.add(kind, &cause, context, *count, Some(last_second));
    }
    for usage @ GroupTraffic { context, group, minutes, used, .. } in &situation.traffic {
        let pauses: u32 = minutes.iter().map(|minute| minute.long_pauses).sum();
        if pauses >= REPEATED_PAUSES {
            found.add(AlertKind::LongPauses, group.name(), context, pauses as usize, None);
        }
        if let Some(at) = shortage(usage, situation) {
            found.add(AlertKind::BudgetRunningOut, group.name(), context, *used as usize, at);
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
    found.add_stripe(&situation.stripe);
    for (context, count, first) in &situation.foreign_sales {
        // Each further sale fires anew, so that an alert which is known to be harmless hides no later one.
        found.add(AlertKind::ForeignSale, &format!("{context} {count}"), context, *count, Some(*first));
    }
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
        (AlertKind::UnusedStore, "", situation.has_unused_store),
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

/// When invoices begin to wait for the budget, if that is worth an alert. No time is given if they wait already.
fn shortage(traffic: &GroupTraffic, situation: &Situation) -> Option<Option<Timestamp>> {
    let is_firing = situation.firing.iter().any(|condition| {
        (condition.kind, condition.cause.as_str()) == (AlertKind::BudgetRunningOut, traffic.group.name())
            && condition.subjects.iter().any(|subject| subject.context == traffic.context)
    });
    match traffic.outlook() {
        Outlook::TooSmall => Some(None),
        Outlook::RunsOut { left, .. } if is_firing || left <= BUDGET_WARNING => Some(Some(situation.now + left)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use sluza_ksef::Group;

    use super::*;
    use crate::alerts::forecast::tests::{steady, traffic};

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
            group: stage,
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
                "invoice_rejected invalid_invoice: b×2",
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
    fn each_near_deadline_has_its_own_alert() {
        let due = |day: i8, count: usize| DeadlineCount {
            context: "a".into(),
            deadline: jiff::civil::date(2026, 12, day),
            count,
        };
        let deadlines = vec![due(1, 1), due(2, 1), due(15, 3), due(16, 4), due(17, 5)];
        let now = warsaw_midnight(jiff::civil::date(2026, 12, 15));
        assert_eq!(
            check(&Situation { now, deadlines, ..Situation::default() }),
            ["deadline_missed : a×2", "deadline_near 2026-12-15: a×3", "deadline_near 2026-12-16: a×4"]
        );
    }

    #[test]
    fn a_budget_alert_fires_late_and_clears_later() {
        for (a_minute, was_firing, fires) in [(6, false, true), (3, false, false), (3, true, true), (2, true, false)] {
            let subjects = vec![AlertSubject { context: "a".into(), count: 1, at: None }];
            let firing = AlertCondition { kind: AlertKind::BudgetRunningOut, cause: "invoiceSend".into(), subjects };
            let situation = Situation {
                traffic: vec![traffic(Group::InvoiceSend, 162, &[(10, a_minute)], steady(a_minute))],
                firing: was_firing.then_some(firing).into_iter().collect(),
                ..Situation::default()
            };
            assert_eq!(!check(&situation).is_empty(), fires, "{a_minute} {was_firing}");
        }
    }
}
