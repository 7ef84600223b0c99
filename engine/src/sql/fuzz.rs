//! The input is SQL text. The seeds are the statements of the logic tests.

use std::fs;
use std::path::Path;

use super::{parse, split, take_file_calls, variable_hints};

const MAX_SEED_BYTES: usize = 600;

fn statements_in(directory: &Path, seeds: &mut Vec<Vec<u8>>) {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            statements_in(&path, seeds);
        } else if path.extension().is_some_and(|suffix| suffix == "slt") {
            let text = fs::read_to_string(path).unwrap();
            let records = text.split("\n\n").filter_map(|record| {
                let mut lines =
                    record.lines().skip_while(|line| !line.starts_with("statement") && !line.starts_with("query"));
                lines.next()?;
                Some(lines.take_while(|line| *line != "----").collect::<Vec<_>>().join("\n"))
            });
            seeds.extend(records.filter(|sql| sql.len() <= MAX_SEED_BYTES).map(String::into_bytes));
        }
    }
}

#[test]
fn statements() {
    let mut seeds = Vec::new();
    statements_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../sqllogictests"), &mut seeds);
    assert!(seeds.len() > 1000);
    wharf_fuzzer::run(seeds, 10_000, |input| {
        for mut statement in split(&String::from_utf8_lossy(input), u64::MAX).unwrap_or_default() {
            statement.shown();
            if take_file_calls(&mut statement).and_then(|_| variable_hints(&statement)).is_ok() {
                _ = parse(statement);
            }
        }
    });
}
