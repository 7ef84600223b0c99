//! A LOAD LABEL statement, checked as far as it can be without touching a file.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use chrono::Utc;
use wharf_catalog::{Job, Table};

use super::mapping::partition_names;
use super::options::JobOptions;
use super::source::Source;
use crate::error::{Error, Result};
use crate::formats::OPTION_NAMES;
use crate::properties::Properties;
use crate::remote::{AccessPolicy, Credentials};
use crate::session::Scope;
use crate::sql::ast::{Description, Load};
use crate::table::WriteTarget;

const MAX_LABEL_CHARACTERS: usize = 128;

#[derive(Debug)]
pub(crate) struct LoadRequest {
    pub(super) database: String,
    pub(super) label: String,
    user: String,
    comment: Option<String>,
    pub(super) options: JobOptions,
    pub(super) credentials: Credentials,
    pub(super) policy: Arc<AccessPolicy>,
    /// In the order in which the statement first names them.
    pub(super) tables: Vec<TableLoad>,
}

#[derive(Debug)]
pub(super) struct TableLoad {
    pub target: Arc<WriteTarget>,
    pub sources: Vec<Source>,
}

impl LoadRequest {
    pub fn new(load: Load, scope: &Scope) -> Result<Self> {
        let Load { label, descriptions, mut storage, mut properties, comment, resource, .. } = load;
        let (core, database) = (&scope.core, scope.database(label.database)?);
        check_label(&label.name)?;
        if let Some(name) = &resource {
            storage = core.blocking(|| core.resources.storage(name, &storage, &scope.rights, core))?;
        }

        // Job properties may stand in either list, and PROPERTIES wins.
        let (mut options, mut format_options) = (JobOptions::new(scope.zone()?), Properties::default());
        for list in [&mut storage, &mut properties] {
            options.take_from(list)?;
            for &name in OPTION_NAMES {
                list.take(&[name]).into_iter().for_each(|value| format_options.push(name, value));
            }
        }
        let credentials = Credentials::new(&mut storage)?;
        storage.finish()?;
        properties.finish()?;

        descriptions.iter().flat_map(|description| &description.paths).try_for_each(|path| refuse_signed(path))?;
        let mut by_table: Vec<(Arc<Table>, Vec<Description>)> = Vec::new();
        for description in descriptions {
            match by_table.iter_mut().find(|(table, _)| table.name == description.table) {
                Some((_, descriptions)) => descriptions.push(description),
                None => by_table.push((core.catalog.table(&database, &description.table)?, vec![description])),
            }
        }
        let tables = by_table
            .into_iter()
            .map(|(table, descriptions)| table_load(&table, descriptions, &options, &format_options));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let (user, policy) = (scope.user.clone(), scope.policy());
        let request = Self { database, label: label.name, user, comment, options, credentials, policy, tables };
        request.check_paths()?;
        Ok(request)
    }

    fn check_paths(&self) -> Result<()> {
        let mut paths = self.tables.iter().flat_map(|table| &table.sources).flat_map(|source| &source.paths);
        paths.try_for_each(|path| self.credentials.check(path, &self.policy))
    }

    pub(super) fn job(&self) -> Job {
        let tasks = |table: &TableLoad| {
            table.sources.iter().map(|source| &source.mapping.partitions).collect::<BTreeSet<_>>().len()
        };
        Job {
            database: self.database.clone(),
            label: self.label.clone(),
            user: self.user.clone(),
            comment: self.comment.clone(),
            tables: self.tables.iter().map(|table| table.target.name.clone()).collect(),
            tasks: self.tables.iter().map(tasks).sum::<usize>() as u64,
            ..super::job::new_record(&self.options)
        }
    }
}

impl fmt::Display for LoadRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables: Vec<_> = self.tables.iter().map(|table| table.target.name.as_str()).collect();
        write!(f, "label={}.{}, tables=[{}]", self.database, self.label, tables.join(", "))?;
        write!(f, ", timeout={}, priority={}", self.options.timeout_seconds, self.options.priority.name())
    }
}

fn table_load(
    table: &Table,
    descriptions: Vec<Description>,
    options: &JobOptions,
    format_options: &Properties,
) -> Result<TableLoad> {
    let (target, now) = (Arc::new(WriteTarget::new(table)), Utc::now());
    // As in the originals, every WHERE for a table applies to all of its files.
    let filters: Vec<_> = descriptions.iter().filter_map(|description| description.filter.clone()).collect();
    let mut sources: Vec<Source> = Vec::new();
    for mut description in descriptions {
        let partitions = partition_names(table, description.partitions.as_deref())?;
        if sources.iter().any(|earlier| overlap_in_part(&earlier.mapping.partitions, &partitions)) {
            return Err(Error::invalid(format!("There are overlapping partitions of same table {}", table.name)));
        }
        description.partitions = partitions;
        description.options = format_options.iter().chain(description.options.iter()).collect();
        let source = Source::new(description, target.clone(), filters.clone(), options, now)?;
        source.check_expressions()?;
        sources.push(source);
    }
    if sources.iter().any(|source| source.mapping.merge != sources[0].mapping.merge) {
        return Err(Error::invalid(format!(
            "A partial update must give the same columns of {} in every description",
            table.name
        )));
    }
    Ok(TableLoad { target: sources[0].mapping.target.clone(), sources })
}

/// Paths are shown and stored, and a signature is a secret.
fn refuse_signed(path: &str) -> Result<()> {
    let query = path.split_once('?').map(|(_, query)| query.to_ascii_lowercase()).unwrap_or_default();
    match query.split('&').any(|parameter| parameter.starts_with("sig=") || parameter.contains("signature=")) {
        true => Err(Error::unsupported("A signed URL is not supported as a path; give the keys as properties")),
        false => Ok(()),
    }
}

/// None stands for every partition.
fn overlap_in_part(first: &Option<Vec<String>>, second: &Option<Vec<String>>) -> bool {
    match (first, second) {
        _ if first == second => false,
        (Some(first), Some(second)) => first.iter().any(|name| second.contains(name)),
        _ => true,
    }
}

pub(crate) fn check_label(label: &str) -> Result<()> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_:".contains(character);
    if (1..=MAX_LABEL_CHARACTERS).contains(&label.len()) && label.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "Label format error. regex: ^[-_A-Za-z0-9:]{{1,{MAX_LABEL_CHARACTERS}}}$, label: {label}"
    )))
}
