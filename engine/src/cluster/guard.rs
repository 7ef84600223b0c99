//! The top of every task, which sees to it that a failure arrives as what it is.
//!
//! datafusion-distributed sends only the text of our errors. It also takes a lane that panics for one that has ended,
//! which would lose rows without a word.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::operator::{Batches, Call, Operator, Plan, execute, pass_through};
use crate::portable::{Portable, from_json};

const NAME: &str = "GuardExec";
pub(super) const PORTABLE: &[Portable] = &[Portable::passing_through::<Guard>(NAME)];
/// Begins a message that is a whole error, as JSON.
const WRAPPED: char = '\u{1}';

pub(super) fn guarded(plan: Plan) -> Plan {
    pass_through(Guard, plan)
}

pub(super) fn wrapped(error: Error) -> Error {
    let error = unwrapped(error);
    serde_json::to_string(&error).map_or(error, |json| Error::internal(format!("{WRAPPED}{json}")))
}

pub(super) fn unwrapped(error: Error) -> Error {
    error.to_string().strip_prefix(WRAPPED).and_then(|json| from_json(json).ok()).unwrap_or(error)
}

#[derive(Debug, Serialize, Deserialize)]
struct Guard;

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("reports failures")
    }
}

impl Operator for Guard {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let batches = stream::once(async move { execute(&call.inputs[0], lane, call.task) }).try_flatten();
        let panicked = |_| Err(Error::internal("internal error; see the worker's log"));
        let batches = AssertUnwindSafe(batches).catch_unwind().map(move |caught| caught.unwrap_or_else(panicked));
        Ok(batches.map_err(wrapped).fuse().boxed())
    }
}
