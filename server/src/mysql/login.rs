//! The greeting and the password check. No byte reaches opensrv before they succeed.
//!
//! The greeting names `caching_sha2_password`, because the mysql 9 client has no other method built
//! in. A client may answer with `mysql_native_password` instead, and the length of its scramble tells
//! which it used. The engine can check either, so there is never an RSA exchange.

use std::io;
use std::net::IpAddr;

use opensrv_mysql::{CapabilityFlags, ErrorKind};
use rand::Rng;
use wharf_engine::{Engine, MYSQL_VERSION, Session};

use super::columns::UTF8MB4;
use super::gate::Client;
use super::packet::Fields;
use super::reply;

const PROTOCOL_VERSION: u8 = 10;
const AUTH_SWITCH_MARKER: u8 = 0xfe;
const SHA2_METHOD: &[u8] = b"caching_sha2_password";
const SHA2_SCRAMBLE_BYTES: usize = 32;
/// Precedes the OK that answers a SHA-2 scramble. Some clients fail without it.
const SHA2_ACCEPTED: [u8; 2] = [0x01, 0x03];
const NATIVE_SCRAMBLE_BYTES: usize = 20;
const MAX_LOGIN_BYTES: usize = 64 << 10;

/// Without `CLIENT_DEPRECATE_EOF`, results end the same way for every client.
const OFFERED: CapabilityFlags = CapabilityFlags::CLIENT_LONG_PASSWORD
    .union(CapabilityFlags::CLIENT_LONG_FLAG)
    .union(CapabilityFlags::CLIENT_CONNECT_WITH_DB)
    .union(CapabilityFlags::CLIENT_PROTOCOL_41)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_MULTI_STATEMENTS)
    .union(CapabilityFlags::CLIENT_MULTI_RESULTS)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);

type Salt = [u8; 20];

pub(super) struct Login {
    pub(super) session: Session,
    pub(super) multi_statements: bool,
}

/// Returns `None` if the client was refused, and has been told why.
pub(super) async fn log_in(client: &mut Client, engine: &Engine, id: u32, host: IpAddr) -> io::Result<Option<Login>> {
    // Printable, because some clients read the salt as a C string.
    let salt: Salt = std::array::from_fn(|_| rand::rng().random_range(b'%'..=b'~'));
    client.writer.open(&greeting(id, &salt)).await?;

    let message = client.receive(MAX_LOGIN_BYTES).await?.unwrap_or_default();
    let Some(request) = Request::parse(&message) else {
        let advice = "Bad handshake: Wharf speaks protocol 4.1, without TLS";
        return refuse(client, ErrorKind::ER_HANDSHAKE_ERROR, advice).await;
    };
    let mut scramble = request.scramble.to_vec();
    if request.must_switch_method() {
        client.writer.send(&[&[AUTH_SWITCH_MARKER], SHA2_METHOD, b"\0", &salt, b"\0"].concat()).await?;
        scramble = client.receive(MAX_LOGIN_BYTES).await?.ok_or(io::ErrorKind::InvalidData)?;
    }
    // The SHA-2 method spells an empty password as one NUL.
    if scramble == [0] {
        scramble.clear();
    }

    let user = String::from_utf8_lossy(request.user);
    if !engine.verify_login(&user, &host.to_string(), &salt, &scramble) {
        tracing::warn!(?user, %host, "refused a login");
        let used = if scramble.is_empty() { "NO" } else { "YES" };
        let denial = format!("Access denied for user '{user}'@'{host}' (using password: {used})");
        return refuse(client, ErrorKind::ER_ACCESS_DENIED_ERROR, &denial).await;
    }
    if scramble.len() == SHA2_SCRAMBLE_BYTES {
        client.writer.write(&SHA2_ACCEPTED).await?;
    }
    let mut session = engine.session(id, &user, &host.to_string());
    if !request.database.is_empty()
        && let Err(error) = session.use_database(&String::from_utf8_lossy(request.database))
    {
        return refuse(client, reply::kind_of(&error), &error.to_string()).await;
    }
    client.writer.send(&reply::ok()).await?;
    let multi_statements = request.capabilities.contains(CapabilityFlags::CLIENT_MULTI_STATEMENTS);
    Ok(Some(Login { session, multi_statements }))
}

async fn refuse(client: &mut Client, kind: ErrorKind, message: &str) -> io::Result<Option<Login>> {
    client.writer.send(&reply::error(kind, message)).await?;
    Ok(None)
}

fn greeting(id: u32, salt: &Salt) -> Vec<u8> {
    let capabilities = OFFERED.bits().to_le_bytes();
    let reserved = [0; 10];
    [
        &[PROTOCOL_VERSION],
        MYSQL_VERSION.as_bytes(),
        b"\0",
        &id.to_le_bytes(),
        &salt[..8],
        b"\0",
        &capabilities[..2],
        &[UTF8MB4],
        &reply::status(false),
        &capabilities[2..],
        &[salt.len() as u8 + 1],
        &reserved,
        &salt[8..],
        b"\0",
        SHA2_METHOD,
        b"\0",
    ]
    .concat()
}

/// The client's answer to the greeting.
struct Request<'a> {
    capabilities: CapabilityFlags,
    user: &'a [u8],
    scramble: &'a [u8],
    database: &'a [u8],
    /// `None` for a client that knows only the native method.
    method: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    fn parse(message: &'a [u8]) -> Option<Self> {
        let mut fields = Fields(message);
        let capabilities = CapabilityFlags::from_bits_truncate(fields.integer(4)? as u32);
        let has = |capability| capabilities.contains(capability);
        if !has(CapabilityFlags::CLIENT_PROTOCOL_41) {
            return None;
        }
        // The client's packet limit, its character set and a filler.
        fields.bytes(4 + 1 + 23)?;
        let user = fields.nul_terminated()?;
        let scramble = fields.length_prefixed()?;
        let mut optional = |capability| has(capability).then(|| fields.nul_terminated()).flatten();
        let database = optional(CapabilityFlags::CLIENT_CONNECT_WITH_DB).unwrap_or_default();
        let method = optional(CapabilityFlags::CLIENT_PLUGIN_AUTH);
        Some(Self { capabilities, user, scramble, database, method })
    }

    /// An empty scramble means an empty password only under the greeting's method: under another,
    /// the client may be waiting to be told which to use.
    fn must_switch_method(&self) -> bool {
        self.method.is_some_and(|method| method != SHA2_METHOD) && self.scramble.len() != NATIVE_SCRAMBLE_BYTES
    }
}
