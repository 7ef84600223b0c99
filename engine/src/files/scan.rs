//! Reads ranges of a call's files, and converts their values to the table's columns.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use wharf_catalog::ColumnType;

use super::options::ReadOptions;
use super::path_values::path_value;
use super::sample::count_fields;
use super::source::{FileColumn, Source, open};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{self, Format, ReadRequest, SourceBatch, SourceFile, Splits, WantedField};
use crate::load::{Lanes, weight};
use crate::operator::{Batches, Call, Operator, handle};
use crate::portable::Portable;
use crate::remote::{Access, Remote, RemoteFile};
use crate::table::Machine;
use crate::values::{convert, loose_batch, out_of_bounds, text_at};
use crate::zone::Zone;

/// Footers and headers are fetched this many files ahead of their rows.
const FILES_AHEAD: usize = 8;
const GUESSED_VALUE_BYTES: usize = 4;
/// How much of a value an error quotes.
const SHOWN_CHARACTERS: usize = 60;

const NAME: &str = "FilesScanExec";
pub(crate) const PORTABLE: &[Portable] = &[Portable::of::<FilesScan>(NAME)];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FilesScan {
    options: ReadOptions,
    all_columns: Vec<FileColumn>,
    /// Positions among those.
    columns: Vec<usize>,
    zone: Zone,
    access: Access,
    lanes: Vec<Lane>,
}

/// Files, each with the range of it to read.
type Lane = Vec<(RemoteFile, Range<u64>)>;

pub(super) fn guess_rows(bytes: u64, columns: usize) -> usize {
    bytes as usize / (GUESSED_VALUE_BYTES * columns.max(1)) + 1
}

fn share_out<'a>(files: impl Iterator<Item = &'a RemoteFile> + Clone, count: usize) -> Vec<Lane> {
    let mut assigner = Lanes::new(count, files.clone().map(|file| weight(file.size)).sum());
    let mut lanes = vec![Vec::new(); count];
    for file in files {
        // A reader takes what starts in its range, so a cut is safe anywhere and needs no footer.
        for (lane, range) in assigner.assign(file.size, &Splits::Anywhere) {
            lanes[lane].push((file.clone(), range));
        }
    }
    lanes
}

/// Where one file has a column's values.
enum Origin {
    /// A position among the fields that are read.
    Field(usize),
    Path(Option<String>),
    Missing,
}

struct Reading {
    scan: Arc<FilesScan>,
    schema: SchemaRef,
    origins: Vec<Origin>,
    url: String,
    is_typed: bool,
    start: u64,
}

impl FilesScan {
    pub fn new(source: &Source, columns: Vec<usize>, lanes: usize) -> Self {
        let (options, all_columns, zone) = (source.options.clone(), source.columns.clone(), source.zone.clone());
        Self {
            options,
            all_columns,
            columns,
            zone,
            access: source.remote.access(),
            lanes: share_out(source.files.iter(), lanes),
        }
    }

    /// Those whose start it reads.
    fn files(&self) -> impl Iterator<Item = &RemoteFile> + Clone {
        self.lanes.iter().flatten().filter(|(_, range)| range.start == 0).map(|(file, _)| file)
    }

    async fn open(
        self: Arc<Self>,
        (file, range): (RemoteFile, Range<u64>),
        remote: Arc<Remote>,
        schema: SchemaRef,
    ) -> Result<Batches> {
        let (file, options) = (open(&remote, &file).await?, &self.options);
        let format = options.rule.for_file(&file.url)?;
        let held = self.field_names(&file, &format).await?;
        let (mut wanted, mut origins) = (Vec::new(), Vec::new());
        for FileColumn { name, column_type, is_from_path } in self.columns.iter().map(|&at| &self.all_columns[at]) {
            let exact = held.iter().position(|held| held == name);
            let position = exact.or_else(|| held.iter().position(|held| held.to_lowercase() == name.to_lowercase()));
            origins.push(match position {
                _ if *is_from_path => Origin::Path(path_value(&file.url, name)?),
                Some(position) => {
                    let as_json = *column_type == ColumnType::Json;
                    wanted.push(WantedField { name: name.clone(), position, as_json });
                    Origin::Field(wanted.len() - 1)
                }
                None if options.fills_missing_columns || held.is_empty() => Origin::Missing,
                None => {
                    return Err(Error::unreadable(format!(
                        r#"Column {name} is not in {}; add "fill_mismatch_column_with" = "null" to read it as NULL"#,
                        file.url
                    )));
                }
            });
        }
        let (url, is_typed, start) = (file.url.clone(), format.is_typed(), range.start);
        let batches = formats::read(ReadRequest { file, format, range, field_count: held.len(), wanted });
        let reading = Reading { scan: self, schema, origins, url, is_typed, start };
        Ok(batches.map(move |batch| reading.convert(batch?)).boxed())
    }

