//! Reads a CSV file through, and names its fields.

use arrow::array::AsArray;
use encoding_rs::Encoding;
use futures::TryStreamExt;
use wharf_catalog::is_same_name;

use super::choices::Choices;
use super::head::Head;
use super::profile::{Habits, Known, Profile, is_name};
use super::reader::{self, Peeked};
use super::{FIRST_ROWS, LoadOptions, Row};
use crate::error::{Error, Result};
use crate::files::Sampled;
use crate::formats::{self, Chunks, Fault, SourceBatch};

/// Room for a header of the most columns that a table may have.
const HEAD_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 240;

pub(super) struct CsvFile {
    pub head: Head,
    /// All but `skip_header`.
    pub options: LoadOptions,
    /// Of the rows below the first, as the rest is.
    profiles: Vec<Profile>,
    pub rows: u64,
    pub blank_rows: u64,
    pub first_rows: Vec<Row>,
    null_marker: String,
}

/// The file's fields, once it is settled whether its first row names them.
pub(super) struct Fields {
    pub names: Vec<String>,
    /// Whether each has a name from the header or the user.
    pub is_named: Vec<bool>,
    pub profiles: Vec<Profile>,
    pub habits: Habits,
}

impl CsvFile {
    pub async fn read(body: Chunks, choices: &Choices) -> Result<Self> {
        let stored = Peeked::new(body, 3).await?;
        let marked = Encoding::for_bom(&stored.start).map(|(encoding, _)| encoding.name().to_owned());
        let encoding = choices.encoding.clone().or(marked.filter(|name| name != "UTF-8"));
        let text = formats::decode(stored.whole, choices.compression, encoding.as_deref()).await?;
        let text = Peeked::new(text, HEAD_BYTES).await?;
        let head = Head::find(&text.start, text.start.len() < HEAD_BYTES, choices)?;
        formats::check_columns(head.first.len())?;

        let code = |byte: u8| if byte.is_ascii_graphic() { (byte as char).into() } else { format!(r"\x{byte:02x}") };
        let given = [
            ("column_separator", Some(code(head.separator))),
            ("line_delimiter", head.ends_rows_with_return.then(|| r"\r".to_owned())),
            ("enclose", choices.quote.map(|quote| (quote as char).into())),
            ("null_marker", choices.null.clone()),
            ("empty_as_null", Some("true".to_owned())),
            ("allow_trailing_separator", Some("true".to_owned())),
            // With one field, such a line is a value.
            ("skip_blank_lines", (head.first.len() > 1).then(|| "true".to_owned())),
            ("trim_space", head.is_spaced.then(|| "true".to_owned())),
        ];
        let mut options: LoadOptions = given.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?))).collect();
        let below_first = ("skip_header".to_owned(), (head.skipped_rows + 1).to_string());
        let format = reader::format(options.iter().cloned().chain([below_first]))?;
        let mut batches = reader::open(text.whole, format, head.first.len()).await?;
        options.extend(encoding.map(|encoding| ("encoding".to_owned(), encoding)));

        let (profiles, null_marker) = (vec![Profile::default(); head.first.len()], choices.null.as_deref());
        let null_marker = null_marker.unwrap_or(r"\N").to_owned();
        let mut file = Self { head, options, profiles, rows: 0, blank_rows: 0, first_rows: Vec::new(), null_marker };
        if choices.encoding.is_none() && file.head.first.iter().any(|cell| cell.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(not_utf8(file.head.skipped_rows as u64 + 1));
        }
        while let Some(batch) = batches.try_next().await? {
            let invalid = batch.malformed.iter().find(|row| matches!(row.fault, Fault::InvalidUtf8 { .. }));
            if let Some(row) = invalid.filter(|_| choices.encoding.is_none()) {
                return Err(not_utf8(row.line));
            }
            file.see(&batch);
        }
        Ok(file)
    }

    fn see(&mut self, batch: &SourceBatch) {
        let columns: Vec<_> = batch.columns.iter().map(AsArray::as_string_view).collect();
        let mut is_filled = vec![false; batch.lines.len()];
        for (values, profile) in columns.iter().zip(&mut self.profiles) {
            for (value, is_filled) in values.iter().zip(&mut is_filled) {
                if let Some(value) = value {
                    *is_filled |= !value.is_empty();
                    profile.see(value);
                }
            }
        }
        let filled: Vec<_> = (0..is_filled.len()).filter(|&row| is_filled[row]).collect();
        self.rows += (filled.len() + batch.malformed.len()) as u64;
        self.blank_rows += (is_filled.len() - filled.len()) as u64;
        let shown = filled.into_iter().take(FIRST_ROWS - self.first_rows.len());
        self.first_rows.extend(shown.map(|row| reader::row_at(&batch.columns, row)));
    }

    /// The first row as data.
    pub fn first_row(&self) -> Row {
        self.head
            .first
            .iter()
            .map(|cell| Some(cell.clone()).filter(|it| !it.is_empty() && *it != self.null_marker))
            .collect()
    }

    pub fn first_row_has_only_names(&self) -> bool {
        self.head.first.iter().all(|cell| cell.trim().is_empty() || is_name(cell))
    }

    pub fn own_columns(&self, choices: &Choices) -> Result<Sampled> {
        let has_header = match choices.header {
            Some(has_header) => has_header,
            None if choices.columns.is_empty() && self.first_row_has_only_names() => true,
            None if choices.columns.is_empty() => return Err(self.header_in_doubt()),
            None => self.has_unknown_header()?,
        };
        let fields = self.fields(has_header, choices)?;
        let column = |at: usize| {
            let (name, profile) = (&fields.names[at], &fields.profiles[at]);
            let is_wanted = !choices.keeps_as_text(name) && !choices.ignores(name);
            Ok((name.clone(), if is_wanted { profile.column_type(name, fields.habits)? } else { None }.into()))
        };
        (0..fields.names.len()).filter(|&at| !fields.is_void(at)).map(column).collect()
    }

    /// For a first row that has none of the names that are expected.
    pub fn has_unknown_header(&self) -> Result<bool> {
        match (self.first_row_has_only_names() && !self.head.first.is_empty(), self.head.stands_out) {
            (true, false) => Err(self.header_in_doubt()),
            (has_names, _) => Ok(has_names),
        }
    }

    fn header_in_doubt(&self) -> Error {
        let (line, cells) = (self.head.skipped_rows + 1, self.head.first.join(", "));
        Error::invalid(format!(
            "Line {line} ({}) may be a header or a row of data; give --header or --no-header, \
             and --skip if a title stands above it",
            cells.chars().take(80).collect::<String>()
        ))
    }

    pub fn fields(&self, has_header: bool, choices: &Choices) -> Result<Fields> {
        let (mut profiles, width) = (self.profiles.clone(), self.profiles.len());
        if !has_header {
            let values = self.first_row().into_iter().zip(&mut profiles);
            values.for_each(|(value, profile)| value.iter().for_each(|value| profile.see(value)));
        }
        let written = match choices.columns.len() {
            0 if has_header => self.head.first.clone(),
            0 => vec![String::new(); width],
            count if count == width || width == 0 => choices.columns[..width].to_vec(),
            count => return Err(Error::invalid(format!("--columns has {count} names, and the file {width} fields"))),
        };
        let habits = Habits {
            separator: self.head.separator,
            decimal: Known::new(choices.decimal, profiles.iter().filter_map(Profile::shown_mark)),
            date_order: Known::new(choices.date_order, profiles.iter().filter_map(Profile::shown_order)),
        };
        let is_named = written.iter().map(|name| !name.trim().is_empty()).collect();
        Ok(Fields { names: distinct_names(&written), is_named, profiles, habits })
    }
}

impl Fields {
    /// Spreadsheets write columns that have neither a name nor a value.
    pub fn is_void(&self, at: usize) -> bool {
        !self.is_named[at] && self.profiles[at].values == 0 && self.is_named.contains(&true)
    }
}

/// As they are written, but on one line, and with a number where one is missing or repeated.
fn distinct_names(written: &[String]) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for (name, number) in written.iter().zip(1..) {
        let words = name.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
        let mut name = words.collect::<Vec<_>>().join(" ");
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        if name.is_empty() {
            name = format!("column_{number}");
        }
        while names.iter().any(|earlier| is_same_name(earlier, &name)) {
            name = format!("{name}_{number}");
        }
        names.push(name);
    }
    names
}

fn not_utf8(line: u64) -> Error {
    let advice = "name its character set with --encoding, such as windows-1252 or gbk";
    Error::invalid(format!("Line {line} is not UTF-8; {advice}"))
}
