//! One refresh for all callers who wait for it together.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

/// Refreshes are numbered, so a caller can tell whether one began after it had asked.
#[derive(Default)]
pub(crate) struct SharedRefresh {
    last_begun: AtomicU64,
    last_succeeded: Mutex<u64>,
}

impl SharedRefresh {
    /// Runs `refresh`, unless another caller's begins after this call and succeeds. So no earlier change is missed.
    pub(crate) async fn run<E>(&self, refresh: impl Future<Output = Result<(), E>>) -> Result<(), E> {
        let begun_before = self.last_begun.load(Ordering::SeqCst);
        let mut last_succeeded = self.last_succeeded.lock().await;
        if *last_succeeded <= begun_before {
            let number = self.last_begun.fetch_add(1, Ordering::SeqCst) + 1;
            refresh.await?;
            *last_succeeded = number;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::future::join_all;

    use super::*;

    /// Four callers ask while the first one's refresh runs. Returns whose refreshes ran, and who got an error.
    async fn ask_together(failing: Option<usize>) -> (Vec<usize>, Vec<usize>) {
        let (shared, ran) = (SharedRefresh::default(), &RefCell::new(Vec::new()));
        let results = join_all((0..4).map(|caller| {
            shared.run(async move {
                ran.borrow_mut().push(caller);
                tokio::task::yield_now().await;
                if failing == Some(caller) { Err(caller) } else { Ok(()) }
            })
        }))
        .await;
        (ran.take(), results.into_iter().filter_map(Result::err).collect())
    }

    #[tokio::test]
    async fn those_who_ask_during_a_refresh_share_the_next_that_succeeds() {
        assert_eq!(ask_together(None).await, (vec![0, 1], vec![]));
        assert_eq!(ask_together(Some(1)).await, (vec![0, 1, 2], vec![1]));
    }
}
