//! Users, roles, GRANT and REVOKE, in the spellings of MySQL, StarRocks and Doris.

use sqlparser::tokenizer::Token;
use wharf_catalog::{Objects, Principal};

use super::{DEFAULT_CATALOG, refuse, refuse_any};
use crate::error::{Error, Result};
use crate::privileges::privileges_named;
use crate::sql::ast::{AccountChange, Level, Named, Parsed, Privileges, UserOptions};
use crate::sql::cursor::{Cursor, is_word};

const ANY_HOST: &str = "%";
const CATALOGS: [&str; 3] = [DEFAULT_CATALOG, "internal", "*"];

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let forms = [
        "CREATE USER",
        "CREATE ROLE",
        "ALTER USER",
        "DROP USER",
        "DROP ROLE",
        "SET PASSWORD",
        "SET DEFAULT ROLE",
        "SET ROLE",
        "GRANT",
        "REVOKE",
        "FLUSH PRIVILEGES",
    ];
    let Some(form) = cursor.take_any(&forms) else { return Ok(None) };
    let role_principal = |cursor: &mut Cursor| role(cursor).map(Principal::Role);
    Ok(Some(Parsed::Account(match form {
        "CREATE USER" => {
            AccountChange::Create { if_not_exists: cursor.take("IF NOT EXISTS"), accounts: new_users(cursor)? }
        }
        "CREATE ROLE" => AccountChange::Create {
            if_not_exists: cursor.take("IF NOT EXISTS"),
            accounts: cursor.list(|cursor| Ok((role_principal(cursor)?, UserOptions::default())))?,
        },
        "ALTER USER" => {
            let (if_exists, user) = (cursor.take("IF EXISTS"), user_or_own(cursor)?);
            if cursor.take("DEFAULT ROLE") {
                AccountChange::ChooseRoles { roles: chosen_roles(cursor)?, of: Vec::from_iter(user) }
            } else {
                let password = identification(cursor)?;
                AccountChange::Alter { user, options: UserOptions { password, ..shared_options(cursor)? }, if_exists }
            }
        }
        "DROP USER" => AccountChange::Drop { if_exists: cursor.take("IF EXISTS"), principals: cursor.list(user)? },
        "DROP ROLE" => {
            AccountChange::Drop { if_exists: cursor.take("IF EXISTS"), principals: cursor.list(role_principal)? }
        }
        "SET PASSWORD" => set_password(cursor)?,
        "SET DEFAULT ROLE" => {
            let roles = chosen_roles(cursor)?;
            cursor.expect("TO")?;
            AccountChange::ChooseRoles { roles, of: cursor.list(user)? }
        }
        "SET ROLE" => AccountChange::ChooseRoles { roles: chosen_roles(cursor)?, of: Vec::new() },
        // Every change already holds.
        "FLUSH PRIVILEGES" => return Ok(Some(Parsed::Set(Vec::new()))),
        _ => grant_or_revoke(cursor, form == "GRANT")?,
    })))
}

/// `name[@host]`, each part bare or quoted. The `@` joins whichever bare word it touches.
pub(super) fn user(cursor: &mut Cursor) -> Result<Principal> {
    let part = |cursor: &mut Cursor| if cursor.sees_string() { cursor.string() } else { cursor.name() };
    let is_bare = |cursor: &Cursor| matches!(cursor.peek(0), Token::Word(word) if word.quote_style.is_none());
    let (was_bare, mut name) = (is_bare(cursor), part(cursor)?);
    let host = match name.find('@').filter(|_| was_bare) {
        Some(at) => Some(name.split_off(at)),
        None if cursor.take_token(Token::AtSign) => Some("@".to_owned()),
        None if is_bare(cursor) && cursor.peek(0).to_string().starts_with('@') => Some(cursor.name()?),
        None => None,
    };
    let host = match host.as_deref() {
        None => ANY_HOST.to_owned(),
        Some("@") => part(cursor)?,
        Some(joined) => joined[1..].to_owned(),
    };
    Ok(Principal::User { name, host: host.to_ascii_lowercase() })
}

/// None for the session's user.
pub(super) fn user_or_own(cursor: &mut Cursor) -> Result<Option<Principal>> {
    let is_call = *cursor.peek(1) == Token::LParen;
    if !(cursor.take("CURRENT_USER") || (is_call && cursor.take("USER"))) {
        return user(cursor).map(Some);
    }
    if is_call {
        cursor.optional_items(|cursor| cursor.expect_token(Token::RParen))?;
    }
    Ok(None)
}

pub(super) fn role(cursor: &mut Cursor) -> Result<String> {
    match user(cursor)? {
        Principal::User { name, host } if host == ANY_HOST => Ok(name),
        _ => Err(refuse("A role with a host")),
    }
}

