//! The planner: whether queued invoices go online or in a batch, and when.

use std::time::Duration;

use sluza_limiter::Moment;

use super::{Job, Plan, QueueStatus};
use crate::{Wait, WaitCause};

/// A lone invoice waits this long for an online permit before it takes a batch.
const MAX_ONLINE_WAIT: Duration = Duration::from_secs(2);
/// With the next batch further away than this, spare online permits are used too.
const MAX_BATCH_WAIT: Duration = Duration::from_secs(180);
/// This long before midnight in Warsaw, queued invoices are sent without the usual spacing.
const MIDNIGHT_MARGIN: Duration = Duration::from_secs(90);
/// An invoice that arrives within that margin waits only this long for others.
const GATHERING_BEFORE_MIDNIGHT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// Set while no permit is free.
    pub wait: Option<Wait>,
    pub per_hour: u32,
    /// What the sliding hour still has room for.
    pub left: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Budgets {
    pub online: Budget,
    pub batch: Budget,
    pub batch_size: usize,
    pub midnight: Moment,
}

pub(super) struct Planner<'a> {
    pub(super) now: Moment,
    pub(super) budgets: &'a Budgets,
    /// When the batches so far would have ended, had each taken one even share of the hour.
    pub(super) batch_pace: Moment,
    pub(super) is_sending: bool,
    pub(super) is_packing: bool,
}

impl Planner<'_> {
    /// Adds at most one send and one batch to `plan`, and what holds the rest back.
    pub(super) fn plan(mut self, queues: &[QueueStatus], plan: &mut Plan) {
        let (mut ready, later): (Vec<&QueueStatus>, Vec<&QueueStatus>) =
            queues.iter().partition(|queue| queue.ready > 0);
        for queue in later {
            plan.wait_for(Wait { cause: WaitCause::Retry, until: queue.head.ready_at });
        }
        // Online-only invoices come first, then offline invoices by their deadlines, then the oldest.
        ready.sort_by_key(|QueueStatus { key, head, .. }| {
            (!key.online_only, !key.is_offline, key.is_offline.then_some(head.deadline), head.ready_at)
        });
        let is_online_reserved = ready.first().is_some_and(|queue| queue.key.online_only);
        for queue in ready {
            if queue.key.online_only || (!is_online_reserved && self.prefers_online(queue)) {
                self.send(queue, plan);
            }
            if !queue.key.online_only && (is_online_reserved || queue.ready > 1 || !self.prefers_online(queue)) {
                self.pack(queue, plan);
            }
        }
    }

    fn prefers_online(&self, queue: &QueueStatus) -> bool {
        let online = &self.budgets.online;
        let is_soon =
            |wait: Option<Wait>, time_limit: Duration| wait.is_none_or(|wait| wait.until <= self.now + time_limit);
        // A fifth of the hour's sends is kept for callers who are waiting.
        let is_spare = online.left > online.per_hour / 5;
        !queue.head.batch_only
            && is_spare
            && is_soon(online.wait, MAX_ONLINE_WAIT)
            && (queue.ready == 1 || !is_soon(self.batch_wait(queue), MAX_BATCH_WAIT))
    }

    fn send(&mut self, queue: &QueueStatus, plan: &mut Plan) {
        match self.budgets.online.wait {
            _ if self.is_sending => {}
            Some(wait) if queue.has_awaited && wait.until > self.now + MAX_ONLINE_WAIT => {
                self.is_sending = true;
                plan.jobs.push(Job::StopAwaiting);
            }
            Some(wait) => plan.wait_for(wait),
            None => {
                self.is_sending = true;
                plan.jobs.push(Job::Send { form: queue.key.form, invoice: queue.head.clone() });
            }
        }
    }

    fn pack(&mut self, queue: &QueueStatus, plan: &mut Plan) {
        match self.batch_wait(queue) {
            _ if self.is_packing => {}
            Some(wait) => plan.wait_for(wait),
            None => {
                self.is_packing = true;
                let pace = if self.is_full(queue) {
                    self.batch_pace
                } else {
                    self.batch_pace.max(self.now) + self.spacing().1
                };
                plan.jobs.push(Job::Pack { queue: queue.key, size: self.budgets.batch_size, pace });
            }
        }
    }

    fn is_full(&self, queue: &QueueStatus) -> bool {
        queue.ready >= self.budgets.batch_size
    }

    /// How many batches may go back to back, and the gap between those that follow. Together they
    /// never exceed the hour's budget, so a slow, steady stream of invoices cannot use it up.
    fn spacing(&self) -> (u32, Duration) {
        let per_hour = self.budgets.batch.per_hour;
        let burst = (per_hour / 10).max(1);
        (burst, Duration::from_secs(3600) / per_hour.saturating_sub(burst).max(1))
    }

    fn batch_wait(&self, queue: &QueueStatus) -> Option<Wait> {
        let (burst, gap) = self.spacing();
        let spaced = self.batch_pace - gap * (burst - 1);
        let before_midnight =
            (self.budgets.midnight - MIDNIGHT_MARGIN).max(queue.head.ready_at + GATHERING_BEFORE_MIDNIGHT);
        let until = spaced.min(before_midnight);
        // A full batch gains nothing by waiting.
        let spacing =
            (until > self.now && !self.is_full(queue)).then_some(Wait { cause: WaitCause::BatchSpacing, until });
        [self.budgets.batch.wait, spacing].into_iter().flatten().max_by_key(|wait| wait.until)
    }
}

