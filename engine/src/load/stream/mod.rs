//! Stream Load: the rows come in the body of a request, and the client waits for the outcome.
//!
//! A load commits at once, or stops prepared for a later call to [end](two_phase) it. A
//! [transaction](open_transaction) takes several bodies before either.

mod body_load;
#[cfg(test)]
mod fuzz;
mod headers;
mod local_file;
mod open_transaction;
mod report;
mod two_phase;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::time::timeout;
use wharf_catalog::{Job, JobKind};

use self::body_load::BodyLoad;
use self::headers::Headers;
pub use self::local_file::FileRequest;
pub(super) use self::open_transaction::Inbox;
pub use self::report::{LoadReport, TransactionState};
pub(crate) use self::two_phase::abort_overdue_transactions;
use super::job::{LiveJob, new_record};
use super::options::JobOptions;
use super::queue::label_used;
use super::request::check_label;
use crate::access::Rights;
use crate::engine::{Core, Engine};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Chunks;
use crate::session::Variables;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StreamRequest {
    pub database: String,
    pub table: String,
    /// Their rights are checked here, and their password by the caller.
    pub user: String,
    /// The address that it came from.
    pub client: String,
    /// Under the names of the originals' headers, in lower case. Others are ignored, as are empty values.
    pub options: Vec<(String, String)>,
}

impl StreamRequest {
    fn rights(&self, core: &Core) -> Rights {
        Rights::of_login(&core.catalog, &self.user, &self.client)
    }

    fn job_options(&self, core: &Core) -> Result<JobOptions> {
        Headers::new(self).job_options(&Variables::new(core).zone()?)
    }
}

