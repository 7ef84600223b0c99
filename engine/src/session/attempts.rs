//! Runs a statement. If it runs out of memory before it has had any effect or given any row, it runs again frugally.

use super::activity::Interrupt;
use super::{Outcome, Scope, dispatch};
use crate::error::{ErrorKind, Result};
use crate::memory::Thrift;
use crate::sql::Statement;

pub(super) async fn run(statement: Statement, scope: &mut Scope, interrupt: Interrupt) -> Result<Outcome> {
    if !statement.may_query() {
        scope.killed = interrupt.killed.clone();
        return dispatch::run(statement, scope, interrupt).await;
    }
    match attempt(statement.clone(), scope, interrupt.clone(), Thrift::Usual).await {
        Err(error) if error.kind() == ErrorKind::Exhausted => {
            attempt(statement, scope, interrupt, Thrift::Frugal).await
        }
        outcome => outcome,
    }
}

async fn attempt(statement: Statement, scope: &mut Scope, mut interrupt: Interrupt, thrift: Thrift) -> Result<Outcome> {
    interrupt.timeout = Some(scope.variables.query_timeout());
    let claim = interrupt.guard(scope.core.machine.memory.claim(thrift, &interrupt.killed)).await?;
    (interrupt.killed, scope.killed) = (claim.stopped.clone(), claim.stopped.clone());
    interrupt.claim = Some(claim.clone());
    let mut outcome =
        Box::pin(dispatch::run(statement, scope, interrupt)).await.map_err(|error| claim.explain(error))?;
    if let Outcome::Rows(rows) = &mut outcome {
        rows.compute_first_batch().await?;
        claim.note_rows_given();
    }
    Ok(outcome)
}
