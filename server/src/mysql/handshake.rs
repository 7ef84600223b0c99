//! The messages of a login.

use opensrv_mysql::CapabilityFlags;
use rand::Rng;
use wharf_engine::program::MYSQL_VERSION;

use super::columns::UTF8MB4;
use super::packet::Fields;
use super::reply::Status;

pub(super) const SHA2_METHOD: &[u8] = b"caching_sha2_password";
pub(super) const NATIVE_METHOD: &[u8] = b"mysql_native_password";
const PROTOCOL_VERSION: u8 = 10;
const AUTH_SWITCH_MARKER: u8 = 0xfe;
/// Capabilities, the client's packet limit, its character set and a filler.
const REQUEST_HEAD_BYTES: usize = 4 + 4 + 1 + 23;

/// Without `CLIENT_DEPRECATE_EOF`, results end the same way for every client.
const OFFERED: CapabilityFlags = CapabilityFlags::CLIENT_LONG_PASSWORD
    .union(CapabilityFlags::CLIENT_LONG_FLAG)
    .union(CapabilityFlags::CLIENT_CONNECT_WITH_DB)
    .union(CapabilityFlags::CLIENT_LOCAL_FILES)
    .union(CapabilityFlags::CLIENT_PROTOCOL_41)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_MULTI_STATEMENTS)
    .union(CapabilityFlags::CLIENT_MULTI_RESULTS)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);

pub(super) type Salt = [u8; 20];

/// Printable, because some clients read it as a C string.
pub(super) fn new_salt() -> Salt {
    std::array::from_fn(|_| rand::rng().random_range(b'%'..=b'~'))
}

pub(super) fn greeting(id: u32, salt: &Salt, offers_tls: bool) -> Vec<u8> {
    let mut offered = OFFERED;
    offered.set(CapabilityFlags::CLIENT_SSL, offers_tls);
    let capabilities = offered.bits().to_le_bytes();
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
        &Status::default().flags(),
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

pub(super) fn switch_request(method: &[u8], salt: &Salt) -> Vec<u8> {
    [&[AUTH_SWITCH_MARKER], method, b"\0", salt, b"\0"].concat()
}

/// What a client claims in its answer to the greeting. Nothing, if the answer is too short to say.
pub(super) fn capabilities(answer: &[u8]) -> CapabilityFlags {
    CapabilityFlags::from_bits_truncate(Fields(answer).integer(4).unwrap_or_default() as u32)
}

/// Who a client says it is.
pub(super) struct Credentials {
    pub(super) user: String,
    pub(super) scramble: Vec<u8>,
    pub(super) database: String,
    /// `None` for a client that knows only the native method.
    pub(super) method: Option<Vec<u8>>,
}

impl Credentials {
    pub(super) fn from_login(answer: &[u8]) -> Option<Self> {
        let (mut fields, capabilities) = (Fields(answer), capabilities(answer));
        if !capabilities.contains(CapabilityFlags::CLIENT_PROTOCOL_41) {
            return None;
        }
        fields.bytes(REQUEST_HEAD_BYTES)?;
        let (user, scramble) = (fields.nul_terminated()?, fields.length_prefixed()?);
        let mut optional = |capability| capabilities.contains(capability).then(|| fields.nul_terminated()).flatten();
        let database = optional(CapabilityFlags::CLIENT_CONNECT_WITH_DB).unwrap_or_default();
        Some(Self::new(user, scramble, database, optional(CapabilityFlags::CLIENT_PLUGIN_AUTH)))
    }

    pub(super) fn from_change_user(request: &[u8]) -> Option<Self> {
        let mut fields = Fields(request);
        let (user, scramble, database) =
            (fields.nul_terminated()?, fields.length_prefixed()?, fields.nul_terminated()?);
        let _character_set = fields.bytes(2);
        Some(Self::new(user, scramble, database, fields.nul_terminated()))
    }

    fn new(user: &[u8], scramble: &[u8], database: &[u8], method: Option<&[u8]>) -> Self {
        let [user, database] = [user, database].map(|name| String::from_utf8_lossy(name).into_owned());
        Self { user, scramble: scramble.to_vec(), database, method: method.map(<[u8]>::to_vec) }
    }
}
