//! A MySQL client of raw packets, for what no driver would send.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::commands::{COM_QUERY, COM_STMT_PREPARE};
use super::{PATIENCE, Wharf};

pub(crate) const NATIVE_METHOD: &str = "mysql_native_password";
pub(crate) const SHA2_METHOD: &str = "caching_sha2_password";

const MAX_PACKET_BYTES: usize = 0xff_ffff;
/// Local files, protocol 4.1, secure connection and plugin authentication. It leaves out multi-statements.
const CAPABILITIES: u32 = 0x80 | 0x200 | 0x8000 | 0x8_0000;

pub(crate) struct Wire {
    pub(crate) socket: TcpStream,
    pub(crate) greeting: Vec<u8>,
    sequence: u8,
}

impl Wire {
    pub(crate) fn greeted_by(server: &Wharf) -> Self {
        let socket = TcpStream::connect(server.mysql).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        let mut wire = Self { socket, greeting: Vec::new(), sequence: 0 };
        wire.greeting = wire.receive();
        wire
    }

    /// As `root`, without a password.
    pub(crate) fn logged_in_to(server: &Wharf) -> Self {
        let mut wire = Self::greeted_by(server);
        wire.send(&Self::login_request(SHA2_METHOD, &[]));
        assert_eq!(wire.receive()[0], 0);
        wire
    }

    pub(crate) fn login_request(method: &str, scramble: &[u8]) -> Vec<u8> {
        let limit_charset_and_filler = [0; 28];
        let head = [&CAPABILITIES.to_le_bytes()[..], &limit_charset_and_filler, b"root\0"].concat();
        [&head[..], &[scramble.len() as u8], scramble, method.as_bytes(), b"\0"].concat()
    }

    pub(crate) fn salt(&self) -> Vec<u8> {
        let after_version = self.greeting.splitn(2, |&byte| byte == 0).last().unwrap();
        [&after_version[4..12], &after_version[31..43]].concat()
    }

    pub(crate) fn scramble(&self, method: &str, password: &str) -> Vec<u8> {
        let (hash, mask) = if method == NATIVE_METHOD {
            let hash = Sha1::digest(password);
            (hash.to_vec(), Sha1::new().chain_update(self.salt()).chain_update(Sha1::digest(hash)).finalize().to_vec())
        } else {
            let hash = Sha256::digest(password);
            let mask = Sha256::new().chain_update(Sha256::digest(hash)).chain_update(self.salt()).finalize();
            (hash.to_vec(), mask.to_vec())
        };
        hash.iter().zip(mask).map(|(hash, mask)| hash ^ mask).collect()
    }

    /// The packets of a message whose first has this sequence number.
    pub(crate) fn framed(message: &[u8], first_sequence: u8) -> Vec<u8> {
        let closing = message.len().is_multiple_of(MAX_PACKET_BYTES).then_some(&[][..]);
        let mut bytes = Vec::new();
        for (index, packet) in message.chunks(MAX_PACKET_BYTES).chain(closing).enumerate() {
            bytes.extend(&packet.len().to_le_bytes()[..3]);
            bytes.push(first_sequence.wrapping_add(index as u8));
            bytes.extend(packet);
        }
        bytes
    }

    /// Follows the last packet of the exchange.
    pub(crate) fn send(&mut self, message: &[u8]) {
        self.sequence = self.sequence.wrapping_add(1);
        self.socket.write_all(&Self::framed(message, self.sequence)).unwrap();
    }

    /// Sends a command, and waits for no reply.
    pub(crate) fn open(&mut self, message: &[u8]) {
        self.socket.write_all(&Self::framed(message, 0)).unwrap();
    }

    /// Sends a command and returns the first packet of its reply.
    pub(crate) fn command(&mut self, message: &[u8]) -> Vec<u8> {
        self.open(message);
        self.receive()
    }

    /// Returns the statement's id.
    pub(crate) fn prepare(&mut self, sql: &str) -> u32 {
        let reply = self.command(&[&[COM_STMT_PREPARE], sql.as_bytes()].concat());
        assert_eq!(reply[0], 0, "{}", String::from_utf8_lossy(&reply));
        for _ in reply[5..9].chunks(2).filter(|count| *count != [0, 0]) {
            self.receive_until_eof();
        }
        u32::from_le_bytes(reply[1..5].try_into().unwrap())
    }

    /// The one short string that an execution gives.
    #[track_caller]
    pub(crate) fn binary_text(&mut self, execution: &[u8]) -> String {
        let reply = self.command(execution);
        assert_eq!(reply, [1], "{}", String::from_utf8_lossy(&reply));
        self.receive_until_eof();
        let [row] = self.receive_until_eof().try_into().unwrap();
        String::from_utf8(row[3..].to_vec()).unwrap()
    }

    pub(crate) fn id(&self) -> u32 {
        let after_version = self.greeting.splitn(2, |&byte| byte == 0).last().unwrap();
        u32::from_le_bytes(after_version[..4].try_into().unwrap())
    }

    pub(crate) fn query(&mut self, sql: &[u8]) -> Vec<u8> {
        self.command(&[&[COM_QUERY], sql].concat())
    }

    pub(crate) fn receive(&mut self) -> Vec<u8> {
        let mut header = [0; 4];
        self.socket.read_exact(&mut header).unwrap();
        self.sequence = header[3];
        let mut packet = vec![0; u32::from_le_bytes(header) as usize & MAX_PACKET_BYTES];
        self.socket.read_exact(&mut packet).unwrap();
        packet
    }

    /// The packets up to the next EOF, which ends the column definitions or the rows.
    pub(crate) fn receive_until_eof(&mut self) -> Vec<Vec<u8>> {
        std::iter::repeat_with(|| self.receive()).take_while(|packet| packet[0] != 0xfe).collect()
    }

    #[track_caller]
    pub(crate) fn assert_in_step(&mut self) {
        assert_eq!(self.query(b"select 7"), [1]);
        assert_eq!(self.receive_until_eof().len(), 1);
        assert_eq!(self.receive_until_eof(), [b"\x017"]);
    }

    #[track_caller]
    pub(crate) fn assert_closed(&mut self) {
        let outcome = self.socket.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(0) | Err(ErrorKind::ConnectionReset)), "{outcome:?}");
    }
}

/// `None` for any packet but an error.
pub(crate) fn error_code(packet: &[u8]) -> Option<u16> {
    if let [0xff, low, high, ..] = *packet { Some(u16::from_le_bytes([low, high])) } else { None }
}
