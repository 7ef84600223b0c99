//! Keeps the dependencies between modules running one way.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may use only those before it.
const FOUNDATIONS: &str = "error limits properties zone json_path kernels compression overlap operator portable memory \
    directory values periods pages encode remote options formats settings privileges expressions functions semantics sql \
    listing runtime table optimizer check backup";
/// These run statements. They share `Core` and `Scope`, which hold each one's state, and so may use one another.
const STATEMENTS: &str =
    "access cluster command ddl engine export files history load maintenance metrics session system";
const ON_TOP: &str = "survey";

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn no_module_uses_one_above_it() {
    let layers: Vec<_> = FOUNDATIONS.split_whitespace().chain([STATEMENTS, ON_TOP]).collect();
    let height = |module: &str| layers.iter().position(|layer| layer.split(' ').any(|name| name == module));
    let (root, named) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap());
    let mut upward = Vec::new();
    for path in sources(root.clone()) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if ["test", "fuzz", "lib.rs", "layers.rs"].iter().any(|part| name.contains(part))
            && !name.ends_with("scan/test.rs")
        {
            continue;
        }
        let own = height(name.split(['/', '.']).next().unwrap()).unwrap_or_else(|| panic!("{name} is in no layer"));
        let text = fs::read_to_string(&path).unwrap();
        let code = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines()
            .filter(|line| !line.trim().starts_with("//"));
        for found in named.captures_iter(&code.collect::<String>()) {
            let used = found[1].split(['{', ',', ' ', '}']).filter(|module| height(module) > Some(own));
            upward.extend(used.map(|module| format!("{name} uses {module}")));
        }
    }
    assert_eq!(upward, [""; 0]);
}
