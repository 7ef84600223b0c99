//! The first lines of a CSV file: what separates its fields, and where its table begins.

use std::collections::BTreeMap;

use csv_nose::{Quote, Sniffer};

use super::choices::Choices;
use super::profile::is_name;
use crate::error::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 10;

pub(super) struct Head {
    pub separator: u8,
    pub ends_rows_with_return: bool,
    /// Those above `first`, counted as `skip_header` counts them.
    pub skipped_rows: usize,
    /// Those of them that are blank, or that the user asked to skip.
    pub rows_above_title: usize,
    /// The header, or the first row of data. Empty if the file has neither.
    pub first: Vec<String>,
    /// Whether the types of the rows below set `first` apart as a header.
    pub stands_out: bool,
    /// Whether a space follows every separator, as in `a, b`.
    pub is_spaced: bool,
}

/// The rows that are not blank, as one separator divides them.
struct Division {
    separator: u8,
    /// Each with the number of rows above it.
    rows: Vec<(usize, Vec<String>)>,
    /// The most common number of fields.
    width: usize,
    title_rows: usize,
}

impl Head {
    /// `text` is the start of the file, or all of it if `is_whole`.
    pub fn find(text: &[u8], is_whole: bool, choices: &Choices) -> Result<Self> {
        let text = String::from_utf8_lossy(text);
        // A spreadsheet that ends rows with a lone return still writes newlines inside quotes.
        let outside_quotes: String = text.split('"').step_by(2).collect();
        let ends_rows_with_return = outside_quotes.contains('\r') && !outside_quotes.contains('\n');
        let text = if ends_rows_with_return { text.replace('\r', "\n") } else { text.replace("\r\n", "\n") };
        let text = text.rfind('\n').filter(|_| !is_whole).map_or(&*text, |end| &text[..=end]);
        let declared = declared_separator(text);
        let skip = choices.skip.unwrap_or(0).max(declared.is_some().into());
        let divide = |separator| Division::new(text, separator, skip, choices);
        let division = match choices.separator.or(declared) {
            Some(separator) => divide(separator),
            None => choose(SEPARATORS.map(divide), text)?,
        };
        let Division { separator, rows, width, title_rows } = division;
        let (skipped_rows, mut first) = rows.get(title_rows).cloned().unwrap_or((skip, Vec::new()));
        // A row may end with a separator.
        first.pop_if(|last| last.is_empty() && width + 1 == rows[title_rows].1.len());
        let stands_out = stands_out(&rows[title_rows.min(rows.len())..]);
        let rows_above_title = rows.first().map_or(skip, |(above, _)| *above);
        let is_spaced = first.len() > 1 && first[1..].iter().all(|cell| cell.starts_with(' '));
        if is_spaced {
            first.iter_mut().for_each(|cell| *cell = cell.trim().trim_matches('"').to_owned());
        }
        Ok(Self { separator, ends_rows_with_return, skipped_rows, rows_above_title, first, stands_out, is_spaced })
    }
}

/// Excel reads and writes a first line such as `sep=;`.
fn declared_separator(text: &str) -> Option<u8> {
    match text.lines().next()?.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
        &[separator] => Some(separator),
        _ => None,
    }
}

/// The library's choice is a score, and always has a winner. So rows that all divide alike count for more.
fn choose(divisions: [Division; 4], text: &str) -> Result<Division> {
    // A decimal comma in every row divides them evenly too, and would make a title of the header.
    let dividing: Vec<_> = divisions.iter().filter(|it| it.width > 1).map(|it| it.separator as char).collect();
    let fit = |division: &Division| match division.fit() {
        Fit::BelowTitle if division.rows[division.title_rows].1.iter().any(|cell| cell.contains(&*dividing)) => {
            Fit::Doubtful
        }
        fit => fit,
    };
    let best = divisions.iter().map(fit).max().unwrap_or_default();
    let mut tied: Vec<_> = divisions.into_iter().filter(|division| fit(division) == best).collect();
    let position = match (best, &tied[..]) {
        (Fit::OneField, _) => tied.iter().position(|it| !text.contains(it.separator as char)),
        (Fit::Doubtful | Fit::BelowTitle | Fit::EveryRow, [one, other, ..]) => {
            let [one, other] = [one, other].map(|division| division.separator.escape_ascii());
            return Err(Error::invalid(format!(
                "Both '{one}' and '{other}' divide every line evenly; say which separates the fields with --separator"
            )));
        }
        _ => {
            let sniffed = Sniffer::new().sniff_bytes(text.as_bytes()).ok().map(|found| found.dialect.delimiter);
            tied.iter().position(|division| Some(division.separator) == sniffed)
        }
    };
    Ok(tied.swap_remove(position.unwrap_or(0)))
}

