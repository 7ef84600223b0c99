//! Metrics and logs. The external suite also gives the metrics to `promtool`.

use serde_json::Value;

use crate::support::{Desk, Home, Wharf, assert_contains, wait_for};

#[test]
fn metrics_count_what_happened() {
    let desk = Desk::new();
    desk.server.connect().run("create table t (n int, s varchar(1))");
    desk.ok(r"printf 'n,s\n1,a\nx,b\n3,long\n' | wharf load --table test.t --max-filter-ratio 1");
    desk.fails(1, "wharf sql -e 'select * from test.nowhere'");
    let metrics = desk.server.get(|ports| ports.http, "/metrics");
    for line in [
        r#"wharf_loads_total{type="STREAM_LOAD",state="FINISHED"} 1"#,
        r#"wharf_load_rows_total{outcome="loaded"} 2"#,
        r#"wharf_load_rows_total{outcome="filtered"} 1"#,
        "wharf_load_changed_values_total 1",
        "wharf_failed_statements_total 1",
        "wharf_tables 1",
    ] {
        assert_contains(&metrics, &format!("\n{line}\n"));
    }
    let body = metrics.split_once("\r\n\r\n").unwrap().1;
    assert!(body.lines().all(|line| line.starts_with("wharf_") || line.starts_with("# ")), "{body}");
}

#[test]
fn the_json_log_has_the_ids_of_jobs_and_slow_statements_and_no_secret() {
    let home = Home::new();
    let server = Wharf::start(home.command("serve").args(["--log-format", "json", "--slow-query-ms", "0"]));
    let mut sql = server.connect();
    sql.run("create table t (n int); create user ada identified by 'sesame'");
    let job = sql.load("first", &home.write("a.csv", "1\n"));
    let entry = |is_wanted: &dyn Fn(&Value) -> bool| {
        let lines =
            || server.output().lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>();
        wait_for("a line of the log", || lines().into_iter().find(is_wanted))
    };
    let submitted = entry(&|line| line["message"] == "load submitted");
    let ended = entry(&|line| line["message"] == "load ended");
    assert_eq!([submitted["job_id"].to_string(), ended["job_id"].to_string()], [&*job["JobId"]; 2]);
    let slow =
        entry(&|line| line["target"] == "wharf::slow_query" && line["query_id"] == submitted["span"]["query_id"]);
    assert_contains(slow["statement"].as_str().unwrap(), "first");
    assert!(server.output().contains("ada") && !server.output().contains("sesame"));
}
