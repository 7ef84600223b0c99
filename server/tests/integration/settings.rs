use std::net::{Ipv4Addr, TcpListener};

use mysql_async::prelude::Queryable;

use crate::support::{Home, Sql, Wharf, assert_contains, load_statement, refusal};

#[test]
fn a_flag_beats_a_variable_which_beats_the_config_file() {
    let home = Home::new();
    let time_zone = |arguments: &[&str], variables: &[(&str, &str)]| {
        let server = Wharf::start(home.command("serve").args(arguments).envs(variables.iter().copied()));
        server.connect().rows("select @@time_zone")
    };
    home.write("wharf.toml", "time_zone = 'Asia/Tokyo'");
    let (config, paris) = (("WHARF_CONFIG", "wharf.toml"), ("WHARF_TIME_ZONE", "Europe/Paris"));

    assert_eq!(time_zone(&[], &[("TZ", "Asia/Shanghai")]), ["UTC"]);
    assert_eq!(time_zone(&["--config", "wharf.toml"], &[]), ["Asia/Tokyo"]);
    assert_eq!(time_zone(&[], &[config, paris]), ["Europe/Paris"]);
    assert_eq!(time_zone(&["--time-zone", "-03:00"], &[config, paris]), ["-03:00"]);
}

#[test]
fn paths_in_a_config_file_start_from_its_directory() {
    let home = Home::new();
    home.write("etc/wharf.toml", "\u{feff}data_dir = 'store'\r\nfile_root = ['lake']\r\nmemory_limit = '512MB'\r\n");
    let source = home.write("etc/lake/a.csv", "1\n");
    let server = Wharf::start(home.command("serve").args(["--config", "etc/wharf.toml"]));
    let mut sql = server.connect();
    sql.run("create table t (id int)");
    assert_eq!(sql.load("first", &source)["State"], "FINISHED");
    assert!(home.path("etc/store").is_dir());
    assert!(!home.path("wharf-data").exists());
}

#[test]
fn loads_read_only_beneath_the_file_roots() {
    let home = Home::new();
    let [first, second, outside] = ["first/a.csv", "second/a.csv", "outside/a.csv"].map(|name| home.write(name, "1\n"));
    let server = Wharf::start(home.command("serve").env("WHARF_FILE_ROOT", "first:second"));
    let mut sql = server.connect();
    sql.run("create table t (id int)");
    assert_eq!(sql.load("first", &first)["State"], "FINISHED");
    assert_eq!(sql.load("second", &second)["State"], "FINISHED");
    assert_contains(&load_failure(&mut sql, &load_statement("outside", &outside), "outside"), "--file-root");
    assert_eq!(sql.rows("select count(*) from t"), ["2"]);
}

/// Why a load failed, whether at once or as a job.
fn load_failure(sql: &mut Sql, statement: &str, label: &str) -> String {
    match sql.with_driver(async |connection| connection.query_drop(statement).await) {
        Ok(()) => sql.ended_job(label)["ErrorMsg"].clone(),
        Err(error) => error.message,
    }
}

#[test]
fn a_bad_flag_is_refused_with_its_cause() {
    let home = Home::new();
    home.write("a-file", "");
    for (flag, value, cause) in [
        ("--memory-limit", "4", "such as 512MB"),
        ("--mysql-port", "70000", "--mysql-port"),
        ("--time-zone", "Mars/Olympus", "Mars/Olympus"),
        ("--data-dir", "a-file", "a-file"),
        ("--config", "absent.toml", "cannot use the config file absent.toml"),
    ] {
        assert_contains(&refusal(home.command("serve").args([flag, value])), cause);
    }
}

#[test]
fn a_bad_config_key_is_named_without_its_value() {
    let home = Home::new();
    home.write("wharf.toml", "time_zone = 'UTC'\nroot_password = 'misplaced'\n");
    let output = refusal(home.command("serve").args(["--config", "wharf.toml"]));
    assert_contains(&output, "line 2: unknown field `root_password`");
    assert!(!output.contains("misplaced"), "{output}");
}

#[test]
fn a_port_in_use_is_reported_with_its_flag() {
    let home = Home::new();
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = taken.local_addr().unwrap();
    for flag in ["--mysql-port", "--http-port", "--backend-port"] {
        let output = refusal(home.command("serve").args([flag, &address.port().to_string()]));
        assert_contains(&output, &format!("cannot listen on {address}"));
        assert_contains(&output, flag);
    }
}
