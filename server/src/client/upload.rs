//! Sends one file as a Stream Load. Every try has the same label, so its rows arrive once however often it is sent.

use std::io::{self, Write};
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Method};
use tokio::time::sleep;

use super::connection::Connection;
use super::printable;
use super::receipt::Receipt;
use super::source::Source;
use crate::error::{Error, Result};
use crate::table_name::TableName;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The most that the server allows. Someone is watching, and a large file on a slow line needs more than the default.
const TIMEOUT_SECONDS: u32 = 259_200;

pub(super) struct Upload<'a> {
    pub connection: &'a Connection,
    pub table: &'a TableName,
    pub source: &'a Source,
    pub label: &'a str,
    pub options: &'a [(String, String)],
    pub is_dry_run: bool,
}

impl Upload<'_> {
    pub async fn run(&self, retries: u32) -> Result<Receipt> {
        let (mut failures, mut pause) = (0, FIRST_PAUSE);
        loop {
            let reason = match self.try_once().await {
                Ok(receipt) if receipt.is_label_busy() => format!("a load labelled {} is still running", self.label),
                // Only the reply to an earlier try was lost.
                Ok(receipt) if failures > 0 => return Ok(receipt.into_first_try()),
                Err(Error::Unreachable(reason)) if failures < retries => {
                    failures += 1;
                    reason
                }
                outcome => return outcome,
            };
            writeln!(
                io::stderr(),
                "{}. Trying again in {pause:?}",
                printable(reason.split("; ").next().unwrap_or_default())
            )?;
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn try_once(&self) -> Result<Receipt> {
        let (route, activity) = if self.is_dry_run { ("_dry_run", "Checking") } else { ("_stream_load", "Loading") };
        let (progress, chunks) = self.source.read(activity)?;
        let request = self.connection.request(Method::PUT, &[&self.table.database, &self.table.table, route]);
        // The backend port may not be open to this machine.
        let request = request.query(&[("redirect", "false")]).headers(self.headers()?).body(Body::wrap_stream(chunks));
        let reply = async {
            let response = self.connection.send(request).await?;
            response.bytes().await.map_err(|error| self.connection.unreachable(&error))
        };
        let reply = reply.await;
        progress.finish_and_clear();
        serde_json::from_slice(&reply?).map_err(|error| Error::Unreachable(format!("the reply is no receipt: {error}")))
    }

    fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert("timeout", TIMEOUT_SECONDS.into());
        for (name, value) in self.options.iter().map(|(name, value)| (&**name, &**value)).chain([("label", self.label)])
        {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
            let unfit = || self.source.blame(format!("the option '{name}' holds a character that HTTP cannot carry"));
            let (name, value) = header.ok_or_else(unfit)?;
            headers.insert(name, value);
        }
        headers.insert(CONTENT_LENGTH, self.source.size().into());
        Ok(headers)
    }
}
