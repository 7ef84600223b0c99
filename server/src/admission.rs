//! Who gets in: a bound on connections, and a delay after failed logins.
//!
//! The delay comes before the password is checked, so it holds for a right one too. Otherwise a guesser
//! would take any slow answer for a refusal, and not wait.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// Gives connections time to close when the process is out of file descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// Closing a socket with unread bytes resets it, and the refusal would be lost. So a few wait for the client.
const LINGERING_REFUSALS: usize = 64;
const LONGEST_LINGER: Duration = Duration::from_secs(1);

const FREE_FAILURES: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// An attempt whose turn is further away is refused unchecked.
const LONGEST_QUEUE: Duration = Duration::from_secs(6);
const MEMORY_OF_FAILURES: Duration = Duration::from_secs(600);
const MAX_REMEMBERED: usize = 100_000;

/// The connections that one protocol may have open.
#[derive(Clone)]
pub(crate) struct Seats {
    free: Arc<Semaphore>,
    lingering: Arc<Semaphore>,
    /// What a client is sent when there is none.
    refusal: Arc<[u8]>,
}

impl Seats {
    /// `word` puts a message in the protocol's form.
    pub fn new(count: usize, word: fn(&str) -> Vec<u8>) -> Self {
        let refusal = word(&format!("Too many connections: the server allows {count} (--max-connections)")).into();
        Self { free: Arc::new(Semaphore::new(count)), lingering: Arc::new(Semaphore::new(LINGERING_REFUSALS)), refusal }
    }

    /// The next client for which there is a seat. It keeps that for as long as the permit lives.
    pub async fn accept(&self, listener: &TcpListener) -> (TcpStream, SocketAddr, OwnedSemaphorePermit) {
        loop {
            match (listener.accept().await, self.free.clone().try_acquire_owned()) {
                (Ok((socket, peer)), Ok(seat)) => return (socket, peer, seat),
                (Ok((socket, _)), Err(_)) => self.refuse(socket),
                (Err(error), _) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }

    fn refuse(&self, mut socket: TcpStream) {
        let (refusal, may_linger) = (self.refusal.clone(), self.lingering.clone().try_acquire_owned());
        tokio::spawn(timeout(LONGEST_LINGER, async move {
            socket.write_all(&refusal).await?;
            socket.shutdown().await?;
            while may_linger.is_ok() && socket.read(&mut [0; 1024]).await? > 0 {}
            Ok::<_, std::io::Error>(())
        }));
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admitted,
    Denied,
    TooManyFailures,
}

impl Verdict {
    /// Continues the message of a refusal.
    pub fn advice(&self) -> &'static str {
        if *self == Self::TooManyFailures { "; too many logins have failed, so try again shortly" } else { "" }
    }
}

/// The failed logins of all ports, by a hash of the user and the address.
#[derive(Default)]
pub(crate) struct Logins(Mutex<HashMap<u64, Failures>>);

struct Failures {
    count: u32,
    last_turn: Instant,
}

impl Logins {
    pub async fn attempt(&self, user: &str, address: IpAddr, is_right: impl FnOnce() -> bool) -> Verdict {
        let key = self.0.lock().hasher().hash_one((user, address));
        match self.take_turn(key) {
            None => return Verdict::TooManyFailures,
            Some(turn) if turn > Instant::now() => sleep_until(turn).await,
            Some(_) => {}
        }
        if is_right() {
            self.0.lock().remove(&key);
            return Verdict::Admitted;
        }
        tracing::warn!(user = ?user.chars().take(64).collect::<String>(), %address, "refused a login");
        let mut all = self.0.lock();
        if all.len() >= MAX_REMEMBERED {
            // Those with the most failures stay, so that a flood of names does not clear a guesser's record.
            let mut counts: Vec<_> = all.values().map(|failures| failures.count).collect();
            let median = *counts.select_nth_unstable(MAX_REMEMBERED / 2).1;
            all.retain(|_, failures| failures.count > median);
        }
        let failures = all.entry(key).or_insert(Failures { count: 0, last_turn: Instant::now() });
        failures.count = failures.count.saturating_add(1);
        Verdict::Denied
    }

    /// Attempts at once get turns one after another, so more connections make no more guesses.
    fn take_turn(&self, key: u64) -> Option<Instant> {
        let (mut all, now) = (self.0.lock(), Instant::now());
        let Some(failures) = all.get_mut(&key) else { return Some(now) };
        if failures.last_turn.elapsed() > MEMORY_OF_FAILURES {
            failures.count = 0;
        }
        let doublings = failures.count.checked_sub(FREE_FAILURES);
        let delay = doublings.map_or(Duration::ZERO, |times| (FIRST_DELAY * (1 << times.min(8))).min(LONGEST_DELAY));
        let turn = Some(failures.last_turn.max(now) + delay).filter(|&turn| turn <= now + LONGEST_QUEUE)?;
        failures.last_turn = turn;
        Some(turn)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[tokio::test]
    async fn failures_put_later_turns_further_and_further_off() {
        let (logins, address) = (Logins::default(), IpAddr::from(Ipv4Addr::LOCALHOST));
        for _ in 0..FREE_FAILURES {
            assert_eq!(logins.attempt("ada", address, || false).await, Verdict::Denied);
        }
        let key = logins.0.lock().hasher().hash_one(("ada", address));
        let turns = [(); 2].map(|()| logins.take_turn(key).unwrap());
        assert!(turns[1] - turns[0] >= FIRST_DELAY);
        logins.0.lock().get_mut(&key).unwrap().last_turn += Duration::from_secs(3600);
        assert_eq!(logins.attempt("ada", address, || panic!("it was checked")).await, Verdict::TooManyFailures);
        assert_eq!(logins.attempt("grace", address, || true).await, Verdict::Admitted);
    }
}
