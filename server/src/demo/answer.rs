//! Runs the demo's statements, whose results are small enough to keep as text.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::util::pretty::pretty_format_batches;
use wharf_engine::{Outcome, Session};

use crate::error::{Error, Result};
use crate::text_rows::{as_text, text_rows};

/// Each column's label and values. A statement without a result has none.
pub(super) struct Answer(Vec<(String, Vec<String>)>);

impl Answer {
    pub(super) async fn to(session: &mut Session, sql: &str) -> Result<Self, wharf_engine::Error> {
        let mut columns = Vec::<(_, Vec<_>)>::new();
        for statement in session.parse(sql)? {
            let Outcome::Rows(mut rows) = session.execute(statement).await? else { continue };
            columns = rows.columns().iter().map(|column| (column.label.clone(), Vec::new())).collect();
            while let Some(batch) = rows.next_batch().await? {
                for row in text_rows(&batch, as_text)? {
                    let cells = row.into_iter().map(|text| text.unwrap_or_else(|| "NULL".to_owned()));
                    columns.iter_mut().zip(cells).for_each(|((_, values), text)| values.push(text));
                }
            }
        }
        Ok(Self(columns))
    }

    /// The value in the last row of a column.
    pub(super) fn last(&self, label: &str) -> Result<&str> {
        let column = self.0.iter().find(|(name, _)| name == label);
        let value = column.and_then(|(_, values)| values.last());
        value.map(String::as_str).ok_or_else(|| Error::demo(format!("a result has no value for {label}")))
    }

    /// A grid, as the mysql client draws it.
    pub(super) fn as_table(&self) -> Result<String> {
        let arrays = self.0.iter().map(|(label, values)| {
            let array: ArrayRef = Arc::new(StringArray::from_iter_values(values));
            (label, array)
        });
        let batch = RecordBatch::try_from_iter(arrays).map_err(Error::demo)?;
        Ok(pretty_format_batches(&[batch]).map_err(Error::demo)?.to_string())
    }

    /// One line for each column, for results too wide for a grid.
    pub(super) fn as_list(&self) -> String {
        let width = self.0.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let lines = self.0.iter().map(|(label, values)| format!("{label:>width$}: {}", values.join(" | ")));
        lines.collect::<Vec<_>>().join("\n")
    }
}
