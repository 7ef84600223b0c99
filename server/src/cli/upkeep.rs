//! `wharf check`, `wharf backup` and `wharf restore`, which work on a data directory and need no server.

use std::env;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use indicatif::HumanBytes;
use wharf_engine::{BackupPlace, BackupReport};

use super::DEFAULT_DATA_DIR;
use super::flags::Flags;
use crate::error::{Error, Result};

pub(super) const KEYS_HELP: &str = "Keys come from the config file's [backup_storage], which takes a load's properties, \
    or else from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_ENDPOINT_URL and AWS_REGION.";

/// Later ones win.
const VARIABLES: [(&str, &str); 7] = [
    ("AWS_ACCESS_KEY_ID", "aws.s3.access_key"),
    ("AWS_SECRET_ACCESS_KEY", "aws.s3.secret_key"),
    ("AWS_SESSION_TOKEN", "aws.s3.session_token"),
    ("AWS_ENDPOINT_URL", "aws.s3.endpoint"),
    ("AWS_ENDPOINT_URL_S3", "aws.s3.endpoint"),
    ("AWS_DEFAULT_REGION", "aws.s3.region"),
    ("AWS_REGION", "aws.s3.region"),
];

#[derive(Args)]
#[command(about = None, long_about = None)]
pub(super) struct Directory {
    /// Where tables and the catalog are kept [default: ./wharf-data]
    #[arg(long, env = "WHARF_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The server's config file
    #[arg(long, env = "WHARF_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Directory {
    pub(super) fn check(self) -> Result<()> {
        let (report, mut out) = (wharf_engine::check(&self.resolve()?.0)?, io::stdout().lock());
        report.problems.iter().try_for_each(|problem| writeln!(out, "{problem}"))?;
        let (files, bytes, problems) = (report.files, HumanBytes(report.bytes), report.problems.len());
        writeln!(out, "Checked the catalog and {files} files ({bytes}). Problems: {problems}")?;
        if problems == 0 { Ok(()) } else { Err(Error::Unsound) }
    }

    pub(super) async fn back_up(self, location: String, keep: Option<NonZeroUsize>) -> Result<()> {
        let (data_dir, config) = self.resolve()?;
        let report = wharf_engine::back_up(&data_dir, &place(location, config)?, keep).await?;
        let BackupReport { name, files, copied_files, copied_bytes, .. } = report;
        let copied = HumanBytes(copied_bytes);
        Ok(writeln!(
            io::stdout(),
            "Saved backup {name}: copied the catalog and {copied_files} of {files} files ({copied})"
        )?)
    }

    pub(super) async fn restore(self, location: String, name: Option<String>) -> Result<()> {
        let (data_dir, config) = self.resolve()?;
        let report = wharf_engine::restore(&place(location, config)?, name.as_deref(), &data_dir).await?;
        let (BackupReport { name, files, copied_bytes, .. }, data_dir) = (report, data_dir.display());
        let copied = HumanBytes(copied_bytes);
        Ok(writeln!(io::stdout(), "Restored backup {name} into {data_dir}: the catalog and {files} files ({copied})")?)
    }

    fn resolve(self) -> Result<(PathBuf, Flags)> {
        let mut config = self.config.as_deref().map(Flags::read).transpose()?.unwrap_or_default();
        Ok((self.data_dir.or(config.data_dir.take()).unwrap_or_else(|| DEFAULT_DATA_DIR.into()), config))
    }
}

/// The two sources of keys are never mixed, or one's token could go with the other's key.
fn place(location: String, config: Flags) -> Result<BackupPlace> {
    let mut place = BackupPlace::default();
    place.properties = config.backup_storage.into_iter().collect();
    if place.properties.is_empty() && location.starts_with("s3") && location.contains("://") {
        let given = |(variable, property): (_, &str)| Some((property.to_owned(), env::var(variable).ok()?));
        place.properties = VARIABLES.into_iter().filter_map(given).collect();
        if VARIABLES[..2].iter().any(|(variable, _)| env::var_os(variable).is_none()) {
            let advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give a config file with [backup_storage]";
            return Err(io::Error::other(format!("there are no keys for the bucket; {advice}")).into());
        }
    }
    place.location = location;
    Ok(place)
}
