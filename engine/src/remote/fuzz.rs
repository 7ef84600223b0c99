//! The input is a URL with a glob, a line end, and a name.

use super::glob::{self, escape};
use super::location::Location;

#[test]
fn globs() {
    let seeds = [
        "s3://lake/day=0[1-7]/{a,b/{c,d}}*.csv\nday=03",
        "file:///data/[!a-c\\]]?\\*/**/\n_é*",
        "hdfs://[::1]:8020/{,x}[^]-]*a*a*b\naaaab",
        "abfss://box@account.dfs.core.windows.net/./a//../b\n{",
    ];
    wharf_fuzzer::run(seeds.map(Vec::from).into(), 3000, |input| {
        let text = String::from_utf8_lossy(input);
        let (url, name) = text.rsplit_once('\n').unwrap_or((&text, ""));
        for pattern in Location::parse(url).and_then(|location| glob::parse(location.path)).unwrap_or_default() {
            for segment in pattern.segments {
                assert!(!matches!(segment.literal(), Some("" | "." | "..")) && !segment.prefix.contains('/'));
                assert!(!segment.matches(name) || name.starts_with(&segment.prefix));
            }
        }
        if let Ok(patterns) = glob::parse(&escape(name)) {
            let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
            assert_eq!(patterns.iter().map(|it| it.fixed_segments().collect::<Vec<_>>()).collect::<Vec<_>>(), [parts]);
        }
    });
}
