//! What the server says about itself: SHOW statements and `information_schema`.

mod column_changes;
mod create_table;
mod definitions;
mod information_schema;
mod jobs;
pub(crate) mod listing;
mod nodes;
mod show;
mod show_export;
mod show_load;
mod tables;
mod tablets;
mod transactions;

pub(crate) use information_schema::{INFORMATION_SCHEMA, information_table, is_information_schema};
pub(crate) use jobs::error_log;
pub(crate) use show::{in_memory, plan_show};
