//! One `DATA INFILE` description: which fields it needs, and where each file holds them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use wharf_catalog::{Aggregate, Column, ColumnId, ColumnType, KeyModel, Schema, is_same_name};

use super::converter::Converter;
use super::mapping::{ColumnSource, Mapping, refuse_generated};
use super::options::{JobOptions, Update};
use super::{keyed, load_functions};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Format, FormatRule, WantedField};
use crate::sql::ast::{Description, KeyClauses};
use crate::sql::{columns_in, quote_name};
use crate::table::{WriteTarget, hidden};
use crate::values::arrow_type;

#[derive(Debug)]
pub(super) struct Source {
    pub paths: Vec<String>,
    pub rule: FormatRule,
    /// Its fields are `needed`, and then `path_fields`.
    pub mapping: Mapping,
    /// The field list, or else the table's columns.
    listed: Vec<String>,
    is_list_written: bool,
    /// The positions in `listed` of the fields that anything reads.
    needed: Vec<usize>,
    path_fields: Vec<String>,
}

/// How to read a file. Neighbours with equal readings share their operators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reading {
    pub format: Format,
    pub field_count: usize,
    pub wanted: Vec<WantedField>,
}

impl Source {
    pub fn new(
        description: Description,
        mut target: Arc<WriteTarget>,
        filters: Vec<String>,
        options: &JobOptions,
        now: DateTime<Utc>,
    ) -> Result<Self> {
        let Description { paths, negative, partitions, format, fields, path_fields, preceding_filter, keys, .. } =
            description;
        let (mut format_options, mut written) = (description.options, description.assignments);
        let rule = FormatRule::new(format, &mut format_options)?;
        format_options.finish()?;
        if negative {
            check_negative(&target.schema, options)?;
        }
        if fields.is_none() && !path_fields.is_empty() {
            return Err(Error::invalid("Can not specify columns_from_path without column_list"));
        }
        let is_list_written = fields.is_some();
        if options.update == Update::PresentColumns {
            let has_clauses =
                is_list_written || !written.is_empty() || !filters.is_empty() || keys != KeyClauses::default();
            target = flexible_target(&target, rule.finds_fields_by_key(), has_clauses)?;
        }
        let schema = &target.schema;
        let mut listed = fields.unwrap_or_else(|| default_fields(schema, &keys.hidden_fields, options));
        let mut sign = keyed::sign_source(&keys, &[&listed[..], &path_fields].concat(), &mut written, &target)?;
        let may_delete = sign.is_some();
        if !may_delete && schema.model == KeyModel::Primary && rule.finds_fields_by_key() {
            listed.push(hidden::OPERATION.to_owned());
            sign = Some(ColumnSource::Expression(quote_name(hidden::OPERATION)));
        }
        listed.extend(schema.column_with(ColumnId::PRESENCE).map(|column| column.name.clone()));
        keys.sequence.iter().try_for_each(|source| keyed::assign_sequence(source, &mut written, &target))?;
        let known = distinct_names(listed.iter().chain(&path_fields))?;
        listed.iter().chain(&path_fields).filter_map(|field| schema.column(field)).try_for_each(refuse_generated)?;

        let mut assigned = assignments(&written, schema)?;
        schema.position_of(ColumnId::DELETE_SIGN).into_iter().for_each(|position| assigned[position] = sign.take());
        let read = fields_read(&assigned, preceding_filter.as_ref(), &known, || [&listed[..], &path_fields].concat())?;
        let is_needed = |field: &str| {
            schema.position(field).is_some_and(|column| assigned[column].is_none())
                || read.contains(&field.to_lowercase())
        };
        let needed: Vec<_> = (0..listed.len()).filter(|&position| is_needed(&listed[position])).collect();
        let fields: Vec<_> = needed.iter().map(|&position| &listed[position]).chain(&path_fields).cloned().collect();
        let source_of = |(column, assigned): (&Column, Option<ColumnSource>)| {
            let field = match &assigned {
                None => fields.iter().position(|field| is_same_name(field, &column.name)),
                // A hidden column that only renames a field is as strict as the field.
                Some(ColumnSource::Expression(text)) if column.id.is_reserved() => {
                    fields.iter().position(|field| quote_name(field) == *text)
                }
                Some(_) => None,
            };
            field
                .map(ColumnSource::Field)
                .or(assigned)
                .map_or_else(|| keyed::omitted_source(column, schema, options, may_delete), Ok)
        };
        let columns: Vec<_> = schema.columns.iter().zip(assigned).map(source_of).collect::<Result<_>>()?;

        let merge = keyed::merge_rule(&target, &columns, options)?;
        let (strict, zone, now) = (options.strict, options.zone.clone(), now.timestamp_micros());
        let mapping = Mapping {
            target,
            fields,
            columns,
            preceding_filter,
            filters,
            partitions,
            negative,
            merge,
            strict,
            zone,
            now,
        };
        Ok(Self { paths, rule, mapping, listed, is_list_written, needed, path_fields })
    }

