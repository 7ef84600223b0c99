//! What one user may do, through their own grants and those of their roles.

use std::collections::BTreeSet;
use std::sync::Arc;

use wharf_catalog::{Accounts, Catalog, Grant, Job, Objects, Principal, Privilege, Target};

use super::login::{PUBLIC, find_user};
use crate::error::{Error, ErrorKind, Result};
use crate::privileges::{ON_THE_SYSTEM, privilege_name};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Object<'a> {
    System,
    Database(&'a str),
    AllTables(&'a str),
    /// The database, and the name in it.
    Table(&'a str, &'a str),
    View(&'a str, &'a str),
    Resource(&'a str),
}

#[derive(Clone, Debug)]
pub(crate) struct Rights {
    pub principal: Principal,
    pub roles: BTreeSet<String>,
    pub(super) grants: Vec<Grant>,
    accounts: Arc<Accounts>,
}

impl Rights {
    /// Those of the account that a login by this name from this address gets.
    pub fn of_login(catalog: &Catalog, user: &str, address: &str) -> Self {
        let accounts = catalog.accounts();
        let unknown = || Principal::User { name: user.to_owned(), host: address.to_owned() };
        Self::of(find_user(&accounts, user, address).map_or_else(unknown, |found| found.0.clone()), accounts)
    }

    /// An account that does not exist has none.
    pub fn of(principal: Principal, accounts: Arc<Accounts>) -> Self {
        let (mut roles, mut grants) = (BTreeSet::new(), Vec::new());
        let mut unread = Vec::from_iter(accounts.get(&principal));
        if !unread.is_empty() && matches!(principal, Principal::User { .. }) {
            unread.extend(accounts.get(&Principal::Role(PUBLIC.to_owned())));
        }
        while let Some(account) = unread.pop() {
            grants.extend(account.grants.iter().cloned());
            let new_roles = account.roles.iter().filter(|&role| roles.insert(role.clone()));
            unread.extend(new_roles.filter_map(|role| accounts.get(&Principal::Role(role.clone()))));
        }
        Self { principal, roles, grants, accounts }
    }

    /// The same user's, after whatever has been granted or revoked since.
    pub fn refreshed(self: &Arc<Self>, catalog: &Catalog) -> Arc<Self> {
        let accounts = catalog.accounts();
        if Arc::ptr_eq(&accounts, &self.accounts) {
            self.clone()
        } else {
            Arc::new(Self::of(self.principal.clone(), accounts))
        }
    }

    /// For a statement whose own privilege implies reading its table.
    pub fn with_select(&self, database: &str, table: &str) -> Self {
        let target = Target { database: Some(database.to_owned()), objects: Objects::Named(table.to_owned()) };
        let mut rights = self.clone();
        rights.grants.push(Grant { target, privilege: Privilege::Select, may_pass_on: false });
        rights
    }

    pub fn name(&self) -> &str {
        self.principal.name()
    }

    pub fn allows(&self, privilege: Privilege, object: Object<'_>) -> bool {
        self.grants.iter().any(|grant| grant.privilege == privilege && covers(&grant.target, object))
    }

    /// The refusal is the same whether or not the object exists.
    pub fn require(&self, privileges: &[Privilege], object: Object<'_>) -> Result<()> {
        let missing = privileges.iter().find(|&&privilege| !self.allows(privilege, object));
        missing.map_or(Ok(()), |&privilege| Err(self.refusal(privilege, object)))
    }

    /// Whether listings show it, which any privilege on it or on something in it is enough for.
    pub fn sees(&self, object: Object<'_>) -> bool {
        let on_data = |grant: &&Grant| {
            !matches!(grant.privilege, Privilege::CreateDatabase | Privilege::Usage)
                && !ON_THE_SYSTEM.contains(&grant.privilege)
        };
        self.grants.iter().filter(on_data).any(|Grant { target, .. }| match object {
            Object::Database(name) => target.database.as_ref().is_none_or(|database| database == name),
            _ => covers(target, object),
        })
    }

    pub fn uses_resource(&self, name: &str) -> bool {
        self.allows(Privilege::Usage, Object::Resource(name)) || self.allows(Privilege::Operate, Object::System)
    }

    pub fn require_sight(&self, object: Object<'_>) -> Result<()> {
        if self.sees(object) { Ok(()) } else { Err(self.refusal(Privilege::Select, object)) }
    }

    /// A receipt holds rows, so it is for whoever sent them and whoever may read them.
    pub fn sees_work(&self, user: &str, database: &str, tables: &[String]) -> bool {
        objects(database, tables)
            .all(|object| self.allows(Privilege::Select, object) || (user == self.name() && self.sees(object)))
            || (user == self.name() && tables.is_empty())
    }

    pub fn sees_job(&self, job: &Job) -> bool {
        self.sees_work(&job.user, &job.database, &job.tables)
    }

    /// Whether they may commit, cancel or change a job that needed `privilege`.
    pub fn steers_work(&self, privilege: Privilege, user: &str, database: &str, tables: &[String]) -> bool {
        let is_own = user == self.name();
        let may_run = |object| self.allows(privilege, object) && (is_own || self.allows(Privilege::Alter, object));
        (is_own && tables.is_empty())
            || objects(database, tables).all(may_run)
            || self.allows(Privilege::Operate, Object::System)
    }

    pub fn steers_job(&self, job: &Job) -> bool {
        self.steers_work(Privilege::Insert, &job.user, &job.database, &job.tables)
    }

    pub(super) fn may_pass_on(&self, privilege: Privilege, wanted: &Target, names_view: bool) -> bool {
        let includes = |held: &Target| {
            (held.database.is_none() || held.database == wanted.database)
                && match (&held.objects, &wanted.objects) {
                    (Objects::All, _) => true,
                    (Objects::Tables, Objects::Named(_)) => !names_view,
                    (Objects::Views, Objects::Named(_)) => names_view,
                    (held, wanted) => held == wanted,
                }
        };
        self.allows(Privilege::ManageAccounts, Object::System)
            || self
                .grants
                .iter()
                .any(|grant| grant.may_pass_on && grant.privilege == privilege && includes(&grant.target))
    }

    /// In MySQL's words, which tools look for.
    pub fn refusal(&self, privilege: Privilege, object: Object<'_>) -> Error {
        let (privilege, user) = (privilege_name(privilege), super::accounts::quoted(&self.principal));
        match object {
            Object::System => Error::new(
                ErrorKind::AccessDenied,
                format!("Access denied; you need the {privilege} privilege for this operation"),
            ),
            Object::Resource(name) => Error::new(
                ErrorKind::AccessDenied,
                format!("Access denied; you need the {privilege} privilege on the resource '{name}'"),
            ),
            Object::Database(name) | Object::AllTables(name) => Error::new(
                ErrorKind::DatabaseAccessDenied,
                format!("Access denied for user {user} to database '{name}'"),
            ),
            Object::Table(_, name) | Object::View(_, name) => Error::new(
                ErrorKind::TableAccessDenied,
                format!("{privilege} command denied to user {user} for table '{name}'"),
            ),
        }
    }
}

fn objects<'a>(database: &'a str, tables: &'a [String]) -> impl Iterator<Item = Object<'a>> {
    let named = tables.iter().map(move |table| Object::Table(database, table));
    named.chain(tables.is_empty().then_some(Object::AllTables(database)))
}

fn covers(target: &Target, object: Object<'_>) -> bool {
    if let Object::Resource(name) = object {
        return matches!(&target.objects, Objects::Resource(granted) if granted.as_ref().is_none_or(|it| it == name));
    }
    let (Object::Database(database)
    | Object::AllTables(database)
    | Object::Table(database, _)
    | Object::View(database, _)) = object
    else {
        return target.database.is_none() && target.objects == Objects::All;
    };
    target.database.as_ref().is_none_or(|granted| granted == database)
        && match (&target.objects, object) {
            (Objects::Named(granted), Object::Table(_, name) | Object::View(_, name)) => granted == name,
            (Objects::All, _)
            | (Objects::Database, Object::Database(_))
            | (Objects::Tables, Object::AllTables(_) | Object::Table(..))
            | (Objects::Views, Object::View(..)) => true,
            _ => false,
        }
}
