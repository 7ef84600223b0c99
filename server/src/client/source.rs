//! The files that `wharf load` is given. Each is read twice, and again for a retry, so a pipe is copied first.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::printable;
use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 1 << 20;

pub(super) struct Source {
    /// As the user wrote it.
    pub shown: String,
    /// Without its directory, so that the label does not depend on where the command runs.
    pub name: String,
    path: PathBuf,
    metadata: Metadata,
    _copy: Option<TempPath>,
}

impl Source {
    /// No argument, or `-`, is standard input.
    pub fn all(arguments: &[PathBuf]) -> Result<Vec<Self>> {
        if arguments.is_empty() && io::stdin().is_terminal() {
            return Err(Error::failed("name a file to load, or pipe one in"));
        }
        let mut paths = if arguments.is_empty() { vec![PathBuf::from("-")] } else { Vec::new() };
        for argument in arguments {
            paths.extend(expand(argument)?);
        }
        let open =
            |path: PathBuf| Self::new(&path).map_err(|error| Error::failed(format!("{}: {error}", path.display())));
        paths.into_iter().map(open).collect()
    }

    fn new(path: &Path) -> io::Result<Self> {
        if path == "-" {
            return Self::copy_of(io::stdin().lock(), "standard input".to_owned());
        }
        let (metadata, shown) = (fs::metadata(path)?, path.display().to_string());
        if metadata.is_dir() {
            return Err(io::Error::other(format!(
                "it is a directory; name its files, as in '{}'",
                path.join("*.csv").display()
            )));
        }
        if !metadata.is_file() {
            return Self::copy_of(File::open(path)?, shown);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { shown, name, path: path.to_owned(), metadata, _copy: None })
    }

    fn copy_of(mut pipe: impl Read, shown: String) -> io::Result<Self> {
        let mut copy = NamedTempFile::with_prefix("wharf-load-")?;
        io::copy(&mut pipe, &mut copy)?;
        let (metadata, path) = (copy.as_file().metadata()?, copy.path().to_owned());
        Ok(Self { shown, name: "stdin".to_owned(), path, metadata, _copy: Some(copy.into_temp_path()) })
    }

    pub fn size(&self) -> u64 {
        self.metadata.len()
    }

    /// The bar is drawn on standard error, and only if that is a terminal.
    pub fn read(&self, activity: &str) -> Result<(ProgressBar, impl Stream<Item = io::Result<Bytes>> + Send + use<>)> {
        let file = File::open(&self.path).map_err(|error| self.blame(error))?;
        let now = file.metadata()?;
        if (now.len(), now.modified().ok()) != (self.size(), self.metadata.modified().ok()) {
            return Err(self.blame("it has changed since the command began"));
        }
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left");
        let bar = ProgressBar::new(self.size()).with_style(style.expect("the template is a valid constant"));
        let bar =
            bar.with_message(format!("{activity} {}", printable(&self.name))).with_finish(ProgressFinish::AndClear);
        let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(self.size()), CHUNK_BYTES);
        Ok((bar.clone(), chunks.inspect_ok(move |chunk| bar.inc(chunk.len() as u64))))
    }

    pub fn blame(&self, cause: impl std::fmt::Display) -> Error {
        Error::Failed(format!("{}: {cause}", self.shown))
    }
}

/// A name that exists is never a pattern.
fn expand(argument: &Path) -> Result<Vec<PathBuf>> {
    let Some(pattern) = argument.to_str().filter(|text| text.contains(['*', '?', '[']) && !argument.exists()) else {
        return Ok(vec![argument.to_owned()]);
    };
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(pattern, options).map_err(|error| Error::failed(format!("{pattern}: {error}")))?;
    let mut paths = found.collect::<Result<Vec<_>, _>>().map_err(Error::failed)?;
    paths.retain(|path| !path.is_dir());
    if paths.is_empty() { Err(Error::failed(format!("no file matches {pattern}"))) } else { Ok(paths) }
}
