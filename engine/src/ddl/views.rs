//! CREATE, ALTER and DROP VIEW.

use std::collections::HashSet;

use chrono::Utc;
use datafusion::execution::SessionState;
use wharf_catalog::{StoredView, ViewColumn};

use super::create::result_types;
use super::{MISSING, check_name, excusing};
use crate::error::{Error, ErrorKind, Result};
use crate::session::Scope;
use crate::sql::Cursor;
use crate::sql::ast::{Name, ViewDefinition};

pub(super) async fn create(view: ViewDefinition, scope: &Scope, state: &SessionState) -> Result<()> {
    let (core, name) = (&scope.core, &view.name.name);
    let database =
        if view.must_exist { existing(&view.name, scope) } else { scope.database(view.name.database.clone()) }?;
    check_name("view", name)?;
    let query = scope.plan_view(Cursor::read(&view.query, Cursor::query)?, (&database, name), state)?;
    let types = result_types(&query, &state.create_physical_plan(&query.plan).await?.schema())?;
    let named = match view.columns.len() {
        0 => query.labels.iter().map(|label| (label.clone(), None)).collect(),
        count if count == types.len() => view.columns,
        count => {
            return Err(Error::invalid(format!("The view names {count} columns, and its query has {}", types.len())));
        }
    };
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    for ((name, comment), (source, column_type)) in named.into_iter().zip(query.labels.into_iter().zip(types)) {
        check_name("column", &name)?;
        if !seen.insert(name.to_lowercase()) {
            return Err(Error::invalid(format!("Duplicate column name '{name}'")));
        }
        columns.push(ViewColumn { name, source, column_type, comment });
    }
    let stored = StoredView {
        query: view.query,
        default_database: scope.current_database.clone(),
        columns,
        definer: scope.rights.principal.clone(),
        runs_as_invoker: view.runs_as_invoker,
        comment: view.comment,
        created_at_ms: Utc::now().timestamp_millis(),
    };
    let created = core.blocking(|| core.catalog.put_view(&database, name, stored, view.may_replace));
    excusing(created.map_err(Error::from), view.if_not_exists, &[ErrorKind::TableExists])
}

pub(super) fn drop_all(names: &[Name], if_exists: bool, scope: &Scope) -> Result<()> {
    names.iter().try_for_each(|name| excusing(existing(name, scope).map(drop), if_exists, MISSING))?;
    let drop_one = |name: &Name| {
        let database = existing(name, scope)?;
        Ok(scope.core.blocking(|| scope.core.catalog.drop_view(&database, &name.name))?)
    };
    names.iter().try_for_each(|name| excusing(drop_one(name), if_exists, MISSING))
}

/// Returns the view's database.
fn existing(name: &Name, scope: &Scope) -> Result<String> {
    match scope.table(name) {
        Ok(table) => {
            Err(Error::new(ErrorKind::WrongObject, format!("'{}.{}' is not VIEW", table.database, table.name)))
        }
        Err(error) if error.kind() == ErrorKind::WrongObject => scope.database(name.database.clone()),
        Err(error) => Err(error),
    }
}
