//! CREATE, ALTER and DROP of users and roles, GRANT and REVOKE. Each changes all of its accounts or none.

use std::collections::BTreeSet;
use std::sync::Arc;

use wharf_catalog::{Account, Accounts, Grant, Objects, Principal, Privilege, Target};

use super::login::{BUILT_IN_ROLES, LOCALHOST, PUBLIC, hashes, root};
use super::{Object, Rights};
use crate::ddl::check_name;
use crate::error::{Error, ErrorKind, Result};
use crate::privileges::{EVERYWHERE, ON_THE_SYSTEM, possible_on, privilege_name};
use crate::session::Scope;
use crate::sql::ast::{AccountChange, Level, Named, Privileges, UserOptions};

pub(crate) fn run(change: AccountChange, scope: &Scope) -> Result<()> {
    let core = &scope.core;
    core.blocking(|| core.catalog.change_accounts(|accounts| apply(change, accounts, scope)))?;
    let accounts = core.catalog.accounts();
    core.sessions.close_unless(|principal| accounts.contains_key(principal));
    Ok(())
}

/// Whether the statement needs the right to manage accounts. A GRANT is checked privilege by privilege.
pub(super) fn manages_others(change: &AccountChange, own: &Principal) -> bool {
    match change {
        AccountChange::Alter { user, options, .. } => {
            user.as_ref().is_some_and(|user| user != own) || options.is_locked.is_some() || !options.roles.is_empty()
        }
        AccountChange::ChooseRoles { of, .. } => of.iter().any(|user| user != own),
        AccountChange::Privileges { .. } => false,
        _ => true,
    }
}

fn apply(change: AccountChange, accounts: &mut Accounts, scope: &Scope) -> Result<()> {
    let own = &scope.rights.principal;
    match change {
        AccountChange::Create { accounts: new, if_not_exists } => {
            for (principal, options) in new {
                check_principal(&principal)?;
                if !accounts.contains_key(&principal) {
                    accounts.insert(principal.clone(), Account::default());
                    set_options(&principal, options, accounts)?;
                } else if !if_not_exists {
                    return Err(failure(&principal, "already exists"));
                }
            }
        }
        AccountChange::Alter { user, options, if_exists } => {
            let user = user.unwrap_or_else(|| own.clone());
            if user == root() && (*own != root() || options.is_locked == Some(true)) {
                return Err(failure(&user, "cannot be locked, and only root can alter it"));
            }
            if !if_exists || accounts.contains_key(&user) {
                set_options(&user, options, accounts)?;
            }
        }
        AccountChange::Drop { principals, if_exists } => {
            for principal in principals {
                if is_built_in(&principal) || principal == Principal::Role(PUBLIC.to_owned()) {
                    return Err(failure(&principal, "is built in, and cannot be dropped"));
                }
                if accounts.remove(&principal).is_none() && !if_exists {
                    return Err(failure(&principal, "does not exist"));
                }
                if let Principal::Role(role) = &principal {
                    accounts.values_mut().for_each(|account| _ = account.roles.remove(role));
                }
            }
        }
        AccountChange::Privileges { is_grant, privileges, levels, may_pass_on, of } => {
            for level in levels {
                let grants = grants_on(level, &privileges, may_pass_on, scope)?;
                // A misspelt table would go unnoticed, unless the grant is for one that is still to come.
                if let Some(grant) = grants.last().filter(|_| is_grant && !grants.iter().any(is_to_create)) {
                    check_exists(&grant.target, scope)?;
                }
                for principal in &of {
                    change_grants(&resolve(principal, accounts)?, &grants, is_grant, accounts)?;
                }
            }
        }
        AccountChange::Roles { is_grant, roles, of } => {
            for (role, principal) in roles.iter().flat_map(|role| of.iter().map(move |principal| (role, principal))) {
                let principal = resolve(principal, accounts)?;
                if is_grant {
                    grant_role(role, &principal, accounts)?;
                } else if !changeable(&principal, accounts)?.roles.remove(role) {
                    return Err(failure(&principal, &format!("has not been granted the role '{role}'")));
                }
            }
        }
        AccountChange::RevokeEverything(principals) => {
            for principal in principals {
                changeable(&resolve(&principal, accounts)?, accounts)?.grants.clear();
            }
        }
        AccountChange::ChooseRoles { roles, of } => {
            for user in of.iter().chain(of.is_empty().then_some(own)) {
                let held = &accounts.get(user).ok_or_else(|| failure(user, "does not exist"))?.roles;
                if roles.as_ref().is_some_and(|roles| BTreeSet::from_iter(roles.iter().cloned()) != *held) {
                    let refusal = "Choosing among a user's roles is not supported: all that are granted are active";
                    return Err(Error::unsupported(refusal));
                }
            }
        }
    }
    Ok(())
}

fn check_principal(principal: &Principal) -> Result<()> {
    let (name, host) = match principal {
        Principal::Role(name) => return check_name("role", name),
        Principal::User { name, host } => (name, host),
    };
    check_name("user", name)?;
    if name.contains(':') || (name == "root" && *principal != root()) {
        return Err(Error::invalid("A user's name cannot hold ':', and root has one account for every host"));
    }
    let is_address = |character: char| {
        character.is_ascii_digit()
            || ".:%_".contains(character)
            || (host.contains(':') && character.is_ascii_hexdigit())
    };
    if host != LOCALHOST && (host.is_empty() || !host.chars().all(is_address)) {
        return Err(Error::unsupported(format!(
            "The host '{host}' is not supported; give localhost, or an IP address in which % stands for any part"
        )));
    }
    Ok(())
}

