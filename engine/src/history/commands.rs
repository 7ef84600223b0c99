//! UNDO LOAD, RESTORE, RECOVER and tags.

use std::fmt;
use std::sync::Arc;

use wharf_catalog::{Table, Version};

use super::undo::undo;
use super::vacuum::Vacuum;
use super::version_at;
use crate::access::Rights;
use crate::command::{self, Command, Running};
use crate::ddl::check_name;
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::PlannedQuery;
use crate::sql::ast::History;
use crate::table::history;

#[derive(Clone, Debug)]
enum Action {
    Undo { database: String, label: String, rights: Arc<Rights> },
    Restore { table: Arc<Table>, version: Version, user: String },
    Recover { database: String, name: String, new_name: String },
    CreateTag { table: Arc<Table>, name: String, version: Version, if_not_exists: bool },
    DropTag { table: Arc<Table>, name: String, if_exists: bool },
}

pub(crate) fn plan(statement: History, scope: &Scope) -> Result<PlannedQuery> {
    let user = scope.user.clone();
    let action = match statement {
        History::Vacuum { table, is_dry_run } => {
            return Ok(PlannedQuery {
                plan: command::plan(Vacuum::new(&*scope.table(&table)?, is_dry_run))?,
                labels: Vacuum::labels(),
            });
        }
        History::Undo(label) => {
            Action::Undo { database: scope.database(label.database)?, label: label.name, rights: scope.rights.clone() }
        }
        History::Restore(table, moment) => {
            let table = scope.table(&table)?;
            Action::Restore { version: version_at(&table, &moment, scope)?, table, user }
        }
        History::Recover { table, new_name } => {
            let new_name = new_name.unwrap_or_else(|| table.name.clone());
            check_name("table", &new_name)?;
            Action::Recover { database: scope.database(table.database)?, name: table.name, new_name }
        }
        History::CreateTag { table, name, if_not_exists, moment } => {
            check_name("tag", &name)?;
            if name.parse::<i64>().is_ok() || name.starts_with('@') {
                return Err(Error::invalid(format!(
                    "A tag cannot be named '{name}', which would be read as a version or a variable"
                )));
            }
            let table = scope.table(&table)?;
            let version = moment.map_or(Ok(table.version), |moment| version_at(&table, &moment, scope))?;
            Action::CreateTag { table, name, version, if_not_exists }
        }
        History::DropTag { table, name, if_exists } => Action::DropTag { table: scope.table(&table)?, name, if_exists },
    };
    Ok(PlannedQuery { plan: command::plan(action)?, labels: Vec::new() })
}

impl Action {
    async fn perform(self, core: Arc<Core>) -> Result<()> {
        let catalog = &core.catalog;
        match self {
            Self::Undo { database, label, rights } => undo(&core, &database, &label, &rights).await,
            Self::Restore { table, version, user } => history::restore(&core.warehouse, &table, version, &user).await,
            Self::Recover { database, name, new_name } => {
                Ok(core.blocking(|| catalog.recover_table(&database, &name, &new_name))?)
            }
            Self::CreateTag { table, name, version, if_not_exists } => {
                match core.blocking(|| catalog.create_tag(&table, &name, version))? || if_not_exists {
                    true => Ok(()),
                    false => Err(Error::invalid(format!("Table {} already has the tag '{name}'", table.name))),
                }
            }
            Self::DropTag { table, name, if_exists } => {
                match core.blocking(|| catalog.drop_tag(table.id, &name))? || if_exists {
                    true => Ok(()),
                    false => Err(Error::invalid(format!("Table {} has no tag '{name}'", table.name))),
                }
            }
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undo { database, label, .. } => write!(f, "label={database}.{label}"),
            Self::Restore { table, version, .. } => {
                write!(f, "table={}.{}, version={version}", table.database, table.name)
            }
            Self::Recover { database, name, new_name } => write!(f, "table={database}.{name}, as={new_name}"),
            Self::CreateTag { table, name, version, .. } => {
                write!(f, "table={}.{}, tag={name}, version={version}", table.database, table.name)
            }
            Self::DropTag { table, name, .. } => write!(f, "table={}.{}, tag={name}", table.database, table.name),
        }
    }
}

impl Command for Action {
    fn name(&self) -> &'static str {
        match self {
            Self::Undo { .. } => "UndoLoad",
            Self::Restore { .. } => "RestoreTable",
            Self::Recover { .. } => "RecoverTable",
            Self::CreateTag { .. } => "CreateTag",
            Self::DropTag { .. } => "DropTag",
        }
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            // A task of its own, so that it still ends cleanly if this future is dropped.
            core.spawn(self.clone().perform(core.clone())).await?.map(|()| None)
        })
    }
}