    /// A file with types of its own may suit an expression that the assumed types do not.
    pub fn check_expressions(&self) -> Result<()> {
        let is_typed = self.paths.iter().any(|path| self.rule.for_file(path).is_ok_and(|format| format.is_typed()));
        let may_be_text = self.paths.iter().all(|path| !path.ends_with(['*', '/', '}']));
        match Converter::new(Arc::new(self.mapping.clone()), &self.assumed_fields(is_typed)) {
            Err(error) if error.kind() == ErrorKind::Invalid && (is_typed || !may_be_text) => {
                if error.to_string().contains("Invalid function") { Err(error) } else { Ok(()) }
            }
            outcome => outcome.map(drop),
        }
    }

    /// The mapping's fields before any file is seen: text, or the types of their columns.
    pub fn assumed_fields(&self, is_typed: bool) -> Fields {
        let field = |name: &String| {
            let column =
                self.mapping.target.schema.column(name).filter(|_| is_typed && !self.path_fields.contains(name));
            input_field(name, column.map_or(DataType::Utf8View, |column| arrow_type(&column.column_type)))
        };
        self.mapping.fields.iter().map(field).collect()
    }

    /// How to read a file that holds `held`, if it names its fields, and the mapping's fields from it.
    pub fn reading(&self, url: &str, format: Format, held: Option<&Fields>) -> Result<(Reading, Fields)> {
        if let Some(held) = held.filter(|_| self.is_list_written) {
            self.listed.iter().try_for_each(|name| find(held, name, url).map(drop))?;
        }
        let (mut wanted, mut fields) = (Vec::new(), Vec::new());
        for (index, &listed_at) in self.needed.iter().enumerate() {
            let name = &self.listed[listed_at];
            let position = held.map_or(Ok(listed_at), |held| find(held, name, url))?;
            let mut columns = self.mapping.target.schema.columns.iter().zip(&self.mapping.columns);
            let as_json = columns.any(|(column, source)| {
                column.column_type == ColumnType::Json && *source == ColumnSource::Field(index)
            });
            wanted.push(WantedField { name: name.clone(), position, as_json });
            fields.push(input_field(name, held.map_or(DataType::Utf8View, |held| held[position].data_type().clone())));
        }
        fields.extend(self.path_fields.iter().map(|name| input_field(name, DataType::Utf8View)));
        Ok((Reading { format, field_count: held.map_or(self.listed.len(), |held| held.len()), wanted }, fields.into()))
    }

