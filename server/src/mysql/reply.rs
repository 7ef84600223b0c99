//! The short replies that the gate writes itself.

use opensrv_mysql::{ErrorKind, StatusFlags};

pub(super) const OK_MARKER: u8 = 0x00;
pub(super) const EOF_MARKER: u8 = 0xfe;
pub(super) const ERROR_MARKER: u8 = 0xff;

/// Autocommit is always on: every statement commits by itself.
pub(super) fn status(more_results: bool) -> [u8; 2] {
    let mut flags = StatusFlags::SERVER_STATUS_AUTOCOMMIT;
    flags.set(StatusFlags::SERVER_MORE_RESULTS_EXISTS, more_results);
    flags.bits().to_le_bytes()
}

pub(super) fn ok() -> Vec<u8> {
    let (affected_rows, last_insert_id, warnings) = (0, 0, [0, 0]);
    [&[OK_MARKER, affected_rows, last_insert_id][..], &status(false), &warnings].concat()
}

pub(super) fn eof(more_results: bool) -> Vec<u8> {
    let warnings = [0, 0];
    [&[EOF_MARKER][..], &warnings, &status(more_results)].concat()
}

pub(super) fn error(kind: ErrorKind, message: &str) -> Vec<u8> {
    [&[ERROR_MARKER][..], &(kind as u16).to_le_bytes(), b"#", kind.sqlstate(), message.as_bytes()].concat()
}

pub(super) fn kind_of(error: &wharf_engine::Error) -> ErrorKind {
    ErrorKind::from(error.kind().mysql_code().0)
}