#[derive(Clone, Debug)]
pub enum TransactionName {
    Id(i64),
    Label(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransactionStep {
    /// Changes nothing.
    Inspect,
    /// With how long it may then wait for its commit.
    Prepare(Duration),
    /// Of a prepared transaction, or of an open one that waits for its next call.
    Commit,
    Abort,
}

/// Each call runs to its end even if its future is dropped. A body that fails loads nothing.
impl Engine {
    pub async fn stream_load(
        &self,
        request: StreamRequest,
        body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> LoadReport {
        let (core, body) = (self.core.clone(), chunks(body));
        self.run_call(Headers::new(&request).label(), move |label| load(core, request, label, body)).await
    }

    /// Reads and converts every row as [`stream_load`](Self::stream_load) would, and fails as it would. It
    /// writes nothing, makes no job and leaves the label free.
    pub async fn dry_run(
        &self,
        request: StreamRequest,
        body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> LoadReport {
        let (core, body) = (self.core.clone(), chunks(body));
        self.run_call(Headers::new(&request).label(), move |label| dry_run(core, request, label, body)).await
    }

    /// Opens a transaction that [`load_in_transaction`](Self::load_in_transaction) adds rows to.
    pub async fn begin_transaction(&self, request: StreamRequest) -> LoadReport {
        let core = self.core.clone();
        self.run_call(Headers::new(&request).label(), move |label| async move {
            open_transaction::begin(&core, &request, label)
        })
        .await
    }

    /// A failure aborts the transaction.
    pub async fn load_in_transaction(
        &self,
        request: StreamRequest,
        body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> LoadReport {
        let (core, body) = (self.core.clone(), chunks(body));
        self.run_call(Headers::new(&request).label(), move |label| open_transaction::load(core, request, label, body))
            .await
    }

    /// `request` gives the database and the user. If the transaction's state rules the step out, the error is
    /// [`ErrorKind::TransactionState`].
    pub async fn step_transaction(
        &self,
        request: StreamRequest,
        name: TransactionName,
        step: TransactionStep,
    ) -> LoadReport {
        let core = self.core.clone();
        let label = if let TransactionName::Label(label) = &name { label.clone() } else { String::new() };
        self.run_call(Some(label), move |_| async move {
            let sees_receipt = two_phase::authorize(&core, &request, &name, step != TransactionStep::Inspect)?;
            Ok(two_phase::step(&core, &request.database, &name, step).await?.shown(sees_receipt))
        })
        .await
    }

    async fn run_call<F>(&self, label: Option<String>, call: impl FnOnce(Label) -> F) -> LoadReport
    where
        F: Future<Output = Result<LoadReport>> + Send + 'static,
    {
        let label = Label { is_generated: label.is_none(), text: label.unwrap_or_else(random_label) };
        let text = label.text.clone();
        let outcome = self.core.spawn(call(label)).await.unwrap_or_else(|error| Err(error.into()));
        outcome.unwrap_or_else(|error| LoadReport { label: text, error: Some(error), ..LoadReport::default() })
    }
}

struct Label {
    text: String,
    is_generated: bool,
}

fn random_label() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

fn chunks(body: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Chunks {
    body.map_err(|error| Error::unreadable(format!("it did not arrive whole, so nothing was loaded ({error})"))).boxed()
}

async fn load(core: Arc<Core>, request: StreamRequest, label: Label, body: Chunks) -> Result<LoadReport> {
    let started = Instant::now();
    let load = BodyLoad::new(&core, &request, false)?;
    let job = match submit(&core, &request, label, &load.options)? {
        Ok(job) => job,
        Err(refusal) => return Ok(refusal),
    };
    let plan_time = started.elapsed();
    load.run_alone(&core, &job, body).await;
    Ok(LoadReport { plan_time, ..LoadReport::of_call(&job) })
}

async fn dry_run(core: Arc<Core>, request: StreamRequest, label: Label, body: Chunks) -> Result<LoadReport> {
    let load = BodyLoad::new(&core, &request, false)?;
    check_label(&label.text)?;
    if let Some(refusal) = refusal_of_label(&core, &request, &label)? {
        return Ok(refusal);
    }
    let job = LiveJob::new(Job { label: label.text, ..new_record(&load.options) }, &load.options);
    let work = core.stopping.run_until_cancelled(timeout(load.timeout(), load.run_dry(&core, &job, body))).await;
    job.ended.cancel();
    let outcome = work.and_then(Result::ok).unwrap_or_else(|| Err(Error::interrupted()));
    let report = LoadReport::of(job.snapshot(), &job.receipt.samples());
    Ok(LoadReport { transaction: None, state: TransactionState::Unknown, error: outcome.err(), ..report })
}

/// None if no job has the label. One that has just failed has freed it.
fn refusal_of_label(core: &Core, request: &StreamRequest, label: &Label) -> Result<Option<LoadReport>> {
    let name = TransactionName::Label(label.text.clone());
    let earlier = two_phase::inspect(core, &request.database, &name)?;
    if matches!(earlier.state, TransactionState::Aborted | TransactionState::Unknown) {
        return Ok(None);
    }
    Ok(Some(LoadReport {
        label: label.text.clone(),
        error: Some(label_used(&label.text)),
        earlier: Some(Box::new(earlier.shown(two_phase::authorize(core, request, &name, false)?))),
        ..LoadReport::default()
    }))
}

/// If the label is taken, the report says what the job that has it did.
fn submit(
    core: &Core,
    request: &StreamRequest,
    label: Label,
    options: &JobOptions,
) -> Result<Result<Arc<LiveJob>, LoadReport>> {
    check_label(&label.text)?;
    let record = Job {
        kind: JobKind::Stream,
        database: request.database.clone(),
        label: label.text.clone(),
        label_is_generated: label.is_generated,
        user: request.user.clone(),
        client: Some(request.client.clone()).filter(|client| !client.is_empty()),
        comment: Headers::new(request).text("comment").map(str::to_owned),
        tables: Vec::from_iter(Some(request.table.clone()).filter(|table| !table.is_empty())),
        ..new_record(options)
    };
    loop {
        match core.jobs.submit(record.clone(), options, core) {
            Err(error) if error.kind() == ErrorKind::LabelUsed => {}
            outcome => return outcome.map(Ok),
        }
        if let Some(refusal) = refusal_of_label(core, request, &label)? {
            return Ok(Err(refusal));
        }
    }
}
