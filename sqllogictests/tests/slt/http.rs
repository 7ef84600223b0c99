//! Requests to the sandbox's HTTP ports, as `root` unless they bring a login.

use std::fs;
use std::net::SocketAddr;

use arrow::json::reader::ValueIter;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::escapes;
use crate::failure::{Failure, Result};
use crate::sandbox::Sandbox;

const ROOT_LOGIN: &str = "Authorization: Basic cm9vdDo=";

#[derive(Default)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    /// Each is `name: value`.
    pub(crate) headers: Vec<String>,
    pub(crate) body: Vec<u8>,
}

impl Request {
    /// From the lines that follow `!http`.
    pub(crate) fn of_record(method: &str, path: &str, lines: &str, sandbox: &Sandbox) -> Result<Self> {
        let headers: Vec<_> = lines.lines().map_while(|line| line.strip_prefix("> ")).map(str::to_owned).collect();
        let rest = lines.lines().skip(headers.len()).collect::<Vec<_>>().join("\n");
        let body = match rest.strip_prefix("< ") {
            Some(file) => fs::read(sandbox.file_root.join(file))?,
            None => escapes::decode(&rest)?,
        };
        Ok(Self { method: method.to_owned(), path: path.to_owned(), headers, body })
    }

    /// Follows one redirect. Any status but 200 is a refusal.
    pub(crate) async fn send(&self, sandbox: &Sandbox) -> Result<Reply> {
        let address = sandbox.http_address().await?;
        let (mut head, mut body) = self.exchange(address, &self.path).await?;
        if let Some(location) = head.lines().find_map(|line| line.strip_prefix("location: ")) {
            let (port, path) = port_and_path(location)?;
            (head, body) = self.exchange((address.ip(), port).into(), path).await?;
        }
        match head.split(' ').nth(1) {
            Some("200") => Ok(Reply(body)),
            Some(status) => Err(Failure::Refused(format!("HTTP {status}: {body}"))),
            None => Err(Failure::broken("the connection ended without a reply")),
        }
    }

    async fn exchange(&self, address: SocketAddr, path: &str) -> Result<(String, String)> {
        // A reply to HTTP/1.0 is never chunked, and ends with the connection.
        let mut head = vec![format!("{} {path} HTTP/1.0", self.method), format!("Host: {address}")];
        let has_login = self.headers.iter().any(|header| header.starts_with("Authorization:"));
        head.extend((!has_login).then(|| ROOT_LOGIN.to_owned()));
        head.push(format!("Content-Length: {}", self.body.len()));
        head.extend(self.headers.iter().cloned());
        let mut socket = TcpStream::connect(address).await?;
        socket.write_all(&[head.join("\r\n").as_bytes(), b"\r\n\r\n", &self.body].concat()).await?;
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await?;
        let (head, body) = reply.split_once("\r\n\r\n").unwrap_or((&reply, ""));
        Ok((head.to_owned(), body.to_owned()))
    }
}

/// Tests reach nothing beyond loopback.
pub(crate) fn port_and_path(url: &str) -> Result<(u16, &str)> {
    let parts = url.strip_prefix("http://127.0.0.1:").and_then(|rest| {
        let (port, path) = rest.split_at(rest.find('/')?);
        Some((port.parse().ok()?, path))
    });
    parts.ok_or_else(|| Failure::broken(format!("'{url}' is not an address of the server")))
}

pub(crate) struct Reply(pub(crate) String);

impl Reply {
    /// `a.0.b` names a nested field. A text comes without its quotes, and any other value as JSON.
    pub(crate) fn field(&self, name: &str) -> Result<Option<String>> {
        let one_line = self.0.replace('\n', " ");
        let document = ValueIter::new(one_line.as_bytes(), None).next().and_then(|document| document.ok());
        let document = document.ok_or_else(|| Failure::broken(format!("the reply is not JSON: {}", self.0)))?;
        let value = document.pointer(&format!("/{}", name.replace('.', "/")));
        Ok(value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }

    pub(crate) fn pick(&self, names: &[&str]) -> Result<Vec<String>> {
        names.iter().map(|name| Ok(self.field(name)?.unwrap_or_else(|| "(absent)".to_owned()))).collect()
    }

    /// Each family of endpoints says so in its own way.
    pub(crate) fn is_success(&self) -> Result<bool> {
        let verdicts = self.pick(&["Status", "status", "msg"])?;
        Ok(verdicts.iter().any(|verdict| ["Success", "OK", "success"].contains(&verdict.as_str())))
    }
}
