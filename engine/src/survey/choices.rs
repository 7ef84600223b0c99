//! What the user has said about a file, and what its name says.

use wharf_catalog::is_same_name;

use super::dates::DateOrder;
use super::numbers::DecimalMark;
use crate::error::{Error, Result};
use crate::files::Sampled;
use crate::formats::Compression;
use crate::properties::Properties;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Csv,
    Json,
    /// With the format's name.
    Typed(&'static str),
}

const KINDS: [(&str, Kind); 8] = [
    ("csv", Kind::Csv),
    ("tsv", Kind::Csv),
    ("json", Kind::Json),
    ("jsonl", Kind::Json),
    ("ndjson", Kind::Json),
    ("parquet", Kind::Typed("parquet")),
    ("parq", Kind::Typed("parquet")),
    ("orc", Kind::Typed("orc")),
];

pub(super) struct Choices {
    pub kind: Kind,
    pub compression: Option<Compression>,
    pub separator: Option<u8>,
    pub quote: Option<u8>,
    pub header: Option<bool>,
    pub skip: Option<usize>,
    pub encoding: Option<String>,
    pub null: Option<String>,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// Names for the fields of a CSV file, in their order.
    pub columns: Vec<String>,
    text: Vec<String>,
    ignored: Vec<String>,
}

impl Choices {
    pub fn new(name: &str, mut options: Properties) -> Result<Self> {
        let name = name.to_ascii_lowercase();
        let mut suffixes = name.rsplit('/').next().unwrap_or_default().rsplit('.');
        let last = suffixes.next().unwrap_or_default();
        let compression = Compression::from_suffix(last)?;
        let suffix = if compression.is_some() { suffixes.next().unwrap_or_default() } else { last };
        let by_suffix = KINDS.iter().find(|(known, _)| *known == suffix).map_or(Kind::Csv, |(_, kind)| *kind);
        let mut all = |key| options.take_matching(|it| it == key).into_iter().map(|(_, value)| value).collect();
        let (columns, text, ignored) = (all("column"), all("text"), all("ignore"));
        let orders = [("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)];
        let choices = Self {
            kind: options.take_choice("format", &KINDS)?.unwrap_or(by_suffix),
            compression,
            separator: options.take(&["separator"]).map(|text| character("--separator", &text)).transpose()?,
            quote: match options.take(&["quote"]).as_deref() {
                Some("" | "none") => None,
                given => Some(character("--quote", given.unwrap_or("\""))?),
            },
            header: options.take_bool(&["header"])?,
            skip: options.take_parsed(&["skip"], "a number of lines")?,
            encoding: options.take(&["encoding"]),
            null: options.take(&["null"]),
            decimal: options.take_choice("decimal", &[("point", DecimalMark::Point), ("comma", DecimalMark::Comma)])?,
            date_order: options.take_choice("date_order", &orders)?,
            columns,
            text,
            ignored,
        };
        options.finish().map(|()| choices)
    }

    pub fn keeps_as_text(&self, field: &str) -> bool {
        self.text.iter().any(|name| is_same_name(name, field))
    }

    pub fn ignores(&self, field: &str) -> bool {
        self.ignored.iter().any(|name| is_same_name(name, field))
    }

    /// A misspelt `--text` would otherwise leave its column a number.
    pub fn check_names(&self, columns: &Sampled) -> Result<()> {
        match self.text.iter().find(|name| !columns.iter().any(|(column, _)| is_same_name(column, name))) {
            Some(name) => Err(Error::invalid(format!("--text names the column '{name}', which the file lacks"))),
            None => Ok(()),
        }
    }
}

fn character(flag: &str, text: &str) -> Result<u8> {
    match text.as_bytes() {
        br"\t" | b"tab" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => (text.strip_prefix(r"\x").and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(u8::is_ascii))
            .ok_or_else(|| Error::invalid(format!(r"{flag} takes one ASCII character, 'tab', or a code such as \x01"))),
    }
}
