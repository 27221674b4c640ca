//! The order in which calls ask for the permits that all contexts share.
//!
//! Work that began earliest goes first, so that contexts finish one after another, and do not all need the lower limit
//! for logins at once. Calls other than filing's are spaced evenly and leave a few permits free, so filing hardly ever
//! waits behind them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sluza_ksef::Group;
use sluza_limiter::Moment;
use tokio::sync::oneshot;

use super::{CallQuotas, Quota};
use crate::process::lock;

const REQUESTS_AT_ONCE: usize = 8;
const KEPT_FOR_FILING: u32 = 2;
/// After a delay, this many background calls may follow each other without the usual gap.
const BACKGROUND_BURST: u32 = 4;

#[derive(Default)]
pub(crate) struct PermitQueue {
    filing: Arc<Mutex<Queue>>,
    background: Arc<Mutex<Queue>>,
    /// When the next background call may ask.
    pub(super) background_due_at: Mutex<Moment>,
}

#[derive(Default)]
struct Queue {
    turns_out: usize,
    arrivals: u64,
    waiting: BTreeMap<(Moment, u64), oneshot::Sender<Turn>>,
}

/// Dropping it hands it to the next in line.
pub(super) struct Turn(Option<Arc<Mutex<Queue>>>);

impl PermitQueue {
    pub(super) async fn turn_for_filing(&self, began_at: Moment) -> Turn {
        wait_for_turn(&self.filing, REQUESTS_AT_ONCE, began_at).await
    }

    pub(super) async fn turn_in_background(&self, began_at: Moment) -> Turn {
        wait_for_turn(&self.background, 1, began_at).await
    }
}

async fn wait_for_turn(shared: &Arc<Mutex<Queue>>, turns_at_once: usize, began_at: Moment) -> Turn {
    let (sender, receiver) = oneshot::channel();
    {
        let mut queue = lock(shared);
        if queue.turns_out < turns_at_once {
            queue.turns_out += 1;
            return Turn(Some(shared.clone()));
        }
        queue.arrivals += 1;
        let place = (began_at, queue.arrivals);
        queue.waiting.insert(place, sender);
    }
    receiver.await.expect("the queue outlives its callers")
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(queue) = self.0.take() else { return };
        loop {
            let next = {
                let mut queue = lock(&queue);
                let next = queue.waiting.pop_first();
                queue.turns_out -= usize::from(next.is_none());
                next
            };
            match next.map(|(_, next)| next.send(Self(Some(queue.clone())))) {
                // That caller has left, and this loop offers the turn to the next.
                Some(Err(mut unwanted)) => unwanted.0 = None,
                _ => return,
            }
        }
    }
}

/// Narrows the shared windows to what a background call may use.
pub(super) fn leave_room_for_filing(CallQuotas { own, global, .. }: &mut CallQuotas) {
    let shared = [own, global].into_iter().filter(|quota| matches!(quota.group, Group::Anonymous | Group::Global));
    for window in shared.flat_map(|quota| &mut quota.windows) {
        window.limit = window.limit.saturating_sub(KEPT_FOR_FILING).max(1);
    }
}

/// When the background call after one that was due at `due_at` may ask.
pub(super) fn next_background_call(due_at: Moment, now: Moment, global: &Quota) -> Moment {
    let gap = global.windows.first().map_or(Duration::ZERO, |window| window.period / window.limit.max(1));
    due_at.max(now - gap * BACKGROUND_BURST) + gap
}
