//! Callers who submit for one taxpayer at the same time share one write.
//!
//! About half of the statements of a write are needed once, however many invoices it admits.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use sluza_domain::{Admission, Submission};

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;
use crate::filing::admission::{ADMITTED_AT_ONCE, admit, locks_for};

/// It is taken when the write begins, and nobody can join after that.
type Members = Mutex<Option<Vec<Arc<Submission>>>>;
/// Every member drives it, so one that hangs up does not stop the others.
type Write = BoxFuture<'static, Result<Arc<[Option<Admission>]>>>;

#[derive(Default)]
pub(crate) struct AdmissionGroups(Mutex<Vec<Group>>);

/// Both references are weak, so a group ends with its write, also if that never begins.
struct Group {
    locks: BTreeSet<Lock>,
    members: Weak<Members>,
    write: WeakShared<Write>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Group {
    /// Returns the write, and the places of these submissions in its result.
    fn join(&self, submissions: &[Arc<Submission>]) -> Option<(Shared<Write>, Range<usize>)> {
        let (write, members) = (self.write.upgrade()?, self.members.upgrade()?);
        let mut members = lock(&members);
        let members = members.as_mut().filter(|members| members.len() + submissions.len() <= ADMITTED_AT_ONCE)?;
        let start = members.len();
        members.extend_from_slice(submissions);
        Some((write, start..members.len()))
    }
}

impl Store {
    /// The first pass of [`Self::enqueue`]. An error may be due to another caller's submission.
    pub(super) async fn enqueue_in_group(&self, submissions: &[Arc<Submission>]) -> Result<Vec<Option<Admission>>> {
        let (write, own) = self.join_or_start_group(submissions);
        Ok(write.await?[own].to_vec())
    }

    fn join_or_start_group(&self, submissions: &[Arc<Submission>]) -> (Shared<Write>, Range<usize>) {
        let (locks, mut groups) = (locks_for(submissions), lock(&self.admission_groups.0));
        groups.retain(|group| group.members.strong_count() > 0);
        let joined = groups.iter().filter(|group| group.locks == locks).find_map(|group| group.join(submissions));
        joined.unwrap_or_else(|| {
            let members = Arc::new(Mutex::new(Some(submissions.to_vec())));
            let weak_members = Arc::downgrade(&members);
            let write = self.clone().write_group(locks.clone(), members).boxed().shared();
            groups.extend(write.downgrade().map(|write| Group { locks, members: weak_members, write }));
            (write, 0..submissions.len())
        })
    }

    async fn write_group(self, locks: BTreeSet<Lock>, members: Arc<Members>) -> Result<Arc<[Option<Admission>]>> {
        self.write(locks, move |db, now| {
            let submissions = lock(&members).take().unwrap_or_default();
            Ok(admit(db, now, &submissions, false)?.into())
        })
        .await
    }
}
