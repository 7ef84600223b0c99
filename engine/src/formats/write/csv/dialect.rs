//! How CSV is to be written, and which bare values would not read back as themselves.

use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::compression::Codec;
use crate::error::{Error, Result};
use crate::formats::csv::CsvOptions;
use crate::properties::Properties;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dialect {
    /// Those with which a load reads the files.
    pub(super) options: CsvOptions,
    /// The names, and then the types.
    pub(in crate::formats::write) header_rows: usize,
    pub(in crate::formats::write) codec: Codec,
    pub(super) with_bom: bool,
    pub(super) escapes_formulas: bool,
    /// Whether the separators share a byte. A value is then judged by its single bytes.
    separators_overlap: bool,
}

impl Dialect {
    pub fn new(properties: &mut Properties) -> Result<Self> {
        let escapes_formulas = properties.take_bool(&["escape_formulas"])?.unwrap_or(false);
        let mut quoting = Properties::default();
        // A spreadsheet splits a bare value at its own separator, and the rest could start a formula.
        if escapes_formulas {
            quoting.push("enclose", "\"");
        }
        for name in ["enclose", "escape", "null_marker"] {
            properties.take(&[name]).into_iter().for_each(|value| quoting.push(name, value));
        }
        let separator = properties.take(&["column_separator"]);
        let terminator = properties.take(&["line_delimiter", "row_delimiter"]);
        let options = CsvOptions::new(separator.as_deref(), terminator.as_deref(), 0, &mut quoting)?;
        let dialect = Self {
            separators_overlap: options.terminator.iter().any(|byte| options.separator.contains(byte)),
            options,
            header_rows: properties.take_bool(&["with_header", "include_header"])?.unwrap_or(false).into(),
            codec: Codec::None,
            with_bom: properties.take_bool(&["with_bom"])?.unwrap_or(false),
            escapes_formulas,
        };
        dialect.check()?;
        Ok(dialect)
    }

    fn check(&self) -> Result<()> {
        let CsvOptions { separator, terminator, enclose, escape, null_marker, .. } = &self.options;
        if enclose.is_none() && (escape.is_some() || self.escapes_formulas) {
            return Err(Error::invalid("escape and escape_formulas need enclose"));
        }
        if terminator.iter().all(|byte| separator.contains(byte)) {
            return Err(Error::invalid("The row separator needs a character that the column separator lacks"));
        }
        let marker = null_marker.as_bytes();
        let is_quoting = enclose.is_some_and(|quote| marker.contains(&quote))
            || escape.is_some_and(|escape| marker.last() == Some(&escape));
        if is_quoting || self.breaks_row(marker, true).is_some() {
            return Err(Error::invalid(format!(
                "The null_marker '{null_marker}' would not load back with these separators and quotes; choose another"
            )));
        }
        Ok(())
    }

    /// Why a value without quotes would change its row, as the end of a sentence about the value.
    pub(super) fn breaks_row(&self, value: &[u8], ends_row: bool) -> Option<&'static str> {
        let clashes = |delimiter: &[u8]| {
            if self.separators_overlap {
                return value.iter().any(|byte| delimiter.contains(byte));
            }
            // Before `||`, the value `a|` would end a byte early.
            let runs_into =
                |length| value.ends_with(&delimiter[..length]) && delimiter.starts_with(&delimiter[length..]);
            value.contains(&delimiter[0])
                && (memmem::find(value, delimiter).is_some() || (1..delimiter.len()).any(runs_into))
        };
        if clashes(&self.options.separator) {
            Some("clashes with the column separator")
        } else if clashes(&self.options.terminator) {
            Some("clashes with the row separator")
        } else {
            (ends_row && self.options.accepts_crlf() && value.ends_with(b"\r")).then_some("ends with a carriage return")
        }
    }

    /// A value that has none of these needs no escapes, and cannot break its row.
    pub(super) fn special_bytes(&self) -> Vec<u8> {
        let options = &self.options;
        if let Some(quote) = options.enclose {
            return [quote].into_iter().chain(options.escape).collect();
        }
        let mut bytes = match self.separators_overlap {
            true => [&options.separator[..], &options.terminator].concat(),
            false => vec![options.separator[0], options.terminator[0]],
        };
        bytes.extend(options.accepts_crlf().then_some(b'\r'));
        bytes
    }

    pub(in crate::formats::write) fn describe(&self) -> Value {
        let options = &self.options;
        // A load's properties take the same escapes.
        let text = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().map(|byte| format!(r"\x{byte:02x}")).collect(),
        };
        json!({
            "column_separator": text(&options.separator),
            "line_delimiter": text(&options.terminator),
            "enclose": options.enclose.map(char::from),
            "escape": options.escape.map(char::from),
            "null_marker": options.null_marker,
            "escape_formulas": self.escapes_formulas,
        })
    }
}
