//! The protocol's commands, as bytes.

pub(crate) const COM_INIT_DB: u8 = 0x02;
pub(crate) const COM_QUERY: u8 = 0x03;
pub(crate) const COM_FIELD_LIST: u8 = 0x04;
pub(crate) const COM_STATISTICS: u8 = 0x09;
pub(crate) const COM_PROCESS_KILL: u8 = 0x0c;
pub(crate) const COM_PING: u8 = 0x0e;
pub(crate) const COM_CHANGE_USER: u8 = 0x11;
pub(crate) const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
pub(crate) const COM_STMT_SEND_LONG_DATA: u8 = 0x18;
pub(crate) const COM_STMT_CLOSE: u8 = 0x19;
pub(crate) const COM_STMT_RESET: u8 = 0x1a;
pub(crate) const COM_SET_OPTION: u8 = 0x1b;
pub(crate) const COM_STMT_FETCH: u8 = 0x1c;
pub(crate) const COM_RESET_CONNECTION: u8 = 0x1f;

pub(crate) const TYPE_LONG: u8 = 0x03;
pub(crate) const TYPE_STRING: u8 = 0xfe;

/// A command about a prepared statement.
pub(crate) fn about(command: u8, statement: u32, rest: &[u8]) -> Vec<u8> {
    [&[command][..], &statement.to_le_bytes(), rest].concat()
}

/// `parameters` are a bitmap of NULLs, 1 if the types follow, any types, and the values.
pub(crate) fn execute(statement: u32, parameters: &[u8]) -> Vec<u8> {
    let no_cursor_and_one_iteration = [0, 1, 0, 0, 0];
    about(COM_STMT_EXECUTE, statement, &[&no_cursor_and_one_iteration, parameters].concat())
}
