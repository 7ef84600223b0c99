use mysql_async::prelude::Queryable;
use mysql_async::{Row, Value};

use crate::support::commands::*;
use crate::support::{Home, Wire, error_code};

#[test]
fn every_type_comes_back_as_it_was_bound() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    let bytes = |text: &str| Value::Bytes(text.into());
    let columns = [
        ("int", Value::Int(i32::MIN.into())),
        ("boolean", Value::Int(1)),
        ("tinyint", Value::Int(-128)),
        ("smallint", Value::Int(32_767)),
        ("bigint", Value::Int(i64::MIN)),
        ("largeint", bytes("-170141183460469231731687303715884105728")),
        ("float", Value::Float(0.1)),
        ("double", Value::Double(-2.5e300)),
        ("decimal(10,2)", bytes("-12345678.90")),
        ("date", Value::Date(1, 1, 1, 0, 0, 0, 0)),
        ("datetime", Value::Date(2024, 2, 29, 10, 0, 1, 0)),
        ("datetime", Value::Date(9999, 12, 31, 23, 59, 59, 500)),
        ("varchar(2000)", bytes(&"码头 it's \\ ? ".repeat(50))),
        ("varbinary(4)", Value::Bytes(vec![0, 0xff, b'\'', 0xfb])),
    ];
    let definitions: Vec<_> = columns.iter().zip(0..).map(|((name, _), index)| format!("c{index} {name}")).collect();
    sql.run(&format!("create table t ({})", definitions.join(", ")));
    let rows = [vec![Value::NULL; columns.len()], columns.into_iter().map(|(_, value)| value).collect()];
    let insert = format!("insert into t values ({})", vec!["?"; definitions.len()].join(", "));

    let read = sql.with_driver(async |connection| {
        connection.exec_batch(insert, rows.clone()).await?;
        connection.exec_map("select * from t order by c0 limit ?", (2,), Row::unwrap).await
    });
    assert_eq!(read.unwrap(), rows);
}

#[test]
fn a_statement_is_described_and_checked_when_it_is_prepared() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("create table t (id int, price decimal(10,2))");
    let mut prepare = |text: &str| sql.with_driver(async |connection| connection.prep(text).await);
    let statement = prepare("select price, '?' as mark from t where id = ? limit ?").unwrap();
    assert_eq!(statement.num_params(), 2);
    let columns = statement.columns();
    assert_eq!((columns.len(), columns[0].name_str().as_ref(), columns[0].decimals()), (2, "price", 2));
    for (text, code) in [
        ("selec ?", 1064),
        ("select ? +", 1064),
        ("select 1; select 2", 1064),
        ("select * from absent where id = ?", 1146),
    ] {
        assert_eq!(prepare(text).unwrap_err().code, code, "{text}");
    }
}

#[test]
fn long_data_serves_one_execution_and_no_reset() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let id = wire.prepare("select concat(?, ?)");
    let piece = |parameter: u8, data: &[u8]| about(COM_STMT_SEND_LONG_DATA, id, &[&[parameter, 0], data].concat());
    let both_given = execute(id, &[0, 1, TYPE_STRING, 0, TYPE_STRING, 0, 1, b'x', 1, b'y']);

    wire.open(&piece(0, b"ab"));
    wire.open(&piece(0, b"cd"));
    assert_eq!(wire.binary_text(&execute(id, &[0, 1, TYPE_STRING, 0, TYPE_STRING, 0, 1, b'y'])), "abcdy");
    assert_eq!(wire.binary_text(&both_given), "xy");

    wire.open(&piece(1, b"stale"));
    assert_eq!(wire.command(&about(COM_STMT_RESET, id, &[]))[0], 0);
    assert_eq!(wire.binary_text(&both_given), "xy");

    for pieces in [vec![piece(2, b"no such parameter")], vec![piece(0, &vec![0; 40 << 20]); 2]] {
        pieces.iter().for_each(|piece| wire.open(piece));
        assert_eq!(error_code(&wire.command(&both_given)), Some(1210));
        assert_eq!(wire.binary_text(&both_given), "xy");
    }
}

#[test]
fn closing_or_resetting_forgets_a_statement() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let [closed, kept] = ["select 'a'", "select 'b'"].map(|text| wire.prepare(text));
    wire.open(&about(COM_STMT_CLOSE, closed, &[]));
    assert_eq!(error_code(&wire.command(&execute(closed, &[]))), Some(1243));
    assert_eq!(wire.binary_text(&execute(kept, &[])), "b");

    assert_eq!(wire.command(&[COM_RESET_CONNECTION])[0], 0);
    wire.prepare("select 'c'");
    assert_eq!(error_code(&wire.command(&execute(kept, &[]))), Some(1243));
}

#[test]
fn a_connection_holds_a_limited_number_of_statements() {
    let home = Home::new();
    let server = home.serve();
    let mut wire = Wire::logged_in_to(&server);
    let ids: Vec<_> = (0..16_382).map(|_| wire.prepare("commit")).collect();
    assert_eq!(error_code(&wire.command(b"\x16commit")), Some(1461));
    wire.open(&about(COM_STMT_CLOSE, ids[0], &[]));
    assert!(!ids.contains(&wire.prepare("commit")));
}
