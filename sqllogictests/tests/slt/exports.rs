//! Waiting for an export, and looking at what it wrote.

use std::fs;
use std::path::Path;

use crate::client::{Answer, Client, POLL_INTERVAL};
use crate::failure::{Failure, Result};
use crate::files_under;

/// `x` is any hexadecimal digit.
const ID_SHAPE: &str = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

/// The row of `SHOW EXPORT` for the newest job with a label, once that has ended.
pub(crate) async fn wait(client: &mut Client, label: &str) -> Result<Answer> {
    loop {
        let job = client.query(&format!("show export where label = '{label}' order by JobId desc limit 1")).await?;
        if ["FINISHED", "CANCELLED"].contains(&job.last("State")?.as_str()) {
            return Ok(job);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Every file and every empty directory beneath `root`, hidden ones too, in order.
pub(crate) fn tree(root: &Path) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = without_ids(&entry.file_name().to_string_lossy());
        match tree(&entry.path()).concat() {
            inside if !inside.is_empty() => rows.extend(inside.iter().map(|path| vec![format!("{name}/{path}")])),
            _ => rows.push(vec![if entry.path().is_dir() { name + "/" } else { name }]),
        }
    }
    rows.sort();
    rows
}

/// The lines of the one file that `!tree` would show as `name`, with control characters escaped.
pub(crate) fn lines(root: &Path, name: &str) -> Result<Vec<Vec<String>>> {
    let mut files = files_under(root);
    files.retain(|path| Path::new(&without_ids(&path.to_string_lossy())) == root.join(name));
    let [path] = files.as_slice() else {
        return Err(Failure::broken(format!("{} files are named {name}", files.len())));
    };
    let show = |it: char| if it.is_control() || it == '\u{feff}' { it.escape_default().to_string() } else { it.into() };
    let text = without_ids(&fs::read_to_string(path)?);
    Ok(text.split_terminator('\n').map(|line| vec![line.chars().map(show).collect()]).collect())
}

fn without_ids(text: &str) -> String {
    let fits = |(byte, shape): (&u8, u8)| if shape == b'x' { byte.is_ascii_hexdigit() } else { *byte == shape };
    match text.as_bytes().windows(ID_SHAPE.len()).position(|window| window.iter().zip(ID_SHAPE.bytes()).all(fits)) {
        Some(at) => format!("{}<id>{}", &text[..at], without_ids(&text[at + ID_SHAPE.len()..])),
        None => text.to_owned(),
    }
}
