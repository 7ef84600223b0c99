//! What became of a load's rows: exact counts, and the first few examples of each kind.
//!
//! The examples kept are the first in the order of the source, however the work was divided.

use std::borrow::Cow;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wharf_catalog::{Action, ColumnCount, RowCounts, Sample, TransactionId};

use crate::formats::{Fault, Malformed};

const CHANGED_SAMPLES_PER_COLUMN: usize = 100;
const MAX_SAMPLE_BYTES: usize = 4096;

/// Splits are numbered in the order of the source, and a line counts from the start of its split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    pub split: u32,
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Subject {
    pub table: String,
    pub column: Option<String>,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Detail {
    pub value: Option<String>,
    pub reason: String,
    pub raw_row: String,
}

#[derive(Debug)]
pub(super) struct Receipt {
    rejected_samples: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    rows: RowCounts,
    scanned_bytes: u64,
    counts: BTreeMap<Subject, u64>,
    /// Rejected rows share one list, and each kind of change has its own. Rows can share a line, so
    /// a running number keeps them apart.
    samples: BTreeMap<Option<Subject>, Examples>,
    sampled: u64,
    splits: BTreeMap<u32, SplitProgress>,
    field_counts: Option<FieldCounts>,
    /// Of shares that have not ended, by their transaction and their task. They may yet count for nothing.
    unsettled: BTreeMap<(TransactionId, usize), Progress>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub rows: RowCounts,
    pub scanned_bytes: u64,
}

/// A whole receipt as plain data, to be added to another.
#[derive(Serialize, Deserialize)]
pub(super) struct Tally {
    progress: Progress,
    counts: Vec<(Subject, u64)>,
    samples: Vec<(Place, Subject, Detail)>,
    splits: Vec<(u32, SplitProgress)>,
    field_counts: Option<FieldCounts>,
}

type Examples = BTreeMap<(Place, u64), (Subject, Detail)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SplitProgress {
    url: String,
    starts_file: bool,
    /// Known once the split has been read to its end.
    lines: Option<u64>,
}

/// The rows that had the wrong number of fields.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct FieldCounts {
    pub rows: u64,
    pub expected: usize,
    pub least_found: usize,
    pub most_found: usize,
}

impl Receipt {
    pub fn new(rejected_samples: usize) -> Self {
        Self { rejected_samples, state: Mutex::default() }
    }

    pub fn reset(&self) {
        *self.state.lock() = State::default();
    }

    pub fn start_split(&self, split: u32, url: &str, starts_file: bool) {
        self.state.lock().splits.insert(split, SplitProgress { url: url.to_owned(), starts_file, lines: None });
    }

    pub fn finish_split(&self, split: u32, lines: u64) {
        self.state.lock().splits.entry(split).and_modify(|progress| progress.lines = Some(lines));
    }

    pub fn count_rows(&self, loaded: usize, unselected: usize) {
        let rows = &mut self.state.lock().rows;
        rows.loaded += loaded as u64;
        rows.unselected += unselected as u64;
    }

    pub fn count_bytes(&self, bytes: u64) {
        self.state.lock().scanned_bytes += bytes;
    }

    /// Counts `count` rows, which `rows` yields in order. Only those kept as examples are described.
    pub fn record<T>(
        &self,
        subject: Subject,
        count: usize,
        rows: impl Iterator<Item = (Place, T)>,
        describe: impl Fn(T) -> Detail,
    ) {
        if count == 0 {
            return;
        }
        let state = &mut *self.state.lock();
        *state.counts.entry(subject.clone()).or_default() += count as u64;
        if subject.action == Action::Rejected {
            state.rows.filtered += count as u64;
        }
        self.keep_samples(state, &subject, rows, |row| {
            let Detail { value, reason, raw_row } = describe(row);
            let clipped = |text: String| clip(&text, MAX_SAMPLE_BYTES).into_owned();
            Detail { value: value.map(clipped), reason: clipped(reason), raw_row: clipped(raw_row) }
        });
    }

    fn keep_samples<T>(
        &self,
        state: &mut State,
        subject: &Subject,
        rows: impl Iterator<Item = (Place, T)>,
        describe: impl Fn(T) -> Detail,
    ) {
        let (list, limit) = if subject.action == Action::Rejected {
            (None, self.rejected_samples)
        } else {
            (Some(subject.clone()), CHANGED_SAMPLES_PER_COLUMN)
        };
        let kept = state.samples.entry(list).or_default();
        for (place, row) in rows {
            if kept.len() >= limit {
                if kept.last_key_value().is_some_and(|((last, _), _)| *last <= place) {
                    break;
                }
                kept.pop_last();
            }
            state.sampled += 1;
            kept.insert((place, state.sampled), (subject.clone(), describe(row)));
        }
    }

    /// Rows that could not even be split into fields.
    pub fn record_malformed(&self, table: &str, split: u32, rows: &[Malformed]) {
        let subject = Subject { table: table.to_owned(), column: None, action: Action::Rejected };
        let describe = |row: &Malformed| {
            let raw_row = String::from_utf8_lossy(&row.raw[..row.raw.len().min(2 * MAX_SAMPLE_BYTES)]).into_owned();
            Detail { value: None, reason: row.fault.to_string(), raw_row }
        };
        self.record(subject, rows.len(), rows.iter().map(|row| (Place { split, line: row.line }, row)), describe);
        let mut state = self.state.lock();
        for row in rows {
            if let Fault::FieldCount { expected, found } = row.fault {
                state.count_fields(FieldCounts { rows: 1, expected, least_found: found, most_found: found });
            }
        }
    }

