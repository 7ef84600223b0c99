//! What `wharf load --create` makes of files as people save them.

use crate::support::{Desk, assert_contains};

const CLEAN: &str = "id,name,zip,price,day\n1,\"Ada, A.\",01234,1234.50,2024-03-25\n2,Zoë,99999,0.25,2024-12-01\n";
const ROWS: [&str; 2] = ["1 Ada, A. 01234 1234.50 2024-03-25", "2 Zoë 99999 0.25 2024-12-01"];
const TYPES: [&str; 5] = ["id bigint", "name text", "zip text", "price decimal(18,2)", "day date"];

fn types(desk: &Desk, table: &str) -> Vec<String> {
    desk.rows(&format!("describe {table}")).iter().map(|row| row.split(" YES").next().unwrap().to_owned()).collect()
}

#[test]
fn every_spelling_of_a_file_gives_the_same_table() {
    let semicolons = "id;name;zip;price;day\n1;Ada, A.;01234;1.234,50;25.03.2024\n2;Zoë;99999;0,25;01.12.2024\n";
    let tabs = "id\tname\tzip\tprice\tday\n1\tAda, A.\t01234\t1234.50\t3/25/2024\n2\tZoë\t99999\t0.25\t12/1/2024\n";
    let utf16: Vec<_> = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("1234.50", "\"1,234.50\""),
        CLEAN.replace("2024-03-25", "25-Mar-2024").replace("2024-12-01", "01-Dec-2024"),
        format!("Sales of 2024\n\n{CLEAN}"),
        format!("Sales of 2024,,,,\n,,,,\n{CLEAN},,,,\n,,,,\n"),
        format!("Sales of 2024\n\n{}", semicolons.replace("Ada, A.", "\"Ada, A.\"")),
        format!("Sales, 2024\n{semicolons}"),
        format!("sep=;\n{semicolons}"),
        semicolons.to_owned(),
        semicolons.replace("1.234", "1\u{a0}234"),
        semicolons.replace(';', "; "),
        CLEAN.replace('\n', "\n  \n"),
        tabs.to_owned(),
    ];
    let desk = Desk::new();
    for (number, bytes) in texts.map(String::into_bytes).into_iter().chain([utf16]).enumerate() {
        desk.write("sales.csv", bytes);
        desk.ok(&format!("wharf load sales.csv --table test.t{number} --create"));
        assert_eq!(desk.rows(&format!("select * from t{number} order by id")), ROWS, "file {number}");
        assert_eq!(types(&desk, &format!("t{number}")), TYPES, "file {number}");
    }
}

#[test]
fn a_doubt_names_the_flag_that_settles_it_and_creates_nothing() {
    let cases: [(&[u8], &str, &str); 7] = [
        (b"day\n03/04/2024\n", "--date-order dmy", "2024-04-03"),
        (b"id;weight\n1;1,234\n", "--decimal comma", "1 1.234"),
        (b"1,2\n3,4\n", "--no-header", "1 2"),
        (b"a,b;c\n1,2;3\n", "--separator ';'", "1,2 3"),
        (b"name\nZo\xeb\n", "--encoding windows-1252", "Zoë"),
        (b"name,2023\ntea,5\n", "--header", "tea 5"),
        (b"part\n01/02/2024\n", "--text part", "01/02/2024"),
    ];
    let desk = Desk::new();
    for (number, (bytes, flag, first_row)) in cases.into_iter().enumerate() {
        desk.write("in.csv", bytes);
        let line = format!("wharf load in.csv --table d{number}.t --create");
        assert_contains(&desk.fails(1, &line), flag.split(' ').next().unwrap());
        assert!(!desk.rows("show databases").contains(&format!("d{number}")), "{flag}");
        desk.ok(&format!("{line} {flag}{}", if flag.contains("separator") { " --text a,b" } else { "" }));
        assert_eq!(desk.rows(&format!("select * from d{number}.t order by 1"))[0], first_row);
    }
}

#[test]
fn a_decimal_comma_is_no_separator_even_if_a_row_is_short() {
    let desk = Desk::new();
    desk.write("in.csv", "item;price;size\ntea;3,50;S\ncake;1,25;M\nsoup;2,75\npie;4,00;L\n");
    desk.ok("wharf load in.csv --table test.t --create --max-filter-ratio 0.5");
    assert_eq!(desk.rows("select * from t order by 1"), ["cake 1.25 M", "pie 4.00 L", "tea 3.50 S"]);
}

#[test]
fn a_type_holds_every_value_down_to_the_last_line() {
    let desk = Desk::new();
    let rows: String = (1..50_000).map(|number| format!("{number},{number},{number},true,\n")).collect();
    desk.write("in.csv", format!("code,amount,huge,flag,nothing\n{rows}007,0.125,99999999999999999999,FALSE,\n"));
    let said = desk.ok("wharf load in.csv --table test.t --create");
    assert!(said.contains("code is text, for values such as '007'") && !said.contains("changed"), "{said}");
    assert_eq!(
        types(&desk, "t"),
        ["code text", "amount decimal(18,3)", "huge decimal(38,0)", "flag boolean", "nothing text"]
    );
    assert_eq!(desk.rows("select * from t where not flag"), ["007 0.125 99999999999999999999 0 NULL"]);
}

#[test]
fn awkward_names_and_values_stay_as_they_are_written() {
    let desk = Desk::new();
    desk.write("in.csv", "Order ID,\"a`b, c\",名前,select,select,\n1,\"say \"\"hi\"\"\nagain\",C:\\new,x,y,z\n");
    desk.ok("wharf load in.csv --table test.t --create");
    let names = "select column_name from information_schema.columns where table_name = 't' order by ordinal_position";
    assert_eq!(desk.rows(names), ["Order ID", "a`b, c", "名前", "select", "select_5", "column_6"]);
    assert_eq!(desk.rows("select * from t"), ["1 say \"hi\"\nagain C:\\new x y z"]);
}

#[test]
fn json_and_parquet_name_their_own_columns() {
    let desk = Desk::new();
    desk.write("a.json", r#"[{"id": 1, "tags": ["x"]}, {"id": 2, "zip": "007"}]"#);
    desk.write("b.jsonl", "{\"zip\": \"008\", \"ID\": 3}\n");
    desk.ok("wharf load a.json b.jsonl --table test.t --create");
    assert_eq!(desk.rows("select id, zip from t order by 1"), ["1 NULL", "2 007", "3 008"]);
    let export =
        format!("select id, zip from t into outfile 'file://{}' format as parquet", desk.home.path("out/p_").display());
    desk.server.connect().run(&export);
    desk.ok("wharf load 'out/*.parquet' --table test.copy --create");
    assert_eq!(desk.rows("select * from copy order by 1"), ["1 NULL", "2 007", "3 008"]);
}
