//! What the server says about itself: SHOW statements and `information_schema`.
//!
//! A listing leaves out what the session's user may not see. A statement that names one table has been
//! [authorized](crate::access) before it comes here.

mod absent;
mod column_changes;
mod columns;
mod create_table;
mod definitions;
mod fixed;
mod functions;
mod grants;
mod information_schema;
mod jobs;
mod keys;
mod loads;
mod nodes;
mod partitions;
mod relations;
mod sessions;
mod show;
mod show_export;
mod show_load;
mod tablets;
mod transactions;

pub(crate) use information_schema::information_table;
pub(crate) use jobs::error_log;
pub(crate) use show::plan_show;
