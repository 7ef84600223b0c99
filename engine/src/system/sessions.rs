//! The listings of sessions: who is connected, the server's counters, variables and warnings.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use wharf_catalog::{Principal, Privilege};

use super::information_schema::{Gathered, SystemTable};
use crate::access::Object;
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, excerpt, in_memory, text};
use crate::session::{Activity, Doing, Scope, Variables};
use crate::sql::NamedTable;

/// How much of a statement SHOW PROCESSLIST gives without FULL.
const SHORT_STATEMENT_CHARS: usize = 100;
const WARNING_CODE: u16 = 1105;

pub(super) const PROCESSLIST: &dyn SystemTable = &Gathered(PROCESSES, |scope| Ok(processes(scope, usize::MAX)));
pub(super) const SESSION_VARIABLES: &dyn SystemTable = &Gathered(VALUES, |scope| Ok(variables(false, scope)));
pub(super) const GLOBAL_VARIABLES: &dyn SystemTable = &Gathered(VALUES, |scope| Ok(variables(true, scope)));

struct Process {
    activity: Arc<Activity>,
    doing: Doing,
    max_chars: usize,
}

impl Process {
    fn user(&self) -> Option<String> {
        let (Principal::User { name, .. } | Principal::Role(name)) = &self.activity.principal;
        text(name)
    }

    fn statement(&self) -> Option<String> {
        Some(self.doing.statement.as_ref()?.chars().take(self.max_chars).collect())
    }
}

const PROCESSES: Columns<Process> = &[
    ("ID", Number(|process| Some(process.activity.id.into()))),
    ("USER", Text(Process::user)),
    ("HOST", Text(|process| text(&process.activity.host))),
    ("DB", Text(|process| process.doing.database.clone())),
    ("COMMAND", Text(|process| text(if process.doing.statement.is_some() { "Query" } else { "Sleep" }))),
    ("TIME", Number(|process| Some(process.doing.since.elapsed().as_secs() as i64))),
    ("STATE", Text(|process| text(if process.doing.statement.is_some() { "executing" } else { "" }))),
    ("INFO", Text(Process::statement)),
];

const SHOW_PROCESSLIST: &[(&str, &str)] = &[
    ("Id", "ID"),
    ("User", "USER"),
    ("Host", "HOST"),
    ("db", "DB"),
    ("Command", "COMMAND"),
    ("Time", "TIME"),
    ("State", "STATE"),
    ("Info", "INFO"),
];

const VALUES: Columns<(&str, String)> =
    &[("VARIABLE_NAME", Text(|(name, _)| text(name))), ("VARIABLE_VALUE", Text(|(_, value)| text(value)))];
const SHOW_VALUES: &[(&str, &str)] = &[("Variable_name", "VARIABLE_NAME"), ("Value", "VARIABLE_VALUE")];

const WARNINGS: Columns<(&str, u16, String)> = &[
    ("Level", Text(|(level, ..)| text(level))),
    ("Code", Number(|(_, code, _)| Some(i64::from(*code)))),
    ("Message", Text(|(.., message)| text(message))),
];

pub(super) fn show_processes(full: bool, scope: &Scope) -> Result<NamedTable> {
    excerpt(PROCESSES, &processes(scope, if full { usize::MAX } else { SHORT_STATEMENT_CHARS }), SHOW_PROCESSLIST)
}

fn processes(scope: &Scope, max_chars: usize) -> Vec<Process> {
    let sees_all = scope.rights.allows(Privilege::Process, Object::System);
    let mut activities = scope.core.sessions.list();
    activities.retain(|activity| sees_all || activity.principal == scope.rights.principal);
    let process = |activity: Arc<Activity>| {
        let doing = activity.now.lock().clone();
        Process { activity, doing, max_chars }
    };
    activities.into_iter().map(process).collect()
}

pub(super) fn show_variables(global: bool, scope: &Scope) -> Result<NamedTable> {
    excerpt(VALUES, &variables(global, scope), SHOW_VALUES)
}

fn variables(global: bool, scope: &Scope) -> Vec<(&'static str, String)> {
    if global { Variables::new(&scope.core).list() } else { scope.variables.list() }
}

pub(super) fn show_status(scope: &Scope) -> Result<NamedTable> {
    let (sessions, open) = (&scope.core.sessions, scope.core.sessions.list());
    let running = open.iter().filter(|activity| activity.now.lock().statement.is_some()).count();
    let uptime_ms = chrono::Utc::now().timestamp_millis() - scope.core.started_at_ms;
    let status = [
        ("Connections", sessions.opened.load(Ordering::Relaxed).to_string()),
        ("Questions", sessions.statements.load(Ordering::Relaxed).to_string()),
        ("Ssl_cipher", scope.cipher.clone()),
        ("Threads_connected", open.len().to_string()),
        ("Threads_running", running.to_string()),
        ("Uptime", (uptime_ms.max(0) / 1000).to_string()),
    ];
    excerpt(VALUES, &status, SHOW_VALUES)
}

pub(super) fn show_warnings(only_errors: bool, scope: &Scope) -> Result<NamedTable> {
    let warnings = scope.diagnostics.warnings.iter().filter(|_| !only_errors);
    let warnings = warnings.map(|message| ("Warning", WARNING_CODE, message.clone()));
    let errors = scope.diagnostics.error.iter().map(|error| ("Error", error.kind().mysql_code().0, error.to_string()));
    in_memory(WARNINGS, &warnings.chain(errors).collect::<Vec<_>>())
}
