//! What every session is doing, and stopping a statement from outside it: by KILL, by its timeout, or at shutdown.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Span;
use uuid::Uuid;
use wharf_catalog::{Principal, Privilege};

use crate::access::{Object, Rights};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Claim;

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    open: Mutex<BTreeMap<u32, Arc<Activity>>>,
    pub opened: AtomicU64,
    pub statements: AtomicU64,
}

#[derive(Debug)]
pub(crate) struct Activity {
    pub id: u32,
    pub principal: Principal,
    pub host: String,
    pub closed: CancellationToken,
    pub now: Mutex<Doing>,
}

#[derive(Clone, Debug)]
pub(crate) struct Doing {
    pub database: Option<String>,
    /// Free of secrets. None between statements.
    pub statement: Option<Arc<str>>,
    pub since: Instant,
    killed: CancellationToken,
}

impl Sessions {
    pub fn list(&self) -> Vec<Arc<Activity>> {
        self.open.lock().values().cloned().collect()
    }

    pub(super) fn kill(&self, id: u32, closes: bool, rights: &Rights) -> Result<()> {
        let unknown = || Error::new(ErrorKind::UnknownSession, format!("Unknown thread id: {id}"));
        let victim = self.open.lock().get(&id).cloned().ok_or_else(unknown)?;
        if victim.principal != rights.principal {
            rights.require(&[Privilege::Operate], Object::System)?;
        }
        victim.stop(closes);
        Ok(())
    }

    pub fn close_unless(&self, may_stay: impl Fn(&Principal) -> bool) {
        self.list().iter().filter(|activity| !may_stay(&activity.principal)).for_each(|activity| activity.stop(true));
    }

    pub fn interrupt_all(&self) {
        self.list().iter().for_each(|activity| activity.stop(false));
    }
}

impl Activity {
    fn stop(&self, closes: bool) {
        self.now.lock().killed.cancel();
        if closes {
            self.closed.cancel();
        }
    }
}

/// Keeps a session among the [`Sessions`] for as long as it lives.
#[derive(Debug)]
pub(super) struct Registration {
    core: Arc<Core>,
    pub activity: Arc<Activity>,
}

impl Registration {
    pub fn new(core: Arc<Core>, id: u32, principal: Principal, host: &str) -> Self {
        let now = Doing { database: None, statement: None, since: Instant::now(), killed: CancellationToken::new() };
        let activity = Arc::new(Activity {
            id,
            principal,
            host: host.to_owned(),
            closed: CancellationToken::new(),
            now: now.into(),
        });
        core.sessions.opened.fetch_add(1, Ordering::Relaxed);
        core.sessions.open.lock().insert(id, activity.clone());
        Self { core, activity }
    }

    /// For a statement that is over as soon as it begins.
    pub fn count_statement(&self) {
        self.core.sessions.statements.fetch_add(1, Ordering::Relaxed);
        self.activity.now.lock().since = Instant::now();
    }

    pub fn begin_statement(&self, text: String) -> Interrupt {
        self.count_statement();
        let (mut now, text) = (self.activity.now.lock(), Arc::<str>::from(text));
        (now.statement, now.killed) = (Some(text.clone()), self.activity.closed.child_token());
        let running = Arc::new(Running {
            core: self.core.clone(),
            activity: self.activity.clone(),
            query_id: uuid::Builder::from_random_bytes(rand::random()).into_uuid(),
            text,
            started: now.since,
            failure: OnceLock::new(),
        });
        Interrupt { killed: now.killed.clone(), timeout: None, claim: None, running }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut open = self.core.sessions.open.lock();
        // A change of user registers the connection's id again before this one ends.
        if open.get(&self.activity.id).is_some_and(|listed| Arc::ptr_eq(listed, &self.activity)) {
            open.remove(&self.activity.id);
        }
    }
}

/// The session shows its statement until this is dropped.
#[derive(Debug)]
struct Running {
    core: Arc<Core>,
    activity: Arc<Activity>,
    query_id: Uuid,
    text: Arc<str>,
    started: Instant,
    failure: OnceLock<ErrorKind>,
}

impl Running {
    fn announce_end(&self, database: Option<&str>) {
        let (time, failure) = (self.started.elapsed(), self.failure.get());
        let milliseconds = time.as_millis() as u64;
        let is_slow = milliseconds >= self.core.settings.get().qe_slow_log_ms;
        self.core.metrics.statement_ended(time, failure.is_some(), is_slow);
        macro_rules! log {
            ($level:ident, $target:literal, $message:literal) => {
                tracing::$level!(
                    target: $target,
                    parent: None,
                    query_id = %self.query_id,
                    session = self.activity.id,
                    user = self.activity.principal.name(),
                    database,
                    milliseconds,
                    failure = failure.map(tracing::field::debug),
                    statement = &*self.text,
                    $message
                )
            };
        }
        if is_slow {
            log!(warn, "wharf::slow_query", "slow statement");
        } else if let Some(ErrorKind::Internal | ErrorKind::Storage | ErrorKind::CommitUnknown) = failure {
            log!(warn, "wharf::statement", "statement failed");
        } else {
            log!(debug, "wharf::statement", "statement ended");
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut now = self.activity.now.lock();
        if now.statement.take_if(|shown| Arc::ptr_eq(shown, &self.text)).is_some() {
            now.since = Instant::now();
        }
        let database = now.database.clone();
        drop(now);
        self.announce_end(database.as_deref());
    }
}

#[derive(Clone, Debug)]
pub(super) struct Interrupt {
    pub killed: CancellationToken,
    pub timeout: Option<Duration>,
    /// Set if the statement may run a query.
    pub claim: Option<Arc<Claim>>,
    running: Arc<Running>,
}

impl Interrupt {
    /// What is logged within it carries the statement's id.
    pub fn span(&self) -> Span {
        tracing::info_span!("statement", query_id = %self.running.query_id)
    }

    pub fn note_failure(&self, error: &Error) {
        _ = self.running.failure.set(error.kind());
    }

    /// Drops the work if the statement is stopped first.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let timeout = self.timeout.unwrap_or_default();
        let message = tokio::select! {
            biased;
            () = self.killed.cancelled() => "Query execution was interrupted".to_owned(),
            () = tokio::time::sleep_until(self.running.started + timeout), if self.timeout.is_some() => {
                format!("Query exceeded its time limit of {timeout:?}; raise query_timeout to allow more")
            }
            outcome = work => return Ok(outcome),
        };
        Err(self.claim.iter().fold(Error::new(ErrorKind::Interrupted, message), |error, claim| claim.explain(error)))
    }
}
