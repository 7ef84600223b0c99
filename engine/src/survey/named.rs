//! Files that name their own fields: JSON, ORC and Parquet.

use std::collections::HashMap;
use std::env;

use arrow::array::AsArray;
use futures::TryStreamExt;
use serde_json::value::RawValue;

use super::choices::Choices;
use super::reader::{self, Peeked};
use super::{FIRST_ROWS, LoadOptions, Row};
use crate::error::Result;
use crate::files::{Sampled, declared, json_columns, merge};
use crate::formats::{self, Chunks, WantedField, body};

/// Room for the white space before the first value.
const PEEKED_BYTES: usize = 4096;

pub(super) struct NamedFields {
    pub columns: Sampled,
    pub options: LoadOptions,
    /// ORC and Parquet are not read through, since they state their types.
    pub rows: Option<u64>,
    pub first_rows: Vec<Row>,
}

impl NamedFields {
    pub async fn of_json(body: Chunks, choices: &Choices) -> Result<Self> {
        let text = formats::decode(body, choices.compression, choices.encoding.as_deref()).await?;
        let text = Peeked::new(text, PEEKED_BYTES).await?;
        let is_array = text.start.trim_ascii_start().starts_with(b"[");
        let option = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        let mut options = vec![option("format", "json"), option("strip_outer_array", &is_array.to_string())];
        let whole_rows = reader::format(options.iter().cloned().chain([option("jsonpaths", r#"["$"]"#)]))?;
        options.extend(choices.encoding.iter().map(|encoding| option("encoding", encoding)));
        let (mut columns, mut rows, mut first, mut latest) = (Sampled::new(), 0, Vec::new(), Sampled::new());
        let mut batches = reader::open(text.whole, whole_rows, 1).await?;
        while let Some(batch) = batches.try_next().await? {
            rows += (batch.lines.len() + batch.malformed.len()) as u64;
            for row in batch.columns[0].as_string_view().iter().flatten() {
                let found = json_columns(row);
                // Merging is slow, and most rows are like the one before.
                if found != latest {
                    formats::check_columns(columns.len().max(found.len()))?;
                    merge(&mut columns, found.clone());
                    latest = found;
                }
                first.extend((first.len() < FIRST_ROWS).then(|| row.to_owned()));
            }
        }
        let first_rows = first.iter().map(|row| cells(row, &columns)).collect();
        Ok(Self { columns, options, rows: Some(rows), first_rows })
    }

    pub async fn of_typed(body: Chunks, format: &str, choices: &Choices) -> Result<Self> {
        let options = vec![("format".to_owned(), format.to_owned())];
        let format = Some(reader::format(options.clone())?);
        let (fields, read) = body::open(body, choices.compression, format, &env::temp_dir()).await?;
        let columns: Sampled = fields.iter().flatten().map(|field| declared(field)).collect();
        let wanted =
            |(position, (name, _)): (_, &(String, _))| WantedField { name: name.clone(), position, as_json: false };
        let batch = read(columns.len(), columns.iter().enumerate().map(wanted).collect()).try_next().await?;
        let first_rows = batch.map_or(Vec::new(), |batch| {
            (0..batch.lines.len().min(FIRST_ROWS)).map(|row| reader::row_at(&batch.columns, row)).collect()
        });
        Ok(Self { columns, options, rows: None, first_rows })
    }
}

fn cells(row: &str, columns: &Sampled) -> Row {
    let members: HashMap<String, &RawValue> = serde_json::from_str(row).unwrap_or_default();
    let cell = |(name, _): &(String, _)| {
        let written = members.get(name)?.get();
        serde_json::from_str(written).unwrap_or_else(|_| Some(written.to_owned()))
    };
    columns.iter().map(cell).collect()
}
