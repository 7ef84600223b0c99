//! A setting comes from its flag, else its variable, else the config file, else its default.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, io};

use axum::http::uri::Authority;
use clap::Args;
use clap::builder::BoolishValueParser;
use serde::Deserialize;
use wharf_engine::Options;

use super::config::{Config, file_roots, read_pem, storage_properties};
use super::memory_size::MemorySize;
use super::process::{LogFormat, release_memory};
use crate::Settings;
use crate::error::Result;
use crate::mysql::Tls;
use crate::settings::SocketLimits;

const STOP_TIMEOUT_SECONDS: u32 = 5;

/// The flags, and also the keys of the config file.
#[derive(Args, Default, Deserialize)]
#[command(about = None, long_about = None)]
#[command(after_help = "WHARF_ROOT_PASSWORD gives root a password at the first start. WHARF_LOG sets the log level. \
    The keys for --storage come from AWS_ACCESS_KEY_ID and its like, or from the config file's [storage_properties].")]
#[serde(default, deny_unknown_fields)]
pub(super) struct Flags {
    /// Where tables and the catalog are kept [default: ./wharf-data]
    #[arg(long, env = "WHARF_DATA_DIR", value_name = "DIR")]
    pub(super) data_dir: Option<PathBuf>,
    /// The address to listen on. Any but loopback needs a root password [default: 127.0.0.1]
    #[arg(long, env = "WHARF_BIND", value_name = "IP")]
    bind: Option<IpAddr>,
    /// The port for MySQL clients; 0 picks a free one [default: 9030]
    #[arg(long, env = "WHARF_MYSQL_PORT", value_name = "PORT")]
    mysql_port: Option<u16>,
    /// The port for the HTTP API [default: 8030]
    #[arg(long, env = "WHARF_HTTP_PORT", value_name = "PORT")]
    http_port: Option<u16>,
    /// The port that Stream Loads are redirected to [default: 8040]
    #[arg(long, env = "WHARF_BACKEND_PORT", value_name = "PORT")]
    backend_port: Option<u16>,
    /// Take Stream Loads on the HTTP port itself, and open no backend port
    #[arg(long, env = "WHARF_SINGLE_PORT", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    single_port: Option<bool>,
    /// Where clients reach the port that takes Stream Loads [default: the host that they used]
    #[arg(long, env = "WHARF_ADVERTISED_ADDRESS", value_name = "HOST:PORT")]
    advertised_address: Option<String>,
    /// A PEM certificate chain with which the MySQL port offers TLS
    #[arg(long, env = "WHARF_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as unencrypted PEM
    #[arg(long, env = "WHARF_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Refuse MySQL clients that do not use TLS
    #[arg(long, env = "WHARF_REQUIRE_TLS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    require_tls: Option<bool>,
    /// A directory that file:// may read; repeat for more [default: .] [env: WHARF_FILE_ROOT, separated by ':']
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// The memory that the server may use [default: 4GB]
    #[arg(long, env = "WHARF_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<MemorySize>,
    /// The time zone of new sessions, such as Asia/Shanghai or +08:00 [default: UTC]
    #[arg(long, env = "WHARF_TIME_ZONE", value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// Let a load that gives no keys use this machine's cloud role
    #[arg(long, env = "WHARF_ALLOW_INSTANCE_ROLE", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) allow_instance_role: Option<bool>,
    /// A HOST, HOST:PORT or *.DOMAIN that statements may reach, or 'none'; repeat for more [default: any]
    #[arg(long, env = "WHARF_ALLOWED_ENDPOINT", value_name = "HOST", value_delimiter = ',')]
    allowed_endpoint: Vec<String>,
    /// How long one request to an object store may take. Faults are retried for three times as long [default: 60]
    #[arg(long, env = "WHARF_REMOTE_TIMEOUT", value_name = "SECONDS")]
    remote_timeout: Option<NonZeroU16>,
    /// The most MySQL connections, and the most HTTP connections [default: 1024]
    #[arg(long, env = "WHARF_MAX_CONNECTIONS", value_name = "COUNT")]
    max_connections: Option<NonZeroU16>,
    /// How long a new connection may take to log in, or to send the head of its first request [default: 10]
    #[arg(long, env = "WHARF_LOGIN_TIMEOUT", value_name = "SECONDS")]
    login_timeout: Option<NonZeroU16>,
    /// How long an HTTP connection stays open between requests [default: 300]
    #[arg(long, env = "WHARF_HTTP_IDLE_TIMEOUT", value_name = "SECONDS")]
    http_idle_timeout: Option<NonZeroU16>,
    /// How long SIGTERM lets running statements, loads and exports finish [default: 5]
    #[arg(long, env = "WHARF_STOP_TIMEOUT", value_name = "SECONDS")]
    stop_timeout: Option<u32>,
    /// Log each statement that takes this long [default: 5000]
    #[arg(long, env = "WHARF_SLOW_QUERY_MS", value_name = "MILLISECONDS")]
    slow_query_ms: Option<u32>,
    /// How the log on standard error is written [default: text]
    #[arg(long, env = "WHARF_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// Keep table files in S3 or HDFS, at a URL such as s3://bucket/prefix. The data directory remembers it
    #[arg(long, env = "WHARF_STORAGE", value_name = "URL")]
    pub(super) storage: Option<String>,
    /// The workers that run loads, exports and large queries, separated by ','
    #[arg(long, env = "WHARF_WORKERS", value_name = "HOST:PORT", value_delimiter = ',')]
    workers: Vec<String>,
    /// The secret that the workers were started with
    #[arg(long, env = "WHARF_CLUSTER_TOKEN", value_name = "TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    cluster_token: Option<String>,
    /// Call workers over TLS, and check their certificates against those in this PEM file
    #[arg(long, env = "WHARF_CLUSTER_CA", value_name = "FILE")]
    cluster_ca: Option<PathBuf>,
    /// The storage properties of `--storage`. No statement can borrow them.
    #[arg(skip)]
    pub(super) storage_properties: BTreeMap<String, String>,
    /// The storage properties of `wharf backup` and `wharf restore`. No statement can borrow them.
    #[arg(skip)]
    pub(super) backup_storage: BTreeMap<String, String>,
    /// A TOML file whose keys are these flags, with '_' for '-'
    #[arg(long, env = "WHARF_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
}

