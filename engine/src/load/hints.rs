//! Judges a load by its receipt, and says what the likely cause is where one is evident.

use wharf_catalog::{Action, RowCounts, Sample};

use super::receipt::{FieldCounts, Receipt, clip, describe_sample};
use crate::error::{Error, ErrorKind, Result};

/// A title and a header fit in this many lines.
const MAX_HEADER_LINES: u64 = 5;
const MAX_QUOTED_BYTES: usize = 1000;
const SEPARATORS: [(char, &str); 5] = [(',', ","), ('\t', r"\t"), (';', ";"), ('|', "|"), ('\x01', r"\\x01")];

/// Fails if more rows were rejected than the ratio allows. `summary` begins the message.
pub(super) fn check_quality(receipt: &Receipt, max_filter_ratio: f64, summary: &str, reads_csv: bool) -> Result<()> {
    let rows = receipt.rows();
    let judged = rows.filtered + rows.loaded;
    // Dividing keeps a ratio that is exactly the limit, such as 29 in 100, from failing by a rounding error.
    if rows.filtered == 0 || rows.filtered as f64 / judged as f64 <= max_filter_ratio {
        return Ok(());
    }
    let mut rejected = receipt.samples();
    rejected.retain(|sample| sample.action == Action::Rejected);
    let mut message = format!("{summary}. {} of {judged} rows were rejected.", rows.filtered);
    if let Some(first) = rejected.first() {
        if let Some(hint) = hint(rows, receipt.field_counts(), &rejected).filter(|_| reads_csv) {
            message += &format!(" Hint: {hint}.");
        }
        message += &format!(" First: {}", clip(describe_sample(first).trim_start_matches("Error: "), MAX_QUOTED_BYTES));
    }
    Err(Error::new(ErrorKind::DataQuality, message))
}

fn hint(rows: RowCounts, field_counts: Option<FieldCounts>, rejected: &[Sample]) -> Option<String> {
    let last_line = rejected.iter().map(|sample| sample.line).max()?;
    let only_heads_fail =
        rejected.len() as u64 == rows.filtered && rejected[0].line == 1 && last_line <= MAX_HEADER_LINES;
    let is_unbroken = (1..=last_line).filter(|&line| rejected.iter().all(|sample| sample.line != line)).count()
        <= usize::from(last_line > 2);
    if only_heads_fail && is_unbroken && rows.filtered < rows.scanned() {
        let lines =
            if last_line == 1 { "line 1 fails".to_owned() } else { format!("the first {last_line} lines fail") };
        return Some(format!("only {lines}, so the file may have a header; skip it with (skip_header = {last_line})"));
    }
    let FieldCounts { rows: miscounted, expected, least_found, most_found } = field_counts?;
    let (every_row_fails, example) = (miscounted == rows.scanned(), &rejected[rejected.len() - 1].raw_row);
    if every_row_fails && most_found == 1 {
        let guess = SEPARATORS.iter().find(|(separator, _)| example.matches(*separator).count() + 1 == expected);
        let advice = guess.map_or_else(
            || "check COLUMNS TERMINATED BY".to_owned(),
            |(_, sql)| format!("try COLUMNS TERMINATED BY \"{sql}\""),
        );
        Some(format!("every row has one field, so the column separator may be wrong; {advice}"))
    } else if every_row_fails
        && (least_found, most_found) == (expected + 1, expected + 1)
        && example.ends_with(SEPARATORS.map(|(c, _)| c))
    {
        Some("every row ends with a separator; allow it with (allow_trailing_separator = true)".to_owned())
    } else if least_found > expected && rejected.iter().all(|sample| sample.raw_row.contains('"')) {
        Some("the bad rows hold quotes, which mean nothing without (enclose = '\"')".to_owned())
    } else {
        None
    }
}
