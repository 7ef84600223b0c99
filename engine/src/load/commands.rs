//! LOAD LABEL, CANCEL LOAD and ALTER LOAD.

use std::fmt;
use std::sync::Arc;

use arrow::array::StringArray;
use arrow::compute::like;
use wharf_catalog::{Failure, FailureKind, Job, JobFilter, JobState, Priority};

use super::job::{LiveJob, failure};
use super::operators::LoadContext;
use super::options::take_priority;
use super::plan::Listing;
use super::request::LoadRequest;
use crate::access::Rights;
use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::Plan;
use crate::properties::Properties;
use crate::remote::Remote;
use crate::session::Scope;
use crate::sql::ast::{JobCondition, Name};

/// Each retry means that another load has committed, so a few are enough.
const MAX_ATTEMPTS: usize = 10;

impl LoadRequest {
    /// The operators that the job will run, without its files. Nothing is listed or read.
    pub async fn outline(&self, core: &Core) -> Result<Plan> {
        let listing = Listing::empty(self);
        let workers = listing.workers(core);
        let reads = listing.reads(&self.remote(core), &workers, core).await?;
        Ok(listing.writes(reads, &workers))
    }

    pub(super) fn remote(&self, core: &Core) -> Arc<Remote> {
        Arc::new(Remote::new(self.credentials.clone(), self.policy.clone(), core.machine.io.clone()))
    }
}

#[derive(Debug)]
pub(crate) struct LoadLabel(pub Arc<LoadRequest>);

impl fmt::Display for LoadLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Command for LoadLabel {
    fn name(&self) -> &'static str {
        "LoadLabel"
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let job = core.jobs.submit(self.0.job(), &self.0.options, core)?;
            core.cpu.spawn(job.clone().drive(core.clone(), load(self.0.clone(), job, core.clone())));
            Ok(None)
        })
    }
}

async fn load(request: Arc<LoadRequest>, job: Arc<LiveJob>, core: Arc<Core>) -> Result<(), Failure> {
    let remote = request.remote(&core);
    let mut attempts = 0;
    loop {
        let mut stage = FailureKind::EtlRunFail;
        let context = LoadContext::new(&core, &job, Some(remote.clone()));
        attempts += 1;
        match attempt(&request, &remote, context, &mut stage).await {
            Err(error) if error.kind() == ErrorKind::Conflict && attempts < MAX_ATTEMPTS => {
                job.roll_back();
                job.receipt.reset();
            }
            outcome => return outcome.map_err(|error| failure(&remote.scrub(error), stage)),
        }
    }
}

async fn attempt(request: &LoadRequest, remote: &Remote, context: LoadContext, stage: &mut FailureKind) -> Result<()> {
    let (core, job) = (&context.core, &context.job);
    let listing = Listing::new(request, remote, core).await?;
    {
        let mut record = job.record.lock();
        (record.files, record.skipped_files) = (listing.files().count() as u64, listing.skipped_files() as u64);
        record.file_bytes = listing.files().map(|file| file.size).sum();
    }
    *stage = FailureKind::LoadRunFail;
    let workers = listing.workers(core);
    let reads = listing.reads(remote, &workers, core).await?;
    job.record.lock().lanes = reads.lanes as u64;
    let (plan, task) = (listing.writes(reads, &workers), core.task());
    job.begin(core, request.tables.iter().map(|table| table.target.table).collect());
    context.run(&plan, task).await
}

#[derive(Debug)]
pub(crate) struct CancelLoad {
    pub database: String,
    pub choice: Vec<JobCondition>,
    pub rights: Arc<Rights>,
}

impl fmt::Display for CancelLoad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "database={}", self.database)?;
        self.choice.iter().try_for_each(|condition| match condition {
            JobCondition::Label(label) => write!(f, ", label={label}"),
            JobCondition::LabelLike(pattern) => write!(f, ", label like {pattern}"),
            JobCondition::State(state) => write!(f, ", state={state}"),
        })
    }
}

impl Command for CancelLoad {
    fn name(&self) -> &'static str {
        "CancelLoad"
    }

    /// Returns once the jobs have ended, so their labels are free and their files gone.
    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let jobs = unfinished_jobs(core, &self.database, &self.choice, &self.rights)?;
            jobs.iter().for_each(|job| job.stop(FailureKind::UserCancel, "user cancel"));
            for job in &jobs {
                job.ended.cancelled().await;
            }
            match jobs.iter().all(|job| job.record.lock().state == JobState::Finished) {
                true => Err(already_ended(&jobs[0].snapshot())),
                false => Ok(None),
            }
        })
    }
}

#[derive(Debug)]
pub(crate) struct AlterLoad {
    database: String,
    label: String,
    priority: Priority,
    rights: Arc<Rights>,
}

impl AlterLoad {
    pub fn new(label: Name, mut properties: Properties, scope: &Scope) -> Result<Self> {
        let (database, priority) = (scope.database(label.database)?, take_priority(&mut properties)?);
        properties.finish()?;
        let priority = priority.ok_or_else(|| Error::invalid("ALTER LOAD needs a priority"))?;
        Ok(Self { database, label: label.name, priority, rights: scope.rights.clone() })
    }
}

impl fmt::Display for AlterLoad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label={}.{}, priority={}", self.database, self.label, self.priority.name())
    }
}

impl Command for AlterLoad {
    fn name(&self) -> &'static str {
        "AlterLoad"
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            for job in unfinished_jobs(core, &self.database, &[JobCondition::Label(self.label.clone())], &self.rights)?
            {
                job.record.lock().priority = self.priority;
            }
            Ok(None)
        })
    }
}

/// Never empty. A job that the user may not steer is as good as absent.
fn unfinished_jobs(core: &Core, database: &str, choice: &[JobCondition], rights: &Rights) -> Result<Vec<Arc<LiveJob>>> {
    let database = core.catalog.database_id(database)?;
    let is_chosen = |job: &Job| {
        job.database_id == database
            && rights.steers_job(job)
            && choice.iter().all(|condition| satisfies(job, condition))
    };
    let mut live = core.jobs.live();
    live.retain(|job| is_chosen(&job.record.lock()));
    if !live.is_empty() {
        return Ok(live);
    }
    let ended = core.jobs.list(core, JobFilter::Streams(Some(database), false))?.into_iter().rfind(is_chosen);
    Err(ended.map_or_else(|| Error::invalid("Load job does not exist"), |job| already_ended(&job)))
}

fn satisfies(job: &Job, condition: &JobCondition) -> bool {
    match condition {
        JobCondition::Label(label) => job.label == *label,
        JobCondition::State(state) => job.state.name() == state,
        JobCondition::LabelLike(pattern) => {
            like(&StringArray::new_scalar(&job.label), &StringArray::new_scalar(pattern))
                .is_ok_and(|found| found.value(0))
        }
    }
}

fn already_ended(job: &Job) -> Error {
    Error::invalid(format!("There is no uncompleted job which label is {}", job.label))
}
