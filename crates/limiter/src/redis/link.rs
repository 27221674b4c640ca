//! The connection to Redis, which is replaced after any call on it fails or is given up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::RedisResult;

use super::servers::{Connection, Servers};

type Attempt = Shared<BoxFuture<'static, RedisResult<Connection>>>;

pub(super) struct Link {
    servers: Arc<Servers>,
    current: Mutex<Option<Attempt>>,
}

/// Discards the connection when it is dropped, unless its call has succeeded.
struct Call<'a>(&'a Link, Option<Attempt>);

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(failed) = &self.1 {
            self.0.current().take_if(|current| current.ptr_eq(failed));
        }
    }
}

impl Link {
    pub(super) fn new(servers: Servers) -> Self {
        Self { servers: servers.into(), current: Mutex::default() }
    }

    fn current(&self) -> MutexGuard<'_, Option<Attempt>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_attempt(&self) -> Attempt {
        let servers = self.servers.clone();
        let attempt = async move { servers.connect().await }.boxed().shared();
        tokio::spawn(attempt.clone());
        attempt
    }

    pub(super) async fn call<T, F>(&self, work: impl FnOnce(Connection) -> F) -> RedisResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let attempt = self.current().get_or_insert_with(|| self.start_attempt()).clone();
        let connected = attempt.clone().await;
        let mut call = Call(self, Some(attempt));
        work(connected?).await.inspect(|_| call.1 = None)
    }
}
