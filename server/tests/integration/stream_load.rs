//! Stream Load on the wire: redirects, interim replies, logins, and connections that break.

use std::collections::HashSet;
use std::thread;

use serde_json::Value;

use crate::support::{Home, Http, ROOT, Sql, Wharf, assert_contains, wait_for};

const LOAD: &str = "/api/test/t/_stream_load";
const EXPECT: &str = "Expect: 100-continue";
const CHUNKED: &str = "Transfer-Encoding: chunked";

fn with_table(server: Wharf) -> Wharf {
    server.connect().run("create table t (id int not null, name varchar(20)) primary key (id)");
    server
}

fn rows(server: &Wharf) -> Vec<String> {
    server.connect().rows("select * from t order by id")
}

fn load(server: &Wharf, headers: &[&str], body: &str) -> Value {
    Http::connect(server.backend).put(LOAD, &[&[ROOT], headers].concat(), body).body
}

fn end_transaction(server: &Wharf, headers: &[&str]) -> Value {
    Http::connect(server.http).put("/api/test/_stream_load_2pc", &[&[ROOT], headers].concat(), "").body
}

fn wait_for_status(server: &Wharf, label: &str, status: &str) {
    let (mut sql, show) = (server.connect(), format!("show transaction where label = '{label}'"));
    wait_for(status, || sql.rows(&show).pop().filter(|row| row.contains(&format!(" {status} "))));
}

#[test]
fn the_http_port_redirects_from_the_headers_alone_and_leaves_the_label_free() {
    let home = Home::new();
    let server = with_table(home.serve());
    for framing in [&[][..], &["Content-Length: 6"], &[CHUNKED]] {
        let reply = Http::connect(server.http).head(LOAD, &[&[ROOT, EXPECT, "label: a"], framing].concat()).reply();
        assert_eq!(reply.status, 307, "{framing:?}");
        assert_eq!(reply.headers["location"], format!("http://{}{LOAD}", server.backend));
        assert_eq!(reply.headers["content-type"], "application/json");
    }
    assert_eq!(load(&server, &["label: a"], "1\tAda\n")["Status"], "Success");
}

#[test]
fn the_backend_asks_for_the_body_only_if_the_headers_pass() {
    let home = Home::new();
    let server = with_table(home.serve());
    let mut http = Http::connect(server.backend);
    assert_eq!(http.head(LOAD, &[ROOT, EXPECT, "Content-Length: 6"]).reply().status, 100);
    assert_eq!(http.send("1\tAda\n").reply().body["Status"], "Success");

    let refusal = http.head(LOAD, &[ROOT, EXPECT, "Content-Length: 6", "format: xml"]).reply();
    assert_eq!((refusal.status, refusal.body["Status"].as_str()), (200, Some("Fail")));
    assert_eq!(rows(&server), ["1 Ada"]);
}

#[test]
fn a_redirect_keeps_the_host_that_the_client_used() {
    let home = Home::new();
    let server = home.serve();
    for (sent, host) in [("localhost:8030", "localhost"), ("wharf.test", "wharf.test"), ("[::1]:8030", "[::1]")] {
        let reply = Http::connect(server.http).head(LOAD, &[ROOT, &format!("Host: {sent}")]).reply();
        assert_eq!(reply.headers["location"], format!("http://{host}:{}{LOAD}", server.backend.port()));
    }
}

#[test]
fn the_advertised_address_is_in_redirects_and_error_urls() {
    let home = Home::new();
    let server = with_table(Wharf::start(home.command("serve").args(["--advertised-address", "proxy.test:81"])));
    let reply = Http::connect(server.http).head(LOAD, &[ROOT, "Host: localhost"]).reply();
    assert_eq!(reply.headers["location"], format!("http://proxy.test:81{LOAD}"));
    let reply = Http::connect(server.http).head(LOAD, &[ROOT, "X-Forwarded-Proto: https"]).reply();
    assert_eq!(reply.headers["location"], format!("https://proxy.test:81{LOAD}"));
    assert_contains(&load(&server, &[], "1\n")["ErrorURL"].to_string(), "http://proxy.test:81/api/_load_error_log?");
}

