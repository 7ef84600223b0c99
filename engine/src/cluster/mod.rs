//! Runs plans on other machines, with datafusion-distributed. No other module names that crate.
//!
//! The **coordinator** is an ordinary server. It plans, keeps the catalog and commits. A [`worker`] holds no
//! state: each **task** that it is sent brings its part of a plan and a [`briefing`].
//!
//! ```text
//! members     which workers there are, and which are alive
//! spread      a large query, which may run in stages
//! stages      cuts its plan into them
//! run         one try at some work, and what to do if it fails
//! codec       plans as bytes; `functions` says what their names stand for
//! link        connections, the token, and errors on their way back
//! ```
//!
//! Every share is tried elsewhere if its worker is lost, and in the end on the coordinator.

mod briefing;
mod codec;
mod functions;
mod guard;
mod link;
mod members;
mod run;
mod spread;
mod stages;
#[cfg(test)]
mod tests;
mod worker;

pub(crate) use self::members::{Backend, Cluster, change_backends, live_workers};
pub(crate) use self::run::{Run, Task, Tries, deal, report};
pub(crate) use self::spread::Spread;
pub use self::worker::{Worker, WorkerOptions};

/// Plans are not promised to mean the same in another version, so both ends must have this one.
const VERSION: &str = env!("CARGO_PKG_VERSION");
