//! LOAD DATA LOCAL INFILE: a Stream Load whose body comes over the client's own connection.

use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use futures::stream::BoxStream;
use tokio_util::sync::CancellationToken;
use wharf_catalog::FailureKind;

use super::body_load::BodyLoad;
use super::headers::MAX_TIMEOUT_SECONDS;
use super::{Label, LoadReport, StreamRequest, chunks, random_label, submit};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::load::receipt::describe_sample;
use crate::session::{Done, Scope};
use crate::sql::ast::LoadLocal;

/// The headers of a Stream Load that PROPERTIES may give.
const PROPERTIES: [&str; 12] = [
    "max_filter_ratio",
    "strict_mode",
    "timezone",
    "timeout",
    "trim_double_quotes",
    "trim_space",
    "enclose",
    "escape",
    "null_marker",
    "empty_as_null",
    "compress_type",
    "partial_update",
];

/// A statement that is checked, and waits for a file from its client.
pub struct FileRequest {
    path: String,
    request: StreamRequest,
    load: Box<BodyLoad>,
}

impl FileRequest {
    pub(crate) fn new(statement: LoadLocal, scope: &Scope) -> Result<Self> {
        let LoadLocal { path, table, ignores, mut options, mut properties } = statement;
        let table = scope.table(&table)?;
        if ignores && table.schema.model.is_keyed() {
            return Err(Error::unsupported("IGNORE is not supported on a table whose rows are replaced by key"));
        }
        options.push("timezone", scope.zone()?.to_string());
        options.push("timeout", scope.variables.number("insert_timeout").min(MAX_TIMEOUT_SECONDS).to_string());
        options.push("max_filter_ratio", if ignores { "1" } else { "0" });
        for name in PROPERTIES {
            properties.take(&[name]).into_iter().for_each(|value| options.push(name, value));
        }
        properties.take(&["exec_mem_limit"]);
        properties.finish()?;
        let request = StreamRequest {
            database: table.database.clone(),
            table: table.name.clone(),
            user: scope.user.clone(),
            client: scope.host.clone(),
            options: options.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        };
        Ok(Self { path, load: Box::new(BodyLoad::new(&scope.core, &request, false)?), request })
    }

    /// The path on the client's machine, as the statement wrote it.
    pub fn name(&self) -> &str {
        &self.path
    }

    /// Returns the answer, and the receipt's examples as warnings. It must be awaited to its end.
    pub(crate) async fn load(
        self,
        core: Arc<Core>,
        body: BoxStream<'static, io::Result<Bytes>>,
        killed: CancellationToken,
    ) -> Result<(Done, Vec<String>)> {
        let label = Label { text: random_label(), is_generated: true };
        let job = submit(&core, &self.request, label, &self.load.options)?
            .map_err(|_| Error::internal("a new label is in use"))?;
        let stop_if_killed = async {
            if killed.run_until_cancelled(job.ended.cancelled()).await.is_none() {
                job.stop(FailureKind::UserCancel, &Error::interrupted().to_string());
            }
        };
        tokio::join!(self.load.run_alone(&core, &job, chunks(body)), stop_if_killed);
        let LoadReport { error, loaded_rows, filtered_rows, changed_values, .. } = LoadReport::of_call(&job);
        error.map_or(Ok(()), Err)?;
        let (records, warnings) = (loaded_rows + filtered_rows, filtered_rows + changed_values);
        let done = Done {
            affected_rows: loaded_rows,
            info: format!("Records: {records}  Deleted: 0  Skipped: {filtered_rows}  Warnings: {warnings}"),
            warnings: warnings.try_into().unwrap_or(u16::MAX),
            last_insert_id: job.first_number.get().copied().unwrap_or(0),
        };
        Ok((done, job.receipt.samples().iter().map(describe_sample).collect()))
    }
}

impl fmt::Display for FileRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LOAD DATA LOCAL INFILE '{}' INTO TABLE {}.{}", self.path, self.request.database, self.request.table)
    }
}

impl fmt::Debug for FileRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
