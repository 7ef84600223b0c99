//! Errors, and the short replies that the gate writes itself.

use std::io;

use opensrv_mysql::{ErrorKind, StatusFlags};
use tokio::time::error::Elapsed;

const OK_MARKER: u8 = 0x00;
const EOF_MARKER: u8 = 0xfe;
const ERROR_MARKER: u8 = 0xff;

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

pub(super) enum Failure {
    /// The client is told.
    Refused(Refusal),
    /// There is nobody left to tell.
    Broken(io::Error),
}

pub(super) struct Refusal {
    /// The marker, the code and the SQLSTATE.
    pub(super) head: Vec<u8>,
    pub(super) text: String,
}

impl Refusal {
    pub(super) fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self::with_code((kind as u16, &String::from_utf8_lossy(kind.sqlstate())), text)
    }

    /// For the codes that are newer than opensrv's table.
    pub(super) fn with_code((code, state): (u16, &str), text: impl Into<String>) -> Self {
        Self { head: [&[ERROR_MARKER][..], &code.to_le_bytes(), b"#", state.as_bytes()].concat(), text: text.into() }
    }

    pub(super) fn malformed() -> Self {
        Self::new(ErrorKind::ER_MALFORMED_PACKET, "Malformed communication packet")
    }

    pub(super) fn wrong_arguments(reason: &str) -> Self {
        Self::new(ErrorKind::ER_WRONG_ARGUMENTS, format!("Incorrect arguments to a prepared statement: {reason}"))
    }

    pub(super) fn message(&self) -> Vec<u8> {
        [&self.head[..], self.text.as_bytes()].concat()
    }
}

impl From<wharf_engine::Error> for Refusal {
    fn from(error: wharf_engine::Error) -> Self {
        Self::with_code(error.kind().mysql_code(), error.to_string())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<wharf_engine::Error> for Failure {
    fn from(error: wharf_engine::Error) -> Self {
        Self::Refused(error.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

impl From<Elapsed> for Failure {
    fn from(elapsed: Elapsed) -> Self {
        Self::Broken(elapsed.into())
    }
}

/// What a reply says of the statement that it ends.
#[derive(Clone, Copy, Default)]
pub(super) struct Status {
    pub(super) warnings: u16,
    pub(super) more_results: bool,
}

impl Status {
    /// Autocommit is always on: every statement commits by itself.
    pub(super) fn flags(self) -> [u8; 2] {
        let mut flags = StatusFlags::SERVER_STATUS_AUTOCOMMIT;
        flags.set(StatusFlags::SERVER_MORE_RESULTS_EXISTS, self.more_results);
        flags.bits().to_le_bytes()
    }

    pub(super) fn eof(self) -> [u8; 5] {
        let (warnings, flags) = (self.warnings.to_le_bytes(), self.flags());
        [EOF_MARKER, warnings[0], warnings[1], flags[0], flags[1]]
    }
}

pub(super) fn ok() -> Vec<u8> {
    let (affected_rows, last_insert_id, warnings) = (0, 0, [0, 0]);
    [&[OK_MARKER, affected_rows, last_insert_id][..], &Status::default().flags(), &warnings].concat()
}
