use std::collections::BTreeSet;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::assert_fails;
use crate::error::Result;
use crate::remote::glob;
use crate::remote::listing::{Directories, Entry, FileVersion, Wanted, expand};

const FILES: &str =
    "top.csv d=1/a.csv d=1/b.orc d=1/_SUCCESS d=1/.a.crc d=1/_tmp/x d=1/deep/x d=2/a.csv d=3/码.csv e/a*";

/// Answers from `FILES` and records what it was asked.
#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

#[async_trait]
impl Directories for Recorder {
    async fn entries(&self, directory: &str, wanted: &Wanted) -> Result<Vec<Entry>> {
        self.0.lock().push(match wanted {
            Wanted::Named(name) => format!("{directory}{name}"),
            Wanted::StartingWith(prefix) => format!("{directory}{prefix}*"),
            Wanted::Everything => format!("{directory}**"),
        });
        let beneath = FILES.split(' ').filter_map(|path| path.strip_prefix(directory));
        let names: BTreeSet<_> = beneath.filter_map(|path| path.split_inclusive('/').next()).collect();
        let entry = |name: &str| Entry {
            name: name.trim_end_matches('/').to_owned(),
            file: (!name.ends_with('/')).then_some(FileVersion { size: 1, modified_ms: 0, e_tag: None }),
        };
        Ok(names.into_iter().map(entry).collect())
    }
}

/// The files found and the listings made.
async fn walk(pattern: &str) -> (String, String) {
    let recorder = Recorder::default();
    let files = expand(&recorder, "", &glob::parse(pattern).unwrap()).await.unwrap();
    (files.into_iter().map(|file| file.url).collect::<Vec<_>>().join(" "), recorder.0.into_inner().join(" "))
}

#[tokio::test]
async fn globs_follow_hadoop() {
    for (pattern, expected) in [
        ("*", "top.csv"),
        ("**/a.csv", "d=1/a.csv d=2/a.csv"),
        ("d=1/*", "d=1/a.csv d=1/b.orc"),
        ("d=?/?.csv", "d=1/a.csv d=2/a.csv d=3/码.csv"),
        ("d=[2-3]/[码]*", "d=3/码.csv"),
        ("d=[^12]/*", "d=3/码.csv"),
        ("d=[!1-]/*s*v", "d=2/a.csv d=3/码.csv"),
        ("{top.csv,d={1/b*,2/*}}", "d=1/b.orc d=2/a.csv top.csv"),
        ("d=2/{*,a*,a.csv{,.gz}}", "d=2/a.csv"),
        (r"e/a\*", "e/a*"),
        ("d=1/_*", "d=1/_SUCCESS"),
        ("d=1/.a.crc", "d=1/.a.crc"),
        ("d=1", "d=1/a.csv d=1/b.orc d=1/deep/x"),
        ("d=1//./deep/", "d=1/deep/x"),
        ("d=[23]", ""),
        ("d=[23]/", "d=2/a.csv d=3/码.csv"),
        ("top.csv/*", ""),
        ("^*", ""),
    ] {
        assert_eq!(walk(pattern).await.0, expected, "{pattern}");
    }
}

#[tokio::test]
async fn only_what_the_pattern_needs_is_listed() {
    for (pattern, expected) in [
        ("d=1/deep/x", "d=1/deep/x"),
        ("d={1,2}/a*", "d=1/a* d=2/a*"),
        ("d=[12]/*.{csv,orc}", "d=* d=1/* d=2/*"),
        ("d=[13]/deep/*", "d=* d=1/deep/* d=3/deep/*"),
        ("d=1", "d=1 d=1/** d=1/deep/**"),
    ] {
        assert_eq!(walk(pattern).await.1, expected, "{pattern}");
    }
}

#[test]
fn bad_globs_are_refused() {
    for (pattern, expected) in [
        ("a[b", "'[' is not closed"),
        ("a[]", "'[' is not closed"),
        ("{a,{b}", "'{' is not closed"),
        ("[z-a]", "runs backwards"),
        ("a\\", "ends with a backslash"),
        ("a/{b,..}/c", "'..' is not allowed"),
        (&"{".repeat(100_000), "nest"),
        (&"{a,b}".repeat(64), "more than 10000 paths"),
        (&"a".repeat(100_000), "longer than"),
    ] {
        assert_fails(glob::parse(pattern), expected);
    }
}

#[test]
fn many_stars_do_not_backtrack_for_ever() {
    let patterns = glob::parse(&format!("{}b", "*a".repeat(100))).unwrap();
    assert!(!patterns[0].segments[0].matches(&"a".repeat(1000)));
}
