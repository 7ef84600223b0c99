//! SHOW GRANTS, USERS, ROLES and PRIVILEGES.

use std::collections::{BTreeMap, BTreeSet};

use wharf_catalog::{Grant, Objects, Principal, Privilege, Target};

use super::accounts::{quoted, resolve};
use super::login::BUILT_IN_ROLES;
use super::{Object, Rights};
use crate::error::Result;
use crate::listing::Cell::Text;
use crate::listing::{Columns, in_memory, text};
use crate::privileges::{ALL, EVERYWHERE, ON_THE_SYSTEM, possible_on, privilege_name};
use crate::session::Scope;
use crate::sql::{NamedTable, quote_name};

const GRANTS: Columns<String> = &[("Grants", Text(|line| text(line)))];
const USERS: Columns<String> = &[("User", Text(|user| text(user)))];
const ROLES: Columns<String> = &[
    ("Name", Text(|role| text(role))),
    ("Builtin", Text(|role| text(BUILT_IN_ROLES.iter().any(|(name, _)| name == role)))),
    ("Comment", Text(|_| text(""))),
];
const PRIVILEGES: Columns<(Privilege, &str, &str)> = &[
    ("Privilege", Text(|entry| text(entry.1))),
    ("Context", Text(|entry| text(if ON_THE_SYSTEM.contains(&entry.0) { "Server Admin" } else { "Databases,Tables" }))),
    ("Comment", Text(|entry| text(entry.2))),
];

/// Each row is a statement that would grant the same again.
pub(crate) fn show_grants(of: Option<Principal>, with_roles: bool, scope: &Scope) -> Result<NamedTable> {
    let (accounts, own) = (scope.core.catalog.accounts(), &scope.rights);
    let principal = of.unwrap_or_else(|| own.principal.clone());
    let is_own = principal == own.principal;
    let has_role = |name: &String| own.roles.contains(name);
    if !is_own && !matches!(&principal, Principal::Role(role) if has_role(role)) {
        own.require(&[Privilege::ManageAccounts], Object::System)?;
    }
    let principal = resolve(&principal, &accounts)?;
    let (account, effective) = (&accounts[&principal], Rights::of(principal.clone(), accounts.clone()));
    // As in MySQL, one's own include those of the active roles.
    let grants: Vec<_> =
        if is_own || with_roles { effective.grants.iter().collect() } else { account.grants.iter().collect() };
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    grants
        .iter()
        .for_each(|grant| _ = groups.entry((&grant.target, grant.may_pass_on)).or_default().insert(grant.privilege));

    let (to, heading) = match &principal {
        Principal::User { name, host } => {
            (format!("{}@{}", quote_name(name), quote_name(host)), format!("{name}@{host}"))
        }
        Principal::Role(name) => (format!("ROLE {}", quote_name(name)), name.clone()),
    };
    let has_global = groups.keys().any(|(target, _)| **target == EVERYWHERE);
    let mut lines = Vec::from_iter((!has_global).then(|| format!("GRANT USAGE ON *.* TO {to}")));
    for ((target, may_pass_on), privileges) in groups {
        let names = match privileges.len() == possible_on(target).len() && !privileges.contains(&Privilege::Usage) {
            true => "ALL PRIVILEGES".to_owned(),
            false => privileges.into_iter().map(privilege_name).collect::<Vec<_>>().join(", "),
        };
        let option = if may_pass_on { " WITH GRANT OPTION" } else { "" };
        lines.push(format!("GRANT {names} ON {} TO {to}{option}", level_sql(target)));
    }
    if !account.roles.is_empty() {
        let roles: Vec<_> = account.roles.iter().map(|role| format!("{}@`%`", quote_name(role))).collect();
        lines.push(format!("GRANT {} TO {to}", roles.join(",")));
    }
    Ok(NamedTable { column_spellings: vec![format!("Grants for {heading}")], ..in_memory(GRANTS, &lines)? })
}

fn level_sql(Target { database, objects }: &Target) -> String {
    let name = database.as_deref().map_or("*".to_owned(), quote_name);
    let databases = if database.is_some() { format!("DATABASE {name}") } else { "ALL DATABASES".to_owned() };
    match objects {
        Objects::All => format!("{name}.*"),
        Objects::Named(table) => format!("{name}.{}", quote_name(table)),
        Objects::Resource(name) => format!("RESOURCE {}", name.as_deref().map_or("*".to_owned(), quote_name)),
        Objects::Database => databases,
        Objects::Tables => format!("ALL TABLES IN {databases}"),
        Objects::Views => format!("ALL VIEWS IN {databases}"),
    }
}

pub(crate) fn show_users(scope: &Scope) -> Result<NamedTable> {
    let accounts = scope.core.catalog.accounts();
    let users = accounts.keys().filter(|principal| matches!(principal, Principal::User { .. }));
    in_memory(USERS, &users.map(quoted).collect::<Vec<_>>())
}

pub(crate) fn show_roles(scope: &Scope) -> Result<NamedTable> {
    let role = |principal: &Principal| if let Principal::Role(name) = principal { Some(name.clone()) } else { None };
    in_memory(ROLES, &scope.core.catalog.accounts().keys().filter_map(role).collect::<Vec<_>>())
}

pub(crate) fn show_privileges() -> Result<NamedTable> {
    in_memory(PRIVILEGES, &ALL)
}

pub(crate) struct Granted {
    pub grantee: String,
    pub grant: Grant,
}

/// The grants of the session's user, or of everyone if they manage accounts.
pub(crate) fn granted(scope: &Scope) -> Vec<Granted> {
    let (accounts, sees_all) =
        (scope.core.catalog.accounts(), scope.rights.allows(Privilege::ManageAccounts, Object::System));
    let shown = accounts.iter().filter(|(principal, _)| sees_all || **principal == scope.rights.principal);
    let listed = shown.flat_map(|(principal, account)| {
        let on_data = account.grants.iter().filter(|grant| grant.privilege != Privilege::Usage);
        on_data.map(move |grant| Granted { grantee: quoted(principal), grant: grant.clone() })
    });
    listed.collect()
}
