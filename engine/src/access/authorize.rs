//! What each kind of statement needs. The matches are exhaustive, so a new kind cannot go unchecked.

use wharf_catalog::Privilege::{self, *};

use super::Object;
use super::accounts::manages_others;
use crate::error::Result;
use crate::session::Scope;
use crate::sql::ast::{Alteration, ColumnDefinition, Ddl, ExportSource, History, Name, Parsed, Show, TableBody};
use crate::sql::is_information_schema;

/// Whoever can move a table to a name of their choice can read it there.
const TO_RENAME: &[Privilege] = &[Alter, Drop, Select];

pub(crate) fn authorize(parsed: &Parsed, scope: &Scope) -> Result<()> {
    let check = Check(scope);
    match parsed {
        Parsed::Explain { statement, .. } => authorize(statement, scope),
        Parsed::Insert(insert) => {
            check.named(if insert.overwrites { &[Insert, Delete] } else { &[Insert] }, &insert.table)
        }
        Parsed::Modify(modify) => match &modify.assignments {
            Some(_) => check.named(&[Update, Select], &modify.table),
            // A condition tells what the rows hold.
            None => {
                check.named(if modify.rest.trim().is_empty() { &[Delete] } else { &[Delete, Select] }, &modify.table)
            }
        },
        Parsed::Load(load) => load
            .descriptions
            .iter()
            .try_for_each(|description| check.named(&[Insert], &load.label.sibling(&description.table))),
        Parsed::LoadLocal(load) => check.named(&[Insert], &load.table),
        Parsed::CleanLabel { database, .. } => {
            scope.rights.require(&[Insert], Object::AllTables(&scope.database_name(database.clone())?))
        }
        Parsed::Export(export) => match &export.source {
            ExportSource::Table(export) => check.named(&[Export], &export.table),
            ExportSource::Outfile { .. } | ExportSource::Insert { .. } => Ok(()),
        },
        Parsed::Ddl(ddl) => check.ddl(ddl),
        Parsed::History(history) => check.history(history),
        Parsed::EnableFeature { table, .. } | Parsed::Compact { table, .. } => check.named(&[Alter], table),
        Parsed::Show { subject, .. } => check.show(subject),
        Parsed::Account(change) if manages_others(change, &scope.rights.principal) => check.system(ManageAccounts),
        Parsed::SetConfig(_) | Parsed::Backends { .. } | Parsed::Resource(..) => check.system(Operate),
        Parsed::Set(assignments) if assignments.iter().any(|assignment| assignment.is_global) => check.system(Operate),
        // These are checked once it is known whose job or session they mean.
        Parsed::CancelLoad { .. } | Parsed::AlterLoad { .. } | Parsed::CancelExport { .. } | Parsed::Kill { .. } => {
            Ok(())
        }
        Parsed::Query(_) | Parsed::Account(_) | Parsed::Set(_) | Parsed::Use(_) | Parsed::TransactionControl { .. } => {
            Ok(())
        }
    }
}

struct Check<'a>(&'a Scope);

