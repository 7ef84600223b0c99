//! Which server to call and as whom, and running scripts on it.

use std::env;
use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use clap::Args;
use futures::TryStreamExt;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use serde_json::Value;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use crate::error::{Error, Result};
use crate::script::{Event, Script};
use crate::text_rows::TextRow;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Server")]
pub(super) struct ConnectionFlags {
    /// The server's HTTP port
    #[arg(long, env = "WHARF_URL", default_value = "http://127.0.0.1:8030", hide_env_values = true)]
    url: String,
    /// Who logs in
    #[arg(short, long, env = "WHARF_USER", default_value = "root")]
    user: String,
    /// Ask for the password
    #[arg(short, long)]
    password: bool,
}

/// It has no `Debug`, since it holds a password.
pub(super) struct Connection {
    client: Client,
    pub url: Url,
    pub user: String,
    password: String,
}

impl ConnectionFlags {
    /// Makes no request.
    pub fn open(&self) -> Result<Connection> {
        let (url, user) = (self.url.clone(), self.user.clone());
        let url = Url::parse(&if url.contains("://") { url } else { format!("http://{url}") }).ok();
        let url = url.filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        });
        let url =
            url.ok_or_else(|| Error::failed("--url takes an address such as http://127.0.0.1:8030, without a login"))?;
        let password = if self.password {
            let unasked = |error| Error::failed(format!("cannot ask for the password ({error}); set WHARF_PASSWORD"));
            rpassword::prompt_password(format!("Password for {user}: ")).map_err(unasked)?
        } else {
            let of_root = || env::var("WHARF_ROOT_PASSWORD").ok().filter(|_| user == "root");
            env::var("WHARF_PASSWORD").ok().or_else(of_root).unwrap_or_default()
        };
        // A redirect would take the password elsewhere, and a proxy has another loopback.
        let client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        let client = client.tls_built_in_root_certs(url.scheme() == "https");
        let client = if is_loopback(&url) { client.no_proxy() } else { client }.build().map_err(Error::failed)?;
        Ok(Connection { client, url, user, password })
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

impl Connection {
    /// `path` is beneath `/api`.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().push("api").extend(path);
        self.client.request(method, url).basic_auth(&self.user, Some(&self.password))
    }

    /// Gives only a reply that says OK.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let reply = serde_json::from_slice::<Value>(&response.bytes().await.unwrap_or_default()).unwrap_or_default();
        Err(Error::Unreachable(match (reply["Message"].as_str(), status) {
            (Some(message), StatusCode::UNAUTHORIZED) => {
                format!("{message}; give a password with -p or WHARF_PASSWORD")
            }
            (Some(message), _) => message.to_owned(),
            (None, _) => format!("{} answered {status}; --url must be the HTTP port of a Wharf server", self.url),
        }))
    }

    pub fn unreachable(&self, error: &reqwest::Error) -> Error {
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(error);
        let advice = if error.is_connect() { "start `wharf serve`, or give --url" } else { "is that its HTTP port?" };
        Error::Unreachable(format!("no answer from Wharf at {}: {cause}; {advice}", self.url))
    }

    /// `hear` gets every event, a failure included.
    pub async fn run(&self, script: &Script, mut hear: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let body = serde_json::to_vec(script).map_err(Error::failed)?;
        let response = self.send(self.request(Method::POST, &["sql"]).body(body)).await?;
        let mut lines = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)).lines();
        while let Ok(Some(line)) = lines.next_line().await
            && let Ok(event) = serde_json::from_str(&line)
        {
            let is_last = matches!(event, Event::End { .. });
            hear(event)?;
            if is_last {
                return Ok(());
            }
        }
        Err(Error::Unreachable(format!(
            "the reply from {} broke off; what was running may have taken effect",
            self.url
        )))
    }

    /// Of all the statements, in a session of their own.
    pub async fn rows(&self, sql: &str) -> Result<Vec<TextRow>> {
        let mut all = Vec::new();
        let keep = |event| {
            match event {
                Event::Rows(rows) => all.extend(rows),
                Event::Error(failure) => return Err(Error::Failed(failure.message)),
                _ => {}
            }
            Ok(())
        };
        self.run(&Script { sql: sql.to_owned(), ..Script::default() }, keep).await.map(|()| all)
    }
}
