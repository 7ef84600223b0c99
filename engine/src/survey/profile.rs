//! What the values of one CSV field are, and how they are spelt.

use wharf_catalog::ColumnType;

use super::dates::{DateOrder, Dates, Spelling};
use super::numbers::{DecimalMark, Numbers};
use crate::error::{Error, Result};

/// After so many values that are only text, and more of them than of others, a field is not examined further.
const ENOUGH_TEXT: u64 = 1000;
const MAX_EXAMPLE_CHARACTERS: usize = 40;

#[derive(Clone, Default)]
pub(super) struct Profile {
    /// Those that are neither NULL nor empty.
    pub values: u64,
    /// Some programs quote every field, and the load takes `""` for text.
    pub has_quoted_empties: bool,
    texts: u64,
    booleans: u64,
    with_point: Numbers,
    with_comma: Numbers,
    dates: Dates,
    /// The first value that is more than digits.
    example: Option<String>,
    first_text: Option<String>,
}

/// How the file as a whole spells its values, as far as that is known.
#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub separator: u8,
    pub decimal: Known<DecimalMark>,
    pub date_order: Known<DateOrder>,
}

#[derive(Clone, Copy)]
pub(super) struct Known<T> {
    /// By the user.
    pub chosen: Option<T>,
    /// By all the fields that leave no doubt.
    pub shown: Option<T>,
}

impl<T: PartialEq> Known<T> {
    pub fn new(chosen: Option<T>, mut evidence: impl Iterator<Item = T>) -> Self {
        let first = evidence.next();
        Self { chosen, shown: first.filter(|first| evidence.all(|other| other == *first)) }
    }
}

/// Whether a cell could be a column's name.
pub(super) fn is_name(cell: &str) -> bool {
    let mut profile = Profile::default();
    profile.see(cell);
    profile.texts == 1 && !cell.trim().parse::<f64>().is_ok_and(f64::is_finite)
}

impl Profile {
    pub fn see(&mut self, text: &str) {
        if text.is_empty() {
            self.has_quoted_empties = true;
            return;
        }
        self.values += 1;
        if self.texts > ENOUGH_TEXT && self.texts * 2 > self.values {
            self.texts += 1;
            return;
        }
        let text = text.trim_ascii();
        let is_number = self.with_point.see(text, DecimalMark::Point) | self.with_comma.see(text, DecimalMark::Comma);
        if self.example.is_none() && text.contains(|it: char| !it.is_ascii_digit() && it != '-') {
            self.example = Some(text.chars().take(MAX_EXAMPLE_CHARACTERS).collect());
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            self.booleans += 1;
        } else if !is_number && !self.dates.see(text) {
            self.texts += 1;
            self.first_text.get_or_insert_with(|| text.chars().take(MAX_EXAMPLE_CHARACTERS).collect());
        } else if !is_number && self.example.is_none() {
            self.example = Some(text.to_owned());
        }
    }

    /// The narrowest type that holds every value. None if there is no value.
    pub fn column_type(&self, field: &str, habits: Habits) -> Result<Option<ColumnType>> {
        let of_dates = |has_time| if has_time { ColumnType::DATETIME } else { ColumnType::Date };
        let (spellings, spelt) = self.dates.best(habits.date_order.chosen);
        let is_doubtful = habits.date_order.chosen.is_none() && spellings.iter().any(|it| it.is_doubtful);
        Ok(Some(match self.values {
            0 => return Ok(None),
            all if all == self.booleans => ColumnType::Boolean,
            all if all == self.dates.year_first => of_dates(self.dates.has_time),
            all if all == spelt && !is_doubtful => {
                of_dates(self.spelling(field, habits)?.is_some_and(|it| it.has_time))
            }
            all if all == self.with_point.count.max(self.with_comma.count) => {
                let numbers = self.numbers(self.decimal_mark(field, habits)?);
                if numbers.count == all { numbers.column_type() } else { ColumnType::String }
            }
            _ => ColumnType::String,
        }))
    }

