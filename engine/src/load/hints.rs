//! Judges a load by its receipt, and says what the likely cause is where one is evident.

use std::collections::BTreeSet;
use std::fmt;

use wharf_catalog::{Action, RowCounts, Sample};

use super::receipt::{FieldCounts, Receipt, clip, describe_sample};
use crate::error::{Error, ErrorKind, Result};

/// A title and a header fit in this many lines.
const MAX_HEADER_LINES: u64 = 5;
const MAX_QUOTED_BYTES: usize = 1000;
const SEPARATORS: [(char, &str); 5] = [(',', ","), ('\t', r"\t"), (';', ";"), ('|', "|"), ('\x01', r"\\x01")];

/// How the user would say what a hint suggests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Advice {
    Clauses,
    Headers,
}

impl Advice {
    fn option(self, name: &str, value: impl fmt::Display) -> String {
        match (self, name) {
            (Self::Headers, _) => {
                format!("the header {name}: {}", value.to_string().replace(r"\\", r"\").trim_matches('\''))
            }
            (Self::Clauses, "format") => format!("FORMAT AS \"{value}\""),
            (Self::Clauses, "column_separator") => format!("COLUMNS TERMINATED BY \"{value}\""),
            (Self::Clauses, "line_delimiter") => format!("ROWS TERMINATED BY \"{value}\""),
            (Self::Clauses, _) => format!("({name} = {value})"),
        }
    }
}

/// Fails if more rows were rejected than the ratio allows. `summary` begins the message. Hints are for CSV.
pub(super) fn check_quality(
    receipt: &Receipt,
    max_filter_ratio: f64,
    summary: &str,
    advice: Option<Advice>,
) -> Result<()> {
    let rows = receipt.rows();
    let judged = rows.filtered + rows.loaded;
    // Dividing keeps a ratio that is exactly the limit, such as 29 in 100, from failing by a rounding error.
    if rows.filtered == 0 || rows.filtered as f64 / judged as f64 <= max_filter_ratio {
        return Ok(());
    }
    let (rejected, changed): (Vec<_>, Vec<_>) =
        receipt.samples().into_iter().partition(|sample| sample.action == Action::Rejected);
    let mut message = format!("{summary}. {} of {judged} rows were rejected.", rows.filtered);
    if let Some(first) = rejected.first() {
        if let Some(hint) = advice.and_then(|advice| hint(rows, receipt.field_counts(), &rejected, &changed, advice)) {
            message += &format!(" Hint: {hint}.");
        }
        message += &format!(" First: {}", clip(describe_sample(first).trim_start_matches("Error: "), MAX_QUOTED_BYTES));
    }
    Err(Error::new(ErrorKind::DataQuality, message))
}

fn hint(
    rows: RowCounts,
    field_counts: Option<FieldCounts>,
    rejected: &[Sample],
    changed: &[Sample],
    advice: Advice,
) -> Option<String> {
    let is_json = |sample: &Sample| sample.raw_row.trim_start().starts_with(['{', '[']);
    if rows.loaded == 0 && is_json(&rejected[0]) {
        return Some(format!("the file looks like JSON, which needs {}", advice.option("format", "json")));
    }
    if rows.loaded == 0 && rejected[0].raw_row.trim_end().contains('\r') {
        return Some(format!(
            "the lines end with a lone carriage return; try {}",
            advice.option("line_delimiter", r"\r")
        ));
    }
    header_hint(rows, rejected, changed, advice)
        .or_else(|| field_count_hint(rows, field_counts?, rejected, advice))
        .or_else(|| quote_hint(field_counts, rejected, advice))
}

fn header_hint(rows: RowCounts, rejected: &[Sample], changed: &[Sample], advice: Advice) -> Option<String> {
    let mut lines: BTreeSet<_> = rejected.iter().map(|sample| sample.line).collect();
    // Below a title, a header that has the right fields is not rejected: its names turn to NULL.
    let nulled: BTreeSet<_> =
        changed.iter().filter(|sample| sample.action == Action::Nulled).map(|sample| sample.line).collect();
    if nulled.len() == 1 {
        lines.extend(nulled.into_iter().filter(|&line| line <= MAX_HEADER_LINES));
    }
    let (&first, &last) = lines.first().zip(lines.last())?;
    // One line between a title and a header may be empty.
    let is_head = first == 1 && last <= MAX_HEADER_LINES && last - lines.len() as u64 <= 1;
    let is_number = |field: &str| field.trim().trim_matches('"').parse::<i64>().is_ok();
    // A header holds names, though a title above it may hold anything.
    if rejected
        .iter()
        .any(|sample| sample.line == last && sample.raw_row.split(SEPARATORS.map(|(c, _)| c)).any(is_number))
    {
        return None;
    }
    let lines = if last == 1 { "line 1 fails".to_owned() } else { format!("the first {last} lines fail") };
    (is_head && rejected.len() as u64 == rows.filtered && rows.filtered < rows.scanned()).then(|| {
        format!("only {lines}, so the file may have a header; skip it with {}", advice.option("skip_header", last))
    })
}

fn field_count_hint(rows: RowCounts, field_counts: FieldCounts, rejected: &[Sample], advice: Advice) -> Option<String> {
    let FieldCounts { rows: miscounted, expected, least_found, most_found } = field_counts;
    let (every_row_fails, example) = (miscounted == rows.scanned(), &rejected[rejected.len() - 1].raw_row);
    let fits = |separator: char, row: &str| row.matches(separator).count() + 1 == expected;
    let guess = SEPARATORS.iter().find(|(separator, _)| fits(*separator, example));
    let name = if advice == Advice::Headers { "column_separator" } else { "COLUMNS TERMINATED BY" };
    let remedy = guess
        .map_or_else(|| format!("check {name}"), |(_, sql)| format!("try {}", advice.option("column_separator", sql)));
    if !every_row_fails {
        None
    } else if most_found == 1 {
        Some(format!("every row has one field, so the column separator may be wrong; {remedy}"))
    } else if (least_found, most_found) == (expected + 1, expected + 1) && example.ends_with(SEPARATORS.map(|(c, _)| c))
    {
        Some(format!(
            "every row ends with a separator; allow it with {}",
            advice.option("allow_trailing_separator", true)
        ))
    } else if expected > 1
        && guess.is_some_and(|(separator, _)| rejected.iter().all(|sample| fits(*separator, &sample.raw_row)))
    {
        Some(format!("another separator fits every row; {remedy}"))
    } else {
        None
    }
}

fn quote_hint(field_counts: Option<FieldCounts>, rejected: &[Sample], advice: Advice) -> Option<String> {
    let has_extra_fields = field_counts.is_some_and(|counts| counts.least_found > counts.expected);
    let is_quoted = |sample: &Sample| match &sample.value {
        Some(value) => value.len() > 1 && value.starts_with('"') && value.ends_with('"'),
        None => has_extra_fields && sample.raw_row.contains('"'),
    };
    let hint = || format!("the bad rows hold quotes, which mean nothing without {}", advice.option("enclose", "'\"'"));
    rejected.iter().all(is_quoted).then(hint)
}
