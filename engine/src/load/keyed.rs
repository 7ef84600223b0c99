//! What a load says about keys: which rows delete, what orders them, and which columns they replace.
//!
//! Each dialect's way of saying so becomes a source for a hidden column, or a [`MergeRule`].

use wharf_catalog::{Column, ColumnId, KeyModel, MergeRule, PartialUpdate, Schema, is_same_name};

use super::mapping::{ColumnSource, default_expression, omitted};
use super::options::{JobOptions, Update};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::ast::{KeyClauses, MergeType};
use crate::sql::{Cursor, columns_in, quote_name};
use crate::table::hidden::{DELETE_SIGN, OPERATION, SEQUENCE};
use crate::table::{WriteTarget, scalar};

pub(super) const NULL: &str = "NULL";

/// Either name works in either keyed model, since ignoring one would turn deletes into upserts.
pub(super) fn is_delete_sign(name: &str) -> bool {
    is_same_name(name, DELETE_SIGN) || is_same_name(name, OPERATION)
}

/// Where the delete sign comes from, if the load sets it. An assignment to it is taken out of the others.
pub(super) fn sign_source(
    clauses: &KeyClauses,
    fields: &[String],
    assignments: &mut Vec<(String, String)>,
    target: &WriteTarget,
) -> Result<Option<ColumnSource>> {
    let by_clause = match (clauses.merge_type, &clauses.delete_on) {
        (Some(MergeType::Merge), None) => {
            return Err(Error::invalid("Excepted DELETE ON clause when merge type is MERGE."));
        }
        (Some(MergeType::Merge) | None, Some(condition)) => Some(format!("if({condition}, 1, 0)")),
        (Some(_), Some(_)) => return Err(Error::invalid("Not support DELETE ON clause when merge type is not MERGE.")),
        (Some(MergeType::Delete), None) => Some("1".to_owned()),
        (Some(MergeType::Append) | None, None) => None,
    };
    if !target.schema.model.is_keyed() {
        // As an ignored field, it would load the rows that it marks for deletion.
        if let Some(name) =
            fields.iter().chain(assignments.iter().map(|(name, _)| name)).find(|name| is_delete_sign(name))
        {
            return Err(Error::invalid(format!("The field {name} needs a UNIQUE KEY or PRIMARY KEY table")));
        }
        let refusal = |_| Error::invalid("load by MERGE or DELETE is only supported in unique tables.");
        return by_clause.map(refusal).map_or(Ok(None), Err);
    }
    let mut assigned: Vec<_> =
        assignments.extract_if(.., |(name, _)| is_delete_sign(name)).map(|(_, value)| value).collect();
    let listed: Vec<_> = fields.iter().filter(|field| is_delete_sign(field)).collect();
    if assigned.len() + usize::from(by_clause.is_some()) > 1 || listed.len() > 1 {
        return Err(Error::invalid("The load says in more than one way which rows delete"));
    }
    let assigned = assigned.pop().map(operation_number).transpose()?;
    let Some(expression) = by_clause.or(assigned).or_else(|| listed.first().map(|field| quote_name(field))) else {
        return Ok(None);
    };
    check_batch_delete(target)?;
    let is_field = |name: &String| fields.iter().any(|field| is_same_name(field, name));
    let names = if clauses.delete_on.is_some() { columns_in(&expression)? } else { Default::default() };
    Ok(Some(match !names.iter().all(is_field) && names.iter().all(|name| target.schema.column(name).is_some()) {
        true => ColumnSource::OfColumns(expression),
        false => ColumnSource::Expression(expression),
    }))
}

fn operation_number(expression: String) -> Result<String> {
    let Ok(word) = Cursor::read(&expression, Cursor::string) else { return Ok(expression) };
    match word.to_ascii_lowercase().as_str() {
        "upsert" | "0" => Ok("0".to_owned()),
        "delete" | "1" => Ok("1".to_owned()),
        _ => Err(Error::invalid(format!("load op type string not supported: {word}"))),
    }
}