    /// The values of the `name=value` segments that COLUMNS FROM PATH asks for.
    pub fn path_values(&self, url: &str) -> Result<Vec<String>> {
        let segments: Vec<_> = url.split('/').filter_map(|segment| segment.split_once('=')).collect();
        let value = |name: &String| {
            let exact = segments.iter().find(|(key, _)| key == name);
            let found = exact.or_else(|| segments.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
            found.map(|(_, value)| (*value).to_owned()).ok_or_else(|| {
                Error::invalid(format!("Fail to parse columnsFromPath: {url} has no segment {name}=<value>"))
            })
        };
        self.path_fields.iter().map(value).collect()
    }
}

/// The table's columns, and then those of the hidden ones that the load names and the table can use.
fn default_fields(schema: &Schema, hidden: &[String], options: &JobOptions) -> Vec<String> {
    let is_settable = |column: &&Column| match column.id {
        ColumnId::PRESENCE => false,
        ColumnId::DELETE_SIGN => schema.has_batch_delete && options.update == Update::PresentColumns,
        id => column.generated.is_none() && (!id.is_reserved() || options.update == Update::PresentColumns),
    };
    let is_usable =
        |name: &&String| schema.column(name).is_some() || (schema.model.is_keyed() && keyed::is_delete_sign(name));
    let columns = schema.columns.iter().filter(is_settable).map(|column| &column.name);
    columns.chain(hidden.iter().filter(is_usable)).cloned().collect()
}

/// The table with a column that says which of the others each row gives.
fn flexible_target(target: &WriteTarget, reads_json_keys: bool, has_clauses: bool) -> Result<Arc<WriteTarget>> {
    if !reads_json_keys || has_clauses {
        return Err(Error::invalid(
            "UPDATE_FLEXIBLE_COLUMNS needs JSON, and cannot go with columns, jsonpaths, where, merge_type, hidden_columns or function_column.sequence_col",
        ));
    }
    Ok(Arc::new(WriteTarget { schema: Arc::new(hidden::with_presence(&target.schema)), ..target.clone() }))
}

/// In lower case, as `known` is.
fn fields_read(
    assigned: &[Option<ColumnSource>],
    preceding_filter: Option<&String>,
    known: &HashSet<String>,
    spelled: impl FnOnce() -> Vec<String>,
) -> Result<BTreeSet<String>> {
    let expressions = assigned
        .iter()
        .filter_map(|source| if let Some(ColumnSource::Expression(text)) = source { Some(text) } else { None });
    let mut read = BTreeSet::new();
    for expression in expressions.chain(preceding_filter) {
        read.extend(columns_in(expression)?);
    }
    let Some(name) = read.iter().find(|name| !known.contains(*name)) else { return Ok(read) };
    let advice = "SET and PRECEDING FILTER read the source's fields";
    let message = format!("unknown reference column '{name}': {advice}, which are {}", spelled().join(", "));
    Err(Error::new(ErrorKind::UnknownColumn, message))
}

fn input_field(name: &str, data_type: DataType) -> Field {
    let data_type = if let DataType::Dictionary(_, values) = data_type { *values } else { data_type };
    Field::new(name.to_lowercase(), data_type, true)
}

/// By exact name first, and then in any letter case.
fn find(held: &Fields, name: &str, url: &str) -> Result<usize> {
    let matching =
        |test: &dyn Fn(&str) -> bool| (0..held.len()).filter(|&at| test(held[at].name())).collect::<Vec<_>>();
    let mut found = matching(&|other| other == name);
    if found.is_empty() {
        found = matching(&|other| other.to_lowercase() == name.to_lowercase());
    }
    let problem = match found.as_slice() {
        [position] => return Ok(*position),
        [] => "is not found",
        _ => "appears more than once",
    };
    let names: Vec<_> = held.iter().map(|field| field.name().as_str()).collect();
    Err(Error::unreadable(format!("Column: {name} {problem} in file: {url}. Its columns are: {}", names.join(", "))))
}

fn distinct_names<'a>(names: impl Iterator<Item = &'a String>) -> Result<HashSet<String>> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name.to_lowercase()) {
            return Err(Error::invalid(format!("Duplicate column: {name}")));
        }
    }
    Ok(seen)
}

/// For each of the table's columns, the expression that SET gives it.
fn assignments(written: &[(String, String)], schema: &Schema) -> Result<Vec<Option<ColumnSource>>> {
    distinct_names(written.iter().map(|(name, _)| name))?;
    let mut assigned = vec![None; schema.columns.len()];
    for (name, expression) in written {
        let unknown =
            || Error::new(ErrorKind::UnknownColumn, format!("Mapping column is not in table. column: {name}"));
        let position = schema.position(name).ok_or_else(unknown)?;
        refuse_generated(&schema.columns[position])?;
        assigned[position] =
            Some(ColumnSource::Expression(load_functions::expand(expression, &schema.columns[position])?));
    }
    Ok(assigned)
}

fn check_negative(schema: &Schema, options: &JobOptions) -> Result<()> {
    if schema.model != KeyModel::Aggregate {
        return Err(Error::invalid("NEGATIVE needs an AGGREGATE KEY table whose value columns are all SUM"));
    }
    if let Some(column) =
        schema.columns.iter().find(|column| column.aggregate.is_some_and(|kind| kind != Aggregate::Sum))
    {
        return Err(Error::invalid(format!("NEGATIVE needs every value column to be SUM, and {} is not", column.name)));
    }
    if options.skip_loaded_files {
        return Err(Error::invalid("NEGATIVE takes loaded files out again, so it cannot go with skip_loaded_files"));
    }
    Ok(())
}
