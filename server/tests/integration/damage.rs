//! Damage is named, by the statement that meets it and by `wharf check`. It is never read as other values.

use std::fs;
use std::path::Path;

use crate::support::{Home, assert_contains, refusal};

const WHOLE_TABLE: &str = "SELECT count(*), sum(id), max(name) FROM t";

/// The table `t` has one file with a deleted row, and one inline commit.
fn stopped_server() -> (Home, Vec<String>) {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("CREATE TABLE t (id BIGINT, name STRING) PRIMARY KEY (id); CREATE TABLE other AS SELECT 7 AS n");
    sql.run(
        "INSERT INTO t SELECT value, md5(CAST(value AS STRING)) FROM generate_series(1, 8000) ORDER BY 1 LIMIT 8000",
    );
    sql.run("DELETE FROM t WHERE id = 4661; INSERT INTO t VALUES (0, repeat('z', 12))");
    let rows = sql.rows(WHOLE_TABLE);
    assert!(server.end_with("TERM").success());
    assert_contains(&home.run(&["check"]), "Problems: 0");
    (home, rows)
}

fn change(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_damaged_table_file_is_named() {
    let (home, rows) = stopped_server();
    let path = home.table_files().remove(0);
    let (whole, name) =
        (fs::read(&path).unwrap(), path.strip_prefix(home.path("wharf-data")).unwrap().to_str().unwrap());
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let damages = [flipped(5), flipped(whole.len() / 2), flipped(whole.len() - 9), whole[..whole.len() - 1].to_vec()];
    for damaged in damages.into_iter().map(Some).chain([None]) {
        damaged.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let named = format!("The stored file {name} is damaged");
        assert_contains(&refusal(&mut home.command("check")), &named);
        assert_contains(&refusal(home.command("backup").arg("saved")), name);
        let server = home.serve();
        let mut sql = server.connect();
        assert_contains(&sql.error(WHOLE_TABLE).message, &named);
        assert_contains(&sql.error("ALTER TABLE t COMPACT").message, &named);
    }
    assert_contains(&refusal(home.command("restore").args(["saved", "--data-dir", "new"])), "has no backup");
    fs::write(&path, whole).unwrap();
    assert_eq!(home.serve().connect().rows(WHOLE_TABLE), rows);
}

#[test]
fn a_damaged_record_stops_its_own_table_alone() {
    // The Base64 of the middle of a run of `z`, and the end of the Roaring bitmap {4660}.
    let (inline_rows, deleted_row) = (&b"enp6enp6"[..], b"\x10\0\0\0\x34\x12");
    for (part, name) in
        [(inline_rows, "the inline commit of version"), (b"\"row_groups\":[8", ".parquet"), (deleted_row, ".parquet")]
    {
        let (home, _) = stopped_server();
        change(&home.path("wharf-data/catalog.db"), |bytes| {
            // SQLite may have left older copies of a record in free space.
            let ends: Vec<_> = (part.len()..bytes.len()).filter(|&end| bytes[..end].ends_with(part)).collect();
            assert!(!ends.is_empty());
            ends.into_iter().for_each(|end| bytes[end - 1] ^= 1);
        });
        let named = "in table test.t fails its checksum";
        let report = refusal(&mut home.command("check"));
        let server = home.serve();
        let mut sql = server.connect();
        for message in
            [report, sql.error("SELECT count(*) FROM t").message, sql.error("INSERT INTO t VALUES (1, 'a')").message]
        {
            assert_contains(&message, name);
            assert_contains(&message, named);
        }
        assert_eq!(sql.rows("SELECT * FROM other"), ["7"]);
        sql.run("TRUNCATE TABLE t; INSERT INTO t VALUES (1, 'a')");
        assert_contains(&sql.error("SELECT * FROM t FOR VERSION AS OF 4").message, named);
        sql.run("ALTER TABLE t SET ('history_keep_seconds' = '0'); VACUUM t");
        assert_contains(&home.run(&["check"]), "Problems: 0");
    }
}

#[test]
fn stray_files_and_a_ruined_or_missing_catalog_are_reported() {
    let (home, _) = stopped_server();
    home.write("wharf-data/tables/1/2/0.parquet", "");
    assert_contains(&refusal(&mut home.command("check")), "tables/1/2/0.parquet belongs to no table");
    change(&home.path("wharf-data/catalog.db"), |bytes| bytes[4096..].fill(0xff));
    for command in ["check", "serve"] {
        assert_contains(&refusal(&mut home.command(command)), "The catalog is damaged");
    }
    fs::remove_file(home.path("wharf-data/catalog.db")).unwrap();
    assert_contains(&refusal(&mut home.command("serve")), "table files and no catalog");
}
