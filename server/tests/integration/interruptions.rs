//! The ways in which a running statement is stopped.

use crate::support::commands::*;
use crate::support::{Home, Sql, Wharf, Wire, assert_contains, error_code, wait_for};

/// Takes hours, and gives no row before its end.
const ENDLESS: &str = "select max(a.id + b.id * c.id + d.id) from test.t a, test.t b, test.t c, test.t d";

fn with_table(server: &Wharf) -> Sql {
    let mut sql = server.connect();
    let rows: Vec<_> = (0..2000).map(|id| format!("({id})")).collect();
    sql.run(&format!("create table t (id bigint); insert into t values {}", rows.join(", ")));
    sql
}

fn is_running(sql: &mut Sql) -> bool {
    sql.rows("show full processlist").iter().any(|row| row.contains("max(a.id"))
}

fn running_endless_query(server: &Wharf, sql: &mut Sql) -> Wire {
    let mut wire = Wire::logged_in_to(server);
    wire.open(&[&[COM_QUERY], ENDLESS.as_bytes()].concat());
    wait_for("the query to start", || is_running(sql).then_some(()));
    wire
}

#[test]
fn kill_query_ends_the_statement_and_keeps_the_connection() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = with_table(&server);
    let mut victim = running_endless_query(&server, &mut sql);
    sql.run(&format!("kill query {}", victim.id()));
    assert_eq!(error_code(&victim.receive()), Some(1317));
    victim.assert_in_step();
}

#[test]
fn a_join_that_is_under_way_meets_its_time_limit_and_frees_its_threads() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = with_table(&server);
    let unmatched = "select count(*) from (select a.id + b.id + c.id as n from t a, t b, t c) sums \
        join t on sums.n + t.id < 0";
    for query in [ENDLESS, unmatched] {
        let mut wire = Wire::logged_in_to(&server);
        wire.query(b"use test");
        wire.query(b"set query_timeout = 1");
        assert_eq!(error_code(&wire.query(query.as_bytes())), Some(1317), "{query}");
        assert_eq!(sql.rows("select max(id) from t"), ["1999"]);
    }
}

#[test]
fn kill_closes_a_busy_or_an_idle_connection() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = with_table(&server);
    let (mut busy, mut idle) = (running_endless_query(&server, &mut sql), Wire::logged_in_to(&server));
    sql.run(&format!("kill {}", busy.id()));
    assert_eq!(Wire::logged_in_to(&server).command(&about(COM_PROCESS_KILL, idle.id(), &[]))[0], 0);
    idle.assert_closed();
    // The query's error may get out before the connection ends.
    std::io::copy(&mut busy.socket, &mut std::io::sink()).unwrap();
    wait_for("the query to stop", || (!is_running(&mut sql)).then_some(()));
}

#[test]
fn a_client_that_vanishes_stops_its_query() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = with_table(&server);
    for last_words in [None, Some([COM_PING])] {
        let mut wire = running_endless_query(&server, &mut sql);
        last_words.iter().for_each(|command| wire.open(command));
        drop(wire);
        wait_for("the query to stop", || (!is_running(&mut sql)).then_some(()));
    }
}

#[test]
fn a_query_ends_at_its_time_limit() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = with_table(&server);
    sql.run("set query_timeout = 1");
    assert_contains(&sql.error(ENDLESS).message, "query_timeout");
    assert_eq!(sql.rows("select 1"), ["1"]);
}

#[test]
fn a_client_that_stops_reading_is_dropped() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = with_table(&server);
    let mut stalled = Wire::logged_in_to(&server);
    stalled.query(b"set net_write_timeout = 1");
    assert_eq!(stalled.query(b"select repeat('x', 1000), a.id, b.id from test.t a, test.t b"), [3]);
    wait_for("the connection to end", || (sql.rows("show processlist").len() == 1).then_some(()));
}
