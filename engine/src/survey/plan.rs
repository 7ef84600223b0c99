//! From a surveyed file and a table's columns to the options of a Stream Load.

use twox_hash::XxHash64;
use wharf_catalog::is_same_name;

use super::csv::{CsvFile, Fields};
use super::named::NamedFields;
use super::{Contents, LoadOptions, Row, Survey};
use crate::error::{Error, Result};
use crate::sql::{quote_name, quote_text};

const MAX_LABEL_STEM: usize = 60;
/// With another of these, the same file is meant to do something else. With another timeout, it is a repeat.
const ROW_OPTIONS: [&str; 7] = ["columns", "delete", "jsonpaths", "merge_type", "negative", "partitions", "where"];

/// How to load one file into one table.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct SurveyPlan {
    /// For [`StreamRequest::options`](crate::StreamRequest::options).
    pub options: Vec<(String, String)>,
    /// The same for the same name and bytes, so that a repeated load is known as one.
    pub label: String,
    /// What was made of the file, in phrases for people.
    pub notes: Vec<String>,
    /// The column that each field goes to, if any.
    pub targets: Vec<Option<String>>,
    /// As they are written, with a cell for each field.
    pub first_rows: Vec<Row>,
    /// Not counted for ORC and Parquet.
    pub rows: Option<u64>,
}

/// A name, and a type as `DESC` writes it.
type Column = (String, String);

impl Survey {
    /// `table` has the name and type of each column that a load may set. `extra` are further options for the load,
    /// which replace those that the survey would give.
    pub fn plan(&self, table: &[Column], extra: &[(String, String)]) -> Result<SurveyPlan> {
        let names_fields = extra.iter().any(|(key, _)| key == "columns" || key == "jsonpaths");
        let mut plan = match &self.contents {
            Contents::Csv(file) => self.plan_csv(file, table, names_fields)?,
            Contents::Named(file) => self.plan_named(file, table, names_fields)?,
        };
        plan.options.extend(self.choices.compression.map(|it| ("compress_type".to_owned(), it.to_string())));
        for (key, value) in extra {
            let own = plan.options.extract_if(.., |(other, _)| other == key).last().filter(|_| key == "where");
            plan.options.push((key.clone(), own.map_or(value.clone(), |(_, own)| format!("({own}) and ({value})"))));
        }
        let file_name = self.name.rsplit('/').next().unwrap_or_default().chars().take(MAX_LABEL_STEM);
        let stem: String = file_name.map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        let options: String = extra
            .iter()
            .filter(|(key, _)| ROW_OPTIONS.contains(&&**key))
            .map(|(key, value)| format!("{key}:{value}\n"))
            .collect();
        plan.label = format!("load_{stem}_{:016x}", XxHash64::oneshot(self.digest, options.as_bytes()));
        Ok(plan)
    }

    fn plan_named(&self, file: &NamedFields, table: &[Column], names_fields: bool) -> Result<SurveyPlan> {
        let (first_rows, options) = (file.first_rows.clone(), file.options.clone());
        let mut plan = SurveyPlan { notes: vec![options[0].1.clone()], options, first_rows, ..SurveyPlan::default() };
        plan.rows = file.rows;
        if names_fields {
            return Ok(plan);
        }
        let names: Vec<_> = file.columns.iter().map(|(name, _)| name.clone()).collect();
        let targets = self.match_names(&names, table, |_| false)?;
        let (mut fields, mut assignments) = (Vec::new(), Vec::new());
        for (name, (column, _)) in names.iter().zip(&targets).filter_map(|(name, it)| Some((name, (*it)?))) {
            fields.push(quote_name(name));
            if !is_same_name(name, column) {
                assignments.push(format!("{} = {}", quote_name(column), quote_name(name)));
            }
        }
        plan.set_targets(&targets, [fields, assignments].concat());
        Ok(plan)
    }

    fn plan_csv(&self, file: &CsvFile, table: &[Column], names_fields: bool) -> Result<SurveyPlan> {
        let first = &file.head.first;
        let known = first.iter().filter(|cell| find(cell, table).is_some() || self.choices.ignores(cell)).count();
        let has_header = match self.choices.header {
            Some(has_header) => has_header,
            None if known * 2 > first.len() || (known > 0 && file.first_row_has_only_names()) => true,
            None => file.has_unknown_header()?,
        };
        let mut plan = describe(file, has_header);
        if names_fields || first.is_empty() {
            return Ok(plan);
        }
        let fields = file.fields(has_header, &self.choices)?;
        let is_by_name = !self.choices.columns.is_empty() || (has_header && known > 0);
        let targets = match is_by_name {
            true => self.match_names(&fields.names, table, |at| fields.is_void(at))?,
            false => self.match_positions(&fields, table)?,
        };
        if has_header && !is_by_name {
            plan.notes.push("fields in the table's order, as the header names none of its columns".to_owned());
        }
        let (mut listed, mut assignments) = (Vec::new(), Vec::new());
        for (at, target) in targets.iter().enumerate() {
            let field = target.map_or_else(|| format!("__unused_{at}"), |(name, _)| quote_name(name));
            if let Some(expression) =
                target.map(|it| conversion(&fields, at, it, &mut plan.notes)).transpose()?.flatten()
            {
                assignments.push(format!("{field} = {expression}"));
            }
            listed.push(field);
        }
        plan.set_targets(&targets, [listed, assignments].concat());
        if file.blank_rows > 0 {
            let is_filled = |(name, type_name): &Column| match is_text(type_name) {
                true => format!("ifnull({}, '') != ''", quote_name(name)),
                false => format!("{} is not null", quote_name(name)),
            };
            let tests: Vec<_> = targets.iter().flatten().copied().map(is_filled).collect();
            plan.options.push(("where".to_owned(), tests.join(" or ")));
            plan.notes.push(format!("blank rows left out: {}", file.blank_rows));
        }
        Ok(plan)
    }

