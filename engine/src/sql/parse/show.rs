//! SHOW and DESCRIBE. What follows the subject becomes a query over its rows.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, OrderBy, OrderByExpr, OrderByKind, Query, SetExpr, Value, visit_expressions_mut,
};
use sqlparser::tokenizer::Token;
use wharf_catalog::Principal;

use super::load::{label_pattern, state_named};
use super::{
    account, catalog_name, database_name, from_database, partition_names, qualified_name, refuse, refuse_temporary,
};
use crate::error::{Error, Result};
use crate::sql::ast::{FixedListing, JobScope, LISTING, Name, Parsed, Show};
use crate::sql::cursor::Cursor;
use crate::sql::{quote_name, quote_text};

/// Each with what may follow SHOW, and the column that LIKE tests.
const FIXED_LISTINGS: [(FixedListing, &[&str], &str); 9] = [
    (FixedListing::Catalogs, &["CATALOGS"], "catalog"),
    (FixedListing::CharacterSets, &["CHARSET", "CHARACTER SET", "CHAR SET"], "charset"),
    (FixedListing::Collations, &["COLLATION"], "collation"),
    (FixedListing::Engines, &["ENGINES", "STORAGE ENGINES"], "engine"),
    (FixedListing::Events, &["EVENTS"], "name"),
    (FixedListing::Routines, &["FUNCTION STATUS", "PROCEDURE STATUS"], "name"),
    (FixedListing::MaterializedViews, &["MATERIALIZED VIEWS"], "name"),
    (FixedListing::Plugins, &["PLUGINS"], "name"),
    (FixedListing::Triggers, &["TRIGGERS"], "table"),
];

