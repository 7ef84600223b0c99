//! SHOW LOAD and SHOW LOAD WARNINGS.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use wharf_catalog::{Job, JobFilter, JobId};

use super::jobs::{ERROR_LOG_PATH, JobView, visible_jobs};
use crate::access::Rights;
use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::listing::Cell::{Number, Text};
use crate::listing::{self, Columns, text};
use crate::load::describe_sample;
use crate::session::Scope;
use crate::sql::ast::JobScope;
use crate::zone::Zone;

/// Clients read the first 15 by position, so any new column goes last.
const LOADS: Columns<JobView> = &[
    ("JobId", Number(|view| Some(view.job.id.0))),
    ("Label", Text(|view| text(&view.job.label))),
    ("State", Text(|view| text(view.job.state.name()))),
    ("Progress", Text(|view| Some(view.progress()))),
    ("Type", Text(|view| text(view.job.kind.name()))),
    ("EtlInfo", Text(|view| or_not_available(view.etl_info()))),
    ("TaskInfo", Text(|view| Some(view.task_info()))),
    ("ErrorMsg", Text(|view| or_not_available(view.error_message()))),
    ("CreateTime", Text(|view| or_not_available(view.created()))),
    ("EtlStartTime", Text(|view| or_not_available(view.started()))),
    ("EtlFinishTime", Text(|view| or_not_available(view.started()))),
    ("LoadStartTime", Text(|view| or_not_available(view.started()))),
    ("LoadFinishTime", Text(|view| or_not_available(view.ended()))),
    ("URL", Text(|view| or_not_available(view.url.as_ref()))),
    ("JobDetails", Text(|view| Some(view.details()))),
    ("ChangedValues", Text(|view| or_not_available(view.changed_values()))),
    ("Priority", Text(|view| text(view.job.priority.name()))),
];

const WARNINGS: Columns<(JobId, String, String)> = &[
    ("JobId", Number(|(id, ..)| Some(id.0))),
    ("Label", Text(|(_, label, _)| text(label))),
    ("ErrorMsgDetail", Text(|(.., detail)| text(detail))),
];

fn or_not_available(value: Option<impl ToString>) -> Option<String> {
    value.map_or_else(|| text("N/A"), text)
}

#[derive(Debug)]
pub(super) struct ShowLoad {
    choice: Choice,
    lists_warnings: bool,
    zone: Zone,
    rights: Arc<Rights>,
}

#[derive(Debug)]
enum Choice {
    All,
    Database { name: String, label: Option<String> },
    ErrorLog(String),
}

impl ShowLoad {
    pub fn new(jobs: JobScope, label: Option<String>, lists_warnings: bool, scope: &Scope) -> Result<Self> {
        let choice = match jobs {
            JobScope::Everywhere => Choice::All,
            JobScope::Database(name) => Choice::Database { name: scope.database(name)?, label },
            // The address is never fetched: its last part names a job of this server.
            JobScope::ErrorUrl(url) => match url.split_once(ERROR_LOG_PATH) {
                Some((_, name)) => Choice::ErrorLog(name.to_owned()),
                None => return Err(Error::invalid("SHOW LOAD WARNINGS ON takes the URL that SHOW LOAD gives")),
            },
        };
        Ok(Self { choice, lists_warnings, zone: scope.zone()?, rights: scope.rights.clone() })
    }

    pub fn labels(&self) -> Vec<String> {
        if self.lists_warnings { listing::labels(WARNINGS) } else { listing::labels(LOADS) }
    }

    /// Stream Loads may be very many, so one is listed only if it is asked for by name.
    fn jobs(&self, core: &Core) -> Result<Vec<Job>> {
        let filter = match &self.choice {
            Choice::All => JobFilter::Streams(None, false),
            Choice::Database { name, label: None } => JobFilter::Streams(Some(core.catalog.database_id(name)?), false),
            Choice::Database { name, label: Some(label) } => JobFilter::Label(core.catalog.database_id(name)?, label),
            Choice::ErrorLog(name) => JobFilter::ErrorLog(name),
        };
        visible_jobs(core, filter, &self.rights)
    }
}

impl fmt::Display for ShowLoad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.choice {
            Choice::All => f.write_str("all databases"),
            Choice::Database { name, label: None } => write!(f, "database={name}"),
            Choice::Database { name, label: Some(label) } => write!(f, "database={name}, label={label}"),
            Choice::ErrorLog(_) => f.write_str("by URL"),
        }
    }
}

impl Command for ShowLoad {
    fn name(&self) -> &'static str {
        if self.lists_warnings { "ShowLoadWarnings" } else { "ShowLoad" }
    }

    fn schema(&self) -> SchemaRef {
        if self.lists_warnings { listing::schema(WARNINGS) } else { listing::schema(LOADS) }
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let jobs = self.jobs(core)?;
            if !self.lists_warnings {
                let views: Vec<_> = jobs.into_iter().map(|job| JobView::new(job, core, &self.zone)).collect();
                return listing::batch(LOADS, &views).map(Some);
            }
            let mut warnings = Vec::new();
            for job in jobs.iter().filter(|job| job.error_log.is_some()) {
                let samples = core.blocking(|| core.catalog.samples(job.id))?;
                warnings.extend(samples.iter().map(|sample| (job.id, job.label.clone(), describe_sample(sample))));
            }
            listing::batch(WARNINGS, &warnings).map(Some)
        })
    }
}