    /// No field is dropped unless the user says so.
    fn match_names<'a>(
        &self,
        names: &[String],
        table: &'a [Column],
        is_void: impl Fn(usize) -> bool,
    ) -> Result<Vec<Option<&'a Column>>> {
        let mut targets = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let is_left_out = is_void(at) || self.choices.ignores(name);
            let target = find(name, table).filter(|column| !is_left_out && !targets.contains(&Some(*column)));
            if target.is_none() && !is_left_out {
                let columns: Vec<_> = table.iter().map(|(name, _)| name.as_str()).collect();
                return Err(Error::invalid(format!(
                    "The table has no column '{name}'; leave that field out with --ignore '{name}', \
                     or name all the fields of a CSV file with --columns. The table has: {}",
                    columns.join(", ")
                )));
            }
            targets.push(target);
        }
        Ok(targets)
    }

    fn match_positions<'a>(&self, fields: &Fields, table: &'a [Column]) -> Result<Vec<Option<&'a Column>>> {
        let is_spare = |at: usize| at >= table.len() && fields.profiles[at].values == 0;
        let is_used = |&at: &usize| !is_spare(at) && !self.choices.ignores(&fields.names[at]);
        let used: Vec<_> = (0..fields.names.len()).filter(is_used).collect();
        if used.len() != table.len() {
            return Err(Error::invalid(format!(
                "The file has {} fields and the table {} columns; name the fields with --columns, or check --separator",
                used.len(),
                table.len()
            )));
        }
        Ok((0..fields.names.len()).map(|at| used.binary_search(&at).ok().map(|column| &table[column])).collect())
    }
}

impl SurveyPlan {
    fn set_targets(&mut self, targets: &[Option<&Column>], column_list: Vec<String>) {
        self.targets = targets.iter().map(|target| target.map(|(name, _)| name.clone())).collect();
        self.options.push(("columns".to_owned(), column_list.join(", ")));
    }
}

fn describe(file: &CsvFile, has_header: bool) -> SurveyPlan {
    let (head, mut options): (_, LoadOptions) = (&file.head, file.options.clone());
    let is_data = !has_header && !head.first.is_empty();
    // A title is known only by the header below it, so without one it is a row for the load to judge.
    let skipped_rows = if has_header { head.skipped_rows + 1 } else { head.rows_above_title };
    options.push(("skip_header".to_owned(), skipped_rows.to_string()));
    let mut notes = vec![format!("separator '{}'", head.separator.escape_ascii())];
    notes.extend(head.is_spaced.then(|| "spaces around fields removed".to_owned()));
    notes.push(if has_header { format!("header on line {}", head.skipped_rows + 1) } else { "no header".to_owned() });
    let first_rows = is_data.then(|| file.first_row()).into_iter().chain(file.first_rows.clone()).collect();
    SurveyPlan { options, notes, first_rows, rows: Some(file.rows + u64::from(is_data)), ..SurveyPlan::default() }
}

/// The expression that a field needs on its way into a column.
fn conversion(fields: &Fields, at: usize, column: &Column, notes: &mut Vec<String>) -> Result<Option<String>> {
    let ((name, type_name), profile) = (column, &fields.profiles[at]);
    let has_empties = profile.has_quoted_empties && !is_text(type_name);
    let field = if has_empties { format!("nullif({}, '')", quote_name(name)) } else { quote_name(name) };
    let expression = match type_name.split('(').next().unwrap_or_default() {
        "date" | "datetime" => profile.spelling(name, fields.habits)?.map(|spelling| {
            notes.push(format!("{name} written as {}", spelling.format));
            format!("str_to_date({field}, {})", quote_text(&spelling.format))
        }),
        "tinyint" | "smallint" | "int" | "bigint" | "largeint" | "float" | "double" | "decimal" => {
            profile.as_number(name, &field, fields.habits)?
        }
        _ => {
            notes.extend(profile.odd_one_out().map(|value| format!("{name} is text, for values such as '{value}'")));
            None
        }
    };
    Ok(expression.or(has_empties.then_some(field)))
}

fn is_text(type_name: &str) -> bool {
    ["char", "varchar", "string", "text"].iter().any(|text| type_name.starts_with(text))
}

/// By its name in any letter case, or else by its letters and digits, so that `Order ID` finds `order_id`.
fn find<'a>(field: &str, table: &'a [Column]) -> Option<&'a Column> {
    let letters = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    let wanted = letters(field);
    let exact = table.iter().find(|(name, _)| is_same_name(name, field.trim()));
    exact.or_else(|| table.iter().find(|(name, _)| !wanted.is_empty() && letters(name) == wanted))
}
