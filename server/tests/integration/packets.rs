use std::io::Write;
use std::net::Shutdown;

use crate::support::commands::*;
use crate::support::{Home, SHA2_METHOD, Wire, error_code};

const OK_WITH_AUTOCOMMIT: [u8; 7] = [0, 0, 0, 2, 0, 0, 0];
const EOF_WITH_AUTOCOMMIT: [u8; 5] = [0xfe, 0, 0, 2, 0];

#[test]
fn a_cut_or_oversized_login_is_refused() {
    let home = Home::new();
    let server = home.serve();
    let request = Wire::login_request(SHA2_METHOD, &[7; 32]);
    let before_method = request.len() - SHA2_METHOD.len() - 1;
    let oversized = [&request[..], &[0; 100_000]].concat();
    for message in (0..before_method).map(|length| &request[..length]).chain([&oversized[..]]) {
        let mut wire = Wire::greeted_by(&server);
        wire.send(message);
        assert_eq!(error_code(&wire.receive()), Some(1043), "{} bytes", message.len());
        wire.assert_closed();
    }
    Wire::logged_in_to(&server).assert_in_step();
}

#[test]
fn small_commands_get_the_replies_that_clients_expect() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    assert!(wire.command(&[COM_PING]).starts_with(&OK_WITH_AUTOCOMMIT));
    assert_eq!(wire.command(&[COM_FIELD_LIST, b't', 0]), EOF_WITH_AUTOCOMMIT);
    assert!(wire.command(&[COM_STATISTICS]).starts_with(b"Uptime: "));
    assert!(wire.query(b"").starts_with(&OK_WITH_AUTOCOMMIT));
    assert!(wire.query(b"create database a").starts_with(&[0]));
    assert!(wire.command(&[COM_INIT_DB, b'a']).starts_with(&OK_WITH_AUTOCOMMIT));
    wire.assert_in_step();
}

#[test]
fn several_statements_need_the_clients_consent() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    assert_eq!(error_code(&wire.query(b"select 1; select 2")), Some(1064));
    assert_eq!(wire.command(&[COM_SET_OPTION, 0, 0]), EOF_WITH_AUTOCOMMIT);
    assert_eq!(wire.query(b"select 1; select 2"), [1]);
}

#[test]
fn half_a_command_is_never_run() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let bytes = Wire::framed(b"\x03create database abc", 0);
    wire.socket.write_all(&bytes[..bytes.len() - 2]).unwrap();
    wire.socket.shutdown(Shutdown::Write).unwrap();
    wire.assert_closed();
    assert_eq!(server.connect().error("use a").code, 1049);
}
