//! Getting rows into tables. LOAD LABEL, Stream Load, INSERT and UPDATE end in one pipeline:
//!
//! ```text
//! files, a body or a query → convert → table write → commit
//! ```
//!
//! A [`request`] is a checked statement. Its job waits in the [`queue`], and [`plan`] then lists its
//! files and builds the [`operators`]. Every row that is rejected and every value that is changed on
//! the way goes into the job's [`receipt`].

mod commands;
mod converter;
mod dry_run;
mod hints;
mod insert;
mod insert_values;
mod job;
mod keyed;
mod load_functions;
mod mapping;
mod modify;
mod numbering;
mod operators;
mod options;
mod plan;
mod queue;
mod receipt;
mod recipe;
mod request;
mod resources;
mod source;
mod split;
mod stream;
mod verdicts;

pub(crate) use commands::{AlterLoad, CancelLoad, LoadLabel};
pub(crate) use dry_run::DryRun;
pub(crate) use insert::{InsertPlan, Intent};
pub(crate) use job::end_interrupted_jobs;
pub(crate) use operators::PORTABLE;
pub(crate) use queue::{JobQueue, label_used};
pub(crate) use receipt::{describe_changes, describe_sample};
pub(crate) use request::{LoadRequest, check_label};
pub(crate) use resources::{NO_SPARK, Resources};
pub(crate) use split::{Lanes, weight};
pub(crate) use stream::abort_overdue_transactions;
pub use stream::{FileRequest, LoadReport, StreamRequest, TransactionName, TransactionState, TransactionStep};
