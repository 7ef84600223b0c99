//! Prints results: as a table for people, or as CSV or JSON for programs.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use clap::ValueEnum;
use comfy_table::{Cell, CellAlignment, Table};
use serde_json::value::RawValue;

use super::{counted, printable};
use crate::script::{Heading, Kind, Summary};
use crate::text_rows::TextRow;

/// A table is held until its widths are known, so a longer result is drawn as several.
const MAX_TABLE_ROWS: usize = 10_000;
/// In the order of comfy-table's presets: borders and a rule below the header, and none between rows.
const LINES: &str = "││──├─┼┤│    ┬┴┌┐└┘";
const ASCII_LINES: &str = "||--+-++|    ++++++";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// A grid
    Table,
    /// A line for each value, for wide rows
    Vertical,
    /// With a header. NULL is an empty field, and the empty string is ""
    Csv,
    /// An array of objects for each result
    Json,
}

pub(super) struct Printer {
    format: Format,
    /// Whether to say how each statement went, and not only what it warned of.
    is_chatty: bool,
    out: BufWriter<StdoutLock<'static>>,
    /// Empty between results.
    headings: Vec<Heading>,
    held: Vec<TextRow>,
    row_count: u64,
}

impl Printer {
    pub fn new(format: Format, is_chatty: bool) -> Self {
        let out = BufWriter::new(io::stdout().lock());
        Self { format, is_chatty, out, headings: Vec::new(), held: Vec::new(), row_count: 0 }
    }

    pub fn begin(&mut self, headings: Vec<Heading>) -> io::Result<()> {
        (self.headings, self.row_count) = (headings, 0);
        match self.format {
            Format::Csv => write_csv(&mut self.out, self.headings.iter().map(|heading| Some(&heading.name))),
            Format::Json => write!(self.out, "["),
            Format::Table | Format::Vertical => Ok(()),
        }
    }

    pub fn row(&mut self, row: TextRow) -> io::Result<()> {
        self.row_count += 1;
        match self.format {
            Format::Csv => write_csv(&mut self.out, row.iter().map(Option::as_ref)),
            Format::Json => self.write_json(&row),
            Format::Vertical => self.write_vertical(&row),
            Format::Table => {
                if self.held.len() == MAX_TABLE_ROWS {
                    self.draw()?;
                }
                self.held.push(row);
                Ok(())
            }
        }
    }

    pub fn end(&mut self, Summary { rows, info, warnings, milliseconds }: Summary) -> io::Result<()> {
        let has_result = !self.headings.is_empty();
        match self.format {
            Format::Table if has_result => self.draw()?,
            Format::Json if has_result => writeln!(self.out, "]")?,
            _ => {}
        }
        self.headings.clear();
        self.out.flush()?;
        let mut notes = io::stderr().lock();
        warnings.iter().try_for_each(|warning| writeln!(notes, "warning: {}", printable(warning)))?;
        let outcome = match (has_result, rows) {
            _ if !self.is_chatty => return Ok(()),
            (true, _) => counted(rows, "row"),
            (false, 0) => "OK".to_owned(),
            (false, _) => format!("OK, {} affected", counted(rows, "row")),
        };
        writeln!(
            notes,
            "{}",
            format!("{outcome} ({:.3} s) {}", milliseconds as f64 / 1000.0, printable(&info)).trim_end()
        )
    }

    fn draw(&mut self) -> io::Result<()> {
        writeln!(self.out, "{}", grid(&self.headings, self.held.drain(..)))
    }

    fn write_vertical(&mut self, row: &TextRow) -> io::Result<()> {
        let width = self.headings.iter().map(|heading| heading.name.chars().count()).max().unwrap_or(0).min(64);
        writeln!(self.out, "--- row {} ---", self.row_count)?;
        self.headings.iter().zip(row).try_for_each(|(heading, value)| {
            writeln!(
                self.out,
                "{:>width$}: {}",
                printable(&heading.name),
                printable(value.as_deref().unwrap_or("NULL"))
            )
        })
    }

    /// A number keeps its digits, so it never passes through a float.
    fn write_json(&mut self, row: &TextRow) -> io::Result<()> {
        write!(self.out, "{}{{", if self.row_count == 1 { "" } else { ",\n" })?;
        for (at, (heading, value)) in self.headings.iter().zip(row).enumerate() {
            write!(self.out, "{}", if at == 0 { "" } else { "," })?;
            serde_json::to_writer(&mut self.out, &heading.name)?;
            match (heading.kind, value) {
                (Kind::Boolean, Some(text)) => write!(self.out, ":{}", text != "0")?,
                (Kind::Number, Some(text)) if serde_json::from_str::<&RawValue>(text).is_ok() => {
                    write!(self.out, ":{text}")?
                }
                _ => write!(self.out, ":{}", serde_json::to_string(value)?)?,
            }
        }
        write!(self.out, "}}")
    }
}

pub(super) fn grid(headings: &[Heading], rows: impl Iterator<Item = TextRow>) -> Table {
    let mut table = Table::new();
    table.load_preset(if io::stdout().is_terminal() { LINES } else { ASCII_LINES });
    table.set_header(headings.iter().map(|heading| printable(&heading.name)));
    let cell = |(value, heading): (&Option<String>, &Heading)| {
        let side = if heading.kind == Kind::Number { CellAlignment::Right } else { CellAlignment::Left };
        Cell::new(printable(value.as_deref().unwrap_or("NULL"))).set_alignment(side)
    };
    table.add_rows(rows.map(|row| row.iter().zip(headings).map(cell).collect::<Vec<_>>()));
    table
}

/// A library's writer cannot tell NULL from the empty string.
fn write_csv<'a>(out: &mut impl Write, fields: impl Iterator<Item = Option<&'a String>>) -> io::Result<()> {
    let written = |field: Option<&String>| match field {
        Some(text) if text.is_empty() || text == r"\N" || text.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        other => other.cloned().unwrap_or_default(),
    };
    writeln!(out, "{}", fields.map(written).collect::<Vec<_>>().join(","))
}
