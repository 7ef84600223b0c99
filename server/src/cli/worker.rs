//! `wharf worker`. A setting comes from its flag, else its variable, else the config file, else its default.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use serde::Deserialize;
use wharf_engine::program::WorkerOptions;

use super::config::{Config, file_roots, read_pem};
use super::memory_size::MemorySize;
use super::process::{LogFormat, release_memory};
use crate::error::{Error, Result};

/// The heartbeat port of the originals' backends.
const DEFAULT_PORT: u16 = 9050;

#[derive(Args, Default, Deserialize)]
#[command(about = None, long_about = None)]
#[command(after_help = "TMPDIR says where it spills. WHARF_LOG sets the log level.")]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkerFlags {
    /// The port for the coordinator and other workers; 0 picks a free one [default: 9050]
    #[arg(long, env = "WHARF_PORT", value_name = "PORT")]
    port: Option<u16>,
    /// The secret that every call must come with. Required
    #[arg(long, env = "WHARF_CLUSTER_TOKEN", value_name = "TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    cluster_token: Option<String>,
    /// The address to listen on. Any but loopback needs TLS or --allow-plaintext [default: 127.0.0.1]
    #[arg(long, env = "WHARF_BIND", value_name = "IP")]
    bind: Option<IpAddr>,
    /// A directory that file:// may reach; repeat for more [default: .] [env: WHARF_FILE_ROOT, separated by ':']
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// The memory that the worker may use [default: 4GB]
    #[arg(long, env = "WHARF_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<MemorySize>,
    /// A PEM certificate chain for the name or address that the coordinator calls
    #[arg(long, env = "WHARF_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as unencrypted PEM
    #[arg(long, env = "WHARF_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, so that rows and storage keys cross the network as they are
    #[arg(long, env = "WHARF_ALLOW_PLAINTEXT", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_plaintext: Option<bool>,
    /// Let work that gives no keys use this machine's cloud role, if the coordinator allows that too
    #[arg(long, env = "WHARF_ALLOW_INSTANCE_ROLE", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_instance_role: Option<bool>,
    /// How the log on standard error is written [default: text]
    #[arg(long, env = "WHARF_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// A TOML file whose keys are these flags, with '_' for '-'
    #[arg(long, env = "WHARF_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
}

impl WorkerFlags {
    pub(super) fn into_options(self) -> Result<(WorkerOptions, LogFormat)> {
        let file = Self::read(self.config.as_deref())?;
        let token = self.cluster_token.or(file.cluster_token);
        let token = token.ok_or_else(|| io::Error::other("a worker needs --cluster-token, or WHARF_CLUSTER_TOKEN"))?;
        let ip = self.bind.or(file.bind).unwrap_or(Ipv4Addr::LOCALHOST.into());
        let mut options =
            WorkerOptions::new(SocketAddr::new(ip, self.port.or(file.port).unwrap_or(DEFAULT_PORT)), token);
        options.file_roots = file_roots(self.file_root, file.file_root)?;
        options.memory_limit_bytes =
            self.memory_limit.or(file.memory_limit).map_or(options.memory_limit_bytes, MemorySize::bytes);
        options.release_memory = Some(release_memory);
        options.allow_plaintext = self.allow_plaintext.or(file.allow_plaintext).unwrap_or(false);
        options.allow_instance_role = self.allow_instance_role.or(file.allow_instance_role).unwrap_or(false);
        options.tls = match (self.tls_cert.or(file.tls_cert), self.tls_key.or(file.tls_key)) {
            (Some(chain), Some(key)) => Some((read_pem("--tls-cert", &chain)?, read_pem("--tls-key", &key)?)),
            (None, None) => None,
            _ => return Err(Error::Tls("give both --tls-cert and --tls-key".to_owned())),
        };
        Ok((options, self.log_format.or(file.log_format).unwrap_or_default()))
    }
}

impl Config for WorkerFlags {
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.tls_cert, &mut self.tls_key].into_iter().flatten().chain(&mut self.file_root)
    }
}
