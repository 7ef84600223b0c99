//! What `POST /api/sql` takes and gives. The server and `wharf sql` share these.

use serde::{Deserialize, Serialize};

use crate::text_rows::TextRow;

/// As for a MySQL packet.
pub(crate) const MAX_SCRIPT_BYTES: usize = 64 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Script {
    pub sql: String,
    /// Where a new session starts.
    pub database: Option<String>,
    #[serde(default)]
    pub keep_session: bool,
    /// The token of one that was kept.
    pub session: Option<String>,
}

/// One line of the reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    /// The token of a session that is now kept, or none if the one that was named has ended.
    Session(Option<String>),
    Columns(Vec<Heading>),
    Rows(Vec<TextRow>),
    Done(Summary),
    /// No later statement runs.
    Error(Failure),
    /// A reply without it was cut short.
    End {
        database: Option<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub name: String,
    pub kind: Kind,
}

/// How to read a column's text.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Number,
    Boolean,
    Time,
    Binary,
    Text,
}

/// The end of one statement.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Those returned, or else those affected.
    pub rows: u64,
    pub info: String,
    pub warnings: Vec<String>,
    pub milliseconds: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    /// MySQL's.
    pub code: u16,
    pub message: String,
    /// Which of several statements failed, from 1.
    pub statement: Option<usize>,
}
