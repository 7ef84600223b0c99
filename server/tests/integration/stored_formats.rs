//! Every format that was ever written opens whole. `tests/stored/history.sql` made each directory.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Home, Http, ROOT, Sql, assert_contains, files_under, refusal};

/// Where SQLite keeps `user_version`.
const FORMAT_BYTES: std::ops::Range<usize> = 60..64;
const EVERY_TYPE: &str = "1 -128 32767 -9223372036854775808 170141183460469231731687303715884105727 1.5 -2.25 \
    12345678901234567.891 abc naïve a text longer than twelve raw 2024-02-29 2024-02-29 23:59:59.123456 \
    {\"a\": [1]} [1,null] {\"k\":1} {\"a\":1,\"b\":\"x\"}";

fn format_of(home: &Home) -> u32 {
    u32::from_be_bytes(fs::read(home.path("wharf-data/catalog.db")).unwrap()[FORMAT_BYTES].try_into().unwrap())
}

fn copy_of(format: u32) -> Home {
    let (home, stored) =
        (Home::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/format-{format}")));
    assert!(Command::new("cp").arg("-R").args([stored, home.path("wharf-data")]).status().unwrap().success());
    assert_eq!(format_of(&home), format);
    home
}

#[test]
fn a_directory_of_each_format_opens_with_all_that_it_holds() {
    let new = Home::new();
    new.serve().end_with("TERM");
    for format in 1..=format_of(&new) {
        let home = copy_of(format);
        assert_contains(&home.run(&["check"]), "Problems: 0");
        assert_eq!(format_of(&home), format, "a check changes nothing");
        let server = home.serve();
        let mut sql = Sql::log_in(server.mysql, "root", "", Some("db")).unwrap();
        check_rows(&mut sql);
        check_records(&mut sql);
        let mut ada = Sql::log_in(server.mysql, "ada", "lovelace", Some("db")).unwrap();
        assert_eq!(ada.rows("SELECT * FROM names ORDER BY name"), ["ADA", "WRONG"]);
        assert_contains(&ada.error("SELECT * FROM people").message, "denied");
        for label in ["small", "large"] {
            let headers = [ROOT, &format!("label: {label}"), "txn_operation: commit"];
            assert_eq!(
                Http::connect(server.backend).put("/api/db/_stream_load_2pc", &headers, "").body["status"],
                "Success"
            );
        }
        assert_eq!(sql.rows("SELECT count(*), sum(length(pad)) FROM promised"), ["101 400005"]);
        if format >= 3 {
            assert_eq!(ada.rows("SHOW RESOURCES"), ["spark0 spark broker.username ada", "spark0 spark type spark"]);
        }
        check_writes(&mut sql);
        assert_contains(&home.run(&["check"]), "Problems: 0");
    }
}

fn check_rows(sql: &mut Sql) {
    let types = [format!("1 {EVERY_TYPE}"), format!("2 {EVERY_TYPE}"), format!("3{}", " NULL".repeat(18))];
    assert_eq!(sql.rows("SELECT * FROM types ORDER BY id"), types);
    for (query, rows) in [
        ("SELECT * FROM people ORDER BY id", &["1 Ada 37 Oslo 444", "2 wrong 0 Oslo 0"][..]),
        (
            "SELECT * FROM people FOR VERSION AS OF 'first' ORDER BY id",
            &["1 Ada 36 1", "2 Grace 85 2", "3 Edsger 72 3"],
        ),
        ("SELECT * FROM stock", &["tea 5 10"]),
        ("SELECT * FROM visits ORDER BY day", &["2023-05-01 1 1 a", "2024-05-01 5 2 c"]),
        ("SELECT * FROM visits PARTITION (late) FOR VERSION AS OF 4", &["2024-05-01 105 100 x"]),
        ("SELECT * FROM stores PARTITION (other)", &["NULL 2"]),
        ("SELECT n FROM events WHERE at >= '2024-02-01'", &["2"]),
        ("SELECT * FROM logs", &["2099-01-01 today"]),
        ("SELECT count(*), sum(x), sum(y) FROM grid WHERE y < 4", &["16384 2088960 24576"]),
        ("SELECT * FROM loaded ORDER BY id", &["1 one", "2 two"]),
        ("SELECT count(*) FROM promised", &["0"]),
    ] {
        assert_eq!(sql.rows(query), rows, "{query}");
    }
}

fn check_records(sql: &mut Sql) {
    assert_eq!(sql.rows("SELECT @@query_timeout"), ["123"]);
    let job = sql.ended_job("from_file");
    assert_contains(&job["EtlInfo"], "dpp.abnorm.ALL=1; dpp.norm.ALL=2");
    for (query, part) in [
        ("SHOW CREATE TABLE grid", "cluster"),
        ("SHOW CREATE TABLE logs", "dynamic_partition.time_unit"),
        ("SHOW CREATE TABLE types", "every type"),
        ("SHOW EXPORT", "FINISHED"),
        ("SHOW LOAD WARNINGS WHERE LABEL = 'from_file'", "x\tbad"),
        ("DESCRIBE HISTORY stores", "RESTORE"),
    ] {
        assert_contains(&sql.rows(query).concat(), part);
    }
}

fn check_writes(sql: &mut Sql) {
    assert_contains(&sql.error("INSERT INTO stock WITH LABEL undone VALUES ('a', 1, 1)").message, "already been used");
    sql.run("UNDO LOAD mistake; INSERT INTO people (name, age) VALUES ('Alan', 41); ALTER TABLE people COMPACT");
    assert_eq!(sql.rows("SELECT name, id > 3 FROM people ORDER BY id"), ["Ada 0", "Grace 0", "Alan 1"]);
    sql.run("INSERT INTO stock VALUES ('rice', 8, 1), ('tea', 6, 11); RECOVER TABLE dropped");
    assert_eq!(sql.rows("SELECT * FROM stock"), ["tea 6 11"], "the tombstone still holds an older row back");
    assert_eq!(sql.rows("SELECT count(*) FROM dropped"), ["2"]);
}

#[test]
fn a_directory_of_a_newer_format_is_refused_untouched() {
    let home = copy_of(1);
    let mut catalog = fs::read(home.path("wharf-data/catalog.db")).unwrap();
    catalog[FORMAT_BYTES].copy_from_slice(&999_u32.to_be_bytes());
    fs::write(home.path("wharf-data/catalog.db"), catalog).unwrap();
    home.write("wharf-data/tmp/spill", "what a newer release keeps here");
    let contents = || {
        let read = |path| (fs::read(&path).unwrap(), fs::metadata(&path).unwrap().modified().unwrap(), path);
        files_under(&home.path("wharf-data")).into_iter().map(read).collect::<Vec<_>>()
    };
    let before = contents();
    for arguments in [&["serve"][..], &["check"], &["backup", "saved"]] {
        assert_contains(&refusal(home.command(arguments[0]).args(&arguments[1..])), "format version 999");
    }
    assert!(contents() == before);
}
