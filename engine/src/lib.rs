//! Wharf's engine: statements to plans to batches. It knows nothing of packets or requests.
//!
//! ```
//! use wharf_engine::{Engine, Options, Outcome};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let engine = Engine::open(Options::new(directory.path())).await?;
//! let mut session = engine.session(1, "root", "localhost");
//! for statement in session.parse("select 1 + 1")? {
//!     if let Outcome::Rows(mut rows) = session.execute(statement).await? {
//!         assert_eq!(rows.columns()[0].label, "1 + 1");
//!         assert_eq!(rows.next_batch().await?.map(|batch| batch.num_rows()), Some(1));
//!     }
//! }
//! engine.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod backup;
mod check;
mod cluster;
mod command;
mod compression;
mod ddl;
mod directory;
mod encode;
mod engine;
mod error;
mod export;
mod expressions;
mod files;
mod formats;
mod functions;
mod history;
mod json_path;
mod kernels;
#[cfg(test)]
mod layers;
mod limits;
mod listing;
mod load;
mod maintenance;
mod memory;
mod metrics;
#[cfg(test)]
mod model_test;
mod operator;
mod optimizer;
mod options;
mod overlap;
mod pages;
mod periods;
mod portable;
mod privileges;
mod properties;
mod remote;
mod runtime;
mod semantics;
mod session;
mod settings;
mod sql;
mod survey;
mod system;
mod table;
mod values;
mod zone;

pub use backup::{BackupPlace, BackupReport, back_up, restore};
pub use check::{CheckReport, check};
pub use engine::Engine;
pub use error::{Error, ErrorKind};
pub use load::{FileRequest, LoadReport, StreamRequest, TransactionName, TransactionState, TransactionStep};
pub use options::Options;
pub use session::{ColumnOrigin, Done, Outcome, Prepared, ResultColumn, Rows, Session};
pub use sql::{Parameter, Statement};
pub use values::TextFormatter;

/// For the `wharf` program alone. Like the methods that are hidden, these may change in any release.
#[doc(hidden)]
pub mod program {
    pub use crate::cluster::{Worker, WorkerOptions};
    pub use crate::engine::Addresses;
    pub use crate::session::MYSQL_VERSION;
    pub use crate::survey::{Survey, SurveyPlan};
}
