//! Stopping a statement from outside it: by KILL QUERY, by its timeout, or at shutdown.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};

/// For each session, what stops its latest statement.
#[derive(Debug, Default)]
pub(crate) struct Interrupters(Mutex<HashMap<u32, CancellationToken>>);

impl Interrupters {
    pub(super) fn interrupt(&self, session: u32) -> Result<()> {
        let unknown = || Error::new(ErrorKind::UnknownSession, format!("Unknown thread id: {session}"));
        self.0.lock().get(&session).map(CancellationToken::cancel).ok_or_else(unknown)
    }

    pub fn interrupt_all(&self) {
        self.0.lock().values().for_each(CancellationToken::cancel);
    }
}

/// Keeps a session among the [`Interrupters`] for as long as it lives.
#[derive(Debug)]
pub(super) struct Registration {
    core: Arc<Core>,
    session: u32,
}

impl Registration {
    pub fn new(core: Arc<Core>, session: u32) -> Self {
        let registration = Self { core, session };
        registration.next_statement();
        registration
    }

    pub fn next_statement(&self) -> Interrupt {
        let killed = CancellationToken::new();
        self.core.interrupters.0.lock().insert(self.session, killed.clone());
        Interrupt { killed, started: Instant::now(), timeout: None }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.core.interrupters.0.lock().remove(&self.session);
    }
}

#[derive(Clone, Debug)]
pub(super) struct Interrupt {
    pub killed: CancellationToken,
    started: Instant,
    pub timeout: Option<Duration>,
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
        Err(Error::new(ErrorKind::Interrupted, message))
    }
}