fn set_options(user: &Principal, options: UserOptions, accounts: &mut Accounts) -> Result<()> {
    let account = accounts.get_mut(user).ok_or_else(|| failure(user, "does not exist"))?;
    if let Some(password) = options.password {
        account.password = hashes(&password);
    }
    account.is_locked = options.is_locked.unwrap_or(account.is_locked);
    options.roles.iter().try_for_each(|role| grant_role(role, user, accounts))
}

fn grant_role(role: &str, to: &Principal, accounts: &mut Accounts) -> Result<()> {
    let granted = Principal::Role(role.to_owned());
    if !accounts.contains_key(&granted) {
        return Err(failure(&granted, "does not exist"));
    }
    if let Principal::Role(receiver) = to
        && (receiver == role || Rights::of(granted, Arc::new(accounts.clone())).roles.contains(receiver))
    {
        return Err(failure(to, "cannot be granted to itself, not even through other roles"));
    }
    changeable(to, accounts)?.roles.insert(role.to_owned());
    Ok(())
}

/// The grants that a statement means. The session's user must be able to pass each on.
fn grants_on(level: Level, privileges: &Privileges, may_pass_on: bool, scope: &Scope) -> Result<Vec<Grant>> {
    let (target, possible) = match level {
        Level::System => (EVERYWHERE, ON_THE_SYSTEM.to_vec()),
        Level::Catalog => (EVERYWHERE, vec![Privilege::CreateDatabase]),
        Level::Within(named, objects) => {
            let database = match named {
                Named::Every => None,
                Named::Current => Some(scope.database_name(None)?),
                Named::Database(name) => Some(name),
            };
            let target = Target { database, objects };
            (target.clone(), possible_on(&target))
        }
    };
    let grant = |&privilege: &Privilege| {
        if !possible.contains(&privilege) {
            return Err(Error::invalid(format!("{} cannot be granted at this level", privilege_name(privilege))));
        }
        // What is created is in the database, and not the database itself.
        let creates = target.objects == Objects::Database && privilege != Privilege::Drop;
        let target = if creates { Target { objects: Objects::All, ..target.clone() } } else { target.clone() };
        let names_view = matches!((&target.database, &target.objects), (Some(database), Objects::Named(name))
            if scope.core.catalog.view(database, name).is_some());
        match scope.rights.may_pass_on(privilege, &target, names_view) {
            true => Ok(Grant { target, may_pass_on, privilege }),
            false => Err(scope.rights.refusal(Privilege::ManageAccounts, Object::System)),
        }
    };
    match privileges {
        Privileges::All => possible.iter().map(grant).collect(),
        // Otherwise anyone could learn which accounts exist.
        Privileges::Listed(none) if none.is_empty() => {
            scope.rights.require(&[Privilege::ManageAccounts], Object::System).map(|()| Vec::new())
        }
        Privileges::Listed(listed) => listed.iter().map(grant).collect(),
    }
}

fn is_to_create(grant: &Grant) -> bool {
    matches!(grant.privilege, Privilege::Create | Privilege::CreateView)
}

fn check_exists(target: &Target, scope: &Scope) -> Result<()> {
    let catalog = &scope.core.catalog;
    match (&target.database, &target.objects) {
        (Some(database), Objects::Named(name)) if catalog.view(database, name).is_none() => {
            Ok(catalog.table(database, name).map(drop)?)
        }
        _ => Ok(()),
    }
}

fn change_grants(principal: &Principal, grants: &[Grant], is_grant: bool, accounts: &mut Accounts) -> Result<()> {
    let (held, mut has_held) = (&mut changeable(principal, accounts)?.grants, grants.is_empty());
    for grant in grants {
        let [could_pass_on, could_not] =
            [true, false].map(|may_pass_on| held.remove(&Grant { may_pass_on, ..grant.clone() }));
        has_held |= could_pass_on || could_not;
        if is_grant {
            held.insert(Grant { may_pass_on: grant.may_pass_on || could_pass_on, ..grant.clone() });
        }
    }
    match is_grant || has_held {
        true => Ok(()),
        false => Err(failure(principal, "has no such grant at this level; SHOW GRANTS lists those it has")),
    }
}

/// MySQL writes a role as it does a user.
pub(super) fn resolve(principal: &Principal, accounts: &Accounts) -> Result<Principal> {
    let role = match principal {
        Principal::User { name, host } if host == "%" => Some(Principal::Role(name.clone())),
        _ => None,
    };
    let found = [principal.clone()].into_iter().chain(role).find(|candidate| accounts.contains_key(candidate));
    found.ok_or_else(|| failure(principal, "does not exist"))
}

fn changeable<'a>(principal: &Principal, accounts: &'a mut Accounts) -> Result<&'a mut Account> {
    if is_built_in(principal) {
        return Err(failure(principal, "is built in, and its rights cannot be changed"));
    }
    accounts.get_mut(principal).ok_or_else(|| failure(principal, "does not exist"))
}

fn is_built_in(principal: &Principal) -> bool {
    match principal {
        Principal::Role(role) => role != PUBLIC && BUILT_IN_ROLES.iter().any(|(name, _)| name == role),
        user => *user == root(),
    }
}

pub(super) fn quoted(principal: &Principal) -> String {
    match principal {
        Principal::User { name, host } => format!("'{name}'@'{host}'"),
        Principal::Role(name) => format!("'{name}'"),
    }
}

fn failure(principal: &Principal, problem: &str) -> Error {
    let kind = if let Principal::Role(_) = principal { "Role" } else { "User" };
    Error::new(ErrorKind::Account, format!("{kind} {} {problem}", quoted(principal)))
}
