//! `wharf sql` in scripts, and the route that it calls. The external suite drives its shell on a terminal.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Desk, ROOT, assert_contains, wait_for};

const AWKWARD: &str =
    r#"select 1 as n, 'a,"b"' as s, '' as e, null as x, 9007199254740993.10 as d, true as b, x'ff00' as bytes"#;

#[test]
fn csv_and_json_keep_every_value_apart() {
    let desk = Desk::new();
    desk.write("q.sql", format!("\u{feff}{AWKWARD};\r\n"));
    assert_eq!(
        desk.ok("wharf sql --format csv < q.sql"),
        "n,s,e,x,d,b,bytes\n1,\"a,\"\"b\"\"\",\"\",,9007199254740993.10,1,0xFF00\n"
    );
    let object = r#"{"n":1,"s":"a,\"b\"","e":"","x":null,"d":9007199254740993.10,"b":true,"bytes":"0xFF00"}"#;
    assert_eq!(desk.ok("wharf sql --format json < q.sql"), format!("[{object}]\n"));
    assert_eq!(desk.ok("wharf sql --format json -e 'select 1 where false'"), "[]\n");
    let many = desk.ok("wharf sql --format json -e 'select * from generate_series(1, 20000)'");
    assert_eq!(serde_json::from_str::<Vec<Value>>(&many).unwrap().len(), 20_000);
    assert_eq!(desk.ok("wharf sql --format csv -e 'select * from generate_series(1, 100000000)' | head -1"), "value\n");
}

#[test]
fn a_script_shares_one_session_and_stops_at_its_first_error() {
    let desk = Desk::new();
    let script = "create database d; use d; set @n = 7; create table t (n int); insert into t values (@n); nonsense; drop table t";
    assert_contains(&desk.fails(1, &format!("wharf sql -e '{script}'")), "in statement 6");
    assert_eq!(desk.ok("wharf sql d -e 'select n from t'"), "+---+\n| n |\n+---+\n| 7 |\n+---+\n");
    assert_contains(&desk.fails(1, "wharf sql nowhere -e 'select 1'"), "nowhere");
}

#[test]
fn logins_come_from_the_environment_and_are_never_printed() {
    let desk = Desk::new();
    desk.ok(r#"wharf sql -e "create user ada identified by 'sé:same'""#);
    assert_contains(&desk.ok("WHARF_PASSWORD=sé:same wharf sql -u ada -e 'select current_user()'"), "ada");
    assert_contains(&desk.fails(3, "wharf sql -u ada -e 'select 1'"), "WHARF_PASSWORD");
    let address = desk.server.http;
    assert!(!desk.fails(1, &format!("wharf sql --url http://ada:sesame@{address} -e 'select 1'")).contains("sesame"));
    assert_contains(&desk.fails(3, &format!("wharf sql --url {} -e 'select 1'", desk.server.mysql)), "HTTP port");
}

#[test]
fn completions_name_the_flags() {
    let desk = Desk::new();
    ["bash", "zsh", "fish"]
        .iter()
        .for_each(|shell| assert_contains(&desk.ok(&format!("wharf completions {shell}")), "dry-run"));
}

fn post(desk: &Desk, headers: &[&str], script: Value) -> TcpStream {
    let (mut socket, body) = (TcpStream::connect(desk.server.http).unwrap(), script.to_string());
    write!(
        socket,
        "POST /api/sql HTTP/1.0\r\n{}\r\nContent-Length: {}\r\n\r\n{body}",
        headers.join("\r\n"),
        body.len()
    )
    .unwrap();
    socket
}

fn reply(desk: &Desk, headers: &[&str], script: Value) -> String {
    let mut text = String::new();
    post(desk, headers, script).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_kept_session_serves_only_its_own_user_until_it_is_killed() {
    let desk = Desk::new();
    desk.server.connect().run("create user ada");
    let first = reply(&desk, &[ROOT], json!({ "sql": "set @n = 41", "keep_session": true }));
    let token = &first.split_once(r#"{"session":""#).unwrap().1[..32];
    let next = json!({ "sql": "select @n + 1", "session": token });
    assert_contains(&reply(&desk, &["Authorization: Basic YWRhOg=="], next.clone()), "The session has ended");
    assert_contains(&reply(&desk, &[ROOT], next.clone()), r#"{"rows":[["42"]]}"#);
    reply(&desk, &[ROOT], json!({ "sql": "drop user ada; set wait_timeout = 1", "session": token }));
    let mut sql = desk.server.connect();
    wait_for("the idle session to end", || (sql.rows("show processlist").len() == 1).then_some(()));
    assert_contains(&reply(&desk, &[ROOT], next), "The session has ended");
}

#[test]
fn hanging_up_stops_the_statement() {
    let desk = Desk::new();
    let (socket, mut sql) = (post(&desk, &[ROOT], json!({ "sql": "select sleep(1000)" })), desk.server.connect());
    let mut is_running = || sql.rows("show processlist").concat().contains("sleep(1000)");
    wait_for("the statement to start", || is_running().then_some(()));
    drop(socket);
    wait_for("the statement to stop", || (!is_running()).then_some(()));
}

#[test]
fn a_page_of_another_site_is_refused_even_with_a_login() {
    let desk = Desk::new();
    let status = |headers: &[&str]| reply(&desk, &[headers, &[ROOT]].concat(), json!({ "sql": "" }))[9..12].to_owned();
    assert_eq!(status(&["Host: localhost:1", "Origin: http://localhost:1"]), "200");
    assert_eq!(status(&["Host: wharf.example"]), "200");
    assert_eq!(status(&["Host: localhost:1", "Origin: http://localhost:2"]), "401");
    assert_eq!(status(&["Host: localhost:1", "Origin: null"]), "401");
    assert_eq!(status(&["Host: localhost:1", "Sec-Fetch-Site: same-site"]), "401");
    // The site has pointed its own name at this server.
    assert_eq!(status(&["Host: other.example:1", "Origin: http://other.example:1"]), "401");
}
