pub(crate) mod commands;
mod desk;
mod process;
mod request;
mod sql;
mod wire;

use std::time::{Duration, Instant};

pub(crate) use desk::Desk;
pub(crate) use process::{Home, Wharf, files_under, refusal};
pub(crate) use request::{Http, ROOT};
pub(crate) use sql::{Sql, load_statement};
pub(crate) use wire::{NATIVE_METHOD, SHA2_METHOD, Wire, error_code};

/// Far more than any step needs. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
