use crate::support::{Home, assert_contains};

#[test]
fn both_ports_report_health() {
    let home = Home::new();
    let server = home.serve();
    for reply in [server.get(|ports| ports.http, "/api/health"), server.get(|ports| ports.backend, "/api/health")] {
        assert_contains(&reply, " 200 OK");
        assert!(reply.ends_with(r#"{"status":"OK"}"#), "{reply}");
    }
}

#[test]
fn the_url_of_a_failed_load_serves_its_bad_rows_as_plain_text() {
    let home = Home::new();
    let source = home.write("people.csv", "1\tAda\n2\t<b>one</b>\ttoo many\n");
    let mut server = home.serve();
    server.connect().run("create table t (id int, name varchar(20))");
    assert_eq!(server.connect().load("people", &source)["State"], "CANCELLED");

    for _before_and_after_a_restart in 0..2 {
        let url = server.connect().ended_job("people")["URL"].clone();
        let path = url.strip_prefix(&format!("http://{}", server.http)).expect(&url);
        let reply = server.get(|ports| ports.http, path);
        assert_contains(&reply, " 200 OK");
        assert_contains(&reply, "content-type: text/plain");
        assert_contains(&reply, "<b>one</b>");
        assert!(!reply.contains("Ada"), "{reply}");
        server.end_with("TERM");
        server = home.serve();
    }
}

#[test]
fn an_unknown_error_log_is_not_found() {
    let home = Home::new();
    home.write("beside.txt", "not a log");
    let server = home.serve();
    for name in ["", "1", "0123456789abcdef", "..%2Fbeside.txt", "..%2F..%2Fbeside.txt"] {
        assert_contains(&server.get(|ports| ports.http, &format!("/api/_load_error_log?file={name}")), " 404 ");
    }
    assert_contains(&server.get(|ports| ports.http, "/api/_load_error_log"), " 400 ");
}
