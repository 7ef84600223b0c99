//! Past a limit, the refusal names it and the server goes on.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::support::{Home, Http, ROOT, Sql, Wharf, assert_contains, wait_for};

fn serve_with(home: &Home, flags: &[&str]) -> Wharf {
    Wharf::start(home.command("serve").args(flags))
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

#[test]
fn statements_past_a_limit_are_refused_by_its_name() {
    let home = Home::new();
    let server = serve_with(&home, &["--memory-limit", "512MB"]);
    let mut sql = server.connect();
    let nested = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(50_000), close.repeat(50_000));
    let read =
        |path: &str| format!("SELECT * FROM FILES('path' = 'file://{}', 'format' = 'csv')", home.path(path).display());
    let doubling = list(60, |n| format!("c{} AS (SELECT a FROM c{n} UNION ALL SELECT a FROM c{n})", n + 1));
    for (statement, limit) in [
        (format!("WITH c0 AS (SELECT 1 AS a), {doubling} SELECT * FROM c60"), "max_expanded_tables"),
        (format!("SELECT {}", nested("(", "1", ")")), "max_statement_nesting"),
        (format!("SELECT * FROM {}", nested("(SELECT * FROM ", "t", ") AS t")), "max_statement_nesting"),
        (format!("SELECT {}", nested("[", "1", "]")), "max_statement_nesting"),
        (format!("SELECT {}", nested("CASE WHEN 1 THEN ", "1", " END")), "max_statement_nesting"),
        (format!("SELECT {}", nested("NOT ", "1", "")), "max_operator_chain"),
        (format!("SELECT {}", nested("- ", "1", "")), "max_operator_chain"),
        (format!("CREATE TABLE t (a {})", nested("ARRAY<", "INT", " >")), "max_operator_chain"),
        (format!("SELECT 1{}", " + 1".repeat(100_000)), "max_operator_chain"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(100_000)), "max_operator_chain"),
        (format!("SELECT 1 FROM {}", list(4000, |n| format!("t{n}"))), "max_joined_tables"),
        (format!("SELECT {}", list(100_000, |n| format!("c{n}"))), "max_select_columns"),
        (format!("CREATE TABLE t ({})", list(50_000, |n| format!("c{n} INT"))), "max_table_columns"),
        (format!("INSERT INTO t VALUES (1){}", ",(1)".repeat(4_000_000)), "--memory-limit"),
        (read(&"{a,b}".repeat(40)), "max_glob_alternatives"),
        (read(&nested("{", "a", "}")), "max_glob_nesting"),
        (read(&"a*".repeat(50_000)), "max_glob_length"),
    ] {
        assert_contains(&sql.error(&statement).message, limit);
        assert_eq!(sql.rows("SELECT 1"), ["1"]);
    }
    assert_contains(&sql.rows("ADMIN SHOW FRONTEND CONFIG LIKE 'max_operator_chain'")[0], "4000 long false");
    assert_contains(&sql.error("ADMIN SET FRONTEND CONFIG ('max_operator_chain' = '9')").message, "built in");
}

/// A zstd frame of blocks that each repeat one byte 128K times.
fn bomb(blocks: usize) -> Vec<u8> {
    [&b"\x28\xB5\x2F\xFD\x00\x58"[..], &b"\x02\x00\x10 ".repeat(blocks), b"\x01\0\0"].concat()
}

#[test]
fn files_past_a_limit_are_refused_by_its_name() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("CREATE TABLE t (id BIGINT, doc STRING)");
    sql.run(&format!(
        "SELECT value AS id, 'x' AS doc FROM generate_series(1, 9999) INTO OUTFILE 'file://{}' FORMAT AS orc",
        home.path("orc/t").display()
    ));
    let orc = crate::support::files_under(&home.path("orc")).pop().map(|path| fs::read(path).unwrap()).unwrap();
    let deep = |levels| format!("{{\"id\":1,\"doc\":{}{}}}\n", "[".repeat(levels), "]".repeat(levels));
    let wide = list(20_000, |n| format!("c{n}")).replace(',', "\t") + "\n";
    let cases = [
        ("line.csv", "csv", vec![b'x'; 17 << 20], "max_row_bytes"),
        ("field.csv", "csv", [&b"1\t"[..], &vec![b'x'; 2 << 20]].concat(), "The max length of 'doc' is 1048576"),
        ("deep.json", "json", (deep(999) + &deep(1_000_000)).into(), "max_json_depth"),
        ("wide.csv", "csv_with_names", wide.into(), "max_file_columns"),
        ("bomb.json.zst", "json", bomb(100_000), "max_compression_ratio"),
        ("cut.orc", "orc", orc[..orc.len() / 2].to_vec(), "cut short"),
    ];
    for (number, (name, format, content, limit)) in cases.into_iter().enumerate() {
        fs::write(home.path(name), content).unwrap();
        let options = if format == "csv_with_names" { "(match_header = true)" } else { "" };
        let source =
            format!("DATA INFILE('file://{}') INTO TABLE t FORMAT AS '{format}' {options}", home.path(name).display());
        sql.run(&format!("LOAD LABEL n{number} ({source}) WITH BROKER"));
        let job = sql.ended_job(&format!("n{number}"));
        assert_eq!(job["State"], "CANCELLED", "{name}");
        assert_contains(&job["ErrorMsg"], limit);
    }
    assert_eq!(sql.rows("SELECT count(*) FROM t"), ["0"]);
}