pub(super) fn describe(cursor: &mut Cursor) -> Result<Parsed> {
    if matches!(cursor.peek(1), Token::Word(_)) && !cursor.sees("HISTORY ALL") && cursor.take("HISTORY") {
        return Ok(Parsed::Show { subject: Show::History(qualified_name(cursor)?), view: view(cursor, None)? });
    }
    let table = qualified_name(cursor)?;
    // ALL adds a table's rollups, and none is ever built.
    cursor.take("ALL");
    Ok(Parsed::Show { subject: Show::Columns { table, full: false }, view: view(cursor, None)? })
}

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    if cursor.take_any(&["ADMIN SHOW FRONTEND CONFIG", "SHOW FRONTEND CONFIG"]).is_some() {
        return Ok(Some(Parsed::Show { subject: Show::Config, view: view(cursor, Some("key"))? }));
    }
    if !cursor.take("SHOW") {
        return Ok(None);
    }
    if cursor.take("LOAD") {
        return loads(cursor).map(Some);
    }
    refuse_temporary(cursor)?;
    let full = cursor.take("FULL");
    let scope = cursor.take_any(&["GLOBAL", "SESSION", "LOCAL"]);
    let (subject, like_column) = if cursor.take_any(&["DATABASES", "SCHEMAS"]).is_some() {
        if cursor.take_any(&["FROM", "IN"]).is_some() {
            catalog_name(cursor)?;
        }
        (Show::Databases, Some("database"))
    } else if let Some((listing, _, like_column)) =
        FIXED_LISTINGS.into_iter().find(|(_, phrases, _)| cursor.take_any(phrases).is_some())
    {
        from_database(cursor)?;
        (Show::Fixed(listing), Some(like_column))
    } else if cursor.take("TABLE STATUS") {
        (Show::TableStatus(from_database(cursor)?), Some("name"))
    } else if cursor.take_any(&["INDEX", "INDEXES", "KEYS", "KEY"]).is_some() {
        cursor.take_any(&["FROM", "IN"]).ok_or_else(|| cursor.expected("FROM"))?;
        (Show::Index(table_in_database(cursor)?), None)
    } else if cursor.take("CREATE VIEW") {
        (Show::CreateView(qualified_name(cursor)?), None)
    } else if cursor.take("STATUS") {
        (Show::Status, Some("variable_name"))
    } else if cursor.take("PROCESSLIST") {
        (Show::Processes { full }, None)
    } else if cursor.take("GRANTS") {
        (grants(cursor)?, None)
    } else if cursor.take("USERS") {
        (Show::Users, None)
    } else if cursor.take("ROLES") {
        (Show::Roles, None)
    } else if cursor.take("PRIVILEGES") {
        (Show::Privileges, None)
    } else if cursor.take("COUNT") {
        cursor.items(|cursor| cursor.expect_token(Token::Mul))?;
        let variable =
            if cursor.take("ERRORS") { "error_count" } else { cursor.expect("WARNINGS").map(|()| "warning_count")? };
        return Cursor::read(&format!("SELECT @@session.{variable}"), Cursor::query)
            .map(|query| Some(Parsed::Query(query)));
    } else if cursor.take("TABLES") {
        (Show::Tables { database: from_database(cursor)?, full }, Some("name"))
    } else if cursor.take_any(&["COLUMNS FROM", "COLUMNS IN", "FIELDS FROM", "FIELDS IN"]).is_some() {
        (Show::Columns { table: table_in_database(cursor)?, full }, Some("field"))
    } else if cursor.take("CREATE TABLE") {
        (Show::CreateTable(qualified_name(cursor)?), None)
    } else if cursor.take_any(&["CREATE DATABASE", "CREATE SCHEMA"]).is_some() {
        (Show::CreateDatabase(database_name(cursor)?), None)
    } else if cursor.take("PARTITIONS FROM") {
        (Show::Partitions(qualified_name(cursor)?), Some("partitionname"))
    } else if cursor.take("VARIABLES") {
        (Show::Variables { global: scope == Some("GLOBAL") }, Some("variable_name"))
    } else if let Some(word) = cursor.take_any(&["WARNINGS", "ERRORS"]) {
        (Show::Warnings { only_errors: word == "ERRORS" }, None)
    } else if cursor.take("BUILTIN FUNCTIONS") {
        from_database(cursor)?;
        (Show::Functions { full }, Some("function name"))
    } else if cursor.take("BROKER") {
        (Show::Brokers, None)
    } else if cursor.take_any(&["TAGS FROM", "TAGS IN"]).is_some() {
        (Show::Tags(qualified_name(cursor)?), Some("name"))
    } else if cursor.take("FRONTENDS") {
        (Show::Frontends, None)
    } else if cursor.take("RESOURCES") {
        (Show::Resources, Some("name"))
    } else if cursor.take("BACKENDS") {
        (Show::Backends, None)
    } else if cursor.take_any(&["TABLETS FROM", "TABLET FROM"]).is_some() {
        (Show::Tablets { table: qualified_name(cursor)?, partitions: partition_names(cursor)? }, None)
    } else if cursor.take("TABLET") {
        (Show::Tablet(cursor.number()?), None)
    } else if cursor.take("ALTER TABLE COLUMN") {
        (Show::ColumnChanges(from_database(cursor)?), None)
    } else if cursor.take("STREAM LOAD") {
        let (database, mut view) = (from_database(cursor)?, view(cursor, None)?);
        if let Some(condition) = condition_of(&mut view) {
            _ = visit_expressions_mut(condition, apply_stream_load_rules);
        }
        return Ok(Some(Parsed::Show { subject: Show::StreamLoads(database), view }));
    } else if cursor.take("TRANSACTION") {
        let (database, mut view) = (from_database(cursor)?, view(cursor, None)?);
        let label = condition_of(&mut view).and_then(|condition| {
            _ = visit_expressions_mut(condition, name_transaction_columns);
            required_label(condition)
        });
        return Ok(Some(Parsed::Show { subject: Show::Transactions { database, label }, view }));
    } else if cursor.take("PROC") {
        (proc_subject(&cursor.string()?)?, None)
    } else {
        return Err(refuse(&format!("SHOW {}", cursor.name()?.to_uppercase())));
    };
    Ok(Some(Parsed::Show { subject, view: view(cursor, like_column)? }))
}

/// `[database.]table [FROM database]`
fn table_in_database(cursor: &mut Cursor) -> Result<Name> {
    let table = qualified_name(cursor)?;
    Ok(Name { database: from_database(cursor)?.or(table.database), name: table.name })
}

fn grants(cursor: &mut Cursor) -> Result<Show> {
    let of = match cursor.take_any(&["FOR ROLE", "FOR"]) {
        Some("FOR") => account::user_or_own(cursor)?,
        Some(_) => Some(Principal::Role(account::role(cursor)?)),
        None => None,
    };
    let with_roles = cursor.take("USING") && !cursor.list(account::role)?.is_empty();
    Ok(Show::Grants { of, with_roles })
}

fn proc_subject(path: &str) -> Result<Show> {
    let subject = match path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().as_slice() {
        ["brokers"] => Some(Show::Brokers),
        ["frontends"] => Some(Show::Frontends),
        ["backends"] => Some(Show::Backends),
        ["dbs", _, _, "partitions", _, _, tablet] => tablet.parse().ok().map(Show::Replicas),
        _ => None,
    };
    subject.ok_or_else(|| refuse(&format!("SHOW PROC '{path}'")))
}

fn condition_of(view: &mut Query) -> Option<&mut Expr> {
    if let SetExpr::Select(select) = view.body.as_mut() { select.selection.as_mut() } else { None }
}

