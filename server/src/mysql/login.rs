//! The greeting, the upgrade to TLS and the password check. No byte reaches opensrv before they succeed.
//!
//! The greeting names `caching_sha2_password`, because the mysql 9 client has no other method built
//! in. A client may answer with `mysql_native_password` instead, and the length of its scramble tells
//! which it used. The engine can check either, so there is never an RSA exchange.

use std::net::IpAddr;

use opensrv_mysql::{CapabilityFlags, ErrorKind};
use wharf_engine::Session;

use super::Port;
use super::client::Client;
use super::handshake::{self, Credentials, NATIVE_METHOD, SHA2_METHOD, Salt};
use super::reply::{self, Failure, Refusal, Result};
use crate::admission::Verdict;

const SHA2_SCRAMBLE_BYTES: usize = 32;
const NATIVE_SCRAMBLE_BYTES: usize = 20;
/// Precedes the OK that answers a SHA-2 scramble. Some clients fail without it.
const SHA2_ACCEPTED: [u8; 2] = [0x01, 0x03];
const MAX_LOGIN_BYTES: usize = 64 << 10;
const SECURE_TRANSPORT_REQUIRED: (u16, &str) = (3159, "HY000");

/// What a connection keeps when it changes its user.
pub(super) struct Login<'a> {
    port: &'a Port,
    id: u32,
    host: IpAddr,
    salt: Salt,
    cipher: Option<String>,
    pub(super) capabilities: CapabilityFlags,
}

impl<'a> Login<'a> {
    pub(super) fn new(port: &'a Port, id: u32, host: IpAddr) -> Self {
        Self { port, id, host, salt: handshake::new_salt(), cipher: None, capabilities: CapabilityFlags::empty() }
    }

    pub(super) async fn greet(&mut self, client: &mut Client) -> Result<Session> {
        client.send(&handshake::greeting(self.id, &self.salt, self.port.tls.is_some())).await?;
        let mut answer = receive(client).await?;
        match (&self.port.tls, handshake::capabilities(&answer).contains(CapabilityFlags::CLIENT_SSL)) {
            (Some(tls), true) => {
                self.cipher = Some(client.start_tls(tls).await?);
                answer = receive(client).await?;
            }
            (Some(tls), false) if tls.is_required => {
                let advice = "Connections using insecure transport are prohibited; turn on TLS in the client";
                return Err(Refusal::with_code(SECURE_TRANSPORT_REQUIRED, advice).into());
            }
            (None, true) => return Err(bad_handshake("this server was started without --tls-cert")),
            (_, false) => {}
        }
        self.capabilities = handshake::capabilities(&answer);
        let mut credentials =
            Credentials::from_login(&answer).ok_or_else(|| bad_handshake("Wharf speaks protocol 4.1"))?;
        // An empty scramble means an empty password only under the greeting's method: under another,
        // the client may be waiting to be told which to use.
        if credentials.method.as_ref().is_some_and(|method| method != SHA2_METHOD)
            && credentials.scramble.len() != NATIVE_SCRAMBLE_BYTES
        {
            credentials.scramble = self.ask_for_scramble(client, SHA2_METHOD).await?;
        }
        self.admit(client, credentials).await
    }

    /// Clients disagree on which salt a change of user refers to, so each is given a new one.
    pub(super) async fn change_user(&mut self, client: &mut Client, mut credentials: Credentials) -> Result<Session> {
        if let Some(method) = &credentials.method {
            let method = if method == NATIVE_METHOD { NATIVE_METHOD } else { SHA2_METHOD };
            self.salt = handshake::new_salt();
            credentials.scramble = self.ask_for_scramble(client, method).await?;
        }
        self.admit(client, credentials).await
    }

    async fn ask_for_scramble(&self, client: &mut Client, method: &[u8]) -> Result<Vec<u8>> {
        client.send(&handshake::switch_request(method, &self.salt)).await?;
        receive(client).await
    }

    async fn admit(&self, client: &mut Client, credentials: Credentials) -> Result<Session> {
        let (Credentials { user, mut scramble, database, .. }, host) = (credentials, &self.host.to_string());
        // The SHA-2 method spells an empty password as one NUL.
        if scramble == [0] {
            scramble.clear();
        }
        let is_right = || self.port.engine.verify_login(&user, host, &self.salt, &scramble);
        let verdict = self.port.logins.attempt(&user, self.host, is_right).await;
        if verdict != Verdict::Admitted {
            let used = if scramble.is_empty() { "NO" } else { "YES" };
            let denial =
                format!("Access denied for user '{user}'@'{host}' (using password: {used}){}", verdict.advice());
            return Err(Refusal::new(ErrorKind::ER_ACCESS_DENIED_ERROR, denial).into());
        }
        if scramble.len() == SHA2_SCRAMBLE_BYTES {
            client.out.push(&SHA2_ACCEPTED);
        }
        let mut session = self.port.engine.session(self.id, &user, host);
        if let Some(cipher) = &self.cipher {
            session.set_encrypted(cipher);
        }
        session.use_database(&database)?;
        client.send(&reply::ok()).await?;
        Ok(session)
    }
}

async fn receive(client: &mut Client) -> Result<Vec<u8>> {
    client.receive(MAX_LOGIN_BYTES).await?.ok_or_else(|| bad_handshake("the login is too long"))
}

fn bad_handshake(reason: &str) -> Failure {
    Refusal::new(ErrorKind::ER_HANDSHAKE_ERROR, format!("Bad handshake: {reason}")).into()
}