fn grantee(cursor: &mut Cursor) -> Result<Principal> {
    let is_followed = !matches!(cursor.peek(1), Token::EOF | Token::Comma | Token::AtSign);
    match is_followed.then(|| cursor.take_any(&["ROLE", "USER"])).flatten() {
        Some("ROLE") => role(cursor).map(Principal::Role),
        _ => user(cursor),
    }
}

fn chosen_roles(cursor: &mut Cursor) -> Result<Option<Vec<String>>> {
    refuse_any(cursor, "Choosing roles with ", &["ALL EXCEPT"])?;
    match cursor.take_any(&["ALL", "DEFAULT", "NONE"]) {
        Some(word) => Ok((word == "NONE").then(Vec::new)),
        None => cursor.list(role).map(Some),
    }
}

fn new_users(cursor: &mut Cursor) -> Result<Vec<(Principal, UserOptions)>> {
    let users = cursor.list(|cursor| Ok((user(cursor)?, identification(cursor)?)))?;
    let roles = if cursor.take("DEFAULT ROLE") { cursor.list(role)? } else { Vec::new() };
    let shared = UserOptions { roles, ..shared_options(cursor)? };
    Ok(users.into_iter().map(|(user, password)| (user, UserOptions { password, ..shared.clone() })).collect())
}

fn identification(cursor: &mut Cursor) -> Result<Option<String>> {
    if !cursor.take("IDENTIFIED") {
        return Ok(None);
    }
    if cursor.take("WITH") {
        let method = cursor.value()?.to_lowercase();
        if !["mysql_native_password", "caching_sha2_password"].contains(&method.as_str()) {
            return Err(refuse("An authentication method other than mysql_native_password and caching_sha2_password"));
        }
    }
    if cursor.sees("BY PASSWORD") || cursor.sees("AS") {
        return Err(hashed_password());
    }
    if cursor.take("BY") { password(cursor).map(Some) } else { Ok(Some(String::new())) }
}

/// The error does not repeat what stood there.
fn password(cursor: &mut Cursor) -> Result<String> {
    cursor.string().map_err(|_| Error::syntax("You have an error in your SQL syntax. Expected: a password in quotes"))
}

fn hashed_password() -> Error {
    Error::unsupported("A password's hash is not supported, since each login method needs its own; give the password")
}

fn shared_options(cursor: &mut Cursor) -> Result<UserOptions> {
    let mut options = UserOptions::default();
    while let Some(phrase) =
        cursor.take_any(&["ACCOUNT LOCK", "ACCOUNT UNLOCK", "PASSWORD EXPIRE NEVER", "REQUIRE NONE"])
    {
        options.is_locked = phrase.strip_prefix("ACCOUNT ").map(|state| state == "LOCK").or(options.is_locked);
    }
    let others = ["REQUIRE", "PASSWORD", "WITH", "COMMENT", "PROPERTIES", "SET PROPERTIES", "FAILED_LOGIN_ATTEMPTS"];
    refuse_any(cursor, "For a user, ", &others).map(|()| options)
}

fn set_password(cursor: &mut Cursor) -> Result<AccountChange> {
    let user = if cursor.take("FOR") { user_or_own(cursor)? } else { None };
    cursor.expect_token(Token::Eq)?;
    let is_wrapped = cursor.take("PASSWORD") && cursor.take_token(Token::LParen);
    let password = password(cursor)?;
    if is_wrapped {
        cursor.expect_token(Token::RParen)?;
    } else if password.len() == 41 && password.starts_with('*') {
        return Err(hashed_password());
    }
    Ok(AccountChange::Alter {
        user,
        options: UserOptions { password: Some(password), ..Default::default() },
        if_exists: false,
    })
}

/// Looking further ahead takes ever longer, and a list of every privilege is far shorter.
const MAX_PRIVILEGE_TOKENS: usize = 1000;

