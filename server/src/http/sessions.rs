//! The sessions of HTTP requests. One that is kept has a random token, and serves only its own user.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, watch};
use tokio::time::timeout;
use wharf_engine::{Engine, Session};

/// Above the ids of MySQL connections.
const FIRST_ID: u32 = 1 << 31;
/// A browser's tab may close without a word.
const LONGEST_IDLE: Duration = Duration::from_secs(3600);

pub(super) type Owner = (String, IpAddr);

pub(crate) struct Sessions {
    engine: Engine,
    opened: AtomicU32,
    max_kept: usize,
    kept: Mutex<HashMap<String, Kept>>,
}

struct Kept {
    owner: Owner,
    session: Arc<AsyncMutex<Session>>,
    uses: watch::Sender<()>,
}

impl Sessions {
    pub fn new(engine: Engine, max_kept: usize) -> Arc<Self> {
        Arc::new(Self { engine, opened: AtomicU32::new(0), max_kept, kept: Mutex::default() })
    }

    pub(super) fn open(&self, (user, address): &Owner) -> Session {
        self.engine.session(FIRST_ID | self.opened.fetch_add(1, Ordering::Relaxed), user, &address.to_string())
    }

    /// Returns its token.
    pub(super) fn keep(self: &Arc<Self>, session: Session, owner: Owner) -> Result<String, String> {
        let mut kept = self.kept.lock();
        if kept.len() >= self.max_kept {
            return Err(format!("Too many sessions: the server keeps {} (--max-connections)", self.max_kept));
        }
        let (token, closed) = (format!("{:032x}", rand::random::<u128>()), session.closed());
        let (session, (uses, used)) = (Arc::new(AsyncMutex::new(session)), watch::channel(()));
        let (sessions, idle, key) = (Arc::downgrade(self), left_idle(Arc::downgrade(&session), used), token.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = closed => {}
                () = idle => {}
            }
            sessions.upgrade().inspect(|sessions| _ = sessions.kept.lock().remove(&key));
        });
        kept.insert(token.clone(), Kept { owner, session, uses });
        Ok(token)
    }

    /// Waits for the request that is using it.
    pub(super) async fn borrow(&self, token: &str, owner: &Owner) -> Option<OwnedMutexGuard<Session>> {
        let session = {
            let all = self.kept.lock();
            let kept = all.get(token).filter(|kept| kept.owner == *owner)?;
            kept.uses.send_replace(());
            kept.session.clone()
        };
        Some(session.lock_owned().await)
    }

    pub(super) fn end(&self, token: &str, owner: &Owner) {
        self.kept.lock().retain(|key, kept| key != token || kept.owner != *owner);
    }
}

/// Also ready once the session is no longer kept.
async fn left_idle(session: Weak<AsyncMutex<Session>>, mut used: watch::Receiver<()>) {
    while let Some(session) = session.upgrade() {
        // The lock is free once its request has ended.
        let patience = session.lock_owned().await.idle_timeout().min(LONGEST_IDLE);
        let Ok(Ok(())) = timeout(patience, used.changed()).await else { return };
    }
}
