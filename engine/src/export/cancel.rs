//! CANCEL EXPORT.

use std::fmt;
use std::sync::Arc;

use arrow::array::StringArray;
use arrow::compute::like;
use futures::future::join_all;
use wharf_catalog::{ExportJob, Privilege};

use super::job::USER_CANCEL;
use crate::access::Rights;
use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::sql::ast::ExportCondition;

#[derive(Debug)]
pub(crate) struct CancelExport {
    pub database: String,
    pub choice: Vec<ExportCondition>,
    pub rights: Arc<Rights>,
}

impl fmt::Display for CancelExport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "database={}", self.database)?;
        self.choice.iter().try_for_each(|condition| match condition {
            ExportCondition::Id(id) => write!(f, ", id={id}"),
            ExportCondition::QueryId(id) => write!(f, ", query_id={id}"),
            ExportCondition::Label(label) => write!(f, ", label={label}"),
            ExportCondition::LabelLike(pattern) => write!(f, ", label like {pattern}"),
            ExportCondition::State(state) => write!(f, ", state={}", state.name()),
        })
    }
}

impl Command for CancelExport {
    fn name(&self) -> &'static str {
        "CancelExport"
    }

    /// Returns once the jobs have ended, so their labels are free and their files gone.
    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let mut chosen = core.blocking(|| core.catalog.exports(core.catalog.database_id(&self.database)?))?;
            chosen.retain(|job| self.choice.iter().all(|condition| satisfies(job, condition)));
            chosen.retain(|job| {
                self.rights.steers_work(Privilege::Export, &job.user, &self.database, std::slice::from_ref(&job.table))
            });
            let newest = chosen.last().ok_or_else(|| Error::invalid("Export job does not exist"))?;
            let live: Vec<_> = chosen.iter().filter_map(|job| core.exports.find(&job.query_id)).collect();
            live.iter().for_each(|job| job.stop(USER_CANCEL));
            match join_all(live.iter().map(|job| job.outcome())).await.iter().any(Result::is_err) {
                true => Ok(None),
                false => Err(Error::invalid(format!("Export job {} has already ended", newest.label))),
            }
        })
    }
}

fn satisfies(job: &ExportJob, condition: &ExportCondition) -> bool {
    match condition {
        ExportCondition::Id(id) => job.id.0 == *id,
        ExportCondition::QueryId(id) => job.query_id == *id,
        ExportCondition::Label(label) => job.label == *label,
        ExportCondition::State(state) => job.state == *state,
        ExportCondition::LabelLike(pattern) => {
            like(&StringArray::new_scalar(&job.label), &StringArray::new_scalar(pattern))
                .is_ok_and(|found| found.value(0))
        }
    }
}