    /// The names of the file's fields, in their order.
    async fn field_names(&self, file: &SourceFile, format: &Format) -> Result<Vec<String>> {
        if let Some(fields) = formats::inspect(file, format).await?.fields {
            return Ok(fields.iter().map(|field| field.name().clone()).collect());
        }
        let Self { options, all_columns: columns, .. } = self;
        let stored = columns.iter().filter(|column| !column.is_from_path).map(|column| column.name.clone());
        if matches!(format, Format::Json(_)) {
            return Ok(stored.collect());
        }
        let count = count_fields(file, format).await?;
        Ok(match &options.declared {
            // A schema may name the columns of the path, whether or not the file holds them too.
            Some(declared) if declared.len() == count => declared.iter().map(|(name, _)| name.clone()).collect(),
            Some(_) if options.fills_missing_columns => stored.take(count).collect(),
            Some(_) => stored.collect(),
            None => (1..=count).map(|number| format!("{}{number}", options.number_prefix)).collect(),
        })
    }
}

impl Reading {
    fn convert(&self, batch: SourceBatch) -> Result<RecordBatch> {
        if let Some(row) = batch.malformed.first() {
            return Err(self.bad_row(row.line, &row.fault));
        }
        let (scan, rows) = (&self.scan, batch.lines.len());
        let column = |(origin, &position): (&Origin, &usize)| {
            let values: ArrayRef = match origin {
                Origin::Field(field) => batch.columns[*field].clone(),
                Origin::Path(Some(value)) => {
                    Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(value, rows)))
                }
                Origin::Path(None) | Origin::Missing => new_null_array(&DataType::Null, rows),
            };
            let FileColumn { name, column_type, .. } = &scan.all_columns[position];
            let converted = convert(&values, column_type, &scan.zone)
                .map_err(|error| error.context(format!("Column {name} of {}", self.url)))?;
            // DATETIME has no nanoseconds, and no other type could be chosen to keep them.
            let is_cut = converted.truncated.filter(|_| !(self.is_typed && holds_datetime(column_type)));
            let misfits = converted
                .nulled
                .or(is_cut)
                .or_else(|| scan.options.declared.as_ref().and_then(|_| out_of_bounds(&converted.values, column_type)));
            let Some(row) = misfits.and_then(|rows| rows.set_indices().next()) else { return Ok(converted.values) };
            let value: String = text_at(&values, row).unwrap_or_default().chars().take(SHOWN_CHARACTERS).collect();
            let advice = match scan.options.declared {
                Some(_) => "give it a wider type in the schema property",
                None => "give the schema property, or raise auto_detect_sample_rows and auto_detect_sample_files",
            };
            let reason = format!("the value '{value}' of column {name} does not fit {column_type}; {advice}");
            Err(self.bad_row(batch.lines.value(row), &reason))
        };
        let columns = self.origins.iter().zip(&self.scan.columns).map(column).collect::<Result<_>>()?;
        loose_batch(&self.schema, columns, rows)
    }

    fn bad_row(&self, line: u64, reason: &dyn fmt::Display) -> Error {
        let place = match (self.is_typed, self.start) {
            (true, _) => format!("row {line}"),
            (false, 0) => format!("line {line}"),
            (false, start) => format!("line {line} after byte {start}"),
        };
        Error::new(ErrorKind::DataQuality, format!("{}, {place}: {reason}", self.url))
    }
}

fn holds_datetime(column_type: &ColumnType) -> bool {
    match column_type {
        ColumnType::Array(inner) | ColumnType::Map(_, inner) => holds_datetime(inner),
        ColumnType::Struct(fields) => fields.iter().any(|(_, field)| holds_datetime(field)),
        other => matches!(other, ColumnType::DateTime { .. }),
    }
}

impl fmt::Display for FilesScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.columns.iter().map(|&position| self.all_columns[position].name.as_str()).collect();
        let (paths, files) = (self.options.paths.join(", "), self.files().count());
        write!(f, "paths=[{paths}], files={files}, columns=[{}]", names.join(", "))
    }
}

impl Operator for FilesScan {
    fn name(&self) -> &str {
        NAME
    }

    fn estimated_rows(&self) -> Option<usize> {
        Some(guess_rows(self.files().map(|file| file.size).sum(), self.all_columns.len()))
    }

    fn divide(&self, parts: usize) -> Option<Vec<Self>> {
        let (lanes, empty) =
            (share_out(self.files(), parts * self.lanes.len()), Self { lanes: Vec::new(), ..self.clone() });
        Some(lanes.chunks(self.lanes.len()).map(|lanes| Self { lanes: lanes.to_vec(), ..empty.clone() }).collect())
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let machine = handle::<Machine>(&call.task)?;
        let remote = self.access.connect(&machine.policy, &machine.io)?;
        let (client, ranges) = (remote.clone(), stream::iter(self.lanes[lane].clone()));
        let open = move |range| SpawnedTask::spawn(self.clone().open(range, client.clone(), call.schema.clone()));
        let batches = ranges.map(open).buffered(FILES_AHEAD).map(|opened| opened?).try_flatten();
        // Decoding may never wait, and the query must be able to stop and others to run.
        let batches = batches.then(|batch| tokio::task::yield_now().map(|()| batch));
        Ok(batches.map_err(move |error| remote.scrub(error)).boxed())
    }
}
