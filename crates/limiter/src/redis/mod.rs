//! A store on Redis, for a fleet. Each operation is one atomic script, by Redis's own clock.

mod link;
mod servers;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use redis::{ErrorKind, FromRedisValue, RedisError, Script, ScriptInvocation, ServerErrorKind};

use self::link::Link;
use self::servers::{Connection, Servers};
use crate::{Ageing, Claim, Clock, Decision, Moment, Permit, Refusal, Store, Usage};

/// A store that several hosts share through Redis or Valkey: one server, a primary that sentinels name, or a cluster.
/// In a cluster each key has a slot of its own, so a request may have only one claim.
///
/// It sets no deadline of its own: wrap calls in the timeout that suits you. A call that was given
/// up may still take effect.
pub struct RedisStore {
    link: Link,
    script: Script,
    prefix: String,
    clock: Option<Box<dyn Clock>>,
    /// Members of a sorted set must differ, so each permit gets a name that no other host will use.
    next_member: AtomicU64,
    is_sharded: AtomicBool,
}

/// Tells one permit from all others, so that it can be given back or restored without being counted twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PermitName(u64);

/// A call that was admitted, and that Redis may not know of.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    /// The name that was, or would have been, given to [`RedisStore::acquire_named`].
    pub name: PermitName,
    /// How long ago it was admitted.
    pub age: Duration,
}

async fn invoke<T: FromRedisValue>(call: &ScriptInvocation<'_>, connection: &mut Connection) -> Result<T, RedisError> {
    match connection {
        Connection::Single(connection) => call.invoke_async(connection).await,
        Connection::Cluster(connection) => call.invoke_async(connection).await,
    }
}

impl RedisStore {
    /// A store whose Redis keys all start with `prefix`. It connects on first use, and again after any call fails or
    /// is given up.
    ///
    /// `url` may list several hosts, with commas between them: seeds of a cluster, or servers of which one is the
    /// primary. For sentinels it is `redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/PRIMARY[/DATABASE]`, with
    /// `?sentinel_password=` if they need one.
    ///
    /// # Errors
    /// If `url` is not a `redis://` or `rediss://` URL, or one of those.
    pub fn new(url: &str, prefix: &str) -> Result<Self, RedisError> {
        Ok(Self {
            link: Link::new(Servers::parse(url)?),
            script: Script::new(include_str!("log.lua")),
            prefix: prefix.to_owned(),
            clock: None,
            next_member: AtomicU64::new(RandomState::new().hash_one(0)),
            is_sharded: AtomicBool::new(false),
        })
    }

    /// Reads `clock` instead of Redis's, and lets no key expire. For tests.
    pub fn with_clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// A name that no other permit has.
    pub fn new_name(&self) -> PermitName {
        PermitName(self.next_member.fetch_add(1, Ordering::Relaxed))
    }

    /// Whether Redis has turned out to spread its keys over several servers.
    pub fn is_sharded(&self) -> bool {
        self.is_sharded.load(Ordering::Relaxed)
    }

