//! The two steps of a graceful stop.

use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub(crate) struct Stop {
    /// Nothing new is taken on, and a connection closes once it is idle.
    pub begun: CancellationToken,
    /// What is still running is dropped.
    pub forced: CancellationToken,
}
