//! The exchange of LOAD DATA LOCAL INFILE, where it differs from what a driver would do.

use crate::support::commands::*;
use crate::support::{Home, Sql, Wharf, Wire, error_code, wait_for};

const LOAD: &str = "load data local infile 'ids.tsv' into table test.t";
const FILE_REQUEST: &[u8] = b"\xfbids.tsv";

fn with_table(server: &Wharf) -> (Sql, Wire) {
    let mut sql = server.connect();
    sql.run("create table t (id int, name varchar(10))");
    (sql, Wire::logged_in_to(server))
}

#[test]
fn a_file_is_asked_for_between_the_results_of_other_statements() {
    let home = Home::new();
    let server = home.serve();
    let (_, mut wire) = with_table(&server);
    wire.command(&[COM_SET_OPTION, 0, 0]);
    assert_eq!(wire.query(format!("select 5; {LOAD}; select sum(id) from test.t").as_bytes()), [1]);
    wire.receive_until_eof();
    assert_eq!(wire.receive_until_eof(), [b"\x015"]);
    assert_eq!(wire.receive(), FILE_REQUEST);
    for piece in ["1\tA", "da\n2\tBo\n", ""] {
        wire.send(piece.as_bytes());
    }
    assert_eq!(wire.receive()[..2], [0, 2]);
    wire.receive_until_eof();
    assert_eq!(wire.receive_until_eof(), [b"\x013"]);
}

#[test]
fn a_load_that_is_killed_answers_only_after_the_whole_file() {
    let home = Home::new();
    let server = home.serve();
    let (mut sql, mut wire) = with_table(&server);
    assert_eq!(wire.query(LOAD.as_bytes()), FILE_REQUEST);
    sql.run(&format!("kill query {}", wire.id()));
    (0..300).for_each(|_| wire.send("1\tAda\n".repeat(2000).as_bytes()));
    wire.send(&[]);
    assert!(error_code(&wire.receive()).is_some());
    wire.assert_in_step();
    assert_eq!(sql.rows("select count(*) from t"), ["0"]);
}

#[test]
fn a_file_that_is_cut_short_loads_nothing() {
    let home = Home::new();
    let server = home.serve();
    let (mut sql, mut wire) = with_table(&server);
    assert_eq!(wire.query(LOAD.as_bytes()), FILE_REQUEST);
    wire.send("1\tAda\n".repeat(100_000).as_bytes());
    drop(wire);
    wait_for("the load to fail", || {
        sql.rows("show stream load").iter().any(|job| job.contains("left before")).then_some(())
    });
    assert_eq!(sql.rows("select count(*) from t"), ["0"]);
}
