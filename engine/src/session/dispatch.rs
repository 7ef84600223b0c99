//! Sends each kind of statement to the code that runs it.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::physical_plan::collect;

use super::activity::Interrupt;
use super::explain::explain;
use super::{Done, Outcome, Rows, Scope};
use crate::access::{self, authorize};
use crate::cluster::{self, Spread};
use crate::command::{self, Command};
use crate::ddl::{self, Compact, EnableFeature};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::export::{Answer, CancelExport, ExportPlan};
use crate::load::{AlterLoad, CancelLoad, DryRun, FileRequest, InsertPlan, LoadLabel, LoadRequest, NO_SPARK};
use crate::memory::Thrift;
use crate::operator::Plan;
use crate::sql::ast::{AccountChange, Assignment, Ddl, History, Parsed, Show};
use crate::sql::{self, FileCall, PlannedQuery, Statement};
use crate::system::plan_show;
use crate::{files, history, optimizer};

pub(super) async fn run(mut statement: Statement, scope: &mut Scope, interrupt: Interrupt) -> Result<Outcome> {
    let (calls, labels) = (sql::take_file_calls(&mut statement)?, statement.labels.take());
    let (hints, parsed) = (sql::variable_hints(&statement)?, sql::parse(statement)?);
    if matches!(parsed, Parsed::Show { subject: Show::Warnings { .. }, .. }) {
        scope.diagnostics.start_listing();
    } else {
        scope.diagnostics.start_keeping_counts();
    }
    let mut own = None;
    if !hints.is_empty() && !matches!(parsed, Parsed::Set(_)) {
        let mut hinted = scope.variables.clone();
        hints.into_iter().try_for_each(|(name, value)| hinted.set_from_hint(&name, value))?;
        own = Some(std::mem::replace(&mut scope.variables, hinted));
    }
    let outcome = run_parsed(parsed, calls, labels, scope, interrupt).await;
    own.into_iter().for_each(|own| scope.variables = own);
    scope.diagnostics.end_statement();
    outcome
}

async fn run_parsed(
    parsed: Parsed,
    calls: Vec<FileCall>,
    labels: Option<Vec<String>>,
    scope: &mut Scope,
    mut interrupt: Interrupt,
) -> Result<Outcome> {
    authorize(&parsed, scope)?;
    let writes = check_writable(&parsed, scope)?;
    if !calls.is_empty() && matches!(parsed, Parsed::Ddl(Ddl::CreateView(_))) {
        return Err(Error::unsupported(
            "Reading files is not supported in a view, which would have to store their keys",
        ));
    }
    let core = scope.core.clone();
    let mut state = core.state(&scope.zone()?);
    if interrupt.claim.as_ref().is_some_and(|claim| claim.thrift() == Thrift::Frugal) {
        state = core.frugal(state, &scope.zone()?)?;
    }
    // A dry run has the timeout of its load.
    interrupt.timeout = (!matches!(parsed, Parsed::Load(_))).then(|| scope.variables.query_timeout());
    interrupt.guard(files::bind(calls, scope, &mut state)).await??;
    let mut done = Done::default();
    match parsed {
        Parsed::Explain { analyze, statement } => {
            let lines = interrupt.guard(explain(*statement, analyze, scope, state.clone())).await??;
            return start(lines, &state, &core, interrupt).await;
        }
        Parsed::Insert(insert) => {
            let (plan, lock) = interrupt.guard(InsertPlan::with_lock(insert, scope, &state)).await??;
            (done, scope.diagnostics.warnings) = plan.run(scope, &state, lock).await?;
        }
        Parsed::Modify(modify) => {
            let (table, lock) = interrupt.guard(scope.lock_table(&modify.table)).await??;
            let plan = interrupt.guard(InsertPlan::of_modify(modify, table, scope, &state)).await??;
            (done, scope.diagnostics.warnings) = plan.run(scope, &state, Some(lock)).await?;
        }
        Parsed::LoadLocal(load) => return FileRequest::new(load, scope).map(Outcome::NeedsFile),
        Parsed::Account(change) => access::run(change, scope)?,
        Parsed::Export(export) => {
            let plan = interrupt.guard(ExportPlan::new(export, scope, &state)).await??;
            // An export watches its own timeout, since it must remove its files before it answers.
            interrupt.timeout = None;
            match plan.run(scope, &state).await? {
                Answer::Done(answer) => done = answer,
                Answer::Rows(query) => return start(*query, &state, &core, interrupt).await,
            }
        }
        Parsed::Ddl(ddl) => done = ddl::run(ddl, scope, &state).await?,
        Parsed::CleanLabel { database, label } => {
            let database = core.catalog.database_id(&scope.database(database)?)?;
            done.affected_rows = core.blocking(|| core.catalog.clean_labels(database, label.as_deref()))? as u64;
        }
        Parsed::Use(database) => scope.use_database(&database)?,
        Parsed::Set(assignments) => interrupt.guard(set(assignments, scope, &state)).await??,
        Parsed::SetConfig(properties) => {
            core.settings.set(properties)?;
            core.jobs.admit_waiting(&core.settings);
        }
        Parsed::Backends { adds, addresses } => {
            scope.diagnostics.warnings = cluster::change_backends(adds, &addresses, &core).await?;
        }
        Parsed::Resource(name, change) => core.blocking(|| core.resources.change(&name, change, &core))?,
        Parsed::Kill { session, closes } => core.sessions.kill(session, closes, &scope.rights)?,
        Parsed::TransactionControl { is_rollback, starts_read_only } => {
            scope.is_read_only = starts_read_only;
            let warning = "Nothing was rolled back: every statement commits by itself";
            let undoes_nothing = std::mem::take(&mut scope.has_written) && is_rollback;
            scope.diagnostics.warnings.extend(undoes_nothing.then(|| warning.to_owned()));
        }
        planned => {
            let names_spark = matches!(&planned, Parsed::Load(load) if load.resource.is_some());
            let query = plan(planned, scope, &state)?.0;
            scope.has_written |= writes;
            let query = PlannedQuery { labels: labels.unwrap_or(query.labels), ..query };
            match start(query, &state, &core, interrupt).await? {
                Outcome::Done(_) if names_spark => scope.diagnostics.warnings.push(NO_SPARK.to_owned()),
                outcome => return Ok(outcome),
            }
        }
    }
    done.warnings = done.warnings.max(scope.diagnostics.raised());
    Ok(Outcome::Done(if writes { scope.after_write(done) } else { done }))
}