/// The originals' conditions say `id` and `status` for columns with longer names.
fn name_transaction_columns(expr: &mut Expr) -> ControlFlow<()> {
    if let Expr::BinaryOp { left, right, .. } = expr
        && is_column(left, "status")
    {
        text_of(right).into_iter().for_each(|status| status.make_ascii_uppercase());
        **left = Expr::Identifier("TransactionStatus".into());
    } else if is_column(expr, "id") {
        *expr = Expr::Identifier("TransactionId".into());
    }
    ControlFlow::Continue(())
}

/// As in SHOW LOAD, a status ignores letter case and LIKE on a label may mean a substring.
fn apply_stream_load_rules(condition: &mut Expr) -> ControlFlow<()> {
    match condition {
        Expr::BinaryOp { left, right, .. } if is_column(left, "status") => {
            if let Some(status) = text_of(right) {
                status.make_ascii_lowercase();
                status.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            }
        }
        Expr::Like { .. } => _ = apply_job_rules(condition),
        _ => {}
    }
    ControlFlow::Continue(())
}

pub(super) fn view(cursor: &mut Cursor, like_column: Option<&str>) -> Result<Box<Query>> {
    let filter = match like_column {
        Some(column) if cursor.take("LIKE") => {
            // Only the names of databases and tables have a letter case.
            let operator = if matches!(column, "database" | "name") { "LIKE" } else { "ILIKE" };
            format!("WHERE {} {operator} {}", quote_name(column), quote_text(&cursor.string()?))
        }
        _ => String::new(),
    };
    if !cursor.at_end() && !["WHERE", "ORDER BY", "LIMIT"].iter().any(|clause| cursor.sees(clause)) {
        return Err(cursor.expected("WHERE, ORDER BY or LIMIT"));
    }
    Cursor::read(&format!("SELECT * FROM {LISTING} {filter} {}", cursor.rest_text()), Cursor::query)
}

fn loads(cursor: &mut Cursor) -> Result<Parsed> {
    let lists_warnings = cursor.take("WARNINGS");
    let scope = if lists_warnings && cursor.take("ON") {
        JobScope::ErrorUrl(cursor.string()?)
    } else {
        match (cursor.take("ALL"), from_database(cursor)?) {
            (true, None) => JobScope::Everywhere,
            (_, database) => JobScope::Database(database),
        }
    };
    let mut view = view(cursor, None)?;
    let mut label = None;
    if let Some(condition) = condition_of(&mut view) {
        if let ControlFlow::Break(error) = visit_expressions_mut(condition, apply_job_rules) {
            return Err(error);
        }
        label = required_label(condition);
    }
    break_ties_by_job(&mut view);
    let subject = if lists_warnings { Show::LoadWarnings { scope, label } } else { Show::Loads { scope, label } };
    Ok(Parsed::Show { subject, view })
}

/// Times are to the second, so without this the newest job might not come last.
pub(super) fn break_ties_by_job(view: &mut Query) {
    if let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut view.order_by
        && let Some(last) = keys.last()
    {
        keys.push(OrderByExpr { expr: Expr::Identifier("JobId".into()), ..last.clone() });
    }
}

/// States ignore letter case, and LIKE on a label may mean a substring.
fn apply_job_rules(condition: &mut Expr) -> ControlFlow<Error> {
    match condition {
        Expr::Like { expr, pattern, .. } if is_column(expr, "label") => {
            if let Some(text) = text_of(pattern) {
                *text = label_pattern(text);
            }
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right } if is_column(left, "state") => {
            fold_state(right)?;
        }
        Expr::InList { expr, list, .. } if is_column(expr, "state") => list.iter_mut().try_for_each(fold_state)?,
        _ => {}
    }
    ControlFlow::Continue(())
}

fn fold_state(value: &mut Expr) -> ControlFlow<Error> {
    let folded = text_of(value).map(|text| state_named(text).map(|state| *text = state));
    folded.and_then(Result::err).map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

/// The label that every chosen job has, which lets the catalog look it up by index.
fn required_label(condition: &mut Expr) -> Option<String> {
    match condition {
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            required_label(left).or_else(|| required_label(right))
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } if is_column(left, "label") => text_of(right).cloned(),
        _ => None,
    }
}

pub(super) fn is_column(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Identifier(column) if column.value.eq_ignore_ascii_case(name))
}

pub(super) fn text_of(expr: &mut Expr) -> Option<&mut String> {
    let Expr::Value(value) = expr else { return None };
    let (Value::SingleQuotedString(text) | Value::DoubleQuotedString(text)) = &mut value.value else { return None };
    Some(text)
}
