//! The rows of a request's body, with the same trailing columns as those of a file.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Fields;
use futures::{FutureExt, StreamExt};

use super::LoadContext;
use super::scan::{schema_with_origin, with_origin};
use crate::error::{Error, Result};
use crate::formats::SourceBatch;
use crate::operator::{Batches, Call, Operator, Plan, handle};

#[derive(Debug)]
pub(in crate::load) struct BodyScan {
    pub table: String,
}

impl BodyScan {
    pub fn plan(self, fields: &Fields) -> Plan {
        self.into_plan(Vec::new(), schema_with_origin(fields), 1)
    }
}

impl fmt::Display for BodyScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}", self.table)
    }
}

impl Operator for BodyScan {
    fn name(&self) -> &str {
        "BodyScanExec"
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        let context = handle::<LoadContext>(&call.task)?;
        let body = context.body.lock().take().ok_or_else(|| Error::internal("a body was read twice"))?;
        let account = move |batch: Result<SourceBatch>| {
            let (batch, split) = (batch?, context.lanes_before as u32);
            context.job.receipt.record_malformed(&self.table, split, &batch.malformed);
            with_origin(batch, split, &[], &call.schema)
        };
        // A spooled body never waits, and the job must be able to stop.
        Ok(body.map(account).then(|batch| tokio::task::consume_budget().map(|()| batch)).boxed())
    }
}
