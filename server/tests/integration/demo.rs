use std::fs;

use crate::support::{Home, Wharf, assert_contains, refusal};

#[test]
fn the_demo_loads_the_rows_asked_for_keeps_serving_and_cleans_up() {
    let home = Home::new();
    let server = Wharf::start(home.command("demo").args(["--rows", "2500"]));
    for expected in ["LOAD LABEL", "State: FINISHED", "dpp.norm.ALL=2500", "| count(1) |", "Loaded 2,500 rows in"] {
        assert_contains(&server.output(), expected);
    }
    let summary =
        "select count(distinct c_customer_sk), max(c_customer_sk), min(c_customer_id) from load_test.customer";
    assert_eq!(server.connect().rows(summary), ["2500 2500 AAAAAAAAAABAAAAA"]);

    assert!(server.end_with("INT").success());
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[test]
fn the_demo_keeps_a_given_data_directory_and_never_adds_to_its_table() {
    let home = Home::new();
    let arguments = ["--rows", "10", "--data-dir", "wharf-data"];
    assert!(Wharf::start(home.command("demo").args(arguments)).end_with("TERM").success());
    assert_contains(&refusal(home.command("demo").args(arguments)), "Run it in a new data directory");
    assert_eq!(home.serve().connect().rows("select count(*) from load_test.customer"), ["10"]);
}

#[test]
fn a_row_count_out_of_range_is_refused() {
    for rows in ["0", "100000001", "many"] {
        assert_contains(&refusal(Home::new().command("demo").args(["--rows", rows])), "--rows");
    }
}