impl Flags {
    pub(super) fn into_settings(self, default_data_dir: PathBuf) -> Result<(Settings, LogFormat)> {
        let file = Self::read(self.config.as_deref())?;
        let mut engine = Options::new(self.data_dir.or(file.data_dir).unwrap_or(default_data_dir));
        engine.file_roots = file_roots(self.file_root, file.file_root)?;
        engine.memory_limit_bytes =
            self.memory_limit.or(file.memory_limit).map_or(engine.memory_limit_bytes, MemorySize::bytes);
        engine.time_zone = self.time_zone.or(file.time_zone).unwrap_or_else(|| "UTC".to_owned());
        engine.allow_instance_role = self.allow_instance_role.or(file.allow_instance_role).unwrap_or(false);
        engine.root_password = root_password()?;
        engine.release_memory = Some(release_memory);
        engine.storage = self.storage.or(file.storage);
        engine.storage_properties = storage_properties(file.storage_properties);
        engine.workers = if self.workers.is_empty() { file.workers } else { self.workers };
        engine.cluster_token = self.cluster_token.or(file.cluster_token);
        engine.cluster_ca =
            self.cluster_ca.or(file.cluster_ca).map(|path| read_pem("--cluster-ca", &path)).transpose()?;
        let endpoints = [self.allowed_endpoint, file.allowed_endpoint].into_iter().find(|list| !list.is_empty());
        engine.allowed_endpoints = endpoints.map(|list| list.into_iter().filter(|host| host != "none").collect());
        let seconds =
            |given: Option<NonZeroU16>, default| given.map_or(default, |it| Duration::from_secs(it.get().into()));
        engine.remote_timeout = seconds(self.remote_timeout.or(file.remote_timeout), engine.remote_timeout);
        let (usual, max_connections) = (SocketLimits::default(), self.max_connections.or(file.max_connections));
        let sockets = SocketLimits {
            max_connections: max_connections.map_or(usual.max_connections, |count| count.get().into()),
            login_timeout: seconds(self.login_timeout.or(file.login_timeout), usual.login_timeout),
            http_idle_timeout: seconds(self.http_idle_timeout.or(file.http_idle_timeout), usual.http_idle_timeout),
        };
        let slow_query_time = self.slow_query_ms.or(file.slow_query_ms).map(|it| Duration::from_millis(it.into()));
        engine.slow_query_time = slow_query_time.unwrap_or(engine.slow_query_time);
        let settings = Settings {
            engine,
            sockets,
            stop_timeout: Duration::from_secs(
                self.stop_timeout.or(file.stop_timeout).unwrap_or(STOP_TIMEOUT_SECONDS).into(),
            ),
            bind: self.bind.or(file.bind).unwrap_or(Ipv4Addr::LOCALHOST.into()),
            mysql_port: self.mysql_port.or(file.mysql_port).unwrap_or(9030),
            http_port: self.http_port.or(file.http_port).unwrap_or(8030),
            backend_port: self.backend_port.or(file.backend_port).unwrap_or(8040),
            single_port: self.single_port.or(file.single_port).unwrap_or(false),
            advertised_address: self
                .advertised_address
                .or(file.advertised_address)
                .map(|text| host_and_port(&text))
                .transpose()?,
            tls: Tls::load(
                self.tls_cert.or(file.tls_cert).as_deref(),
                self.tls_key.or(file.tls_key).as_deref(),
                self.require_tls.or(file.require_tls).unwrap_or(false),
            )?,
        };
        Ok((settings, self.log_format.or(file.log_format).unwrap_or_default()))
    }
}

impl Config for Flags {
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let files = [&mut self.data_dir, &mut self.tls_cert, &mut self.tls_key, &mut self.cluster_ca];
        files.into_iter().flatten().chain(&mut self.file_root)
    }
}

fn host_and_port(text: &str) -> io::Result<Authority> {
    let address = text
        .parse::<Authority>()
        .ok()
        .filter(|address| address.port().is_some() && !address.host().is_empty() && !text.contains('@'));
    address.ok_or_else(|| io::Error::other("--advertised-address must be HOST:PORT, such as wharf.example.com:8040"))
}

/// It has no flag, because other users of the machine can read a command line.
fn root_password() -> io::Result<Option<String>> {
    let password = env::var_os("WHARF_ROOT_PASSWORD").filter(|password| !password.is_empty());
    password
        .map(|password| password.into_string().map_err(|_| io::Error::other("WHARF_ROOT_PASSWORD is not UTF-8")))
        .transpose()
}
