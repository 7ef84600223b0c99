//! Numbers as people write them: `1234.5`, `1,234.5`, `1.234,5`, and `1 234,5` with a space that does not break.

use wharf_catalog::ColumnType;

use crate::files::is_exact_double;

const MAX_PRECISION: usize = 38;
/// The most digits that a DECIMAL keeps in 64 bits.
const SHORT_PRECISION: usize = 18;
/// More places than this are a program's floating point, and not an amount.
const MAX_AMOUNT_SCALE: usize = 9;
/// A plain space is as likely to be in a telephone number.
const GROUPING_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark, and what then groups thousands.
    fn characters(self) -> (char, char) {
        if self == Self::Point { ('.', ',') } else { (',', '.') }
    }
}

/// The values of a column that are numbers under one decimal mark.
#[derive(Clone, Default)]
pub(super) struct Numbers {
    pub count: u64,
    pub has_groups: bool,
    pub has_spaces: bool,
    whole_digits: usize,
    scale: usize,
    has_exponent: bool,
    exceeds_bigint: bool,
    exceeds_double: bool,
}

impl Numbers {
    /// A code such as `007` or `+4420` is no number, since it would not read back as it was written.
    pub fn see(&mut self, text: &str, mark: DecimalMark) -> bool {
        if !text.is_ascii() && text.contains(GROUPING_SPACES) {
            let group = mark.characters().1;
            let is_number = !text.contains(group) && self.see(&text.replace(GROUPING_SPACES, &group.to_string()), mark);
            self.has_spaces |= is_number;
            return is_number;
        }
        let ((mark, group), unsigned) = (mark.characters(), text.strip_prefix('-').unwrap_or(text));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(m, e)| (m, Some(e)));
        let (whole, fraction) = mantissa.split_once(mark).map_or((mantissa, None), |(w, f)| (w, Some(f)));
        let mut groups = whole.split(group);
        let first = groups.next().unwrap_or_default();
        let has_groups = first.len() < whole.len();
        let is_whole = match first.as_bytes() {
            [] => fraction.is_some() && !has_groups,
            [b'0', rest @ ..] => rest.is_empty() && !has_groups,
            _ => is_digits(first) && (!has_groups || first.len() <= 3),
        };
        // `12E4` alone is more often a part number.
        let is_exponent = |it: &str| it.strip_prefix(['+', '-']).map_or(fraction.is_some() && is_digits(it), is_digits);
        let is_number = is_whole
            && groups.all(|it| it.len() == 3 && is_digits(it))
            && fraction.is_none_or(is_digits)
            && exponent.is_none_or(|it| it.len() <= 4 && is_exponent(it));
        if !is_number {
            return false;
        }
        let (whole_digits, scale) = (first.len() + (whole.len() - first.len()) / 4 * 3, fraction.map_or(0, str::len));
        self.count += 1;
        self.has_groups |= has_groups;
        self.has_exponent |= exponent.is_some();
        (self.whole_digits, self.scale) = (self.whole_digits.max(whole_digits), self.scale.max(scale));
        self.exceeds_bigint |= whole_digits > SHORT_PRECISION && text.parse::<i64>().is_err();
        if whole_digits + scale > f64::DIGITS as usize || exponent.is_some() {
            self.exceeds_double |= !is_exact_double(&text.replace(group, "").replace(mark, "."));
        }
        true
    }

    /// The SQL that gives a field's number in plain form. With `is_mixed`, other text stays as it is.
    pub fn plain_form(&self, field: &str, decimal: DecimalMark, is_mixed: bool) -> String {
        let (mark, group) = decimal.characters();
        let groups: String = GROUPING_SPACES.into_iter().filter(|_| self.has_spaces).chain([group]).collect();
        let mut plain = groups.chars().fold(field.to_owned(), |text, group| format!("replace({text}, '{group}', '')"));
        if decimal == DecimalMark::Comma {
            plain = format!("replace({plain}, ',', '.')");
        }
        let pattern = format!("^ *-?([0-9]*|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]+)? *$");
        if is_mixed { format!("if({field} regexp '{pattern}', {plain}, {field})") } else { plain }
    }

    pub fn has_fraction(&self) -> bool {
        self.scale > 0
    }

    pub fn column_type(&self) -> ColumnType {
        let digits = self.whole_digits + self.scale;
        if (self.has_exponent || self.scale > MAX_AMOUNT_SCALE) && !self.exceeds_double {
            ColumnType::Double
        } else if self.has_exponent || digits > MAX_PRECISION {
            ColumnType::String
        } else if self.scale == 0 && !self.exceeds_bigint {
            ColumnType::BigInt
        } else {
            let precision = if digits <= SHORT_PRECISION { SHORT_PRECISION } else { MAX_PRECISION };
            ColumnType::Decimal { precision: precision as u8, scale: self.scale as u8 }
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
