//! StarRocks' transactions: a job that stays open, and takes one call after another until it ends.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use wharf_catalog::{FailureKind, Privilege, TableId};

use super::body_load::BodyLoad;
use super::headers::Headers;
use super::{Label, LoadReport, StreamRequest, TransactionName, submit, two_phase};
use crate::access::Object;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Chunks;
use crate::load::job::{LiveJob, failure};
use crate::load::operators::{CommitRules, Ending};

/// Beyond this a transaction's small bodies become files, so that its memory is bounded.
const MAX_INLINE_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub(in crate::load) struct Inbox {
    calls: mpsc::UnboundedSender<(Call, Turn)>,
    turn: Arc<Semaphore>,
}

pub(super) enum Call {
    Load(StreamRequest, Chunks),
    End(Ending),
}

/// Held while a call is served. It is answered only if the transaction stays open.
struct Turn(OwnedSemaphorePermit, oneshot::Sender<()>);

pub(super) fn begin(core: &Arc<Core>, request: &StreamRequest, label: Label) -> Result<LoadReport> {
    let headers = Headers::new(request);
    if label.is_generated {
        return Err(Error::invalid("empty label"));
    }
    let (rights, database) = (request.rights(core), &request.database);
    let tables = match headers.text("transaction_type") {
        // Each body is checked against its own table.
        Some(kind) if kind.eq_ignore_ascii_case("multi") => {
            rights.require_sight(Object::Database(database))?;
            core.catalog.tables(database)?
        }
        _ => {
            rights.require(&[Privilege::Insert], Object::Table(database, &request.table))?;
            vec![core.catalog.table(database, &request.table)?]
        }
    };
    let (tables, idle_timeout) =
        (tables.iter().map(|table| table.id).collect::<Vec<_>>(), headers.seconds("idle_transaction_timeout")?);
    let job = match submit(core, request, label, &request.job_options(core)?)? {
        Ok(job) => job,
        Err(refusal) => return Ok(refusal),
    };
    job.begin(core, tables.clone());
    let (calls, received) = mpsc::unbounded_channel();
    job.inbox.get_or_init(|| Inbox { calls, turn: Arc::new(Semaphore::new(1)) });
    let open = Open { core: core.clone(), job: job.clone(), tables, bodies: 0, rules: None, can_prepare: Ok(()) };
    let work = async move {
        open.serve(received, idle_timeout).await.map_err(|error| failure(&error, FailureKind::LoadRunFail))
    };
    core.spawn(job.clone().drive(core.clone(), work));
    Ok(LoadReport::of_call(&job))
}

pub(super) async fn load(core: Arc<Core>, request: StreamRequest, label: Label, body: Chunks) -> Result<LoadReport> {
    let name = TransactionName::Label(label.text);
    let sees_receipt = two_phase::authorize(&core, &request, &name, true)?;
    let Some(job) = two_phase::live_job(&core, &request.database, &name)?.filter(|job| job.inbox.get().is_some())
    else {
        return Ok(two_phase::refusal(two_phase::inspect(&core, &request.database, &name)?).shown(sees_receipt));
    };
    let bytes_before = job.receipt.progress().scanned_bytes;
    call(&job, Call::Load(request, body))
        .await
        .map(|report| LoadReport { bytes: report.bytes - bytes_before, ..report }.shown(sees_receipt))
}

/// The job must have an inbox.
pub(super) async fn call(job: &LiveJob, call: Call) -> Result<LoadReport> {
    let inbox = job.inbox.get().ok_or_else(|| Error::internal("the job takes no calls"))?;
    let busy = |_| Error::new(ErrorKind::Conflict, "Transaction in processing, please retry later");
    let (permit, (answer, answered)) = (inbox.turn.clone().try_acquire_owned().map_err(busy)?, oneshot::channel());
    _ = inbox.calls.send((call, Turn(permit, answer)));
    if answered.await.is_err() {
        job.ended.cancelled().await;
    }
    Ok(LoadReport::of_call(job))
}

struct Open {
    core: Arc<Core>,
    job: Arc<LiveJob>,
    tables: Vec<TableId>,
    bodies: usize,
    /// Those of the latest body.
    rules: Option<CommitRules>,
    can_prepare: Result<()>,
}

impl Open {
    async fn serve(
        mut self,
        mut calls: mpsc::UnboundedReceiver<(Call, Turn)>,
        idle_timeout: Option<Duration>,
    ) -> Result<()> {
        loop {
            let next = tokio::time::timeout(idle_timeout.unwrap_or(Duration::MAX), calls.recv()).await;
            let idle = || {
                Error::new(
                    ErrorKind::Interrupted,
                    "the transaction was idle for longer than its idle_transaction_timeout",
                )
            };
            let (call, Turn(permit, answer)) = next.ok().flatten().ok_or_else(idle)?;
            match call {
                Call::Load(request, body) => self.load(&request, body).await?,
                Call::End(ending) => return self.end(ending).await,
            }
            drop(permit);
            _ = answer.send(());
        }
    }

    async fn load(&mut self, request: &StreamRequest, body: Chunks) -> Result<()> {
        let mut request = request.clone();
        if let ([only], "") = (self.job.record.lock().tables.as_slice(), request.table.as_str()) {
            request.table = only.clone();
        }
        let mut load = BodyLoad::new(&self.core, &request, true)?;
        if !self.tables.contains(&load.table()) {
            return Err(Error::invalid(format!("The transaction was not begun for table {}", request.table)));
        }
        {
            let mut record = self.job.record.lock();
            (record.max_filter_ratio, record.strict_mode) = (load.options.max_filter_ratio, load.options.strict);
            if !record.tables.contains(&request.table) {
                record.tables.push(request.table);
            }
        }
        if self.rules.as_ref().is_some_and(|earlier| earlier.max_filter_ratio != load.rules.max_filter_ratio) {
            return Err(Error::invalid("Every load of a transaction must have the same max_filter_ratio"));
        }
        load.options.may_inline = self.job.staged_inline_bytes() < MAX_INLINE_BYTES;
        (self.rules, self.can_prepare) =
            (Some(load.rules.clone()), self.can_prepare.clone().and(load.check_can_prepare()));
        self.bodies += 1;
        load.run(&self.core, &self.job, body, self.bodies - 1).await
    }

    async fn end(self, ending: Ending) -> Result<()> {
        self.rules.iter().try_for_each(|rules| rules.judge(&self.job.receipt))?;
        match ending {
            Ending::Prepare(timeout) => self.can_prepare.and_then(|()| self.job.prepare(&self.core, timeout)),
            Ending::Commit | Ending::StayOpen => self.job.commit(&self.core, None).await,
        }
    }
}
