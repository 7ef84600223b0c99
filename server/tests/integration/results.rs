use mysql_async::prelude::Queryable;

use crate::support::{Home, Sql, Wire};

#[test]
fn errors_carry_mysql_codes_and_leave_the_connection_open() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("create table t (id int)");
    for (statement, code, state) in [
        ("selec 1", 1064, "42000"),
        ("use absent", 1049, "42000"),
        ("select * from absent", 1146, "42S02"),
        ("select absent from t", 1054, "42S22"),
        ("select @@absent", 1193, "HY000"),
        ("create database test", 1007, "HY000"),
        ("create table t (id int)", 1050, "42S01"),
    ] {
        let error = sql.error(statement);
        assert_eq!((error.code, error.state.as_str()), (code, state), "{statement}: {}", error.message);
    }
    assert_eq!(sql.rows("select count(*) from t"), ["0"]);
    assert_eq!(Sql::log_in(server.mysql, "root", "", None).unwrap().error("select * from t").code, 1046);
}

#[test]
fn several_statements_run_in_order_until_one_fails() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("create table t (id int)");
    let results = sql.with_driver(async |connection| {
        let mut results =
            connection.query_iter("select 5; insert into t values (1), (2); select count(*) from t;").await?;
        let first: Vec<i64> = results.collect().await?;
        let inserted = results.affected_rows();
        results.collect::<i64>().await?;
        Ok((first, inserted, results.collect::<i64>().await?, results.is_empty()))
    });
    assert_eq!(results.unwrap(), (vec![5], 2, vec![2], true));

    assert_eq!(sql.error("insert into t values (3); select * from absent; insert into t values (4)").code, 1146);
    sql.run("-- only a comment");
    assert_eq!(sql.rows("select id from t order by id"), ["1", "2", "3"]);
}

#[test]
fn a_reset_clears_variables_and_keeps_the_database() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("set time_zone = '+08:00'");
    assert_eq!(sql.rows("select @@time_zone"), ["+08:00"]);
    assert!(sql.with_driver(async |connection| connection.reset().await).unwrap());
    assert_eq!(sql.rows("select @@time_zone, database()"), ["UTC test"]);
}

#[test]
fn a_result_of_ten_billion_rows_streams() {
    let home = Home::new();
    let source = home.write("ids.csv", &(0..100_000).map(|id| format!("{id}\n")).collect::<String>());
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("create table t (id int)");
    assert_eq!(sql.load("ids", &source)["State"], "FINISHED");

    let start_reading = || {
        let mut wire = Wire::logged_in_to(&server);
        assert_eq!(wire.query(b"select a.id, b.id from test.t a cross join test.t b"), [2]);
        wire.receive_until_eof();
        assert!((0..20_000).all(|_| wire.receive()[0] <= 5), "each row starts with the length of an id");
        wire
    };
    // Neither a client that has left nor one that has stopped reading holds the server up.
    drop(start_reading());
    let _stalled = start_reading();
    assert_eq!(sql.rows("select count(*) from t"), ["100000"]);
    assert!(server.end_with("TERM").success());
}
