use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use axum::http::uri::Authority;
use wharf_engine::Options;

use crate::mysql::Tls;

/// How a [`Server`](crate::Server) runs. It has no `Debug`, since it holds a password.
#[derive(Clone)]
pub struct Settings {
    pub(crate) engine: Options,
    pub(crate) bind: IpAddr,
    pub(crate) mysql_port: u16,
    pub(crate) http_port: u16,
    pub(crate) backend_port: u16,
    pub(crate) single_port: bool,
    pub(crate) advertised_address: Option<Authority>,
    pub(crate) tls: Option<Tls>,
    pub(crate) sockets: SocketLimits,
    /// How long a stop waits for running work.
    pub(crate) stop_timeout: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct SocketLimits {
    /// For MySQL, and as many again for HTTP.
    pub max_connections: usize,
    pub login_timeout: Duration,
    pub http_idle_timeout: Duration,
}

impl Default for SocketLimits {
    fn default() -> Self {
        Self {
            max_connections: 1024,
            login_timeout: Duration::from_secs(10),
            http_idle_timeout: Duration::from_secs(300),
        }
    }
}

impl Settings {
    /// A server on free loopback ports, whose loads may read the files under `file_root`.
    pub fn on_free_ports(data_dir: impl Into<PathBuf>, file_root: impl Into<PathBuf>) -> Self {
        let mut engine = Options::new(data_dir);
        engine.file_roots = vec![file_root.into()];
        Self {
            engine,
            bind: Ipv4Addr::LOCALHOST.into(),
            mysql_port: 0,
            http_port: 0,
            backend_port: 0,
            single_port: false,
            advertised_address: None,
            tls: None,
            sockets: SocketLimits::default(),
            stop_timeout: Duration::ZERO,
        }
    }

    /// For what has no method of its own here, such as workers.
    pub fn engine_mut(&mut self) -> &mut Options {
        &mut self.engine
    }
}