pub(super) fn check_batch_delete(target: &WriteTarget) -> Result<()> {
    if target.schema.has_batch_delete {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "load by MERGE or DELETE need to upgrade table to support batch delete. Run: ALTER TABLE {} ENABLE FEATURE \"BATCH_DELETE\"",
        quote_name(&target.name)
    )))
}

/// Adds the assignment that the name of a sequence's source stands for.
pub(super) fn assign_sequence(
    source: &str,
    assignments: &mut Vec<(String, String)>,
    target: &WriteTarget,
) -> Result<()> {
    let Some(sequence) = target.schema.column_with(ColumnId::SEQUENCE) else {
        return Err(Error::invalid(format!("There is no sequence column in the table {}", target.name)));
    };
    match tied_column(sequence, &target.schema) {
        Some(tied) if is_same_name(&target.schema.columns[tied].name, source) => {}
        Some(tied) => {
            let (table, tied) = (&target.name, &target.schema.columns[tied].name);
            return Err(Error::invalid(format!(
                "The sequence of table {table} is its column {tied}, so it cannot be {source}"
            )));
        }
        None => {
            let derived =
                assignments.iter().find(|(name, _)| is_same_name(name, source)).map(|(_, value)| value.clone());
            assignments.push((SEQUENCE.to_owned(), derived.unwrap_or_else(|| quote_name(source))));
        }
    }
    Ok(())
}

/// The position of the column that a hidden one repeats.
pub(super) fn tied_column(hidden: &Column, schema: &Schema) -> Option<usize> {
    let expression = &hidden.generated.as_ref().filter(|_| hidden.id.is_reserved())?.expression;
    schema.columns.iter().position(|column| quote_name(&column.name) == *expression)
}

/// The source of a column that the statement does not mention. A delete needs only its key.
pub(super) fn omitted_source(
    column: &Column,
    schema: &Schema,
    options: &JobOptions,
    may_delete: bool,
) -> Result<ColumnSource> {
    omitted(column).or_else(|error| match schema.key.contains(&column.id) {
        false if options.update != Update::WholeRows => Ok(ColumnSource::Default(value_for_new_key(column, schema))),
        false if may_delete => Ok(ColumnSource::Default(NULL.to_owned())),
        _ => Err(error),
    })
}

/// What a partial update gives a new key in a column that it leaves out.
pub(super) fn value_for_new_key(column: &Column, schema: &Schema) -> String {
    default_expression(column).unwrap_or_else(|_| {
        let zero = if column.column_type.is_text() { "''" } else { "0" };
        let has_zero = column.column_type.is_text() || column.column_type.is_numeric();
        if schema.model == KeyModel::Primary && has_zero { zero } else { NULL }.to_owned()
    })
}

/// `sources` has one entry for each of the table's columns.
pub(super) fn merge_rule(target: &WriteTarget, sources: &[ColumnSource], options: &JobOptions) -> Result<MergeRule> {
    let schema = &target.schema;
    if !schema.model.is_keyed() {
        return match (options.update, &options.merge_condition) {
            (Update::WholeRows, None) => Ok(MergeRule::default()),
            (Update::WholeRows, _) => Err(Error::invalid("merge_condition needs a PRIMARY KEY or UNIQUE KEY table")),
            _ => Err(Error::invalid("Only primary key table support partial update, and UNIQUE KEY tables")),
        };
    }
    let partial =
        (options.update != Update::WholeRows).then(|| partial_update(schema, sources, options)).transpose()?;
    if let Some(position) = schema.position_of(ColumnId::SEQUENCE).filter(|_| partial.is_none()) {
        let position = tied_column(&schema.columns[position], schema).unwrap_or(position);
        if matches!(&sources[position], ColumnSource::Default(value) if !value.starts_with("now(")) {
            return Err(Error::invalid(format!(
                "Table {} has sequence column, need to specify the sequence column",
                target.name
            )));
        }
    }
    let is_given = |id| partial.as_ref().is_none_or(|partial| partial.given.iter().any(|given| given.0 == id));
    let condition = options.merge_condition.as_deref().map(|name| condition_column(name, schema)).transpose()?;
    if condition.is_some_and(|id| !is_given(id) || options.update == Update::PresentColumns) {
        return Err(Error::invalid("A partial update must list its merge_condition column"));
    }
    Ok(MergeRule { condition, ignores_sequence: !is_given(ColumnId::SEQUENCE), partial })
}