    /// As [`Store::acquire`], for a permit with this name.
    ///
    /// # Errors
    /// If Redis fails, as in each of these methods.
    pub async fn acquire_named(
        &self,
        claims: &[Claim<'_>],
        ageing: Ageing,
        name: PermitName,
    ) -> Result<Decision, RedisError> {
        Ok(match self.run_for("acquire", claims, ageing.stamp(Moment(0)), &name.0.to_le_bytes()).await? {
            (true, stamp, remaining) => Decision::Granted(Permit { stamp: Moment(stamp), remaining }),
            (false, wait, paused) => {
                Decision::Refused(Refusal { retry_after: Moment(wait).since(Moment(0)), paused: paused == 1 })
            }
        })
    }

    /// As [`Store::refund`], for the permit with this name.
    pub async fn refund_named(&self, claims: &[Claim<'_>], name: PermitName) -> Result<(), RedisError> {
        self.run_for("forget", claims, Moment(0), &name.0.to_le_bytes()).await
    }

    /// Counts these calls whatever the limit, except those that are counted already.
    pub async fn restore(&self, claim: Claim<'_>, admissions: &[Admission]) -> Result<(), RedisError> {
        let pack = |own: &Admission| [own.name.0.to_le_bytes(), (own.age.as_micros() as f64).to_le_bytes()];
        self.run_for(
            "restore",
            &[claim],
            Moment(0),
            admissions.iter().flat_map(pack).collect::<Vec<_>>().as_flattened(),
        )
        .await
    }

    /// Stores `value` under `key` for `life`, and returns the value before. If that is not the last one that the
    /// caller has stored, Redis has lost writes.
    pub async fn swap_marker(&self, key: &str, value: u64, life: Duration) -> Result<Option<u64>, RedisError> {
        let claim = Claim { key, windows: &[] };
        self.run_for("mark", &[claim], Moment(0) + life, value.to_string().as_bytes()).await
    }

    async fn run<T: FromRedisValue>(
        &self,
        operation: &str,
        claims: &[Claim<'_>],
        operand: Moment,
    ) -> Result<T, RedisError> {
        self.run_for(operation, claims, operand, &self.new_name().0.to_le_bytes()).await
    }

    async fn run_for<T: FromRedisValue>(
        &self,
        operation: &str,
        claims: &[Claim<'_>],
        operand: Moment,
        member: &[u8],
    ) -> Result<T, RedisError> {
        let prepare = || {
            // The braces put a key's log and its pause in one slot.
            let (open, close) = if self.is_sharded() { ("{", "}") } else { ("", "") };
            let mut call = self.script.prepare_invoke();
            call.arg(operation).arg(self.clock.as_ref().map_or(-1, |clock| clock.now().0)).arg(operand.0).arg(member);
            for claim in claims {
                call.key(
                    ["log:", "pause:"].map(|kind| [&self.prefix, kind, open, claim.key, close].concat()).as_slice(),
                );
                call.arg(claim.windows.len());
                for window in claim.windows {
                    call.arg(window.limit).arg((Moment(0) + window.period).0);
                }
            }
            call
        };
        let work = |mut connection: Connection| async move {
            if matches!(connection, Connection::Cluster(_)) {
                self.is_sharded.store(true, Ordering::Relaxed);
            }
            match invoke(&prepare(), &mut connection).await {
                // Some hosted services have slots behind a proxy that calls itself one server.
                Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::CrossSlot) => {
                    self.is_sharded.store(true, Ordering::Relaxed);
                    invoke(&prepare(), &mut connection).await
                }
                answer => answer,
            }
        };
        self.link.call(work).await
    }
}

impl Store for RedisStore {
    type Error = RedisError;

    async fn acquire(&self, claims: &[Claim<'_>], ageing: Ageing) -> Result<Decision, RedisError> {
        self.acquire_named(claims, ageing, self.new_name()).await
    }

    async fn settle(&self, claims: &[Claim<'_>], permit: Permit) -> Result<(), RedisError> {
        self.run("settle", claims, permit.stamp).await
    }

    async fn refund(&self, claims: &[Claim<'_>], permit: Permit) -> Result<(), RedisError> {
        self.run("refund", claims, permit.stamp).await
    }

    async fn pause(&self, key: &str, duration: Duration) -> Result<(), RedisError> {
        self.run("pause", &[Claim { key, windows: &[] }], Moment(0) + duration).await
    }

    async fn usage(&self, claim: Claim<'_>) -> Result<Usage, RedisError> {
        let (used, paused_for, retry_after): (Vec<u32>, u64, u64) = self.run("usage", &[claim], Moment(0)).await?;
        Ok(Usage {
            used,
            paused_for: Duration::from_micros(paused_for),
            retry_after: Duration::from_micros(retry_after),
        })
    }
}
