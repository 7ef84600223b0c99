//! Prepared statements. Each execution is planned anew, so it sees the tables and the rights of its own moment.

use tokio_util::task::AbortOnDropHandle;

use super::outcome::describe_columns;
use super::{ResultColumn, Scope, Session, dispatch};
use crate::access::authorize;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::ast::Parsed;
use crate::sql::{self, Parameter, Statement};

/// The protocol counts them in two bytes.
const MAX_PARAMETERS: usize = u16::MAX as usize;

#[derive(Debug)]
pub struct Prepared {
    statement: Statement,
    parameter_count: usize,
    columns: Vec<ResultColumn>,
}

impl Prepared {
    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    /// Empty unless it gives rows and can be planned without its values. An execution has its own.
    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    pub fn bind(&self, values: &[Parameter]) -> Result<Statement> {
        if values.len() != self.parameter_count {
            let (wanted, given) = (self.parameter_count, values.len());
            return Err(Error::invalid(format!("The statement has {wanted} parameters, and {given} were given")));
        }
        self.statement.bound(values)
    }
}

impl Session {
    /// `text` is one statement, in which a `?` stands for each parameter.
    pub async fn prepare(&mut self, text: &str) -> Result<Prepared> {
        let one = <[Statement; 1]>::try_from(self.parse(text)?);
        let [mut statement] = one.map_err(|_| Error::syntax("Exactly one statement can be prepared at a time"))?;
        let parameter_count = statement.marker_count();
        if parameter_count > MAX_PARAMETERS {
            return Err(Error::invalid(format!("A statement can have at most {MAX_PARAMETERS} parameters")));
        }
        self.scope.refresh_rights();
        let scope = self.scope.clone();
        let prepare = async move {
            if parameter_count > 0 {
                statement.fix_labels();
            }
            Ok(Prepared { columns: columns(&statement, &scope).await?, statement, parameter_count })
        };
        AbortOnDropHandle::new(self.scope.core.cpu.spawn(prepare)).await?
    }
}

/// Fails for what no value could put right.
async fn columns(statement: &Statement, scope: &Scope) -> Result<Vec<ResultColumn>> {
    let values = statement.stand_ins();
    let mut trial = statement.bound(&values)?;
    let parsed = match sql::take_file_calls(&mut trial).and_then(|calls| Ok((calls, sql::parse(trial)?))) {
        Ok((calls, parsed @ (Parsed::Query(_) | Parsed::Show { .. }))) if calls.is_empty() => parsed,
        Err(error) if values.is_empty() || statement.has_only_expressions() || statement.fails_at_once(&error) => {
            return Err(error);
        }
        _ => return Ok(Vec::new()),
    };
    authorize(&parsed, scope)?;
    let state = scope.core.state(&scope.zone()?);
    let planned = async {
        let (mut query, _) = dispatch::plan(parsed, scope, &state)?;
        query.labels = statement.labels.clone().unwrap_or(query.labels);
        let schema = state.create_physical_plan(&query.plan).await?.schema();
        Ok::<_, Error>(describe_columns(&query, &schema))
    };
    planned.await.or_else(|error| match error.kind() {
        ErrorKind::Invalid | ErrorKind::Unsupported | ErrorKind::Internal if !values.is_empty() => Ok(Vec::new()),
        _ => Err(error),
    })
}
