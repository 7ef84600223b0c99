//! One test for each fault of opensrv-mysql that the gate keeps from clients.

use std::io::Write;

use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;

use crate::support::commands::*;
use crate::support::{Home, NATIVE_METHOD, SHA2_METHOD, Wharf, Wire, error_code};

const AUTOCOMMIT: u8 = 0x02;
const MORE_RESULTS: u8 = 0x08;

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
fn an_execution_without_types_has_those_of_the_last() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let id = wire.prepare("select concat(?, '!')");
    assert_eq!(wire.binary_text(&execute(id, &[0, 1, TYPE_LONG, 0, 4, 0, 0, 0])), "4!");
    assert_eq!(wire.binary_text(&execute(id, &[0, 0, 5, 0, 0, 0])), "5!");
}

#[test]
fn every_result_but_the_last_says_that_more_follow() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    wire.command(&[COM_SET_OPTION, 0, 0]);
    assert_eq!(wire.query(b"set @a = 1; select @a; set @a = 2")[..5], [0, 0, 0, AUTOCOMMIT | MORE_RESULTS, 0]);
    wire.receive_until_eof();
    assert_eq!(wire.receive(), b"\x011");
    assert_eq!(wire.receive(), [0xfe, 0, 0, AUTOCOMMIT | MORE_RESULTS, 0]);
    assert_eq!(wire.receive()[..5], [0, 0, 0, AUTOCOMMIT, 0]);
    wire.assert_in_step();
}

#[test]
fn columns_are_described_as_declared() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("create table t (Id int not null, flag boolean, price decimal(10,2), name varchar(20), raw varbinary(8))");
    let columns = sql.with_driver(async |connection| Ok(connection.query_iter("select * from t").await?.columns()));
    let columns = columns.unwrap().unwrap();

    let wire_types = columns.iter().map(|c| (c.column_type(), c.column_length(), c.decimals(), c.character_set()));
    let expected = [
        (ColumnType::MYSQL_TYPE_LONG, 11, 0, 63),
        (ColumnType::MYSQL_TYPE_TINY, 1, 0, 63),
        (ColumnType::MYSQL_TYPE_NEWDECIMAL, 12, 2, 63),
        (ColumnType::MYSQL_TYPE_VAR_STRING, 80, 0, 45),
        (ColumnType::MYSQL_TYPE_VAR_STRING, 8, 0, 63),
    ];
    assert_eq!(wire_types.collect::<Vec<_>>(), expected);
    assert_eq!([columns[0].schema_str(), columns[0].table_str(), columns[0].name_str()], ["test", "t", "Id"]);
    assert!(columns[0].flags().contains(ColumnFlags::NOT_NULL_FLAG));
    assert!(!columns[1].flags().contains(ColumnFlags::NOT_NULL_FLAG));
}

#[test]
fn replies_report_autocommit_and_warnings() {
    let home = Home::new();
    let server = home.serve();
    server.connect().run("create table t (id int)");
    let mut wire = Wire::logged_in_to(&server);
    let after_version = wire.greeting.splitn(2, |&byte| byte == 0).last().unwrap();
    assert_eq!(after_version[16..18], [AUTOCOMMIT, 0]);
    for command in [&[COM_PING][..], b"\x02test", b"\x03use test"] {
        assert_eq!(wire.command(command)[..7], [0, 0, 0, AUTOCOMMIT, 0, 0, 0], "{command:?}");
    }
    wire.query(b"insert into t values (1)");
    assert_eq!(wire.query(b"rollback")[..7], [0, 0, 0, AUTOCOMMIT, 0, 1, 0]);
}

#[test]
fn an_unknown_or_cut_command_is_never_answered_ok() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let id = wire.prepare("select 1");
    let commands: [(&[u8], u16); 7] = [
        (&[], 1047),
        (&[0x7f, 1, 2], 1047),
        (&[COM_SET_OPTION], 1047),
        (&[COM_CHANGE_USER, b'a', 0], 1835),
        (&[COM_PROCESS_KILL, 99, 0, 0, 0], 1094),
        (&about(COM_STMT_FETCH, id, &[1, 0, 0, 0]), 1421),
        (&[COM_STMT_RESET, 1], 1835),
    ];
    for (command, code) in commands {
        assert_eq!(error_code(&wire.command(command)), Some(code), "{command:?}");
        wire.assert_in_step();
    }
    wire.open(&[COM_STMT_CLOSE, 1]);
    wire.assert_in_step();
}

#[test]
fn a_command_past_the_limit_is_refused_and_ends_the_connection() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    assert_eq!(error_code(&wire.query(&vec![b' '; 64 << 20])), Some(1153));
    wire.assert_closed();
    Wire::logged_in_to(&server).assert_in_step();
}

