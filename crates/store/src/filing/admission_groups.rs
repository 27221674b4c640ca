//! Callers who submit for one taxpayer at the same time share one write.
//!
//! About half of the statements of a write are needed once, however many invoices it admits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sluza_domain::{Admission, Submission};
use tokio::sync::oneshot;

use crate::db::locks::Lock;
use crate::error::Result;
use crate::filing::admission::{ADMITTED_AT_ONCE, admit, locks_for};
use crate::{Store, StoreError};

/// The latest group for each set of locks, until its write has ended.
#[derive(Default)]
pub(crate) struct AdmissionGroups(Mutex<BTreeMap<BTreeSet<Lock>, Arc<Mutex<Group>>>>);

#[derive(Default)]
struct Group {
    submissions: Vec<Arc<Submission>>,
    /// Each caller, with the number of its submissions.
    callers: Vec<(oneshot::Sender<Answer>, usize)>,
    /// Nobody can join any more.
    is_closed: bool,
    /// The write failed on a submission, so it is certain that none was stored.
    is_undone: bool,
}

enum Answer {
    Written(Result<Vec<Option<Admission>>>),
    /// The fault may be another caller's.
    TryAlone,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Group {
    /// `None` if it is closed or has no room.
    fn join(&mut self, submissions: &[Arc<Submission>]) -> Option<oneshot::Receiver<Answer>> {
        (!self.is_closed && self.submissions.len() + submissions.len() <= ADMITTED_AT_ONCE)
            .then(|| self.add_caller(submissions))
    }

    fn add_caller(&mut self, submissions: &[Arc<Submission>]) -> oneshot::Receiver<Answer> {
        let (caller, answer) = oneshot::channel();
        self.submissions.extend_from_slice(submissions);
        self.callers.push((caller, submissions.len()));
        answer
    }

    fn close(&mut self) -> Vec<Arc<Submission>> {
        self.is_closed = true;
        std::mem::take(&mut self.submissions)
    }

    fn answer(&mut self, written: Result<Vec<Option<Admission>>>) {
        self.close();
        let (mut written, has_several) = (written.map(Vec::into_iter), self.callers.len() > 1);
        for (caller, count) in self.callers.drain(..) {
            let answer = match &mut written {
                Ok(admissions) => Answer::Written(Ok(admissions.take(count).collect())),
                Err(error) if has_several && (self.is_undone || matches!(error, StoreError::Refused(_))) => {
                    Answer::TryAlone
                }
                Err(error) => Answer::Written(Err(error.clone())),
            };
            drop(caller.send(answer));
        }
    }
}

impl Store {
    /// The first pass of [`Self::enqueue`].
    pub(super) async fn enqueue_in_group(&self, submissions: &[Arc<Submission>]) -> Result<Vec<Option<Admission>>> {
        match self.join_or_start_group(submissions).await {
            Ok(Answer::Written(admissions)) => admissions,
            Ok(Answer::TryAlone) => self.enqueue_together(submissions.to_vec(), false).await,
            Err(_) => Err(StoreError::Database("the write was given up".into())),
        }
    }

    fn join_or_start_group(&self, submissions: &[Arc<Submission>]) -> oneshot::Receiver<Answer> {
        let (locks, mut groups) = (locks_for(submissions), lock(&self.admission_groups.0));
        groups.get(&locks).and_then(|group| lock(group).join(submissions)).unwrap_or_else(|| {
            let group = Arc::<Mutex<Group>>::default();
            let answer = lock(&group).add_caller(submissions);
            groups.insert(locks.clone(), group.clone());
            // The write has a task of its own, so that a caller who hangs up does not stop the others.
            tokio::spawn(self.clone().write_group(locks, group));
            answer
        })
    }

    async fn write_group(self, locks: BTreeSet<Lock>, group: Arc<Mutex<Group>>) {
        let own = group.clone();
        let written = self.write(locks.clone(), move |db, now| {
            let submissions = lock(&own).close();
            admit(db, now, &submissions, false).inspect_err(|_| lock(&own).is_undone = true)
        });
        let written = written.await;
        lock(&group).answer(written);
        let mut groups = lock(&self.admission_groups.0);
        if groups.get(&locks).is_some_and(|latest| Arc::ptr_eq(latest, &group)) {
            groups.remove(&locks);
        }
    }
}
