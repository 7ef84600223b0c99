use std::fs;

use crate::support::{Home, Sql, Wharf, assert_contains, load_statement, refusal, wait_for};

const CREATE_TABLE: &str = "create table t (id bigint, name varchar(40)) duplicate key (id)";

#[test]
fn rows_and_labels_survive_kill_9() {
    let home = Home::new();
    let source = home.write("people.csv", "1\tAda\n2\tGrace\n");
    let server = home.serve();
    let mut sql = server.connect();
    sql.run(CREATE_TABLE);
    let job = sql.load("people", &source);
    assert_eq!(job["State"], "FINISHED");
    sql.run("insert into t values (3, 'Edsger')");
    server.end_with("KILL");

    let server = home.serve();
    let mut sql = server.connect();
    assert_eq!(sql.rows("select * from t order by id"), ["1 Ada", "2 Grace", "3 Edsger"]);
    assert_eq!(sql.ended_job("people"), job);
    assert_contains(&sql.error(&load_statement("people", &source)).message, "Label [people] has already been used");
}

#[test]
fn a_load_cut_short_by_kill_9_leaves_nothing() {
    interrupt_a_load(|server| assert!(!server.end_with("KILL").success()));
}

#[test]
fn a_load_cut_short_by_sigterm_leaves_nothing() {
    interrupt_a_load(|server| assert!(server.end_with("TERM").success()));
}

fn interrupt_a_load(interrupt: fn(Wharf)) {
    let home = Home::new();
    let small = home.write("small.csv", "1\tAda\n");
    let server = home.serve();
    let mut sql = server.connect();
    sql.run(CREATE_TABLE);
    assert_eq!(sql.load("earlier", &small)["State"], "FINISHED");
    let committed_files = home.table_files();

    start_a_very_long_load(&home, &mut sql, "long");
    wait_for("the load to write a file", || (home.table_files() != committed_files).then_some(()));
    interrupt(server);

    let server = home.serve();
    let mut sql = server.connect();
    let job = sql.ended_job("long");
    assert_eq!(job["State"], "CANCELLED");
    assert_contains(&job["ErrorMsg"], "server");
    assert_eq!(home.table_files(), committed_files);
    assert_eq!(sql.rows("select * from t"), ["1 Ada"]);
    assert_eq!(sql.load("long", &small)["State"], "FINISHED", "the label is free again");
}

/// Links to one file make 200 million rows out of a few megabytes.
fn start_a_very_long_load(home: &Home, sql: &mut Sql, label: &str) {
    let rows = (0..200_000_u64).map(|id| format!("{id}\t{:x}\n", id.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let original = home.write("parts/0.csv", &rows.collect::<String>());
    for part in 1..1000 {
        fs::hard_link(&original, home.path(&format!("parts/{part}.csv"))).unwrap();
    }
    sql.run(&load_statement(label, &home.path("parts/*.csv")));
}

#[test]
fn sigterm_and_sigint_stop_the_server_despite_open_connections() {
    let home = Home::new();
    for signal in ["TERM", "INT"] {
        let server = home.serve();
        let mut sql = server.connect();
        sql.run(&format!("create table if not exists t (name varchar(9)); insert into t values ('{signal}')"));
        let _idle_http = std::net::TcpStream::connect(server.http).unwrap();
        assert!(server.end_with(signal).success(), "{signal}");
    }
    assert_eq!(home.serve().connect().rows("select * from t order by name"), ["INT", "TERM"]);
}

#[test]
fn a_second_server_is_kept_out_of_the_data_directory() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run(CREATE_TABLE);
    sql.run("insert into t values (1, 'Ada')");

    let output = refusal(&mut home.command("serve"));
    assert_contains(&output, "wharf-data");
    assert_contains(&output, "another");
    assert_eq!(sql.rows("select * from t"), ["1 Ada"]);
}