#[test]
fn a_silent_client_is_dropped() {
    let home = Home::new();
    let server = home.serve();
    let [mut idle, mut halting] = ["wait_timeout", "net_read_timeout"].map(|timeout| {
        let mut wire = Wire::logged_in_to(&server);
        assert_eq!(wire.query(format!("set {timeout} = 1").as_bytes())[0], 0);
        wire
    });
    halting.socket.write_all(&Wire::framed(b"\x03select 1", 0)[..6]).unwrap();
    let mut mute = Wire::greeted_by(&server);
    assert_eq!(error_code(&mute.receive()), Some(1159));
    mute.assert_closed();
    idle.assert_closed();
    halting.assert_closed();
}

#[test]
fn a_malformed_execution_is_an_error_and_no_panic() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let id = wire.prepare("select concat(?, ?)");
    assert_eq!(error_code(&wire.command(&execute(id, &[0, 0, 1, 2]))), Some(1210), "no types yet");
    let whole = execute(id, &[0, 1, TYPE_LONG, 0, TYPE_STRING, 0, 7, 0, 0, 0, 2, b'a', b'b']);
    for length in 1..whole.len() {
        assert!(matches!(error_code(&wire.command(&whole[..length])), Some(1835 | 1210)), "{length} bytes");
    }
    for code in 0..=u8::MAX {
        let reply = wire.command(&execute(id, &[0, 1, code, 0, TYPE_LONG, 0, 3, 1, 1]));
        assert_eq!(error_code(&reply), Some(1210), "type {code}");
    }
    assert_eq!(wire.binary_text(&whole), "7ab");

    let mut fragments = Wire::framed(&vec![b' '; 0xff_ffff], 0);
    *fragments.last_mut().unwrap() = 9;
    wire.socket.write_all(&fragments).unwrap();
    assert_eq!(error_code(&wire.receive()), Some(1156));
    assert!(!server.output().contains("panicked"));
}

#[test]
fn stray_bytes_and_unknown_statements_leave_the_connection_open() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    assert_eq!(error_code(&wire.query(b"select \xff")), Some(1300));
    assert_eq!(error_code(&wire.command(b"\x16select \xff")), Some(1300));
    assert_eq!(error_code(&wire.command(&[COM_INIT_DB, 0xff])), Some(1049));
    assert_eq!(error_code(&wire.command(&execute(77, &[]))), Some(1243));
    wire.open(&about(COM_STMT_SEND_LONG_DATA, 77, b"\0\0data"));
    assert_eq!(wire.query(b"select /* it's */ hex(_binary'\xff\\0''\\\\')"), [1]);
    wire.receive_until_eof();
    assert_eq!(wire.receive_until_eof(), [b"\x08FF00275C"]);
}

#[test]
fn rows_around_the_largest_packet_arrive_whole() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    // The first fills a packet exactly as a binary row, and the second as text.
    for length in [0xff_ffff - 6, 0xff_ffff - 4, 0x100_0000] {
        // Of the functions, only `group_concat` gives more than 1 MiB.
        let row = format!(
            "select group_concat(repeat('x', ({length} + value) div 16) separator '') from generate_series(0, 15)"
        );
        let (query, expected) = (format!("{row} union all {row}"), vec!["x".repeat(length); 2]);
        assert!(sql.rows(&query) == expected, "{length} bytes");
        let binary = sql.with_driver(async |connection| connection.exec::<String, _, _>(&query, ()).await);
        assert!(binary.unwrap() == expected, "{length} bytes in binary rows");
    }
}

#[test]
fn the_password_method_is_the_one_that_the_client_used() {
    let home = Home::new();
    let server = Wharf::start(home.command("serve").env("WHARF_ROOT_PASSWORD", "tide"));
    for (password, denial) in [("tide", None), ("ebb", Some(1045))] {
        let mut native = Wire::greeted_by(&server);
        native.send(&Wire::login_request(NATIVE_METHOD, &native.scramble(NATIVE_METHOD, password)));
        assert_eq!(error_code(&native.receive()), denial);

        let mut other = Wire::greeted_by(&server);
        other.send(&Wire::login_request("sha256_password", &[1]));
        assert_eq!(other.receive()[0], 0xfe);
        other.send(&other.scramble(SHA2_METHOD, password));
        assert_eq!(error_code(&other.receive()), denial);
    }
}

#[test]
fn no_statement_is_answered_by_pattern() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("USE /* a comment */ `test`");
    let query = "select @@max_allowed_packet";
    assert_eq!(sql.rows(query), [(64 << 20).to_string()]);
    sql.run("set sql_select_limit = 0");
    assert!(sql.rows(query).is_empty());
}
