//! HTTP/1.1 by hand, so that a test decides when each byte is sent and sees each interim reply.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use super::PATIENCE;

/// The login of `root` without a password.
pub(crate) const ROOT: &str = "Authorization: Basic cm9vdDo=";

pub(crate) struct Http(BufReader<TcpStream>);

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HashMap<String, String>,
    /// Null if there is none.
    pub(crate) body: Value,
}

impl Http {
    pub(crate) fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::new(socket))
    }

    /// Sends the head of a PUT, and nothing else.
    pub(crate) fn head(&mut self, path: &str, headers: &[&str]) -> &mut Self {
        self.send(&format!("PUT {path} HTTP/1.1\r\n{}\r\n\r\n", headers.join("\r\n")))
    }

    /// Sends a whole PUT, without waiting to be told to continue.
    pub(crate) fn put(&mut self, path: &str, headers: &[&str], body: &str) -> Reply {
        self.head(path, &[headers, &[&format!("Content-Length: {}", body.len())]].concat()).send(body).reply()
    }

    pub(crate) fn send(&mut self, text: &str) -> &mut Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    /// An empty chunk ends the body.
    pub(crate) fn chunk(&mut self, text: &str) -> &mut Self {
        self.send(&format!("{:x}\r\n{text}\r\n", text.len()))
    }

    /// The next one, which may be `100 Continue`.
    pub(crate) fn reply(&mut self) -> Reply {
        let head: Vec<_> = self.0.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("a reply comes").split(' ').nth(1).unwrap().parse().unwrap();
        let pairs = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        let body = if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).unwrap() };
        Reply { status, headers, body }
    }
}
