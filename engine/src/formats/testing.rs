//! Files in memory, and what a reader makes of them.

use std::sync::Arc;

use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::{Fault, Format, FormatClauses, FormatRule, ReadRequest, SourceFile, WantedField, read_in_chunks};
use crate::error::Result;
use crate::properties::Properties;
use crate::values::text_at;

pub(super) async fn stored(content: &[u8]) -> SourceFile {
    let (store, path): (Arc<dyn ObjectStore>, _) = (Arc::new(InMemory::new()), Path::from("data"));
    store.put(&path, content.to_vec().into()).await.unwrap();
    SourceFile { meta: store.head(&path).await.unwrap(), store, url: "s3://lake/data".to_owned() }
}

/// The keys `format`, `columns` and `rows` stand for clauses, and the others are options.
pub(super) fn rule(settings: &[(&str, &str)]) -> Result<FormatRule> {
    let mut options = Properties::from_iter(settings.iter().copied());
    let clauses = FormatClauses {
        format: options.take(&["format"]),
        column_separator: options.take(&["columns"]),
        row_separator: options.take(&["rows"]),
        compression: None,
    };
    let rule = FormatRule::new(clauses, &mut options)?;
    options.finish().map(|()| rule)
}

pub(super) fn format(settings: &[(&str, &str)]) -> Format {
    rule(settings).unwrap().for_file("data").unwrap()
}

/// Asks for every field of the whole file.
pub(super) async fn request(content: &[u8], format: Format, names: &[&str]) -> ReadRequest {
    let field = |(position, name): (usize, &&str)| WantedField { name: (*name).to_owned(), position, as_json: false };
    ReadRequest {
        file: stored(content).await,
        format,
        range: 0..content.len() as u64,
        field_count: names.len(),
        wanted: names.iter().enumerate().map(field).collect(),
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub line: u64,
    pub raw: Vec<u8>,
    pub values: Result<Vec<Option<String>>, Fault>,
}

/// Reads a file in the ranges between the ascending `cuts`, and numbers its lines as a load does.
pub(super) async fn read_rows(request: &ReadRequest, cuts: &[u64], chunk_bytes: usize) -> Result<Vec<Row>> {
    let bounds = [&[0], cuts, &[request.file.meta.size]].concat();
    let (mut rows, mut lines_read, mut bytes_read) = (Vec::new(), 0, 0);
    for range in bounds.windows(2) {
        let mut batches = read_in_chunks(ReadRequest { range: range[0]..range[1], ..request.clone() }, chunk_bytes);
        let lines_before = lines_read;
        while let Some(batch) = batches.try_next().await? {
            for column in &batch.columns {
                // Some columns are built without Arrow's checks.
                column.to_data().validate_full().unwrap();
                assert_eq!(column.len(), batch.lines.len());
            }
            rows.extend(batch.lines.values().iter().enumerate().map(|(row, line)| Row {
                line: lines_before + line,
                raw: batch.raw.as_ref().map_or(Vec::new(), |raw| raw.value(row).to_vec()),
                values: Ok(batch.columns.iter().map(|column| text_at(column, row)).collect()),
            }));
            for bad in batch.malformed {
                rows.push(Row { line: lines_before + bad.line, raw: bad.raw.to_vec(), values: Err(bad.fault) });
            }
            lines_read += batch.lines_read;
            bytes_read += batch.bytes_read;
        }
    }
    assert!(request.format.is_typed() || bytes_read == request.file.meta.size, "{bytes_read} bytes were reported");
    rows.sort_by_key(|row| (row.line, row.values.is_err()));
    Ok(rows)
}

/// Each row as `line: a|b` or `line! reason`.
pub(super) fn shown(rows: &[Row]) -> Vec<String> {
    let show = |row: &Row| match &row.values {
        Ok(values) => {
            let values: Vec<_> = values.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect();
            format!("{}: {}", row.line, values.join("|"))
        }
        Err(fault) => format!("{}! {fault}", row.line),
    };
    rows.iter().map(show).collect()
}

/// Reads the fields `a` and `b` of a text file, and checks that the size of the chunks makes no difference.
pub(super) async fn read_text(content: impl AsRef<[u8]>, settings: &[(&str, &str)]) -> Result<Vec<String>> {
    let request = request(content.as_ref(), format(settings), &["a", "b"]).await;
    let whole = read_rows(&request, &[], 1 << 20).await;
    for chunk_bytes in 1..=content.as_ref().len().min(40) {
        assert_eq!(read_rows(&request, &[], chunk_bytes).await, whole, "in chunks of {chunk_bytes}");
    }
    whole.map(|rows| shown(&rows))
}

#[track_caller]
pub(super) fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
