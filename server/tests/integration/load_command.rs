//! `wharf load`: labels, retries, receipts and exit codes.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::{Desk, assert_contains};

fn with_prices() -> Desk {
    let desk = Desk::new();
    desk.server.connect().run("create table prices (item varchar(5), unit_price int)");
    desk
}

#[test]
fn a_repeated_command_adds_only_what_is_new() {
    let desk = with_prices();
    desk.write("in/a.csv", "item,unit_price\ntea,3\n");
    desk.ok("wharf load 'in/*.csv' --table test.prices");
    desk.write("in/b.csv", "Unit Price;ITEM\n5;cake\n");
    let said = desk.ok("cd in && wharf load *.csv --table test.prices --strict");
    assert_eq!((said.matches("Already loaded").count(), said.matches("Loaded 1 row").count()), (1, 1), "{said}");
    assert_eq!(desk.rows("select * from prices order by 1"), ["cake 5", "tea 3"]);

    desk.ok("wharf load in/a.csv --table test.prices --label again");
    desk.server.connect().run("undo load again");
    assert_contains(&desk.fails(1, "wharf load in/a.csv --table test.prices --label again"), "was undone");
    desk.server.connect().run("drop table prices");
    desk.ok("wharf load in/a.csv --table test.prices --create");
    assert_eq!(desk.rows("select * from prices"), ["tea 3"]);
}

#[test]
fn standard_input_loads_with_or_without_a_header() {
    let desk = with_prices();
    desk.ok("echo tea,3 | wharf load --table test.prices");
    desk.ok(r"printf 'item\tunit_price\ncake\t5\n' | wharf load - --table test.prices");
    desk.ok(r#"echo '{"item": "soup"}' | wharf load /dev/stdin --format json --table test.prices"#);
    assert_eq!(desk.rows("select * from prices order by 1"), ["cake 5", "soup NULL", "tea 3"]);
}

#[test]
fn the_receipt_says_what_was_rejected_and_changed() {
    let desk = with_prices();
    desk.write("a.csv", "item,unit_price\ntea,3\ncake,\x1b[2Jfree\nporridge,2\n");
    let line = "wharf load a.csv --table test.prices";
    for flags in ["--dry-run", ""] {
        let said = desk.fails(1, &format!("{line} {flags}"));
        ["1 row rejected", "porridge", "--max-filter-ratio"].iter().for_each(|part| assert_contains(&said, part));
    }
    assert_contains(&desk.ok(&format!("{line} --max-filter-ratio 0.5 --dry-run")), "Would load 2 rows");
    assert_eq!(desk.rows("select count(*) from prices"), ["0"]);
    let said = desk.ok(&format!("{line} --max-filter-ratio 0.5"));
    assert_contains(&said, "1 value changed (unit_price: 1 nulled)");
    assert!(said.contains("[2Jfree") && !said.contains('\x1b'), "{said}");
    assert_eq!(desk.rows("select * from prices order by 1"), ["cake NULL", "tea 3"]);
}

#[test]
fn a_dry_run_creates_nothing() {
    let desk = Desk::new();
    desk.write("a.csv", "id\n1\n");
    assert_contains(&desk.ok("wharf load a.csv --table fresh.t --create --dry-run"), "CREATE TABLE `fresh`.`t`");
    assert_eq!(desk.rows("show databases like 'fresh'"), [""; 0]);
}

#[test]
fn no_field_is_dropped_unless_the_user_says_so() {
    let desk = with_prices();
    desk.write("good.csv", "item\ncake\n");
    desk.write("a.csv", "item,unit_price,note\ntea,3,hot\n");
    assert_contains(&desk.fails(1, "wharf load good.csv a.csv --table test.prices"), "--ignore 'note'");
    desk.ok("wharf load a.csv --table test.prices --ignore note");
    assert_eq!(desk.rows("select * from prices"), ["tea 3"]);
}

#[test]
fn the_exit_status_tells_whose_fault_it_is() {
    let desk = with_prices();
    desk.write("a.csv", "tea,3\n");
    assert_contains(&desk.fails(1, "wharf load missing.csv --table test.prices"), "missing.csv");
    assert_contains(&desk.fails(1, "wharf load '*.tsv' --table test.prices"), "no file matches");
    assert_contains(&desk.fails(1, "wharf load . --table test.prices"), "directory");
    assert_contains(&desk.fails(1, "wharf load a.csv --table test.other"), "--create");
    assert_contains(&desk.fails(1, "wharf load --table test.other --create"), "empty");
    assert_contains(&desk.fails(2, "wharf load a.csv --table prices"), "shop.orders");
    assert_contains(&desk.fails(3, "WHARF_PASSWORD=wrong wharf load a.csv --table test.prices"), "Access denied");
    desk.server.connect().run("create user ada identified by 'pw'; grant select on test.prices to ada");
    assert_contains(&desk.fails(1, "WHARF_PASSWORD=pw wharf load a.csv --table test.prices -u ada"), "INSERT");
}

/// Passes everything on, but hangs up in place of the first reply that is a receipt.
fn lose_one_receipt(server: SocketAddr) -> SocketAddr {
    let (listener, has_lost) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(false)));
    let address = listener.local_addr().unwrap();
    let relay = move |client: TcpStream| {
        let (mut upstream, has_lost) = (TcpStream::connect(server).unwrap(), has_lost.clone());
        let (mut from, mut to) = (client.try_clone().unwrap(), upstream.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = upstream.read(&mut buffer)
                && (!String::from_utf8_lossy(&buffer[..length]).contains("TxnId")
                    || has_lost.swap(true, Ordering::Relaxed))
            {
                _ = io::copy(&mut &buffer[..length], &mut &client);
            }
            client.shutdown(Shutdown::Both)
        });
    };
    thread::spawn(move || listener.incoming().flatten().for_each(relay));
    address
}

#[test]
fn a_lost_reply_is_retried_without_doubling_the_rows() {
    let desk = with_prices();
    desk.write("a.csv", "tea,3\n");
    let ran = desk.run(&format!("wharf load a.csv --table test.prices --url {}", lose_one_receipt(desk.server.http)));
    assert!(ran.status == 0 && ran.errors.contains("Trying again") && ran.out.contains("Loaded 1 row"), "{ran:#?}");
    assert_eq!(desk.rows("select * from prices"), ["tea 3"]);
}
