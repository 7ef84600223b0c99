//! Databases and tables coming, changing and going. No statement here rewrites a stored file.

mod alter;
mod clustering;
mod columns;
mod compact;
mod create;
mod definition;
mod dynamic;
mod features;
mod partitions;
mod properties;
mod rename;
mod rules;
mod stored_rows;
mod views;

use datafusion::execution::SessionState;
use wharf_catalog::{Origin, TableEdit};

pub(crate) use self::clustering::CLUSTER_PROPERTY;
pub(crate) use self::compact::Compact;
pub(crate) use self::dynamic::keep_dynamic_partitions;
pub(crate) use self::features::{BATCH_DELETE, EnableFeature};
pub(crate) use self::partitions::bound_text;
use crate::error::{Error, ErrorKind, Result};
use crate::session::{Done, Scope};
use crate::sql::ast::{Ddl, Name};
use crate::sql::{is_information_schema, take_physical_properties};
use crate::table::{history, named_partition};

const MAX_NAME_BYTES: usize = 256;
const MISSING: &[ErrorKind] = &[ErrorKind::UnknownTable, ErrorKind::UnknownDatabase];

pub(crate) async fn run(ddl: Ddl, scope: &mut Scope, state: &SessionState) -> Result<Done> {
    let core = scope.core.clone();
    let catalog = &core.catalog;
    match ddl {
        Ddl::CreateTable { name, if_not_exists, body } => {
            return create::table(name, if_not_exists, body, scope, state).await;
        }
        Ddl::AlterTable { table, changes } => alter::table(&table, changes, scope, state).await,
        Ddl::CreateDatabase { name, if_not_exists, mut properties } => {
            check_name("database", &name)?;
            take_physical_properties(&mut properties);
            properties.finish()?;
            let created = match is_information_schema(&name) {
                true => Err(wharf_catalog::Error::DatabaseExists(name)),
                false => core.blocking(|| catalog.create_database(&name)),
            };
            excusing(created.map_err(Error::from), if_not_exists, &[ErrorKind::DatabaseExists])
        }
        Ddl::DropDatabase { name, if_exists } => {
            let dropped =
                scope.database(Some(name.clone())).and_then(|name| core.freeing_space(|| catalog.drop_database(&name)));
            excusing(dropped, if_exists, &[ErrorKind::UnknownDatabase])?;
            scope.core.jobs.stop_jobs_in(&name);
            scope.core.exports.stop_jobs_in(&name);
            scope.current_database.take_if(|current| *current == name);
            Ok(())
        }
        Ddl::DropTable { names, if_exists, for_good } => {
            // A wrong name drops none of the others.
            for name in &names {
                excusing(scope.table(name).map(drop), if_exists, MISSING)?;
            }
            names.iter().try_for_each(|name| {
                let dropped = scope.table(name).and_then(|table| {
                    core.freeing_space(|| catalog.drop_table(&table, for_good || history::keep_ms(&table.schema) == 0))
                });
                excusing(dropped, if_exists, MISSING)
            })
        }
        Ddl::Index { table } => scope.table(&table).map(|_| {
            scope.diagnostics.warnings.push("No index is kept; queries give the same results without it".to_owned());
        }),
        Ddl::Rename(steps) => rename::in_turn(steps, scope),
        Ddl::Swap(one, other) => rename::swap(one, other, scope),
        Ddl::CreateView(view) => views::create(view, scope, state).await,
        Ddl::DropView { names, if_exists } => views::drop_all(&names, if_exists, scope),
        Ddl::Truncate { table, partitions } => truncate(&table, partitions, scope).await,
    }?;
    core.blocking(|| core.collect_garbage());
    Ok(Done::default())
}

async fn truncate(table: &Name, partitions: Option<Vec<String>>, scope: &Scope) -> Result<()> {
    let (table, _lock) = scope.lock_table(table).await?;
    let empty = |edit: &mut TableEdit| {
        let Some(names) = &partitions else { return Ok(edit.truncate()?) };
        for name in names {
            edit.truncate_partition(named_partition(edit.table(), name)?.id)?;
        }
        forget_sources_if_empty(edit)
    };
    scope
        .core
        .freeing_space(|| scope.core.catalog.alter_table(&table, Origin::statement("TRUNCATE", &scope.user), empty))
}

/// With no row left, the table has had no source file either.
fn forget_sources_if_empty(edit: &mut TableEdit) -> Result<()> {
    if edit.table().files.iter().all(|file| file.dead.len() == file.contents.rows) {
        Ok(edit.truncate()?)
    } else {
        Ok(())
    }
}

/// For IF EXISTS and IF NOT EXISTS.
fn excusing(outcome: Result<()>, is_excused: bool, kinds: &[ErrorKind]) -> Result<()> {
    outcome.or_else(|error| if is_excused && kinds.contains(&error.kind()) { Ok(()) } else { Err(error) })
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        let rule = format!("it must have 1 to {MAX_NAME_BYTES} bytes and no control characters");
        return Err(Error::invalid(format!("Incorrect {what} name '{}': {rule}", name.escape_debug())));
    }
    Ok(())
}