impl Check<'_> {
    fn system(&self, privilege: Privilege) -> Result<()> {
        self.0.rights.require(&[privilege], Object::System)
    }

    fn named(&self, privileges: &[Privilege], name: &Name) -> Result<()> {
        let database = self.0.database_name(name.database.clone())?;
        self.0.rights.require(privileges, self.0.object(&database, &name.name))
    }

    fn sight(&self, name: &Name) -> Result<()> {
        let database = self.0.database_name(name.database.clone())?;
        if is_information_schema(&database) {
            Ok(())
        } else {
            self.0.rights.require_sight(self.0.object(&database, &name.name))
        }
    }

    /// For a view that need not exist.
    fn view(&self, privilege: Privilege, name: &Name) -> Result<()> {
        self.0.rights.require(&[privilege], Object::View(&self.0.database_name(name.database.clone())?, &name.name))
    }

    fn ddl(&self, ddl: &Ddl) -> Result<()> {
        let (rights, catalog) = (&self.0.rights, &self.0.core.catalog);
        let is_view = |name: &Name| {
            self.0
                .database_name(name.database.clone())
                .is_ok_and(|database| catalog.view(&database, &name.name).is_some())
        };
        match ddl {
            Ddl::CreateDatabase { .. } if rights.allows(CreateDatabase, Object::System) => Ok(()),
            Ddl::CreateDatabase { name, .. } => rights.require(&[Create], Object::Database(name)),
            Ddl::DropDatabase { name, .. } => rights.require(&[Drop], Object::Database(name)),
            Ddl::CreateTable { name, body: TableBody::Like(model), .. } => {
                self.named(&[Create], name).and(self.sight(model))
            }
            Ddl::CreateTable { name, .. } => self.named(&[Create], name),
            Ddl::DropTable { names, .. } => names.iter().try_for_each(|name| self.named(&[Drop], name)),
            Ddl::Truncate { table, .. } => self.named(&[Delete], table),
            Ddl::AlterTable { table, changes } => {
                let reads_rows = |change: &Alteration| {
                    matches!(change, Alteration::AddColumn(ColumnDefinition { generated: Some(_), .. }, _))
                };
                self.named(if changes.iter().any(reads_rows) { &[Alter, Select] } else { &[Alter] }, table)
            }
            Ddl::Index { table } => self.named(&[Alter], table),
            Ddl::CreateView(view) if view.may_replace && (view.must_exist || is_view(&view.name)) => {
                self.view(Alter, &view.name)
            }
            Ddl::CreateView(view) => self.view(CreateView, &view.name),
            Ddl::DropView { names, .. } => names.iter().try_for_each(|name| self.view(Drop, name)),
            Ddl::Rename(steps) => steps.iter().try_for_each(|(old, new)| {
                self.named(TO_RENAME, old)?;
                self.named(if is_view(old) { &[CreateView] } else { &[Create] }, &old.sibling(&new.name))
            }),
            Ddl::Swap(one, other) => self.named(TO_RENAME, one).and(self.named(TO_RENAME, &one.sibling(&other.name))),
        }
    }

    fn history(&self, history: &History) -> Result<()> {
        match history {
            // Its tables are checked once its label has led to them.
            History::Undo(_) => Ok(()),
            History::Restore(table, _) => self.named(&[Alter, Insert, Delete], table),
            History::Recover { table, new_name: None } => self.named(&[Create], table),
            History::Recover { table, new_name: Some(new) } => {
                self.named(TO_RENAME, table).and(self.named(&[Create], &table.sibling(new)))
            }
            History::CreateTag { table, .. } | History::DropTag { table, .. } | History::Vacuum { table, .. } => {
                self.named(&[Alter], table)
            }
        }
    }

    fn show(&self, subject: &Show) -> Result<()> {
        match subject {
            Show::Columns { table, .. }
            | Show::CreateTable(table)
            | Show::CreateView(table)
            | Show::Index(table)
            | Show::Partitions(table)
            | Show::History(table)
            | Show::Tags(table)
            | Show::Tablets { table, .. } => self.sight(table),
            Show::Config => self.system(Operate),
            Show::Users | Show::Roles => self.system(ManageAccounts),
            // These leave out the rows that the user may not see.
            Show::Databases
            | Show::CreateDatabase(_)
            | Show::Tables { .. }
            | Show::TableStatus(_)
            | Show::Exports { .. }
            | Show::Tablet(_)
            | Show::Replicas(_)
            | Show::ColumnChanges(_)
            | Show::StreamLoads(_)
            | Show::Transactions { .. }
            | Show::Loads { .. }
            | Show::LoadWarnings { .. }
            | Show::Grants { .. }
            | Show::Resources
            | Show::Processes { .. } => Ok(()),
            // These say nothing of anyone's data.
            Show::Variables { .. }
            | Show::Status
            | Show::Warnings { .. }
            | Show::Fixed(_)
            | Show::Functions { .. }
            | Show::Privileges
            | Show::Brokers
            | Show::Frontends
            | Show::Backends => Ok(()),
        }
    }
}
