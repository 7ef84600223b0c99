//! Expands a glob by walking down from its fixed part, one level at a time.
//!
//! For `logs/day=0[12]/*.{orc,csv}` the store is asked for the names in `logs/` that start with
//! `day=0`, then once about each day that matched. No other directory is opened.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::RemoteFile;
use super::glob::{Pattern, Segment, is_hidden};
use crate::error::{Error, Result};
use crate::limits::GLOB_FILES;

const CONCURRENT_LISTINGS: usize = 32;

/// Which names of a directory are wanted. A store may return more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wanted {
    Named(String),
    StartingWith(String),
    /// A store may answer with the files at every depth, in place of the subdirectories.
    Everything,
}

pub(super) struct Entry {
    /// Relative to the directory that was listed.
    pub name: String,
    /// `None` for a directory.
    pub file: Option<FileVersion>,
}

pub(super) struct FileVersion {
    pub size: u64,
    pub modified_ms: i64,
    pub e_tag: Option<String>,
}

#[async_trait]
pub(super) trait Directories: Send + Sync {
    /// `directory` is empty or ends with a slash. One that does not exist has no entries.
    async fn entries(&self, directory: &str, wanted: &Wanted) -> Result<Vec<Entry>>;
}

/// The part of a pattern that has yet to match.
#[derive(Clone, Copy)]
struct Remainder<'a> {
    segments: &'a [Segment],
    enters_directories: bool,
}

/// The listings to make next, each with the patterns that wait for it.
#[derive(Default)]
struct Level<'a>(BTreeMap<(String, Wanted), Vec<Remainder<'a>>>);

impl<'a> Level<'a> {
    fn add(&mut self, mut directory: String, mut remainder: Remainder<'a>) {
        while let [first, rest @ ..] = remainder.segments
            && let Some(name) = first.literal()
            && !rest.is_empty()
        {
            directory = format!("{directory}{name}/");
            remainder.segments = rest;
        }
        let wanted = match remainder.segments.first() {
            Some(segment) if segment.literal().is_some() => Wanted::Named(segment.prefix.clone()),
            Some(segment) => Wanted::StartingWith(segment.prefix.clone()),
            None if remainder.enters_directories => Wanted::Everything,
            None => return,
        };
        self.0.entry((directory, wanted)).or_default().push(remainder);
    }
}

impl Remainder<'_> {
    /// What is left to match beneath `name`, if `name` matches.
    fn after(self, name: &str) -> Option<Self> {
        match self.segments {
            [] => (!name.split('/').any(is_hidden)).then_some(self),
            [first, segments @ ..] => first.matches(name).then_some(Self { segments, ..self }),
        }
    }
}

/// The files that match any pattern, each once, sorted by URL.
pub(super) async fn expand(store: &dyn Directories, root: &str, patterns: &[Pattern]) -> Result<Vec<RemoteFile>> {
    let mut level = Level::default();
    for Pattern { segments, enters_directories } in patterns {
        level.add(String::new(), Remainder { segments, enters_directories: *enters_directories });
    }
    let mut files = BTreeMap::new();
    while !level.0.is_empty() {
        let mut requests = Vec::new();
        for ((directory, wanted), remainders) in std::mem::take(&mut level.0) {
            requests.push(
                async move { Ok::<_, Error>((store.entries(&directory, &wanted).await?, directory, remainders)) }
                    .boxed(),
            );
        }
        let mut listings = stream::iter(requests).buffer_unordered(CONCURRENT_LISTINGS);
        while let Some((entries, directory, remainders)) = listings.try_next().await? {
            for Entry { name, file } in entries {
                let mut matches = remainders.iter().filter_map(|remainder| remainder.after(&name));
                match file {
                    None => matches.for_each(|remainder| level.add(format!("{directory}{name}/"), remainder)),
                    Some(file) if matches.any(|remainder| remainder.segments.is_empty()) => {
                        files.insert(format!("{root}{directory}{name}"), file);
                    }
                    Some(_) => {}
                }
            }
            check_count(files.len().max(level.0.len()))?;
        }
    }
    let file = |(url, FileVersion { size, modified_ms, e_tag })| RemoteFile { url, size, modified_ms, e_tag };
    Ok(files.into_iter().map(file).collect())
}

pub(super) fn check_count(names: usize) -> Result<()> {
    if names > GLOB_FILES.value {
        return Err(Error::unreadable(format!(
            "the path covers more than {} files ({GLOB_FILES}); load it in parts",
            GLOB_FILES.value
        )));
    }
    Ok(())
}
