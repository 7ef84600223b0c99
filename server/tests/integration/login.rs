use std::net::{Ipv4Addr, TcpListener};

use mysql_async::ChangeUserOpts;

use crate::support::{Home, NATIVE_METHOD, SHA2_METHOD, Sql, Wharf, Wire, assert_contains, error_code, refusal};

const PASSWORD: &str = "hohe Flut 🌊";

fn protected(home: &Home, password: &str) -> Wharf {
    Wharf::start(home.command("serve").env("WHARF_ROOT_PASSWORD", password))
}

fn login_error(server: &Wharf, user: &str, password: &str) -> Option<String> {
    let error = Sql::log_in(server.mysql, user, password, None).err()?;
    Some(format!("{} ({}): {}", error.code, error.state, error.message))
}

fn denial(user: &str, used_password: &str) -> Option<String> {
    Some(format!("1045 (28000): Access denied for user '{user}'@'127.0.0.1' (using password: {used_password})"))
}

#[test]
fn without_a_password_only_root_without_one_gets_in() {
    let home = Home::new();
    let server = home.serve();
    assert_eq!(login_error(&server, "root", ""), None);
    assert_eq!(login_error(&server, "root", "anything"), denial("root", "YES"));
    assert_eq!(login_error(&server, "admin", ""), denial("admin", "NO"));
}

#[test]
fn the_first_password_is_checked_kept_and_never_logged() {
    let home = Home::new();
    let check = |server: Wharf| {
        assert_eq!(login_error(&server, "root", PASSWORD), None);
        assert_eq!(login_error(&server, "root", ""), denial("root", "NO"));
        assert_eq!(login_error(&server, "root", "another"), denial("root", "YES"));
        assert_eq!(login_error(&server, "admin", PASSWORD), denial("admin", "YES"));
        assert!(!server.output().contains(PASSWORD));
    };
    check(protected(&home, PASSWORD));
    check(home.serve());
}

#[test]
fn both_password_methods_work_without_a_switch() {
    let home = Home::new();
    let server = protected(&home, PASSWORD);
    for method in [NATIVE_METHOD, SHA2_METHOD] {
        let mut wire = Wire::greeted_by(&server);
        assert!(wire.greeting.ends_with(format!("{SHA2_METHOD}\0").as_bytes()));
        wire.send(&Wire::login_request(method, &wire.scramble(method, PASSWORD)));
        if method == SHA2_METHOD {
            assert_eq!(wire.receive(), [1, 3]);
        }
        assert_eq!(wire.receive()[0], 0, "{method}");
        wire.assert_in_step();

        let mut wrong = Wire::greeted_by(&server);
        assert_ne!(wrong.salt(), wire.salt());
        wrong.send(&Wire::login_request(method, &wrong.scramble(method, "another")));
        assert_eq!(error_code(&wrong.receive()), Some(1045), "{method}");
        wrong.assert_closed();
    }
}

#[test]
fn a_client_that_waits_with_another_method_is_switched_to_sha2() {
    let home = Home::new();
    let server = protected(&home, PASSWORD);
    let mut wire = Wire::greeted_by(&server);
    wire.send(&Wire::login_request(NATIVE_METHOD, &[]));
    assert_eq!(wire.receive(), [&[0xfe], SHA2_METHOD.as_bytes(), b"\0", &wire.salt(), b"\0"].concat());
    wire.send(&wire.scramble(SHA2_METHOD, PASSWORD));
    assert_eq!(wire.receive(), [1, 3]);
    assert_eq!(wire.receive()[0], 0);
    wire.assert_in_step();
}

#[test]
fn the_database_named_at_login_must_exist() {
    let home = Home::new();
    let server = home.serve();
    let error = Sql::log_in(server.mysql, "root", "", Some("test")).err().unwrap();
    assert_eq!(error.code, 1049);
    assert_contains(&error.message, "Unknown database 'test'");

    server.connect();
    for name in ["test", "default_catalog.test"] {
        assert_eq!(Sql::log_in(server.mysql, "root", "", Some(name)).unwrap().rows("select database()"), ["test"]);
    }
}

#[test]
fn the_server_stays_on_loopback_until_root_has_a_password() {
    // The port is taken, so nothing would listen beyond loopback even if the check were broken.
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = refusal(Home::new().command("serve").args(["--bind", "0.0.0.0", "--mysql-port", &port]));
    assert_contains(&output, "refusing to listen on 0.0.0.0 while root has no password");
    assert_contains(&output, "WHARF_ROOT_PASSWORD");
}

#[test]
fn a_change_of_user_checks_the_password_and_starts_afresh() {
    let home = Home::new();
    let server = home.serve();
    let mut sql = server.connect();
    sql.run("create user ada identified by 'tide'; set @a = 1");
    let id = sql.rows("select connection_id()");
    let ada = |password: &str| {
        ChangeUserOpts::new().with_user(Some("ada".into())).with_pass(Some(password.into())).with_db_name(None)
    };
    sql.with_driver(async |connection| connection.change_user(ada("tide")).await).unwrap();
    assert_eq!(sql.rows("select @a, database()"), ["NULL NULL"]);
    assert_eq!(sql.rows("select connection_id()"), id);
    assert_eq!(sql.error("create database more").code, 1044);
    let denial = sql.with_driver(async |connection| connection.change_user(ada("ebb")).await).unwrap_err();
    assert_eq!(denial.code, 1045);
}

#[test]
fn tls_settings_that_cannot_work_stop_the_start() {
    let home = Home::new();
    home.write("notes.pem", "no certificate");
    home.write("config/wharf.toml", "tls_cert = '../notes.pem'\ntls_key = 'key.pem'");
    let cases: [(&[&str], &str); 4] = [
        (&["--require-tls"], "give both --tls-cert and --tls-key"),
        (&["--tls-key", "notes.pem"], "give both --tls-cert and --tls-key"),
        (&["--tls-cert", "absent.pem", "--tls-key", "notes.pem"], "cannot read --tls-cert absent.pem"),
        (&["--config", "config/wharf.toml"], "config/../notes.pem holds no certificate in PEM format"),
    ];
    for (flags, reason) in cases {
        assert_contains(&refusal(home.command("serve").args(flags)), reason);
    }
}