/// The statements that are a logical plan. A load comes with its request.
pub(super) fn plan(
    parsed: Parsed,
    scope: &Scope,
    state: &SessionState,
) -> Result<(PlannedQuery, Option<Arc<LoadRequest>>)> {
    fn of(command: impl Command + 'static, labels: Vec<String>) -> Result<PlannedQuery> {
        Ok(PlannedQuery { plan: command::plan(command)?, labels })
    }
    let query = match parsed {
        Parsed::Query(query) => {
            let limit = scope.variables.number("sql_select_limit");
            let is_limited = query.limit_clause.is_none() && limit < i64::MAX as u64;
            let mut query = scope.plan_query(query, state)?;
            if is_limited {
                query.plan = LogicalPlanBuilder::from(query.plan).limit(0, Some(limit as usize))?.build()?;
            }
            query
        }
        Parsed::Show { subject, view } => plan_show(subject, view, scope, state)?,
        Parsed::Load(load) => {
            let (is_dry_run, request) = (load.is_dry_run, Arc::new(LoadRequest::new(load, scope)?));
            let query = if is_dry_run {
                of(DryRun(request.clone()), DryRun::labels())
            } else {
                of(LoadLabel(request.clone()), Vec::new())
            };
            return Ok((query?, Some(request)));
        }
        Parsed::CancelLoad { database, choice } => {
            of(CancelLoad { database: scope.database(database)?, choice, rights: scope.rights.clone() }, Vec::new())?
        }
        Parsed::CancelExport { database, choice } => {
            of(CancelExport { database: scope.database(database)?, choice, rights: scope.rights.clone() }, Vec::new())?
        }
        Parsed::AlterLoad { label, properties } => of(AlterLoad::new(label, properties, scope)?, Vec::new())?,
        Parsed::EnableFeature { table, feature, properties } => {
            of(EnableFeature::new(&table, &feature, properties, scope)?, Vec::new())?
        }
        Parsed::History(statement) => history::plan(statement, scope)?,
        Parsed::Compact { table, partitions } => of(Compact::new(&*scope.table(&table)?, &partitions)?, Vec::new())?,
        _ => return Err(Error::unsupported("EXPLAIN is not supported for this kind of statement")),
    };
    Ok((query, None))
}

/// The plan for one machine, and the query for workers if it is large.
pub(super) async fn compile(
    query: &PlannedQuery,
    state: &SessionState,
    core: &Arc<Core>,
) -> Result<(Plan, Option<Spread>)> {
    if let Some(plan) = optimizer::lookup(&query.plan, state) {
        return Ok((plan?, None));
    }
    let plan = state.create_physical_plan(&query.plan).await?;
    Spread::of(&query.plan, &plan, state, core).await.map(|spread| (plan, spread))
}

async fn start(query: PlannedQuery, state: &SessionState, core: &Arc<Core>, interrupt: Interrupt) -> Result<Outcome> {
    let plan = match compile(&query, state, core).await? {
        (alone, Some(spread)) => spread.into_plan(alone.schema()),
        (alone, None) => alone,
    };
    if query.labels.is_empty() {
        collect(plan, state.task_ctx()).await?;
        return Ok(Outcome::Done(Done::default()));
    }
    Ok(Outcome::Rows(Rows::start(&query, plan, state.task_ctx(), interrupt)))
}

/// Sets all of them or none.
async fn set(assignments: Vec<Assignment>, scope: &mut Scope, state: &SessionState) -> Result<()> {
    let (mut changed, mut globals) = (scope.clone(), Vec::new());
    for Assignment { variable, is_global, value } in assignments {
        let value = match value {
            Some(expr) => changed.evaluate(vec![expr], state).await?.pop(),
            None => None,
        };
        match is_global {
            true => globals.push(changed.variables.global_change(&variable, value.as_deref())?),
            false => changed.variables.set(&variable, value.as_deref())?,
        }
    }
    if !globals.is_empty() {
        scope.core.blocking(|| scope.core.catalog.set_globals(globals))?;
    }
    *scope = changed;
    Ok(())
}

/// Returns whether the statement writes.
fn check_writable(parsed: &Parsed, scope: &Scope) -> Result<bool> {
    let writes = match parsed {
        Parsed::Load(load) => !load.is_dry_run,
        Parsed::History(statement) => !matches!(statement, History::Vacuum { is_dry_run: true, .. }),
        Parsed::Account(change) => !matches!(change, AccountChange::ChooseRoles { .. }),
        other => matches!(
            other,
            Parsed::Insert(_)
                | Parsed::LoadLocal(_)
                | Parsed::Modify(_)
                | Parsed::Ddl(_)
                | Parsed::EnableFeature { .. }
                | Parsed::CleanLabel { .. }
                | Parsed::Resource(..)
        ),
    };
    match writes && (scope.is_read_only || scope.variables.is_on("transaction_read_only")) {
        true => Err(Error::new(ErrorKind::ReadOnly, "Cannot execute statement in a READ ONLY transaction")),
        false => Ok(writes),
    }
}
