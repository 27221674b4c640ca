//! A limit on calls for each caller, for a server that identifies its callers itself.

use http::HeaderMap;
use http::header::RETRY_AFTER;
use sluza_limiter::{Ageing, Claim, Decision, MemoryStore, Store, Window};

use crate::headers;

const MAX_CALLERS: usize = 100_000;

pub struct CallLimit {
    counters: MemoryStore,
    window: Window,
}

pub struct CallVerdict {
    limit: u32,
    remaining: u32,
    /// In seconds, if the call is refused.
    pub retry_after: Option<u64>,
}

impl CallLimit {
    pub fn per_minute(limit: u32) -> Self {
        Self { counters: MemoryStore::new(MAX_CALLERS), window: Window::per_minute(limit) }
    }

    /// Counts the call, unless it is refused.
    pub async fn admit(&self, caller: &str) -> CallVerdict {
        let claims = [Claim { key: caller, windows: &[self.window] }];
        let (remaining, retry_after) = match self.counters.acquire(&claims, Ageing::FromAdmission).await {
            Ok(Decision::Granted(permit)) => (permit.remaining, None),
            Ok(Decision::Refused(refusal)) => (0, Some(headers::retry_after_seconds(refusal.retry_after))),
            // The table of callers is full.
            Err(_) => (0, Some(1)),
        };
        CallVerdict { limit: self.window.limit, remaining, retry_after }
    }
}

impl CallVerdict {
    pub fn show(&self, headers: &mut HeaderMap) {
        headers::show_quota(headers, self.limit, self.remaining);
        headers.extend(self.retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
    }
}