#[test]
fn a_single_port_takes_bodies_and_redirects_a_request_without_one_to_itself() {
    let home = Home::new();
    let server = with_table(Wharf::start(home.command("serve").arg("--single-port")));
    assert_eq!(server.backend, server.http);
    assert_eq!(load(&server, &[], "1\tAda\n")["Status"], "Success");

    let redirect = Http::connect(server.http).head(LOAD, &[ROOT, EXPECT]).reply();
    assert_eq!(redirect.status, 307);
    let path = redirect.headers["location"].strip_prefix(&format!("http://{}", server.http)).unwrap();
    for body in ["2\tBo\n", ""] {
        assert_eq!(Http::connect(server.http).put(path, &[ROOT], body).body["Status"], "Success");
    }
    assert_eq!(rows(&server), ["1 Ada", "2 Bo"]);
}

#[test]
fn both_ports_check_the_login() {
    let home = Home::new();
    let server = Wharf::start(home.command("serve").env("WHARF_ROOT_PASSWORD", "a:b"));
    let mut sql = Sql::log_in(server.mysql, "root", "a:b", None).unwrap();
    sql.run("create database test; create table test.t (id int)");
    for (login, reason) in [
        ("label: anonymous", "no valid Basic authorization"),
        ("Authorization: Basic ???", "no valid Basic authorization"),
        (ROOT, "Access denied for root@127.0.0.1"),
    ] {
        let front = Http::connect(server.http).put(LOAD, &[login], "1\n");
        assert_eq!((front.status, front.body["msg"].as_str()), (401, Some(reason)));
        assert_contains(&front.headers["www-authenticate"], "Basic");
        let back = Http::connect(server.backend).put(LOAD, &[login], "1\n");
        assert_eq!((back.status, back.body["Status"].as_str()), (200, Some("Fail")));
        assert_contains(&back.body["Message"].to_string(), reason);
        for path in ["/api/test/_stream_load_2pc", "/api/transaction/begin", "/api/transaction/load"] {
            assert_eq!(Http::connect(server.backend).put(path, &[login], "").status, 401, "{path}");
        }
    }
    let login = "Authorization: Basic cm9vdDphOmI=";
    assert_eq!(Http::connect(server.http).put(LOAD, &[login], "2\n").status, 307);
    assert_eq!(Http::connect(server.backend).put(LOAD, &[login], "2\n").body["Status"], "Success");
    assert_eq!(sql.rows("select * from test.t"), ["2"]);
}

#[test]
fn a_broken_connection_loads_nothing_and_frees_its_label() {
    let home = Home::new();
    let server = with_table(home.serve());
    for (label, framing, sent) in [("a", "Content-Length: 99", "1\tAda\n"), ("b", CHUNKED, "6\r\n1\tAda\n\r\n")] {
        let (mut http, header) = (Http::connect(server.backend), format!("label: {label}"));
        assert_eq!(http.head(LOAD, &[ROOT, EXPECT, &header, framing]).reply().status, 100);
        http.send(sent);
        assert_eq!(load(&server, &[&header], "2\tBo\n")["ExistingJobStatus"], "RUNNING");
        drop(http);
        wait_for_status(&server, label, "ABORTED");
        assert_eq!(load(&server, &[&header], "3\tCy\n")["Status"], "Success");
        assert_eq!(rows(&server), ["3 Cy"]);
    }
}

#[test]
fn chunks_may_split_rows_and_an_open_body_holds_up_no_other_writer() {
    let home = Home::new();
    let server = with_table(home.serve());
    let mut http = Http::connect(server.backend);
    assert_eq!(http.head(LOAD, &[ROOT, EXPECT, CHUNKED, "label: slow"]).reply().status, 100);
    http.chunk("1\tA").chunk("da\n2").chunk("\t");
    assert_eq!(load(&server, &[], "1\tbegun later\n")["Status"], "Success");
    assert_eq!(rows(&server), ["1 begun later"]);
    let too_early = end_transaction(&server, &["label: slow", "txn_operation: commit"]);
    assert_contains(&too_early["msg"].to_string(), "is prepare, not pre-committed.");

    let reply = http.chunk("Bo").chunk("").reply().body;
    assert_eq!((reply["NumberLoadedRows"].as_u64(), reply["LoadBytes"].as_u64()), (Some(2), Some(10)));
    assert_eq!(rows(&server), ["1 Ada", "2 Bo"]);
}

