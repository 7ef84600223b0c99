//! The names of privileges in MySQL, StarRocks and Doris, and where each can be granted.

use wharf_catalog::Privilege::{self, *};
use wharf_catalog::{Objects, Target};

pub(crate) const EVERYWHERE: Target = Target { database: None, objects: Objects::All };

const ON_TABLES: &[Privilege] = &[Select, Insert, Update, Delete, Export, Alter, Drop];
const ON_VIEWS: &[Privilege] = &[Select, Alter, Drop];
const ON_A_DATABASE: &[Privilege] = &[Drop, Create, CreateView];
const IN_A_DATABASE: &[Privilege] = &[Select, Insert, Update, Delete, Export, Alter, Drop, Create, CreateView];
pub(crate) const ON_THE_SYSTEM: &[Privilege] = &[File, Process, Operate, ManageAccounts];

/// Each with its name and what it allows.
pub(crate) const ALL: [(Privilege, &str, &str); 14] = [
    (Select, "SELECT", "To read a table, its history and its receipts, or a view"),
    (Insert, "INSERT", "To load rows in any way"),
    (Update, "UPDATE", "To run UPDATE"),
    (Delete, "DELETE", "To run DELETE or TRUNCATE"),
    (Export, "EXPORT", "To run EXPORT TABLE"),
    (Alter, "ALTER", "To change a table or a view"),
    (Drop, "DROP", "To drop a table, a view or a database"),
    (Create, "CREATE", "To create tables, and the database itself"),
    (CreateView, "CREATE VIEW", "To create views"),
    (CreateDatabase, "CREATE DATABASE", "To create any database"),
    (File, "FILE", "To use the server's own files, keytabs and identity"),
    (Process, "PROCESS", "To see every session"),
    (Operate, "OPERATE", "To change settings, and to stop the sessions and jobs of others"),
    (ManageAccounts, "CREATE USER", "To manage users and roles, and to grant anything"),
];

const OTHER_NAMES: &[(&str, &[Privilege])] = &[
    ("CREATE TABLE", &[Create]),
    ("GRANT", &[ManageAccounts]),
    ("CREATE ROLE", &[ManageAccounts]),
    ("SUPER", &[Process, Operate]),
    ("NODE", &[Operate]),
    ("SELECT_PRIV", &[Select]),
    ("LOAD_PRIV", &[Insert, Update, Delete, Export]),
    ("ALTER_PRIV", &[Alter]),
    ("CREATE_PRIV", &[Create, CreateView]),
    ("DROP_PRIV", &[Drop]),
    ("GRANT_PRIV", &[ManageAccounts]),
    ("NODE_PRIV", &[Operate]),
];

/// For things that Wharf lacks, or that need no privilege of their own here.
const WITHOUT_EFFECT: [&str; 17] = [
    "ALTER ROUTINE",
    "CREATE FUNCTION",
    "CREATE MATERIALIZED VIEW",
    "CREATE ROUTINE",
    "CREATE TEMPORARY TABLES",
    "EVENT",
    "EXECUTE",
    "INDEX",
    "LOCK TABLES",
    "REFERENCES",
    "RELOAD",
    "SHOW DATABASES",
    "SHOW VIEW",
    "SHOW_VIEW_PRIV",
    "TRIGGER",
    "USAGE",
    "USAGE_PRIV",
];

pub(crate) fn privilege_name(privilege: Privilege) -> &'static str {
    // It is not among the others, since it can be granted on resources alone.
    ALL.iter().find(|entry| entry.0 == privilege).map_or("USAGE", |entry| entry.1)
}

/// `name` is in upper case.
pub(crate) fn privileges_named(name: &str) -> Option<Vec<Privilege>> {
    let own = ALL.iter().find(|entry| entry.1 == name).map(|entry| vec![entry.0]);
    own.or_else(|| OTHER_NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1.to_vec()))
        .or_else(|| WITHOUT_EFFECT.contains(&name).then(Vec::new))
}

pub(crate) fn possible_on(target: &Target) -> Vec<Privilege> {
    match target.objects {
        Objects::All if target.database.is_none() => ALL.map(|entry| entry.0).to_vec(),
        Objects::All | Objects::Named(_) => IN_A_DATABASE.to_vec(),
        Objects::Database => ON_A_DATABASE.to_vec(),
        Objects::Tables => ON_TABLES.to_vec(),
        Objects::Views => ON_VIEWS.to_vec(),
        Objects::Resource(_) => vec![Usage],
    }
}
