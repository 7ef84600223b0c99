//! What the three statements come to: a query, a directory, and how to write there.

use chrono::Utc;
use serde_json::{Value, json};
use sqlparser::ast::Query;
use wharf_catalog::ExportJob;

use super::options::{ExportOptions, split_names};
use crate::error::{Error, Result};
use crate::files::{take_path, without_prefixes};
use crate::load::check_label;
use crate::properties::Properties;
use crate::remote::{Credentials, Destination, Remote};
use crate::session::Scope;
use crate::sql::ast::{ExportSource, ExportStatement, TableExport};

const JOB_TIMEOUT_SECONDS: u64 = 7200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Table { is_sync: bool },
    Outfile,
    Insert,
}

pub(super) struct Request {
    pub form: Form,
    pub query: Box<Query>,
    pub options: ExportOptions,
    pub remote: Remote,
    pub destination: Destination,
    pub record: ExportJob,
    /// Where the job is listed.
    pub database: Option<String>,
}

impl Request {
    pub fn new(statement: ExportStatement, scope: &Scope) -> Result<Self> {
        let (core, mut properties) = (&scope.core, without_prefixes(&statement.properties));
        let (mut label, mut listed) = (None, None);
        let (form, query, path, timeout_seconds) = match statement.source {
            ExportSource::Table(mut export) => {
                take_columns(&mut export, &mut properties)?;
                label = properties.take(&["label"]);
                let database = scope.database(export.table.database.clone())?;
                let (form, query) = (Form::Table { is_sync: export.is_sync }, export.query(&database)?);
                (form, query, listed.insert((database, export)).1.path.clone(), JOB_TIMEOUT_SECONDS)
            }
            ExportSource::Outfile { query, path } => {
                (Form::Outfile, query, path, scope.variables.number("query_timeout"))
            }
            ExportSource::Insert { query, function } => {
                let directory = format!("{}/", take_path(function, &mut properties, &scope.policy())?);
                (Form::Insert, query, directory, scope.variables.number("insert_timeout"))
            }
        };
        let remote = Remote::new(Credentials::new(&mut properties)?, scope.policy(), core.machine.io.clone());
        let (directory, prefix) = split_prefix(&path);
        let options = ExportOptions::new(prefix, timeout_seconds, &mut properties)?;
        properties.finish()?;
        label.as_deref().map_or(Ok(()), check_label)?;
        let destination = remote.destination(directory)?;

        let query_id = options.names.query_id.clone();
        let partitions = "*/".repeat(options.partition_by.len());
        let record = ExportJob {
            label: label.unwrap_or_else(|| format!("export_{query_id}")),
            query_id,
            user: scope.user.clone(),
            table: listed.iter().map(|(_, export)| export.table.name.as_str()).collect(),
            task: listed.iter().map(|(database, export)| task_info(database, export, &options).to_string()).collect(),
            timeout_seconds: options.timeout_seconds,
            files_url: format!("{}{partitions}{}", destination.url, options.names.pattern()),
            path,
            created_at_ms: Utc::now().timestamp_millis(),
            ..Default::default()
        };
        Ok(Self { form, query, options, remote, destination, record, database: listed.map(|(database, _)| database) })
    }
}

/// Doris names the columns in a property.
fn take_columns(export: &mut TableExport, properties: &mut Properties) -> Result<()> {
    let listed = properties.take(&["columns"]).map(|list| split_names(&list));
    if listed.is_some() && export.columns.is_some() {
        return Err(Error::invalid("Give a column list or the columns property, not both"));
    }
    export.columns = export.columns.take().or(listed);
    Ok(())
}

/// The directory, and what follows its last slash. A bare bucket is a directory.
fn split_prefix(path: &str) -> (&str, &str) {
    match path.rsplit_once('/') {
        Some((directory, prefix)) if !directory.ends_with(":/") => (&path[..=directory.len()], prefix),
        _ => (path, ""),
    }
}

fn task_info(database: &str, export: &TableExport, options: &ExportOptions) -> Value {
    let or_all = |names: &Option<Vec<String>>| names.as_ref().map_or(json!(["*"]), |names| json!(names));
    let mut task = options.format.describe();
    (task["db"], task["tbl"]) = (json!(database), json!(export.table.name));
    (task["partitions"], task["columns"]) = (or_all(&export.partitions), or_all(&export.columns));
    task["where"] = json!(export.filter);
    task
}
