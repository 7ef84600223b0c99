//! What SQL scripts cannot show: seeded round trips, sizes on disk, and clients that go away.

mod identity;
mod samples;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::Schema;
use serde_json::Value;
use tempfile::TempDir;

use crate::values::text_at;
use crate::{Engine, Options, Outcome, Session};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

struct Database {
    engine: Engine,
    session: Session,
    root: PathBuf,
    _directory: TempDir,
}

impl Database {
    async fn open() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let options = Options { file_roots: vec![root.clone()], ..Options::new(root.join("data")) };
        let engine = Engine::open(options).await.unwrap();
        let mut database =
            Self { session: engine.session(1, "root", "localhost"), engine, root, _directory: directory };
        database.run("create database test; use test").await;
        database
    }

    /// The rows of the last statement.
    async fn run(&mut self, sql: &str) -> RecordBatch {
        let mut batches = Vec::new();
        for statement in self.session.parse(sql).unwrap() {
            batches.clear();
            let outcome = self.session.execute(statement).await.unwrap_or_else(|error| panic!("{error}\n{sql}"));
            if let Outcome::Rows(mut rows) = outcome {
                while let Some(batch) = rows.next_batch().await.unwrap() {
                    batches.push(batch);
                }
            }
        }
        concat_batches(&batches.first().map_or(Schema::empty().into(), RecordBatch::schema), &batches).unwrap()
    }

    async fn load(&mut self, table: &str, url: &str, clauses: &str) {
        let load = format!("load label {table} (data infile('{url}') into table {table} {clauses}) with broker");
        self.run(&format!("{load} properties ('strict_mode' = 'true')")).await;
        loop {
            let job = self.run(&format!("show load where label = '{table}'")).await;
            let cell = |name| text_at(job.column_by_name(name).unwrap(), 0).unwrap();
            match cell("state").as_str() {
                "FINISHED" => return,
                "CANCELLED" => panic!("{}\n{load}", cell("errormsg")),
                _ => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn files_keep_to_their_size_and_the_manifest_describes_them() {
    let mut database = Database::open().await;
    for format in ["csv", "orc", "parquet"] {
        let directory = database.root.join(format);
        let query = "select value, md5(cast(value as string)) as digest from generate_series(1, 20000)";
        let target =
            format!("'file://{}/' format as {format} properties ('max_file_size' = '100KB')", directory.display());
        database.run(&format!("{query} into outfile {target}")).await;

        let names = names_in(&directory);
        let manifest = names.iter().find(|name| name.starts_with("_manifest_")).unwrap();
        let manifest: Value = serde_json::from_slice(&fs::read(directory.join(manifest)).unwrap()).unwrap();
        let files = manifest["files"].as_array().unwrap();
        assert!((4..20).contains(&files.len()) && files.len() + 1 == names.len(), "{names:?}");
        assert_eq!(manifest["rows"], 20_000);
        assert_eq!(files.iter().map(|file| file["rows"].as_u64().unwrap()).sum::<u64>(), 20_000);
        for file in files {
            let path = directory.join(file["path"].as_str().unwrap());
            let bytes = path.metadata().unwrap().len();
            assert!(file["bytes"] == bytes && bytes <= 100 << 10, "{file}: {bytes}");
            let count =
                database.run(&format!("select count(*) from files('path' = 'file://{}')", path.display())).await;
            assert_eq!(text_at(count.column(0), 0), Some(file["rows"].to_string()));
        }
    }
    database.engine.shutdown().await;
}

#[tokio::test]
async fn an_export_whose_client_goes_away_removes_its_files() {
    let mut database = Database::open().await;
    let directory = database.root.join("out");
    let sql = format!("select * from generate_series(1, 1000000000000) into outfile 'file://{}/'", directory.display());
    let statement = database.session.parse(&sql).unwrap().remove(0);
    let until = async |is_empty: bool| {
        while names_in(&directory).is_empty() != is_empty {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        outcome = database.session.execute(statement) => panic!("{outcome:?}"),
        () = until(false) => assert!(names_in(&directory)[0].starts_with("__starrocks_export_tmp_")),
    }
    tokio::time::timeout(Duration::from_secs(60), until(true)).await.unwrap();
    database.engine.shutdown().await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_does_not_lead_an_export_out_of_the_file_roots() {
    let (mut database, outside) = (Database::open().await, tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(outside.path(), database.root.join("k=1")).unwrap();
    for (path, more) in [("k=1", ""), ("", ", 'partition_by' = 'k'")] {
        let sql =
            format!("insert into files('path' = 'file://{}/{path}'{more}) select 1 as k", database.root.display());
        let statement = database.session.parse(&sql).unwrap().remove(0);
        let refusal = database.session.execute(statement).await.unwrap_err().to_string();
        assert!(refusal.contains("leads outside the file roots"), "{refusal}");
        assert_eq!((names_in(outside.path()).len(), names_in(&database.root).len()), (0, 2));
    }
    database.engine.shutdown().await;
}
