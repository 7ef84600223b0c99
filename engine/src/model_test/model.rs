//! What each kind of table should hold, in the plainest code.

use std::collections::BTreeMap;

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
    values: [Option<i32>; 3],
    is_tombstone: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Model {
    kind: Kind,
    rows: BTreeMap<i64, Vec<Row>>,
}

impl Model {
    pub fn new(kind: Kind) -> Self {
        Self { kind, rows: BTreeMap::new() }
    }

    pub fn apply(&mut self, Change { key, values, deletes }: Change, has_condition: bool) {
        let rows = self.rows.entry(key).or_default();
        let stored = rows.first().cloned();
        let merged = |stored: Option<&Row>| {
            let fallback = stored.filter(|row| !row.is_tombstone).map_or([None, Some(7), None], |row| row.values);
            Row { values: [0, 1, 2].map(|column| values[column].or(fallback[column])), is_tombstone: deletes }
        };
        let is_older = values[0].is_some() && stored.as_ref().is_some_and(|row| values[0] < row.values[0]);
        match (self.kind, stored) {
            (Kind::Duplicate, _) | (Kind::Aggregate, None) => rows.push(Row { values, is_tombstone: false }),
            (Kind::Aggregate, Some(Row { values: [s, a, _], .. })) => {
                rows[0].values = [s.max(values[0]), a.zip(values[1]).map(|(a, more)| a + more), values[2]];
            }
            (Kind::Primary, _) if deletes => rows.clear(),
            (Kind::Primary, _) if has_condition && is_older => {}
            (Kind::Sequence, _) if is_older => {}
            (Kind::Primary | Kind::Sequence, stored) => *rows = vec![merged(stored.as_ref())],
        }
    }

    pub fn delete_where(&mut self, is_chosen: impl Fn(i64) -> bool) {
        let chosen = self.rows.iter_mut().filter(|(key, _)| is_chosen(**key));
        chosen.for_each(|(_, rows)| rows.retain(|row| row.is_tombstone));
    }

    /// `SET s = s - 1, b = a`
    pub fn update_where(&mut self, is_chosen: impl Fn(i64) -> bool) {
        let chosen = self.rows.iter_mut().filter(|(key, _)| is_chosen(**key)).flat_map(|(_, rows)| rows);
        for Row { values: [s, a, b], .. } in chosen.filter(|row| !row.is_tombstone) {
            (*s, *b) = (s.map(|s| s - 1), *a);
        }
    }

    pub fn visible(&self) -> Visible {
        let text =
            |row: &Row| row.values.map(|value| value.map_or("NULL".to_owned(), |value| value.to_string())).join(" ");
        let mut visible = Visible::new();
        for (&key, rows) in &self.rows {
            rows.iter().filter(|row| !row.is_tombstone).for_each(|row| visible.entry(key).or_default().push(text(row)));
        }
        visible.values_mut().for_each(|rows| rows.sort());
        visible
    }
}