fn grant_or_revoke(cursor: &mut Cursor, is_grant: bool) -> Result<AccountChange> {
    let preposition = if is_grant { "TO" } else { "FROM" };
    let grantees = |cursor: &mut Cursor| cursor.expect(preposition).and_then(|()| cursor.list(grantee));
    let mut ahead = (0..MAX_PRIVILEGE_TOKENS)
        .map(|ahead| cursor.peek(ahead))
        .take_while(|token| **token != Token::EOF && !is_word(token, preposition));
    if !ahead.any(|token| is_word(token, "ON")) {
        if !is_grant && cursor.take_any(&["ALL PRIVILEGES", "ALL"]).is_some() {
            cursor.take_token(Token::Comma);
            cursor.take("GRANT OPTION");
            return Ok(AccountChange::RevokeEverything(grantees(cursor)?));
        }
        let (roles, of) = (cursor.list(role)?, grantees(cursor)?);
        refuse_any(cursor, "", &["WITH ADMIN OPTION"])?;
        return Ok(AccountChange::Roles { is_grant, roles, of });
    }
    if cursor.take_any(&["USAGE ON RESOURCE", "USAGE_PRIV ON RESOURCE"]).is_some() {
        let level = |cursor: &mut Cursor| {
            let name = if cursor.take_token(Token::Mul) { None } else { Some(cursor.value()?) };
            Ok(Level::Within(Named::Every, Objects::Resource(name.filter(|name| name != "%"))))
        };
        let (levels, of) = (cursor.list(level)?, grantees(cursor)?);
        let may_pass_on = is_grant && cursor.take("WITH GRANT OPTION");
        return Ok(AccountChange::Privileges { is_grant, privileges: Privileges::All, levels, may_pass_on, of });
    }
    let privileges = match cursor.take_any(&["ALL PRIVILEGES", "ALL", "ADMIN_PRIV"]) {
        Some(_) => Privileges::All,
        None => Privileges::Listed(cursor.list(privilege)?.concat()),
    };
    cursor.expect("ON")?;
    let (levels, of) = (levels(cursor)?, grantees(cursor)?);
    refuse_any(cursor, "GRANT with ", &["IDENTIFIED"])?;
    Ok(AccountChange::Privileges {
        is_grant,
        privileges,
        levels,
        may_pass_on: is_grant && cursor.take("WITH GRANT OPTION"),
        of,
    })
}

fn privilege(cursor: &mut Cursor) -> Result<Vec<wharf_catalog::Privilege>> {
    let mut words = vec![cursor.name()?];
    while matches!(cursor.peek(0), Token::Word(_)) && !cursor.sees("ON") {
        words.push(cursor.name()?);
    }
    if *cursor.peek(0) == Token::LParen {
        return Err(Error::unsupported("A privilege on columns is not supported; grant it on a view of them"));
    }
    let name = words.join(" ").to_uppercase();
    privileges_named(&name).ok_or_else(|| refuse(&format!("The privilege {name}")))
}

fn levels(cursor: &mut Cursor) -> Result<Vec<Level>> {
    if *cursor.peek(1) == Token::Period {
        return cursor.list(path_level);
    }
    refuse_any(cursor, "A privilege other than USAGE on a ", &["RESOURCE"])?;
    let others = ["FUNCTION", "GLOBAL FUNCTION", "PROCEDURE", "MATERIALIZED VIEW", "STORAGE VOLUME", "USER"];
    refuse_any(cursor, "A privilege on a ", &others)?;
    let forms = [
        "SYSTEM",
        "CATALOG",
        "ALL CATALOGS",
        "ALL DATABASES",
        "DATABASE",
        "ALL TABLES IN",
        "ALL VIEWS IN",
        "TABLE",
        "VIEW",
    ];
    let database = |cursor: &mut Cursor| cursor.value().map(Named::Database);
    Ok(match cursor.take_any(&forms) {
        Some("SYSTEM") => vec![Level::System],
        Some("CATALOG") => super::catalog_name(cursor).map(|()| vec![Level::Catalog])?,
        Some("ALL CATALOGS") => vec![Level::Catalog],
        Some("ALL DATABASES") => vec![Level::Within(Named::Every, Objects::Database)],
        Some("DATABASE") => cursor.list(|cursor| Ok(Level::Within(database(cursor)?, Objects::Database)))?,
        Some(form @ ("ALL TABLES IN" | "ALL VIEWS IN")) => {
            let named = match cursor.take("ALL DATABASES") {
                true => Named::Every,
                false => cursor.expect("DATABASE").and_then(|()| database(cursor))?,
            };
            vec![Level::Within(named, if form == "ALL TABLES IN" { Objects::Tables } else { Objects::Views })]
        }
        _ => cursor.list(path_level)?,
    })
}

/// `[[catalog.]database.]table`, where a `*` stands for any.
fn path_level(cursor: &mut Cursor) -> Result<Level> {
    let mut path = Vec::new();
    while path.is_empty() || cursor.take_token(Token::Period) {
        path.push(if cursor.take_token(Token::Mul) { None } else { Some(cursor.name()?) });
    }
    if path.len() == 3 && CATALOGS.contains(&path[0].as_deref().unwrap_or("*")) {
        path.remove(0);
    }
    let objects = path.pop().flatten().map_or(Objects::All, Objects::Named);
    match (path.as_slice(), objects) {
        ([], objects) => Ok(Level::Within(Named::Current, objects)),
        ([Some(database)], objects) => Ok(Level::Within(Named::Database(database.clone()), objects)),
        ([None], Objects::All) => Ok(Level::Within(Named::Every, Objects::All)),
        _ => Err(Error::invalid("A privilege is granted on *.*, on database.* or on database.table")),
    }
}
