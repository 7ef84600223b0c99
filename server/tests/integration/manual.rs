//! Runs the `console` blocks of the manual in a real shell. `sqllogictests/README.md` has their rules.

use std::fs;
use std::path::Path;

use crate::support::{Desk, files_under};

#[test]
fn every_command_in_the_manual_prints_what_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = files_under(&root.join("docs")).into_iter().filter(|path| path.extension().unwrap() == "md");
    let mut commands = 0;
    for path in pages.chain([root.join("README.md")]) {
        let page = fs::read_to_string(&path).unwrap();
        if !page.contains("```console") {
            continue;
        }
        let desk = Desk::new();
        for (tag, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            if let Some((_, name)) = tag.split_once(" file=") {
                desk.write(name, block);
            }
            for step in format!("\n{block}").split("\n$ ").skip(1).filter(|_| tag == "console") {
                let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
                let ran = desk.run(&format!("exec 2>&1; {line}"));
                assert!(fits(ran.out.trim_end(), shown.trim_end()), "{}: {line}\n{}", path.display(), ran.out);
                assert_eq!(ran.status != 0, shown.contains("error: "), "{}: {line}", path.display());
                commands += 1;
            }
        }
    }
    assert!(commands >= 10, "only {commands} commands were found");
}

/// `…` stands for any text.
fn fits(printed: &str, shown: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return printed == shown };
    printed
        .strip_prefix(start)
        .is_some_and(|printed| (0..=printed.len()).any(|at| printed.get(at..).is_some_and(|it| fits(it, rest))))
}
