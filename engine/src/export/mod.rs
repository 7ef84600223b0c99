//! Getting rows out to files. EXPORT TABLE, INTO OUTFILE and INSERT INTO FILES share one pipeline:
//!
//! ```text
//! query → gather rows → divide by directory → encode → append to a file → publish
//!         └────────────── in each lane ─────────────┘  └ lanes take turns ┘
//! ```
//!
//! A [`plan`] pins the query's snapshot, and its [`job`] runs in a task of its own, so it cleans up
//! whatever becomes of its session. Lanes [`write`] into a shared [`file_set`], so the number of
//! files does not depend on the number of cores. The [`delivery`] publishes all of them or none.
//! In a cluster each worker has a file set of its own for its [`share`], and the job has a [`delegate`].

mod cancel;
mod delegate;
mod delivery;
mod directories;
mod file_set;
mod job;
mod options;
mod plan;
mod queue;
mod recovery;
mod request;
mod share;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use cancel::CancelExport;
pub(crate) use plan::{Answer, ExportPlan};
pub(crate) use queue::ExportQueue;
pub(crate) use recovery::recover;

use crate::portable::Portable;

pub(crate) const PORTABLE: &[Portable] =
    &[Portable::of::<write::FileWrite>(write::NAME), Portable::of::<share::Share>(share::NAME)];