fn condition_column(name: &str, schema: &Schema) -> Result<ColumnId> {
    let unknown = || Error::new(ErrorKind::UnknownColumn, format!("Unknown column '{name}' in merge_condition"));
    let column =
        schema.column(name.trim().trim_matches('`')).filter(|column| !column.id.is_reserved()).ok_or_else(unknown)?;
    let problems = [
        (schema.column_with(ColumnId::SEQUENCE).is_some(), "the table has a sequence column"),
        (schema.key.contains(&column.id), "it is a key column"),
        (!scalar::is_ordered(&column.column_type) && !column.column_type.is_numeric(), "its values have no order"),
    ];
    match problems.iter().find(|(applies, _)| *applies) {
        Some((_, problem)) => Err(Error::invalid(format!("merge_condition cannot be '{name}': {problem}"))),
        None => Ok(column.id),
    }
}

fn partial_update(schema: &Schema, sources: &[ColumnSource], options: &JobOptions) -> Result<PartialUpdate> {
    let mut given: Vec<(ColumnId, Option<usize>)> = Vec::new();
    for (column, source) in schema.columns.iter().zip(sources).filter(|(column, _)| column.generated.is_none()) {
        let is_key = schema.key.contains(&column.id);
        match source {
            _ if matches!(column.id, ColumnId::DELETE_SIGN | ColumnId::PRESENCE) => given.push((column.id, None)),
            ColumnSource::Field(field) if options.update == Update::PresentColumns && !is_key => {
                given.push((column.id, Some(*field)))
            }
            _ if source.is_given() => given.push((column.id, None)),
            _ if is_key => {
                return Err(Error::invalid(format!(
                    "Partial update should include all key columns, missing: {}",
                    column.name
                )));
            }
            _ => {}
        }
    }
    // A generated column comes from the same row as all that it reads, so the commit need not compute it.
    for (column, generated) in schema.columns.iter().filter_map(|column| Some((column, column.generated.as_ref()?))) {
        let inputs = columns_in(&generated.expression)?;
        let inputs =
            inputs.iter().filter_map(|name| schema.column(name)).filter(|input| !schema.key.contains(&input.id));
        let mut flags: Vec<_> =
            inputs.map(|input| given.iter().find(|given| given.0 == input.id).map(|given| given.1)).collect();
        flags.dedup();
        match flags.as_slice() {
            [] => given.push((column.id, None)),
            [flag] => given.extend(flag.map(|flag| (column.id, flag))),
            _ => {
                let name = &column.name;
                return Err(Error::invalid(format!(
                    "A partial update must give all of the columns that '{name}' is generated from, or none"
                )));
            }
        }
    }
    Ok(PartialUpdate { given, refuses_new_keys: options.refuses_new_keys })
}

/// A prepared transaction must be sure to commit, and which keys are new is known only then.
pub(super) fn check_can_prepare(rule: &MergeRule, schema: &Schema) -> Result<()> {
    let Some(partial) = &rule.partial else { return Ok(()) };
    let may_stay_null = |column: &&Column| {
        !column.nullable
            && !column.is_auto_increment()
            && !partial.given.contains(&(column.id, None))
            && (column.generated.is_some() || value_for_new_key(column, schema) == NULL)
    };
    let cause = match schema.columns.iter().find(may_stay_null) {
        _ if partial.refuses_new_keys => "partial_update_new_key_behavior is ERROR".to_owned(),
        Some(column) => format!("'{}' is NOT NULL and has no default value", column.name),
        None => return Ok(()),
    };
    Err(Error::invalid(format!(
        "This partial update cannot commit in two phases, since a new key would fail it: {cause}"
    )))
}
