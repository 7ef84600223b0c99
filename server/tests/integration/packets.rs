use std::io::Write;
use std::net::Shutdown;

use crate::support::{COM_QUERY, Home, SHA2_METHOD, Wire, error_code};

const COM_INIT_DB: u8 = 0x02;
const COM_FIELD_LIST: u8 = 0x04;
const COM_STATISTICS: u8 = 0x09;
const COM_PING: u8 = 0x0e;
const COM_CHANGE_USER: u8 = 0x11;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_CLOSE: u8 = 0x19;
const COM_SET_OPTION: u8 = 0x1b;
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
fn a_bad_command_gets_an_error_and_the_connection_goes_on() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let commands: [(&[u8], u16); 7] = [
        (&[], 1047),
        (&[0x7f, 1, 2], 1047),
        (&[COM_CHANGE_USER, b'a', 0], 1047),
        (&[COM_SET_OPTION], 1047),
        (&[COM_STMT_EXECUTE, 1], 1243),
        (&[COM_QUERY, b'\'', 0xff, b'\''], 1300),
        (&[COM_INIT_DB, b'n', b'o'], 1049),
    ];
    for (command, code) in commands {
        assert_eq!(error_code(&wire.command(command)), Some(code), "{command:?}");
        wire.assert_in_step();
    }
}

#[test]
fn small_commands_get_the_replies_that_clients_expect() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    assert_eq!(wire.command(&[COM_PING]), OK_WITH_AUTOCOMMIT);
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
fn commands_may_arrive_joined_or_a_byte_at_a_time() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let commands: [&[u8]; 3] = [&[COM_STMT_CLOSE, 1, 0, 0, 0], b"\x03select 1", b"\x03select 2"];
    let bytes = commands.map(|command| Wire::framed(command, 0)).concat();
    for piece_bytes in [bytes.len(), 1] {
        for piece in bytes.chunks(piece_bytes) {
            wire.socket.write_all(piece).unwrap();
        }
        for row in [b"\x011", b"\x012"] {
            wire.receive_until_eof();
            assert_eq!(wire.receive_until_eof(), [row]);
        }
    }
}

#[test]
fn a_command_past_the_limit_is_refused_and_ends_the_connection() {
    let home = Home::new();
    let server = home.serve();
    assert_eq!(server.connect().rows("select @@max_allowed_packet as bytes"), [(64 << 20).to_string()]);
    let mut wire = Wire::logged_in_to(&server);
    assert_eq!(error_code(&wire.query(&vec![b' '; 64 << 20])), Some(1153));
    wire.assert_closed();
    Wire::logged_in_to(&server).assert_in_step();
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
