//! SIGTERM lets running work finish, within a time.

use std::net::TcpStream;

use crate::support::{Home, Http, ROOT, Wharf, wait_for};

/// A server that has been told to stop, in the middle of a load.
fn stopping_during_a_load(home: &Home, timeout: &str) -> (Wharf, Http) {
    let server = Wharf::start(home.command("serve").args(["--stop-timeout", timeout]));
    let (mut sql, mut load) = (server.connect(), Http::connect(server.backend));
    sql.run("create table t (n int)");
    load.head("/api/test/t/_stream_load", &[ROOT, "Transfer-Encoding: chunked"]).chunk("1\n");
    wait_for("the load to begin", || sql.rows("select state from information_schema.loads").pop());
    server.signal("TERM");
    wait_for("the port to close", || TcpStream::connect(server.mysql).err());
    (server, load)
}

#[test]
fn a_running_load_finishes_and_an_idle_connection_is_not_waited_for() {
    let home = Home::new();
    let (server, mut load) = stopping_during_a_load(&home, "100000");
    assert_eq!(load.chunk("2\n").chunk("").reply().body["Status"], "Success");
    assert!(server.wait().success());

    let server = Wharf::start(home.command("serve").args(["--stop-timeout", "100000"]));
    let (mut sql, _silent) = (server.connect(), [server.mysql, server.http].map(TcpStream::connect));
    assert_eq!(sql.rows("select sum(n) from t"), ["3"]);
    assert!(server.end_with("TERM").success());
}

#[test]
fn the_timeout_or_a_second_signal_cancels_what_is_left() {
    for timeout in ["0", "100000"] {
        let home = Home::new();
        let (server, _load) = stopping_during_a_load(&home, timeout);
        assert!(if timeout == "0" { server.wait() } else { server.end_with("INT") }.success());
        assert_eq!(home.serve().connect().rows("select count(*) from t"), ["0"]);
    }
}
