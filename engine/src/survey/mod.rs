//! Finds out how to load a file that nobody has described: a spreadsheet's CSV, JSON, Parquet or ORC.
//!
//! A [`Survey`] reads the whole file with the load's own readers, since a code such as `007` on its last line
//! decides a column's type. Its [plan](Survey::plan) is a list of Stream Load options, so the load itself guesses
//! nothing. What the file leaves in doubt is an error that names the flag of `wharf load` which settles it.

mod choices;
mod csv;
mod dates;
mod head;
mod named;
mod numbers;
mod plan;
mod profile;
mod reader;

use std::hash::Hasher;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use twox_hash::XxHash64;
use wharf_catalog::ColumnType;

use self::choices::{Choices, Kind};
use self::csv::CsvFile;
use self::named::NamedFields;
pub use self::plan::SurveyPlan;
use crate::error::{Error, Result};
use crate::files::{Sampled, merge};

/// How many rows are kept for people to look at.
const FIRST_ROWS: usize = 10;

type Row = Vec<Option<String>>;
/// Under the names of Stream Load's headers.
type LoadOptions = Vec<(String, String)>;

/// What one file holds.
pub struct Survey {
    name: String,
    /// Of the name and the bytes.
    digest: u64,
    choices: Choices,
    contents: Contents,
}

enum Contents {
    Csv(CsvFile),
    Named(NamedFields),
}

impl Survey {
    /// Reads `body` to its end. The suffix of `name` gives its format and compression.
    ///
    /// `options` have the names of the flags of `wharf load`: `format`, `separator`, `quote`, `header`, `skip`,
    /// `encoding`, `null`, `decimal`, `date_order`, and `column`, `text` and `ignore`, which may be repeated.
    pub async fn read(
        name: &str,
        options: Vec<(String, String)>,
        body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Result<Self> {
        let choices = Choices::new(name, options.into_iter().collect())?;
        let hasher = Arc::new(Mutex::new(XxHash64::with_seed(XxHash64::oneshot(0, name.as_bytes()))));
        let hashing = hasher.clone();
        let body = body.inspect_ok(move |chunk| hashing.lock().write(chunk)).map_err(Error::unreadable).boxed();
        let contents = match choices.kind {
            Kind::Csv => Contents::Csv(CsvFile::read(body, &choices).await?),
            Kind::Json => Contents::Named(NamedFields::of_json(body, &choices).await?),
            Kind::Typed(format) => Contents::Named(NamedFields::of_typed(body, format, &choices).await?),
        };
        let digest = hasher.lock().finish();
        Ok(Self { name: name.to_owned(), digest, choices, contents })
    }

    /// The names and types of the columns of a table that holds all these files without changing a value.
    pub fn columns_for(surveys: &[Self]) -> Result<Vec<(String, String)>> {
        let mut columns = Sampled::new();
        for survey in surveys {
            merge(&mut columns, survey.own_columns().map_err(|error| survey.blame(error, surveys.len()))?);
        }
        if columns.is_empty() {
            return Err(Error::invalid("There are no columns to make a table of, as the input is empty"));
        }
        Ok(columns.into_iter().map(|(name, found)| (name, found.column_type().to_string())).collect())
    }

    fn own_columns(&self) -> Result<Sampled> {
        let mut columns = match &self.contents {
            Contents::Csv(file) => file.own_columns(&self.choices)?,
            Contents::Named(file) => file.columns.clone(),
        };
        self.choices.check_names(&columns)?;
        columns.retain(|(name, _)| !self.choices.ignores(name));
        for (_, found) in columns.iter_mut().filter(|(name, _)| self.choices.keeps_as_text(name)) {
            *found = Some(ColumnType::String).into();
        }
        Ok(columns)
    }

    fn blame(&self, error: Error, files: usize) -> Error {
        if files > 1 { error.context(&self.name) } else { error }
    }
}
