//! Backups to a directory. Those to a bucket, and those under writers, are in the external suite.

use std::fs;

use crate::support::{Home, Http, ROOT, Sql, Wharf, assert_contains, files_under, refusal};

/// Each call makes one file.
fn add_rows(sql: &mut Sql, thousands: u32) {
    let rows = format!("SELECT value + {thousands} * 1000, repeat('x', 400) FROM generate_series(1, 1000)");
    sql.run(&format!("INSERT INTO t {rows} ORDER BY 1 LIMIT 1000"));
}

fn served(home: &Home) -> (Wharf, Sql) {
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("CREATE TABLE IF NOT EXISTS t (id BIGINT, pad STRING) PRIMARY KEY (id)");
    (server, sql)
}

fn name_in(report: &str) -> &str {
    report.split([' ', ':']).nth(2).unwrap()
}

#[test]
fn a_backup_copies_only_what_is_new_and_any_of_them_restores() {
    let (home, shelf) = (Home::new(), Home::new());
    let place = shelf.path("new [a]/100% {b}").to_str().unwrap().to_owned();
    let (server, mut sql) = served(&home);
    add_rows(&mut sql, 0);
    let first = home.run(&["backup", &place]);
    assert_contains(&first, "1 of 1 files");
    add_rows(&mut sql, 1);
    sql.run("DELETE FROM t WHERE id <= 10; INSERT INTO t VALUES (0, 'inline'); CREATE USER ada IDENTIFIED BY 'secret'");
    let (headers, body) =
        ([ROOT, "label: promised", "two_phase_commit: true"], format!("-1\t{}\n", "y".repeat(300_000)));
    assert_eq!(
        Http::connect(server.backend).put("/api/test/t/_stream_load", &headers, &body).body["Status"],
        "Success"
    );
    assert_contains(&home.run(&["backup", &place]), "2 of 3 files");

    let (older, newest) = (Home::new(), Home::new());
    older.run(&["restore", &place, "--backup", name_in(&first)]);
    assert_eq!(served(&older).1.rows("SELECT count(*) FROM t"), ["1000"]);
    newest.run(&["restore", &format!("file://{place}")]);
    assert_contains(&refusal(newest.command("restore").arg(&place)), "not empty");
    let (server, mut sql) = served(&newest);
    Sql::log_in(server.mysql, "ada", "secret", None).unwrap();
    let headers = [ROOT, "label: promised", "txn_operation: commit"];
    assert_eq!(Http::connect(server.backend).put("/api/test/_stream_load_2pc", &headers, "").body["status"], "Success");
    assert_eq!(sql.rows("SELECT count(*), min(id), max(length(pad)) FROM t"), ["1992 -1 300000"]);
    assert_eq!(sql.rows("SELECT count(*) FROM t FOR VERSION AS OF 2"), ["1000"]);
}

#[test]
fn keep_removes_old_backups_and_the_files_that_only_they_need() {
    let home = Home::new();
    let (_server, mut sql) = served(&home);
    sql.run("ALTER TABLE t SET ('history_keep_seconds' = '0')");
    let unrelated = home.write("saved/files/own.parquet", "not Wharf's");
    for (lap, files) in [(0, 1), (1, 2), (2, 2)] {
        sql.run("TRUNCATE TABLE t; VACUUM t");
        add_rows(&mut sql, lap);
        home.run(&["backup", "saved", "--keep", "2"]);
        assert_eq!(files_under(&home.path("saved")).len(), 1 + 3 * files);
    }
    assert!(unrelated.exists());
    assert_contains(&refusal(home.command("backup").arg("wharf-data/saved")), "inside the data directory");
}

#[test]
fn no_file_is_deleted_while_a_backup_holds_them() {
    let home = Home::new();
    let (_server, mut sql) = served(&home);
    add_rows(&mut sql, 0);
    let hold = fs::File::open(home.path("wharf-data/tables")).unwrap();
    hold.lock_shared().unwrap();
    sql.run("DROP TABLE t FORCE");
    assert_eq!(home.table_files().len(), 1);
    hold.unlock().unwrap();
    sql.run("CREATE DATABASE next");
    assert!(home.table_files().is_empty());
}

#[test]
fn a_damaged_backup_is_refused_and_leaves_nothing_to_serve() {
    let (home, new) = (Home::new(), Home::new());
    add_rows(&mut served(&home).1, 0);
    home.run(&["backup", "saved"]);
    let place = home.path("saved").to_str().unwrap().to_owned();
    for path in files_under(&home.path("saved")).into_iter().rev() {
        let whole = fs::read(&path).unwrap();
        fs::write(&path, [&[!whole[0]], &whole[1..]].concat()).unwrap();
        assert_contains(&refusal(new.command("restore").arg(&place)), path.file_name().unwrap().to_str().unwrap());
        assert_contains(&refusal(&mut new.command("serve")), "a restore into it has not finished");
        fs::write(&path, whole).unwrap();
    }
    new.run(&["restore", &place]);
    assert_eq!(served(&new).1.rows("SELECT count(*) FROM t"), ["1000"]);
}
