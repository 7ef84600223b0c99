//! What each kind of table should hold, in the plainest code.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

/// The sorted rows of each key, as text.
pub(super) type Visible = BTreeMap<i64, Vec<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Sequence,
    Primary,
    Aggregate,
    Duplicate,
}

impl Kind {
    pub fn is_keyed(self) -> bool {
        matches!(self, Self::Sequence | Self::Primary)
    }

    pub fn create_table(self) -> String {
        let plain = "s INT, a INT DEFAULT '7', b INT, padding STRING";
        let partitions =
            "PARTITION BY RANGE (k) (PARTITION low VALUES LESS THAN ('100'), PARTITION high VALUES LESS THAN MAXVALUE)";
        let (values, clauses) = match self {
            Self::Sequence => (
                plain,
                r#"UNIQUE KEY (k) PROPERTIES ("function_column.sequence_col" = "s", "enable_batch_delete" = "true")"#
                    .into(),
            ),
            Self::Primary => (plain, format!("PRIMARY KEY (k) {partitions}")),
            Self::Aggregate => (
                "s INT MAX, a INT SUM, b INT REPLACE, padding STRING REPLACE",
                format!("AGGREGATE KEY (k) {partitions}"),
            ),
            Self::Duplicate => (plain, "DUPLICATE KEY (k)".into()),
        };
        format!("CREATE TABLE db.t (k BIGINT, {values}) {clauses}")
    }
}

/// None is a column that a partial update leaves out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub key: i64,
    pub values: [Option<i32>; 3],
    pub deletes: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Row {
    /// Tells equal rows apart.
    id: u64,
    values: [Option<i32>; 3],
    is_tombstone: bool,
}

impl Row {
    fn new(values: [Option<i32>; 3], is_tombstone: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        Self { id: IDS.fetch_add(1, Ordering::Relaxed), values, is_tombstone }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Model {
    kind: Kind,
    /// An AGGREGATE KEY table's are folded only when they are read.
    rows: BTreeMap<i64, Vec<Row>>,
}

impl Model {
    pub fn new(kind: Kind) -> Self {
        Self { kind, rows: BTreeMap::new() }
    }

    pub fn apply(&mut self, Change { key, values, deletes }: Change, has_condition: bool) {
        let rows = self.rows.entry(key).or_default();
        let fallback = rows.first().filter(|row| !row.is_tombstone).map_or([None, Some(7), None], |row| row.values);
        let is_older = values[0].is_some() && rows.first().is_some_and(|row| values[0] < row.values[0]);
        match self.kind {
            Kind::Duplicate | Kind::Aggregate => rows.push(Row::new(values, false)),
            Kind::Primary if deletes => rows.clear(),
            Kind::Primary if has_condition && is_older => {}
            Kind::Sequence if is_older => {}
            Kind::Primary | Kind::Sequence => {
                *rows = vec![Row::new([0, 1, 2].map(|at| values[at].or(fallback[at])), deletes)]
            }
        }
    }

    pub fn delete_where(&mut self, is_chosen: impl Fn(i64) -> bool) {
        let chosen = self.rows.iter_mut().filter(|(key, _)| is_chosen(**key));
        chosen.for_each(|(_, rows)| rows.retain(|row| row.is_tombstone));
    }

    /// `SET s = s - 1, b = a`
    pub fn update_where(&mut self, is_chosen: impl Fn(i64) -> bool) {
        let chosen = self.rows.iter_mut().filter(|(key, _)| is_chosen(**key)).flat_map(|(_, rows)| rows);
        for row in chosen.filter(|row| !row.is_tombstone) {
            *row = Row::new([row.values[0].map(|s| s - 1), row.values[1], row.values[1]], false);
        }
    }

    /// Takes back the one write that turned `before` into `after`.
    pub fn undo(&mut self, before: &Self, after: &Self) {
        let ids = |model: &Self| model.rows.values().flatten().map(|row| row.id).collect::<HashSet<_>>();
        let (had, has) = (ids(before), ids(after));
        self.rows.values_mut().for_each(|rows| rows.retain(|row| had.contains(&row.id) || !has.contains(&row.id)));
        for (&key, rows) in &before.rows {
            self.rows.entry(key).or_default().splice(0..0, rows.iter().filter(|row| !has.contains(&row.id)).cloned());
        }
    }

    pub fn visible(&self) -> Visible {
        let text = |values: [Option<i32>; 3]| {
            values.map(|value| value.map_or("NULL".to_owned(), |value| value.to_string())).join(" ")
        };
        let fold = |[s, a, _]: [Option<i32>; 3], [t, more, b]: [Option<i32>; 3]| {
            [s.max(t), a.zip(more).map(|(a, more)| a + more), b]
        };
        let seen = |rows: &[Row]| {
            let rows = rows.iter().filter(|row| !row.is_tombstone).map(|row| row.values);
            let mut rows: Vec<_> = if self.kind == Kind::Aggregate {
                rows.reduce(fold).into_iter().map(text).collect()
            } else {
                rows.map(text).collect()
            };
            rows.sort();
            rows
        };
        self.rows.iter().map(|(&key, rows)| (key, seen(rows))).filter(|(_, rows)| !rows.is_empty()).collect()
    }
}
