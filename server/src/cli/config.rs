//! What the commands' settings share: config files, file roots and keys from the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Later ones win.
const KEY_VARIABLES: [(&str, &str); 7] = [
    ("AWS_ACCESS_KEY_ID", "aws.s3.access_key"),
    ("AWS_SECRET_ACCESS_KEY", "aws.s3.secret_key"),
    ("AWS_SESSION_TOKEN", "aws.s3.session_token"),
    ("AWS_ENDPOINT_URL", "aws.s3.endpoint"),
    ("AWS_ENDPOINT_URL_S3", "aws.s3.endpoint"),
    ("AWS_DEFAULT_REGION", "aws.s3.region"),
    ("AWS_REGION", "aws.s3.region"),
];

/// The flags of a command, which are also the keys of its config file.
pub(super) trait Config: DeserializeOwned + Default {
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf>;

    /// Its relative paths start from its own directory. Without a file, nothing is set.
    fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let unusable = |reason| Error::Config { path: path.to_owned(), reason };
        let text = fs::read_to_string(path).map_err(|error| unusable(error.to_string()))?;
        // The parser's full report quotes the line, which may hold a misplaced secret.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            unusable(format!("line {line}: {}", error.message()))
        })?;
        config.paths().for_each(|relative| *relative = path.parent().unwrap_or(path).join(&relative));
        Ok(config)
    }
}

pub(super) fn file_roots(of_flags: Vec<PathBuf>, of_file: Vec<PathBuf>) -> io::Result<Vec<PathBuf>> {
    // Not left to clap, which would split the flag's values at `:` too.
    let list = env::var_os("WHARF_FILE_ROOT").unwrap_or_default();
    let of_environment = env::split_paths(&list).filter(|root| !root.as_os_str().is_empty()).collect();
    let given = [of_flags, of_environment, of_file].into_iter().find(|roots| !roots.is_empty());
    given.map_or_else(|| env::current_dir().map(|directory| vec![directory]), Ok)
}

/// Those of a config file's table, or else AWS's variables if they hold a pair of keys. The two are never mixed,
/// or one's token could go with the other's key.
pub(super) fn storage_properties(of_file: BTreeMap<String, String>) -> Vec<(String, String)> {
    if !of_file.is_empty() || KEY_VARIABLES[..2].iter().any(|(variable, _)| env::var_os(variable).is_none()) {
        return of_file.into_iter().collect();
    }
    let given = |(variable, property): (_, &str)| Some((property.to_owned(), env::var(variable).ok()?));
    KEY_VARIABLES.into_iter().filter_map(given).collect()
}

pub(super) fn read_pem(flag: &str, path: &Path) -> Result<String> {
    let unusable = |cause: String| Error::Tls(format!("{flag} {}: {cause}", path.display()));
    let text = fs::read_to_string(path).map_err(|error| unusable(error.to_string()))?;
    if text.contains("-----BEGIN ") { Ok(text) } else { Err(unusable("it is not a PEM file".to_owned())) }
}
