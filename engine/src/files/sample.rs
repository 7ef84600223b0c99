//! Finds the columns of one file, from its footer or from its first rows.

use std::fmt;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field};
use futures::TryStreamExt;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::options::ReadOptions;
use super::schema::Found;
use crate::error::{Error, Result};
use crate::formats::{self, Fault, Format, ReadRequest, SourceFile, WantedField};
use crate::values::column_type;

pub(crate) type Sampled = Vec<(String, Found)>;

pub(super) async fn sample(file: &SourceFile, options: &ReadOptions) -> Result<Sampled> {
    let format = options.rule.for_file(&file.url)?;
    let held = formats::inspect(file, &format).await?.fields;
    let names = match (&format, held) {
        (Format::Json(_), _) => return sample_json(file, options).await,
        (Format::Csv(_), None) => (1..=count_fields(file, &format).await?)
            .map(|number| format!("{}{number}", options.number_prefix))
            .collect(),
        (Format::Csv(_), Some(held)) => held.iter().map(|field| field.name().clone()).collect::<Vec<_>>(),
        (_, held) => return Ok(held.iter().flatten().map(|field| declared(field)).collect()),
    };
    let mut types = vec![Found::default(); names.len()];
    let see = |position: usize, text: &str| {
        if options.detects_types {
            types[position].widen(Found::of_text(text));
        }
    };
    first_values(request(file, format, &names, false), options.sample_rows, see).await?;
    Ok(names.into_iter().zip(types).collect())
}

pub(crate) fn declared(field: &Field) -> (String, Found) {
    (field.name().clone(), column_type(field.data_type()).filter(|_| *field.data_type() != DataType::Null).into())
}

/// Adds columns by name, in any letter case.
pub(crate) fn merge(columns: &mut Sampled, more: impl IntoIterator<Item = (String, Found)>) {
    for (name, found) in more {
        let lower = name.to_lowercase();
        match columns.iter_mut().find(|(known, _)| *known == name || known.to_lowercase() == lower) {
            Some((_, known)) => known.widen(found),
            None => columns.push((name, found)),
        }
    }
}

/// The fields in the first row of a CSV file, or none if it has no row.
pub(super) async fn count_fields(file: &SourceFile, format: &Format) -> Result<usize> {
    // No row has zero fields, so the reader reports each with its true count.
    let mut batches = formats::peek(request(file, format.clone(), &[], false));
    while let Some(batch) = batches.try_next().await? {
        match batch.malformed.first().map(|row| (row.line, &row.fault)) {
            Some((_, Fault::FieldCount { found, .. })) => return Ok(*found),
            Some((line, fault)) => return Err(Error::unreadable(format!("{}, line {line}: {fault}", file.url))),
            None => {}
        }
    }
    Ok(0)
}

async fn sample_json(file: &SourceFile, options: &ReadOptions) -> Result<Sampled> {
    let rule = options.whole_rows.as_ref().ok_or_else(|| Error::invalid("jsonpaths needs the schema property"))?;
    let mut columns = Sampled::new();
    let see = |_, row: &str| {
        let typed = |(key, found)| (key, if options.detects_types { found } else { Found::default() });
        merge(&mut columns, json_columns(row).into_iter().map(typed));
    };
    first_values(request(file, rule.for_file(&file.url)?, &["row".to_owned()], true), options.sample_rows, see).await?;
    Ok(columns)
}

/// A row that is not an object has none, and whoever reads it reports that.
pub(crate) fn json_columns(row: &str) -> Sampled {
    let members = serde_json::Deserializer::from_str(row).deserialize_map(Members).unwrap_or_default();
    members.into_iter().map(|(key, value)| (key, Found::of_json(value.get()))).collect()
}

fn request(file: &SourceFile, format: Format, names: &[String], as_json: bool) -> ReadRequest {
    let wanted = names.iter().zip(0..).map(|(name, position)| WantedField { name: name.clone(), position, as_json });
    ReadRequest {
        file: file.clone(),
        format,
        range: 0..file.meta.size,
        field_count: names.len(),
        wanted: wanted.collect(),
    }
}

/// Shows `see` each value of the first rows that is not NULL, with its field's position.
async fn first_values(request: ReadRequest, mut rows: usize, mut see: impl FnMut(usize, &str)) -> Result<()> {
    let mut batches = formats::peek(request);
    while rows > 0
        && let Some(batch) = batches.try_next().await?
    {
        for (position, column) in batch.columns.iter().enumerate() {
            column.as_string_view().iter().take(rows).flatten().for_each(|text| see(position, text));
        }
        rows = rows.saturating_sub(batch.lines.len() + batch.malformed.len());
    }
    Ok(())
}

/// Reads an object's members in the order in which they are written.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