    /// One of the few values, such as `n/a` or `Total`, that keep a field of numbers or dates from being one.
    pub fn odd_one_out(&self) -> Option<&str> {
        self.first_text.as_deref().filter(|_| self.texts * 4 <= self.values)
    }

    fn numbers(&self, mark: DecimalMark) -> &Numbers {
        if mark == DecimalMark::Point { &self.with_point } else { &self.with_comma }
    }

    /// The mark that more of its values fit. `1.234.567` alone shows none, as it may be an address.
    pub fn shown_mark(&self) -> Option<DecimalMark> {
        let (point, comma) = (&self.with_point, &self.with_comma);
        let mark = if point.count > comma.count { DecimalMark::Point } else { DecimalMark::Comma };
        let numbers = self.numbers(mark);
        Some(mark).filter(|_| point.count != comma.count && numbers.has_fraction() && numbers.count * 2 > self.values)
    }

    fn decimal_mark(&self, field: &str, habits: Habits) -> Result<DecimalMark> {
        let (point, comma) = (&self.with_point, &self.with_comma);
        let is_open = point.count == comma.count && (point.has_groups || comma.has_groups) && !point.has_spaces;
        let found = match (habits.decimal.chosen, self.shown_mark(), habits.separator) {
            (Some(chosen), ..) => Some(chosen),
            // Where commas separate the fields, `1,2` is as likely a list.
            (None, Some(DecimalMark::Comma), b',') => None,
            (None, Some(shown), _) => Some(shown),
            (None, None, b',') => Some(DecimalMark::Point),
            (None, None, _) if !is_open => Some(habits.decimal.shown.unwrap_or(DecimalMark::Point)),
            (None, None, b';') => habits.decimal.shown,
            (None, None, _) => habits.decimal.shown.or(Some(DecimalMark::Point).filter(|_| !point.has_groups)),
        };
        found.ok_or_else(|| self.doubt(field, "its decimal mark", "--decimal point or --decimal comma"))
    }

    /// The SQL that makes plain numbers of the field, unless they are plain already.
    pub fn as_number(&self, field: &str, quoted: &str, habits: Habits) -> Result<Option<String>> {
        let mark = self.decimal_mark(field, habits)?;
        let numbers = self.numbers(mark);
        let is_plain = !numbers.has_groups && (mark == DecimalMark::Point || !numbers.has_fraction());
        Ok((!is_plain).then(|| numbers.plain_form(quoted, mark, numbers.count < self.values)))
    }

    pub fn shown_order(&self) -> Option<DateOrder> {
        match self.dates.best(None) {
            (spellings, count) if count == self.values && spellings.len() == 1 && !spellings[0].is_doubtful => {
                spellings[0].order
            }
            _ => None,
        }
    }

    /// None if the load can read the field's dates as they are.
    pub fn spelling(&self, field: &str, habits: Habits) -> Result<Option<&'static Spelling>> {
        let Known { chosen, shown } = habits.date_order;
        let (spellings, count) = self.dates.best(chosen);
        if count <= self.dates.year_first {
            return Ok(None);
        }
        let first = spellings[0];
        // No country writes the month first with dots.
        let usual = shown.or(first.format.contains('.').then_some(DateOrder::Dmy));
        let found = match spellings.iter().all(|it| it.order == first.order) {
            _ if first.is_doubtful && chosen.is_none() => None,
            true => Some(first),
            false => spellings.iter().find(|it| it.order == usual).copied(),
        };
        let flags = if first.is_doubtful { "--date-order dmy, mdy or ymd" } else { "--date-order dmy or mdy" };
        found.map(Some).ok_or_else(|| self.doubt(field, "the order of day and month", flags))
    }

    fn doubt(&self, field: &str, what: &str, flags: &str) -> Error {
        let example = self.example.as_deref().unwrap_or_default();
        Error::invalid(format!(
            "The column '{field}' has values such as '{example}', which leave {what} in doubt; \
             give {flags}, or keep the column of a new table as it is written with --text '{field}'"
        ))
    }
}