fn stands_out(rows: &[(usize, Vec<String>)]) -> bool {
    // Written anew, since the library takes a line that begins with `#` for a comment.
    let mut writer = csv::WriterBuilder::new().flexible(true).quote_style(csv::QuoteStyle::Always).from_writer(vec![]);
    rows.iter().for_each(|(_, cells)| _ = writer.write_record(cells));
    let text = writer.into_inner().unwrap_or_default();
    let found = Sniffer::new().delimiter(b',').quote(Quote::Some(b'"')).sniff_bytes(&text);
    found.is_ok_and(|found| found.dialect.header.has_header_row)
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    #[default]
    OneField,
    /// Below a title, but another separator could divide its header.
    Doubtful,
    MostRows,
    BelowTitle,
    EveryRow,
}

impl Division {
    fn new(text: &str, separator: u8, skip: usize, choices: &Choices) -> Self {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(separator).terminator(csv::Terminator::Any(b'\n'));
        reader.quoting(choices.quote.is_some()).quote(choices.quote.unwrap_or(b'"'));
        let (mut rows, mut above) = (Vec::new(), 0);
        for record in reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok) {
            // The reader passes over empty lines without a word.
            let start = record.position().map_or(0, |position| position.byte() as usize);
            above += text.as_bytes()[start..].iter().take_while(|&&byte| byte == b'\n').count();
            if above >= skip && record.iter().any(|cell| !cell.trim().is_empty()) {
                rows.push((above, record.iter().map(str::to_owned).collect::<Vec<_>>()));
            }
            above += 1;
            if rows.len() == SAMPLE_ROWS {
                break;
            }
        }
        let width = usual_width(&rows);
        let is_title = |cells: &[String]| {
            let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
            cells.len() < width || (filled * 2 <= width && cells[width - 1].is_empty() && !cells[0].is_empty())
        };
        let titles = rows.iter().take(MAX_TITLE_ROWS).take_while(|(_, cells)| is_title(cells)).count();
        // Without names below them, short rows are data, for the load to reject.
        let has_names = rows.get(titles).is_some_and(|(_, cells)| cells.iter().all(|it| it.is_empty() || is_name(it)));
        let may_have_title = choices.skip.is_none() && choices.header != Some(false);
        Self { separator, width, title_rows: if has_names && may_have_title { titles } else { 0 }, rows }
    }

    fn fit(&self) -> Fit {
        let is_even = self.rows[self.title_rows..].iter().all(|(_, cells)| cells.len() == self.width);
        match (self.width > 1, is_even, self.title_rows) {
            (false, ..) => Fit::OneField,
            (true, false, _) => Fit::MostRows,
            (true, true, 1..) => Fit::BelowTitle,
            (true, true, 0) => Fit::EveryRow,
        }
    }
}

/// Of equally common widths the greatest, since a title is narrow.
fn usual_width(rows: &[(usize, Vec<String>)]) -> usize {
    let mut counts = BTreeMap::<_, usize>::new();
    rows.iter().for_each(|(_, cells)| *counts.entry(cells.len()).or_default() += 1);
    let width = counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width);
    let ends_with_separator = |(_, cells): &(usize, Vec<String>)| cells.len() != width || cells[width - 1].is_empty();
    let has_shorter_row = rows.iter().take(MAX_TITLE_ROWS).any(|(_, cells)| cells.len() + 1 == width);
    if width > 2 && has_shorter_row && rows.iter().all(ends_with_separator) { width - 1 } else { width }
}