fn until_closed(mut socket: TcpStream) -> String {
    let mut bytes = Vec::new();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn connections_past_the_limit_are_told_so() {
    let home = Home::new();
    let server = serve_with(&home, &["--max-connections", "2", "--login-timeout", "600"]);
    let (first, _second) = (server.connect(), server.connect());
    let refusal = Sql::log_in(server.mysql, "root", "", None).err().unwrap();
    assert_eq!(refusal.code, 1040);
    assert_contains(&refusal.message, "allows 2 (--max-connections)");
    drop(first);
    wait_for("a seat", || Sql::log_in(server.mysql, "root", "", None).ok());

    let mut held = [server.http, server.backend].map(Http::connect);
    held.iter_mut().for_each(|http| assert_eq!(http.send("GET /api/health HTTP/1.1\r\n\r\n").reply().status, 200));
    let reply = Http::connect(server.backend).put("/api/test/t/_stream_load", &[ROOT], "1\n");
    assert_eq!(reply.status, 503);
    assert_contains(reply.body["Message"].as_str().unwrap(), "--max-connections");
}

#[test]
fn idle_sockets_are_closed_and_a_slow_load_is_not() {
    let home = Home::new();
    let server = serve_with(&home, &["--login-timeout", "2", "--http-idle-timeout", "1"]);
    server.connect().run("CREATE TABLE t (id INT)");
    let mut slow = Http::connect(server.backend);
    slow.head("/api/test/t/_stream_load", &[ROOT, "Transfer-Encoding: chunked"]).chunk("1\n");

    let [mysql, silent, mut unfinished, mut answered] =
        [server.mysql, server.http, server.http, server.http].map(|address| TcpStream::connect(address).unwrap());
    unfinished.write_all(b"GET /api/health HTTP/1.1\r\nHost: ").unwrap();
    answered.write_all(b"GET /api/health HTTP/1.1\r\n\r\n").unwrap();
    assert_contains(&until_closed(mysql), "--login-timeout");
    assert_eq!([silent, unfinished].map(until_closed), ["", ""]);
    assert_contains(&until_closed(answered), "200 OK");
    assert_eq!(slow.chunk("2\n").chunk("").reply().body["NumberLoadedRows"], 2);
}

#[test]
fn failed_logins_slow_the_next_on_every_port() {
    let home = Home::new();
    let server = home.serve();
    for _ in 0..5 {
        assert_eq!(Sql::log_in(server.mysql, "root", "guess", None).err().unwrap().code, 1045);
    }
    let started = Instant::now();
    assert_eq!(
        Http::connect(server.http).send(&format!("GET /api/backends HTTP/1.1\r\n{ROOT}\r\n\r\n")).reply().status,
        200
    );
    assert!(started.elapsed() >= Duration::from_secs(1), "a right password waits too");
}

#[test]
fn the_address_of_an_error_log_cannot_be_guessed() {
    let home = Home::new();
    let server = home.serve();
    server.connect().run("CREATE TABLE t (id INT NOT NULL)");
    let tokens = [(); 2].map(|()| {
        let reply = Http::connect(server.backend).put("/api/test/t/_stream_load", &[ROOT, "label: same"], "bad\n").body;
        u128::from_str_radix(reply["ErrorURL"].as_str().unwrap().rsplit_once('=').unwrap().1, 16).unwrap()
    });
    assert!((tokens[0] ^ tokens[1]).count_ones() > 24, "{tokens:x?}");
    let get = |token: &str| server.get(|server| server.http, &format!("/api/_load_error_log?file={token}"));
    assert_contains(&get(&format!("{:032x}", tokens[0])), "bad");
    for guess in ["", "same", "10001", "%25", "'+OR+1--", "../catalog.db", &format!("{:032x}", tokens[0])[..31]] {
        assert_contains(&get(guess), "404 Not Found");
    }
}