#[test]
fn a_transaction_takes_one_call_at_a_time_and_a_rollback_ends_the_call_in_progress() {
    let home = Home::new();
    let server = with_table(home.serve());
    let names = [ROOT, "label: a", "db: test", "table: t"];
    let call = |name: &str| Http::connect(server.http).put(&format!("/api/transaction/{name}"), &names, "").body;
    assert_eq!(call("begin")["Status"], "OK");
    let mut http = Http::connect(server.backend);
    assert_eq!(http.head("/api/transaction/load", &[&names[..], &[EXPECT, CHUNKED]].concat()).reply().status, 100);
    http.chunk("1\tAda\n");

    assert_eq!(call("commit")["Status"], "TXN_IN_PROCESSING");
    assert_eq!(call("rollback")["Status"], "OK");
    assert_eq!(http.reply().body["Status"], "FAILED");
    assert_eq!(rows(&server), [""; 0]);
}

#[test]
fn a_client_that_sends_its_whole_body_first_still_gets_an_early_reply() {
    let home = Home::new();
    let server = with_table(home.serve());
    // More than the sockets' buffers hold, so the client cannot finish unless the server reads.
    let body = "1\tAda\n".repeat(4 << 20);
    assert_eq!(Http::connect(server.http).put(LOAD, &[ROOT, EXPECT], &body).status, 307);
    assert_eq!(load(&server, &[EXPECT, "format: xml"], &body)["Message"], "unknown data format, format=xml");
}

#[test]
fn concurrent_one_row_loads_keep_their_own_labels_and_survive_a_kill() {
    const CLIENTS: usize = 16;
    // Together, more commits than the originals let a tablet hold.
    const LOADS: usize = 130;
    let home = Home::new();
    let server = with_table(home.serve());
    let backend = server.backend;
    let client = |client: usize| {
        let mut http = Http::connect(backend);
        let load = |turn: usize| {
            let label = format!("label: c{client}_{turn}");
            let reply = http.put(LOAD, &[ROOT, &label], &format!("{}\t{turn}\n", client * 10 + turn % 10)).body;
            assert_eq!(reply["Status"], "Success", "{reply}");
            reply["TxnId"].as_i64().unwrap()
        };
        (0..LOADS).map(load).collect::<Vec<_>>()
    };
    let transactions: HashSet<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || client(number))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(transactions.len(), CLIENTS * LOADS);

    server.end_with("KILL");
    let server = home.serve();
    let last_turns: Vec<_> = (0..CLIENTS * 10).map(|id| format!("{id} {}", LOADS - 10 + id % 10)).collect();
    assert_eq!(rows(&server), last_turns);
    assert_eq!(load(&server, &["label: c7_7"], "1\tagain\n")["ExistingJobStatus"], "FINISHED");
}

#[test]
fn prepared_transactions_survive_a_kill() {
    let home = Home::new();
    let server = with_table(home.serve());
    let large: String = (2..50_000).map(|id| format!("{id}\tname {id}\n")).collect();
    for (label, body) in [("label: small", "1\tAda\n"), ("label: large", &large), ("label: dropped", "0\tNo\n")] {
        assert_eq!(load(&server, &[label, "two_phase_commit: true"], body)["Status"], "Success");
    }
    server.end_with("KILL");

    let server = home.serve();
    assert_eq!(rows(&server), [""; 0]);
    assert_eq!(load(&server, &["label: small"], "")["ExistingJobStatus"], "PRECOMMITTED");
    for (label, operation) in [("label: small", "commit"), ("label: large", "commit"), ("label: dropped", "abort")] {
        assert_eq!(end_transaction(&server, &[label, &format!("txn_operation: {operation}")])["status"], "Success");
    }
    server.end_with("KILL");
    assert_eq!(home.serve().connect().rows("select count(*), min(id) from t"), ["49999 1"]);
}