    pub fn rows(&self) -> RowCounts {
        self.state.lock().rows
    }

    /// With the shares that are under way.
    pub fn progress(&self) -> Progress {
        let state = self.state.lock();
        state.unsettled.values().fold(Progress { rows: state.rows, scanned_bytes: state.scanned_bytes }, Progress::plus)
    }

    pub fn note_progress(&self, share: TransactionId, task: usize, progress: Progress) {
        self.state.lock().unsettled.insert((share, task), progress);
    }

    pub fn forget_progress(&self, share: TransactionId) {
        self.state.lock().unsettled.retain(|(other, _), _| *other != share);
    }

    pub fn tally(&self) -> Tally {
        let (progress, state) = (self.progress(), self.state.lock());
        let samples = state.samples.values().flatten();
        Tally {
            progress,
            counts: state.counts.clone().into_iter().collect(),
            samples: samples.map(|((place, _), (subject, detail))| (*place, subject.clone(), detail.clone())).collect(),
            splits: state.splits.clone().into_iter().collect(),
            field_counts: state.field_counts,
        }
    }

    pub fn add(&self, tally: Tally) {
        let state = &mut *self.state.lock();
        Progress { rows: state.rows, scanned_bytes: state.scanned_bytes } =
            Progress { rows: state.rows, scanned_bytes: state.scanned_bytes }.plus(&tally.progress);
        tally.counts.into_iter().for_each(|(subject, count)| *state.counts.entry(subject).or_default() += count);
        for (place, subject, detail) in tally.samples {
            self.keep_samples(state, &subject, [(place, detail)].into_iter(), |detail| detail);
        }
        state.splits.extend(tally.splits);
        tally.field_counts.into_iter().for_each(|counts| state.count_fields(counts));
    }

    pub fn field_counts(&self) -> Option<FieldCounts> {
        self.state.lock().field_counts
    }

    pub fn column_counts(&self) -> Vec<ColumnCount> {
        let count = |(Subject { table, column, action }, count)| ColumnCount { table, column, action, count };
        self.state.lock().counts.clone().into_iter().map(count).collect()
    }

    /// In the order of the source. An example is left out if the load stopped before its line was known.
    pub fn samples(&self) -> Vec<Sample> {
        let state = self.state.lock();
        let mut kept: Vec<_> = state.samples.values().flatten().collect();
        kept.sort_by_key(|(order, _)| *order);
        let sample = |((place, _), (subject, detail)): (&(Place, u64), &(Subject, Detail))| {
            Some(Sample {
                table: subject.table.clone(),
                file: state.splits.get(&place.split).map(|split| split.url.clone()),
                line: state.lines_before(place.split)? + place.line,
                column: subject.column.clone(),
                value: detail.value.clone(),
                action: subject.action,
                reason: detail.reason.clone(),
                raw_row: detail.raw_row.clone(),
            })
        };
        kept.into_iter().filter_map(sample).collect()
    }
}

impl Progress {
    fn plus(self, more: &Self) -> Self {
        let rows = RowCounts {
            loaded: self.rows.loaded + more.rows.loaded,
            filtered: self.rows.filtered + more.rows.filtered,
            unselected: self.rows.unselected + more.rows.unselected,
        };
        Self { rows, scanned_bytes: self.scanned_bytes + more.scanned_bytes }
    }
}

impl State {
    fn count_fields(&mut self, more: FieldCounts) {
        let counts = self.field_counts.get_or_insert(FieldCounts { rows: 0, ..more });
        counts.rows += more.rows;
        counts.least_found = counts.least_found.min(more.least_found);
        counts.most_found = counts.most_found.max(more.most_found);
    }

    fn lines_before(&self, mut split: u32) -> Option<u64> {
        let mut lines = 0;
        while self.splits.get(&split).is_some_and(|progress| !progress.starts_file) {
            split -= 1;
            lines += self.splits.get(&split)?.lines?;
        }
        Some(lines)
    }
}

pub(super) fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(max_bytes)]).into()
    }
}

/// One line of an error log.
pub(crate) fn describe_sample(sample: &Sample) -> String {
    let severity = if sample.action == Action::Rejected { "Error" } else { "Warning" };
    let place = match &sample.file {
        Some(file) => format!("{file} line {}", sample.line),
        None => format!("row {}", sample.line),
    };
    let line = format!("{severity}: {}. At {place}. Row: {}", sample.reason.trim_end_matches('.'), sample.raw_row);
    line.replace('\n', r"\n").replace('\r', r"\r")
}

/// Such as `age: 2 nulled; price: 1 truncated`. None if no value changed.
pub(crate) fn describe_changes(counts: &[ColumnCount], names_tables: bool) -> Option<String> {
    let describe = |ColumnCount { table, column, action, count }: &ColumnCount| {
        let column = column.as_ref().filter(|_| *action != Action::Rejected)?;
        let table = if names_tables { format!("{table}.") } else { String::new() };
        Some(format!("{table}{column}: {count} {}", action.name().to_lowercase()))
    };
    Some(counts.iter().filter_map(describe).collect::<Vec<_>>().join("; ")).filter(|changes| !changes.is_empty())
}