#[cfg(test)]
mod tests {
    use sluza_invoice::Form;
    use sluza_ksef::Group;

    use super::super::{QueueHead, QueueKey};
    use super::*;

    const NOW: Moment = Moment(1_000_000_000_000);

    fn after(seconds: u64) -> Moment {
        NOW + Duration::from_secs(seconds)
    }

    fn used_up(seconds: u64) -> Option<Wait> {
        Some(Wait { cause: WaitCause::Quota(Group::InvoiceSend), until: after(seconds) })
    }

    struct Case {
        queue: QueueStatus,
        budgets: Budgets,
        batch_pace: Moment,
    }

    /// What the planner does with `ready` invoices once `adjust` has changed the default case.
    fn check(ready: usize, adjust: impl Fn(&mut Case), expected: &str) {
        let head = QueueHead {
            bytes: 1,
            key: Default::default(),
            ready_at: NOW,
            deadline: Default::default(),
            batch_only: false,
            waited: Duration::ZERO,
        };
        let mut case = Case {
            queue: QueueStatus {
                key: QueueKey { form: Form::Fa3, online_only: false, is_offline: false },
                head,
                ready,
                has_awaited: false,
            },
            budgets: Budgets {
                online: Budget { wait: None, per_hour: 162, left: 162 },
                batch: Budget { wait: None, per_hour: 54, left: 54 },
                batch_size: 10_000,
                midnight: after(40_000),
            },
            batch_pace: Moment(0),
        };
        adjust(&mut case);
        let mut plan = Plan::default();
        let planner = Planner {
            now: NOW,
            budgets: &case.budgets,
            batch_pace: case.batch_pace,
            is_sending: false,
            is_packing: false,
        };
        planner.plan(&[case.queue], &mut plan);
        let jobs = plan.jobs.iter().map(|job| match job {
            Job::Send { .. } => "send".to_owned(),
            Job::StopAwaiting => "stop awaiting".to_owned(),
            _ => "pack".to_owned(),
        });
        let wait = plan.wake_at.map(|at| format!("wait {}", at.since(NOW).as_secs()));
        assert_eq!(jobs.chain(wait).collect::<Vec<_>>().join(", "), expected);
    }

    #[test]
    fn a_lone_invoice_goes_online_while_permits_are_spare() {
        check(1, |_| {}, "send");
        check(1, |case| case.budgets.online.wait = used_up(1), "wait 1");
        check(1, |case| case.budgets.online.wait = used_up(40), "pack");
        check(1, |case| case.budgets.online.left = 32, "pack");
        check(1, |case| case.queue.head.batch_only = true, "pack");
    }

    #[test]
    fn an_online_only_invoice_may_use_the_reserve_and_never_gets_a_batch() {
        check(1, |case| (case.queue.key.online_only, case.budgets.online.left) = (true, 1), "send");
        check(1, |case| (case.queue.key.online_only, case.budgets.online.wait) = (true, used_up(3000)), "wait 3000");
    }

    #[test]
    fn an_awaited_invoice_does_not_wait_for_a_used_up_quota() {
        let awaited = |wait: Option<Wait>| {
            move |case: &mut Case| {
                (case.queue.key.online_only, case.queue.has_awaited, case.budgets.online.wait) = (true, true, wait)
            }
        };
        check(1, awaited(None), "send");
        check(1, awaited(used_up(1)), "wait 1");
        check(1, awaited(used_up(40)), "stop awaiting");
    }

    #[test]
    fn several_go_as_a_batch_spaced_unless_full() {
        check(2, |_| {}, "pack");
        check(9_999, |case| case.batch_pace = after(360), "wait 66");
        check(10_000, |case| case.batch_pace = after(360), "pack");
        check(5, |case| case.budgets.batch.wait = used_up(3000), "send, wait 3000");
    }

    #[test]
    fn spacing_gives_way_to_midnight() {
        check(5, |case| (case.batch_pace, case.budgets.midnight) = (after(360), after(120)), "wait 30");
        check(5, |case| (case.batch_pace, case.budgets.midnight) = (after(360), after(50)), "wait 15");
    }
}
