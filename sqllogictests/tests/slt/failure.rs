use std::time::Duration;
use std::{fmt, io};

/// Far more than any step needs. It only keeps a hang from stalling the whole run.
const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The server refused a statement, or a job was cancelled. Only this can be what a test expects.
    Refused(String),
    /// The test is badly written, or the connection broke.
    Broken(String),
    Hung,
}

impl Failure {
    pub(crate) fn broken(cause: impl fmt::Display) -> Self {
        Self::Broken(cause.to_string())
    }

    pub(crate) fn map_text(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Refused(text) => Self::Refused(change(&text)),
            Self::Broken(text) => Self::Broken(change(&text)),
            Self::Hung => Self::Hung,
        }
    }
}

pub(crate) async fn unless_hung<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, step).await.unwrap_or(Err(Failure::Hung))
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(text) | Self::Broken(text) => formatter.write_str(text),
            Self::Hung => write!(formatter, "no answer in {PATIENCE:?}"),
        }
    }
}

impl std::error::Error for Failure {}

impl From<mysql_async::Error> for Failure {
    fn from(error: mysql_async::Error) -> Self {
        match error {
            mysql_async::Error::Server(error) => {
                Self::Refused(format!("ERROR {} ({}): {}", error.code, error.state, error.message))
            }
            other => Self::broken(other),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::broken(error)
    }
}
