//! `wharf check`, `wharf backup` and `wharf restore`, which work on a data directory and need no server.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use indicatif::HumanBytes;
use wharf_engine::{BackupPlace, BackupReport, Options};

use super::DEFAULT_DATA_DIR;
use super::config::{Config, storage_properties};
use super::flags::Flags;
use crate::error::{Error, Result};

pub(super) const KEYS_HELP: &str = "Keys come from the config file's [backup_storage], which takes a load's properties, \
    or else from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_ENDPOINT_URL and AWS_REGION.";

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
    pub(super) async fn check(self) -> Result<()> {
        let (report, mut out) = (wharf_engine::check(&self.resolve()?.0).await?, io::stdout().lock());
        report.problems.iter().try_for_each(|problem| writeln!(out, "{problem}"))?;
        let (files, bytes, problems) = (report.files, HumanBytes(report.bytes), report.problems.len());
        writeln!(out, "Checked the catalog and {files} files ({bytes}). Problems: {problems}")?;
        if problems == 0 { Ok(()) } else { Err(Error::Unsound) }
    }

    pub(super) async fn back_up(self, location: String, keep: Option<NonZeroUsize>) -> Result<()> {
        let (options, config) = self.resolve()?;
        let report = wharf_engine::back_up(&options, &place(location, config)?, keep).await?;
        let BackupReport { name, files, copied_files, copied_bytes, .. } = report;
        let copied = HumanBytes(copied_bytes);
        Ok(writeln!(
            io::stdout(),
            "Saved backup {name}: copied the catalog and {copied_files} of {files} files ({copied})"
        )?)
    }

    pub(super) async fn restore(self, location: String, name: Option<String>, storage: Option<String>) -> Result<()> {
        let (mut options, config) = self.resolve()?;
        options.storage = storage.or(options.storage);
        let report = wharf_engine::restore(&place(location, config)?, name.as_deref(), &options).await?;
        let (BackupReport { name, files, copied_bytes, .. }, data_dir) = (report, options.data_dir.display());
        let copied = HumanBytes(copied_bytes);
        Ok(writeln!(io::stdout(), "Restored backup {name} into {data_dir}: the catalog and {files} files ({copied})")?)
    }

    /// Comes with the storage properties of backups.
    fn resolve(self) -> Result<(Options, BTreeMap<String, String>)> {
        let config = Flags::read(self.config.as_deref())?;
        let mut options = Options::new(self.data_dir.or(config.data_dir).unwrap_or_else(|| DEFAULT_DATA_DIR.into()));
        options.storage = config.storage;
        options.storage_properties = storage_properties(config.storage_properties);
        options.allow_instance_role = config.allow_instance_role.unwrap_or(false);
        Ok((options, config.backup_storage))
    }
}

fn place(location: String, of_file: BTreeMap<String, String>) -> Result<BackupPlace> {
    let (mut place, is_s3) = (BackupPlace::default(), location.starts_with("s3") && location.contains("://"));
    place.properties = if is_s3 { storage_properties(of_file) } else { of_file.into_iter().collect() };
    if is_s3 && place.properties.is_empty() {
        let advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give a config file with [backup_storage]";
        return Err(io::Error::other(format!("there are no keys for the bucket; {advice}")).into());
    }
    place.location = location;
    Ok(place)
}
