//! `FILES(…)`, `S3(…)`, `HDFS(…)` and `LOCAL(…)`: files as a table, read by the load's readers.
//!
//! A query cannot be planned until its columns are known, so each call is first [bound](bind): its
//! files are listed and sampled. A query has no receipt, so a row or a value that a load would
//! count as bad is an error here.

mod listing;
mod options;
mod path_values;
mod sample;
mod scan;
mod schema;
mod source;
mod table;

use std::sync::Arc;

use datafusion::execution::SessionState;

use self::options::ReadOptions;
pub(crate) use self::options::{take_path, without_prefixes};
pub(crate) use self::path_values::NULL_SEGMENT;
pub(crate) use self::sample::{Sampled, declared, json_columns, merge};
pub(crate) use self::scan::PORTABLE;
pub(crate) use self::schema::is_exact_double;
use self::source::Source;
use crate::error::{Error, Result};
use crate::remote::{Credentials, Remote};
use crate::session::Scope;
use crate::sql::{BoundTables, FileCall, NamedTable};

/// Gives the statement's state a table for each call.
pub(crate) async fn bind(calls: Vec<FileCall>, scope: &Scope, state: &mut SessionState) -> Result<()> {
    let mut tables = Vec::new();
    for call in calls {
        let (policy, mut properties) = (scope.policy(), without_prefixes(&call.properties));
        let options = ReadOptions::new(call.function, &mut properties, &policy)?;
        let remote = Arc::new(Remote::new(Credentials::new(&mut properties)?, policy, scope.core.machine.io.clone()));
        properties.finish()?;
        let table = open(options, call.is_described, remote.clone(), scope).await;
        tables.push(table.map_err(|error| remote.scrub(error))?);
    }
    if !tables.is_empty() {
        state.config_mut().set_extension(Arc::new(BoundTables(tables)));
    }
    Ok(())
}

async fn open(options: ReadOptions, is_described: bool, remote: Arc<Remote>, scope: &Scope) -> Result<NamedTable> {
    let mut files = Vec::new();
    for path in &options.paths {
        files.extend(remote.list(path).await?);
    }
    files.sort_by(|one, other| one.url.cmp(&other.url));
    files.dedup_by(|one, other| one.url == other.url);
    if options.lists_files {
        return listing::files(files, &options, is_described, &scope.zone()?);
    }
    if files.is_empty() {
        return Err(Error::unreadable(format!("No files were found at {}", options.paths.join(", "))));
    }
    files.retain(|file| file.size > 0);
    let source = Source::new(options, files, remote, scope.zone()?).await?;
    if is_described { listing::columns(&source.columns) } else { Ok(table::of(source, &scope.core)) }
}
