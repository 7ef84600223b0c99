//! One body on its way into one table.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use wharf_catalog::{FailureKind, JobKind, Privilege, TableId};

use super::StreamRequest;
use super::headers::Headers;
use crate::access::Object;
use crate::engine::Core;
use crate::error::Result;
use crate::formats::{Chunks, Compression, Format, body};
use crate::load::dry_run::read_all;
use crate::load::job::{LiveJob, failure};
use crate::load::keyed::check_can_prepare;
use crate::load::mapping::partition_names;
use crate::load::operators::{BodyScan, CommitRules, Ending, LoadContext, TableWrite, commit, convert, empty_change};
use crate::load::options::JobOptions;
use crate::load::source::Source;
use crate::operator::Plan;
use crate::overlap;
use crate::table::WriteTarget;

const DEFAULT_PREPARED_TIMEOUT: Duration = Duration::from_secs(3600);
/// A body is received, split into rows and written by three tasks. These bound what waits between them.
const PIECES_AHEAD: usize = 8;
const BATCHES_AHEAD: usize = 8;

pub(super) struct BodyLoad {
    pub options: JobOptions,
    pub rules: CommitRules,
    source: Source,
    format: Format,
    is_arrow: bool,
    compression: Option<Compression>,
}

impl BodyLoad {
    /// Checks all that the headers alone can show, so that a client need not send its body in vain.
    pub fn new(core: &Core, request: &StreamRequest, stays_open: bool) -> Result<Self> {
        request.rights(core).require(&[Privilege::Insert], Object::Table(&request.database, &request.table))?;
        let (headers, table) = (Headers::new(request), core.catalog.table(&request.database, &request.table)?);
        let (options, mut description) = (request.job_options(core)?, headers.description()?);
        description.partitions = partition_names(&table, description.partitions.as_deref())?;
        let filters = Vec::from_iter(description.filter.take());
        let source = Source::new(description, Arc::new(WriteTarget::new(&table)), filters, &options, Utc::now())?;
        let format = source.rule.for_file("")?;
        if !format.is_typed() && source.mapping.has_expressions() {
            source.check_expressions()?;
        }
        let ending = match headers.is_on("two_phase_commit") {
            _ if stays_open => Ending::StayOpen,
            true => Ending::Prepare(headers.seconds("prepared_timeout")?.unwrap_or(DEFAULT_PREPARED_TIMEOUT)),
            false => Ending::Commit,
        };
        let (max_filter_ratio, reads_csv) = (options.max_filter_ratio, matches!(format, Format::Csv(_)));
        let rules = CommitRules { kind: JobKind::Stream, max_filter_ratio, requires_rows: false, reads_csv, ending };
        let load =
            Self { options, rules, source, format, is_arrow: headers.is_arrow(), compression: headers.compression()? };
        if let Ending::Prepare(_) = ending {
            load.check_can_prepare()?;
        }
        Ok(load)
    }

    pub fn table(&self) -> TableId {
        self.source.mapping.target.table
    }

    pub fn check_can_prepare(&self) -> Result<()> {
        check_can_prepare(&self.source.mapping.merge, &self.source.mapping.target.schema)
    }

    /// Drives a job that has no other body to its end.
    pub async fn run_alone(self, core: &Arc<Core>, job: &Arc<LiveJob>, chunks: Chunks) {
        job.begin(core, vec![self.table()]);
        let work =
            async { self.run(core, job, chunks, 0).await.map_err(|error| failure(&error, FailureKind::LoadRunFail)) };
        job.clone().drive(core.clone(), work).await;
    }

    /// `bodies_before` counts those that the job has had.
    pub async fn run(self, core: &Arc<Core>, job: &Arc<LiveJob>, chunks: Chunks, bodies_before: usize) -> Result<()> {
        let (options, rules, mapping) = (self.options.clone(), self.rules.clone(), &self.source.mapping);
        let (target, change) = (mapping.target.clone(), empty_change(&mapping.target, mapping.merge.clone()));
        let (rows, mut context) = self.read(core, job, chunks).await?;
        context.lanes_before = bodies_before;
        let plan = commit(TableWrite::plan(rows, target.clone(), &options), vec![(target, change)], rules);
        context.run(&plan, core.task()).await
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.options.timeout_seconds)
    }

    /// Fills the job's receipt, and fails if the load would.
    pub async fn run_dry(self, core: &Arc<Core>, job: &Arc<LiveJob>, chunks: Chunks) -> Result<()> {
        let (rules, target) = (self.rules.clone(), self.source.mapping.target.clone());
        let (rows, context) = self.read(core, job, chunks).await?;
        let (_, routed) = read_all(&rows, &target, 1, &context.into_task(core.task())).await?;
        routed.and(rules.judge(&job.receipt))
    }

    /// The plan of the converted rows, and the context that holds the body for it.
    async fn read(self, core: &Arc<Core>, job: &Arc<LiveJob>, chunks: Chunks) -> Result<(Plan, LoadContext)> {
        let counting = job.clone();
        let chunks = chunks.inspect_ok(move |chunk| counting.receipt.count_bytes(chunk.len() as u64));
        // A thread that decompresses must not wait for a client whose job has ended.
        let chunks = chunks.take_until(job.ended.clone().cancelled_owned()).boxed();
        let chunks =
            overlap::ahead(core.machine.memory.clone().paced(chunks), PIECES_AHEAD, core.machine.io.clone(), || true);
        let format = (!self.is_arrow).then(|| self.format.clone());
        let (held, read) = body::open(chunks, self.compression, format, &core.machine.temporary_directory).await?;
        let (reading, fields) = self.source.reading("the body", self.format, held.as_ref())?;
        let scan = BodyScan { table: self.source.mapping.target.name.clone() }.plan(&fields);
        let mut context = LoadContext::new(core, job, None);
        *context.body.get_mut() =
            Some(overlap::ahead(read(reading.field_count, reading.wanted), BATCHES_AHEAD, Handle::current(), || true));
        Ok((convert(scan, Arc::new(self.source.mapping)), context))
    }
}
