//! What every session is doing, and stopping a statement from outside it: by KILL, by its timeout, or at shutdown.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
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
        let running = Arc::new(Running { activity: self.activity.clone(), text });
        Interrupt { killed: now.killed.clone(), started: now.since, timeout: None, claim: None, _running: running }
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
    activity: Arc<Activity>,
    text: Arc<str>,
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut now = self.activity.now.lock();
        if now.statement.take_if(|shown| Arc::ptr_eq(shown, &self.text)).is_some() {
            now.since = Instant::now();
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Interrupt {
    pub killed: CancellationToken,
    started: Instant,
    pub timeout: Option<Duration>,
    /// Set if the statement may run a query.
    pub claim: Option<Arc<Claim>>,
    _running: Arc<Running>,
}

impl Interrupt {
    /// Drops the work if the statement is stopped first.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let timeout = self.timeout.unwrap_or_default();
        let message = tokio::select! {
            biased;
            () = self.killed.cancelled() => "Query execution was interrupted".to_owned(),
            () = tokio::time::sleep_until(self.started + timeout), if self.timeout.is_some() => {
                format!("Query exceeded its time limit of {timeout:?}; raise query_timeout to allow more")
            }
            outcome = work => return Ok(outcome),
        };
        Err(self.claim.iter().fold(Error::new(ErrorKind::Interrupted, message), |error, claim| claim.explain(error)))
    }
}
