use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::{fmt, io};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the server could not start, or a command could not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot use the config file {}: {reason}", path.display())]
    Config { path: PathBuf, reason: String },
    #[error(
        "refusing to listen on {0} while root has no password; \
         set WHARF_ROOT_PASSWORD at the first start, or bind to 127.0.0.1"
    )]
    Unprotected(IpAddr),
    #[error("cannot listen on {address}: {source}; choose another address with --bind or {flag}")]
    Listen { address: SocketAddr, flag: &'static str, source: io::Error },
    #[error("cannot use TLS: {0}")]
    Tls(String),
    #[error("the data directory is not sound")]
    Unsound,
    #[error("the demo stopped: {0}")]
    Demo(String),
    /// A command could not reach the server, or log in.
    #[error("{0}")]
    Unreachable(String),
    /// A statement or a load failed, or a file cannot be loaded.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Engine(#[from] wharf_engine::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn demo(cause: impl fmt::Display) -> Self {
        Self::Demo(cause.to_string())
    }
}
