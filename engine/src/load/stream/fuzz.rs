//! The input is a table's name and then the headers of a Stream Load, one to a line.

use super::StreamRequest;
use super::body_load::BodyLoad;
use crate::model_test::client::Client;
use crate::{Engine, Options};

const SEEDS: [&str; 7] = [
    "u\ncolumns: k, x, s = concat(x, 'a'), d = str_to_date(x, '%Y')\nwhere: k > 1\ncolumn_separator: \\x01\nline_delimiter: \\r\\n",
    "u\nmerge_type: MERGE\ndelete: s = 'x'\nfunction_column.sequence_col: d\nhidden_columns: __DORIS_DELETE_SIGN__",
    "p\nformat: json\njsonpaths: [\"$.k\", \"$.a[0]\"]\njson_root: $.rows\nstrip_outer_array: true\ncolumns: k, s, __op = 'upsert'",
    "p\npartial_update: true\ncolumns: `k`, `s`\nmerge_condition: s\npartitions: p1, p2\ntwo_phase_commit: true\nprepared_timeout: 5",
    "u\nformat: json\nunique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS\npartial_update_new_key_behavior: ERROR\ngroup_commit: sync_mode",
    "p\nmax_filter_ratio: 0.1\ntimeout: 60\ntimezone: +08:00\nstrict_mode: true\nlog_rejected_record_num: -1\nload_mem_limit: 99\nnegative: false",
    "u\nformat: csv_with_names\nenclose: \"\nescape: \\\nskip_lines: 2\ncompress_type: gz\ncontent-encoding: gzip\nencoding: gbk\ntime_zone: Asia/Tokyo",
];

#[test]
fn headers() {
    let (runtime, directory) = (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let engine = runtime.block_on(Engine::open(Options::new(directory.path()))).unwrap();
    let mut client = Client::new(&engine, 1);
    for sql in [
        "CREATE DATABASE db",
        "CREATE TABLE db.u (k INT, s VARCHAR(9), d DATE) UNIQUE KEY (k) PROPERTIES ('function_column.sequence_type' = 'date')",
        "ALTER TABLE db.u ENABLE FEATURE 'BATCH_DELETE'",
        "CREATE TABLE db.p (k INT NOT NULL, s VARCHAR(9)) PRIMARY KEY (k)
        PARTITION BY RANGE (k) (PARTITION p1 VALUES LESS THAN ('5'), PARTITION p2 VALUES LESS THAN ('9'))",
    ] {
        runtime.block_on(client.rows(sql));
    }
    wharf_fuzzer::run(SEEDS.map(Vec::from).into(), 1000, |input| {
        let text = String::from_utf8_lossy(input);
        let pairs = text.lines().filter_map(|line| line.split_once(": "));
        let [database, table, user] = ["db", text.lines().next().unwrap_or_default(), "root"].map(str::to_owned);
        let options = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        _ = BodyLoad::new(&engine.core, &StreamRequest { database, table, user, options, ..Default::default() }, false);
    });
    runtime.block_on(engine.shutdown());
}
