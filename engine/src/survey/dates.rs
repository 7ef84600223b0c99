//! Dates as people write them. Those that begin with the year load as they are, and the rest need `str_to_date`.

use std::sync::LazyLock;

use chrono::format::{self, Item, Parsed, StrftimeItems};

use crate::values::is_whole_datetime;

const MAX_DATE_BYTES: usize = 40;
/// How many values of a column are tried in every spelling.
const MAX_SEARCHES: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

pub(super) struct Spelling {
    /// For `str_to_date`.
    pub format: String,
    items: Vec<Item<'static>>,
    /// None if the month has a name.
    pub order: Option<DateOrder>,
    /// Like `05.03.24`, which may as well begin with the year, or be a version.
    pub is_doubtful: bool,
    pub has_time: bool,
}

static SPELLINGS: LazyLock<Vec<Spelling>> = LazyLock::new(|| {
    let mut days = Vec::new();
    for year in ["%Y", "%y"] {
        for mark in ['/', '.', '-'] {
            let is_doubtful = year == "%y" && mark != '/';
            days.push((format!("%d{mark}%m{mark}{year}"), Some(DateOrder::Dmy), is_doubtful));
            days.push((format!("%m{mark}%d{mark}{year}"), Some(DateOrder::Mdy), is_doubtful));
        }
        days.extend(
            ["%d-%b-", "%d %b ", "%d %M ", "%b %d, ", "%M %d, "].map(|it| (format!("{it}{year}"), None, false)),
        );
    }
    let times = ["", " %H:%i", " %H:%i:%s", " %h:%i %p", " %h:%i:%s %p"];
    let spell = |(day, order, is_doubtful): &(String, _, _), time: &str| {
        let format = format!("{day}{time}");
        let for_chrono = format.replace("%M", "%B").replace("%i", "%M").replace("%s", "%S").replace("%h", "%I");
        let items = StrftimeItems::new(&for_chrono).parse_to_owned().expect("the formats are valid constants");
        Spelling { format, items, order: *order, is_doubtful: *is_doubtful, has_time: !time.is_empty() }
    };
    days.iter().flat_map(|day| times.map(|time| spell(day, time))).collect()
});

impl Spelling {
    fn fits(&self, text: &str) -> bool {
        let mut parsed = Parsed::new();
        format::parse(&mut parsed, text, self.items.iter()).is_ok()
            && parsed.year().is_none_or(|year| year >= 1000)
            && parsed.to_naive_date().is_ok()
            && (!self.has_time || parsed.to_naive_time().is_ok())
            // chrono takes a month's short name for its long one.
            && (!self.format.contains("%M") || text.contains("May") || longest_word(text) > 3)
    }
}

fn longest_word(text: &str) -> usize {
    text.split(|it: char| !it.is_ascii_alphabetic()).map(str::len).max().unwrap_or(0)
}

/// The values of a column that are dates.
#[derive(Clone, Default)]
pub(super) struct Dates {
    pub year_first: u64,
    pub has_time: bool,
    /// Each with the number of values that fit it.
    spellings: Vec<(&'static Spelling, u64)>,
    searches: u32,
}

impl Dates {
    pub fn see(&mut self, text: &str) -> bool {
        if let [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-' | b'/' | b'.', ..] = text.as_bytes() {
            let is_date = is_whole_datetime(text);
            self.year_first += u64::from(is_date);
            self.has_time |= is_date && text.len() > "2024-03-05".len();
            return is_date;
        }
        if text.len() > MAX_DATE_BYTES || !text.contains(|it: char| it.is_ascii_digit()) {
            return false;
        }
        let fitting = self.spellings.iter_mut().filter(|(spelling, _)| spelling.fits(text));
        if fitting.map(|(_, count)| *count += 1).count() > 0 {
            return true;
        }
        let known = self.spellings.len();
        if self.searches < MAX_SEARCHES {
            self.searches += 1;
            self.spellings.extend(SPELLINGS.iter().filter(|spelling| spelling.fits(text)).map(|it| (it, 1)));
        }
        self.spellings.len() > known
    }

    /// The spellings that fit the most values, and how many that is.
    pub fn best(&self, order: Option<DateOrder>) -> (Vec<&'static Spelling>, u64) {
        let allowed =
            self.spellings.iter().filter(|(it, _)| it.order.is_none() || order.is_none() || it.order == order);
        let most = allowed.clone().map(|&(_, count)| count).max().unwrap_or(0);
        (allowed.filter(|&&(_, count)| count == most).map(|&(spelling, _)| spelling).collect(), most)
    }
}
