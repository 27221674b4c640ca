//! The only path to KSeF. Every call passes the circuit breaker, carries a fresh token and takes a permit.

use std::pin::pin;

use sluza_domain::{CredentialId, WaitCause};
use sluza_limiter::Moment;

use self::login::AccessToken;
use crate::Credential;
use crate::process::lock;

mod breaker;
mod error;
mod former;
mod limits;
mod login;
mod login_status;
mod pauses;
mod permit_queue;
mod permits;
mod quota;
mod token_expiry;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use breaker::Breaker;
pub(crate) use error::{CallError, Halt};
pub(crate) use former::MAX_FORMER;
pub use limits::Limits;
pub(crate) use limits::{MAX_PERMIT_WAIT, REFRESH_THROTTLE};
pub(crate) use login_status::Rev2;
pub(crate) use pauses::Pauses;
pub(crate) use permit_queue::PermitQueue;
pub(crate) use permits::Permit;
pub(crate) use quota::Quota;
pub use quota::{CallQuotas, GroupUsage, WindowUsage, quota_report};
use sluza_domain::{CallFailure, ContextId, Wait};
use sluza_ksef::{Call, Failure, Operation};
pub(crate) use token_expiry::TokenExpiry;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::Context;
use crate::process::Process;
use crate::waits::Waits;

/// Give up after two refused access tokens: a third would be refused too.
const MAX_REFUSED_TOKENS: u32 = 2;

/// A wait that is longer than this is not worth a lease while other contexts need one.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(5);

/// The time for which this process holds a context's lease.
#[derive(Clone, Copy)]
pub(crate) struct Tenure {
    pub(crate) began_at: Moment,
    /// No other process has taken the work, so a failed login blocks it instead of leaving it to them.
    pub(crate) is_last_resort: bool,
}

/// One context's client. It outlives leases, so that a login is reused.
pub(crate) struct ContextClient {
    pub(crate) process: Arc<Process>,
    pub(crate) context: Context,
    id: ContextId,
    pub(crate) credential_id: CredentialId,
    /// A client for each former credential.
    former: Vec<ContextClient>,
    pub(crate) token_expiry: Mutex<TokenExpiry>,
    failures: Mutex<breaker::Failures>,
    pub(crate) waits: Waits,
    pub(crate) tenure: Mutex<Option<Tenure>>,
    /// When its last turn of sync began.
    pub(crate) sync_began_at: Mutex<Moment>,
    /// How long online sending was last delayed after KSeF refused a session.
    pub(crate) send_delay: Mutex<Duration>,
    /// Woken when work is added to the context from outside.
    pub(crate) new_work: Notify,
    /// Cancelled when Sluza stops, or when new settings replace this client.
    pub(crate) stopping: CancellationToken,
    login: login::Login,
    limits: limits::Refresher,
}

impl ContextClient {
    pub(crate) fn new(process: Arc<Process>, context: Context) -> Self {
        let stopping = process.stopping.child_token();
        Self::until(stopping, process, context)
    }

    fn until(stopping: CancellationToken, process: Arc<Process>, context: Context) -> Self {
        let former = |credential: &Credential| {
            let context = Context { id: context.id.clone(), credential: credential.clone(), former: Vec::new() };
            Self::until(stopping.clone(), process.clone(), context)
        };
        Self {
            former: context.former.iter().map(former).collect(),
            id: (&context.id).into(),
            credential_id: context.credential.id(),
            token_expiry: TokenExpiry::stated_in(&context.credential).into(),
            new_work: Notify::new(),
            stopping,
            process,
            context,
            waits: Waits::default(),
            tenure: Mutex::default(),
            sync_began_at: Mutex::default(),
            send_delay: Mutex::default(),
            failures: Mutex::default(),
            login: login::Login::default(),
            limits: limits::Refresher::default(),
        }
    }

    pub(crate) fn context_id(&self) -> &ContextId {
        &self.id
    }

    pub(crate) fn tenure(&self) -> Option<Tenure> {
        *lock(&self.tenure)
    }

    /// Makes a call, and makes it again after a 429 or a refused access token, which KSeF answers before it acts.
    pub(crate) async fn call<T>(&self, call: &Call<T>) -> Result<T, CallError> {
        let mut refused_tokens = 0;
        loop {
            let failure = match self.admit(call.operation()).await?.spend(call).await {
                None | Some(Err(CallFailure::Reply { failure: Failure::Throttled { .. }, .. })) => continue,
                Some(Ok(value)) => return Ok(value),
                Some(Err(failure)) => failure,
            };
            let is_about_the_token = matches!(failure, CallFailure::OldToken(_))
                || matches!(failure.reply(), Some(Failure::Unauthorized | Failure::AddressChanged));
            if !is_about_the_token || refused_tokens == MAX_REFUSED_TOKENS {
                return Err(failure.into());
            }
            refused_tokens += 1;
        }
    }

    /// Waits until the operation may be called. An error here means that it was not.
    pub(crate) async fn admit(&self, operation: Operation) -> Result<Permit<'_>, CallError> {
        // A wait can outlast a token and the limits, so both are looked at again after each.
        loop {
            self.pass_breaker(operation.group()).await?;
            let began = self.process.store.now();
            let limits = self.limits_for(permits::is_for_sync(operation)).await?;
            let AccessToken { token, issued_at } = self.access_token().await?;
            match self.try_permit(operation, &limits, Some(token)).await? {
                Ok(permit) if self.are_outdated(&limits, began).await? => permit.refund().await,
                Ok(permit) => return Ok(permit.with_old_token(issued_at < began)),
                Err(wait) => self.wait(wait).await?,
            }
        }
    }

    pub(crate) async fn wait(&self, wait: Wait) -> Result<(), Halt> {
        let duration = wait.until.since(self.process.store.now());
        let _shown = (duration >= Duration::from_secs(1)).then(|| self.waits.show(wait));
        // A login that is given up would start all over again.
        let may_give_way = duration > LONG_WAIT && wait.cause > WaitCause::Login;
        let mut slept = pin!(self.sleep(duration));
        loop {
            tokio::select! {
                biased;
                slept = &mut slept => return slept,
                () = self.process.crowded.notified(), if may_give_way => {
                    if self.tenure().is_some() { return Err(Halt::GiveWay { until: wait.until }); }
                }
            }
        }
    }

    pub(crate) async fn sleep(&self, duration: Duration) -> Result<(), Halt> {
        self.stopping.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or(Halt::Stopping)
    }
}
