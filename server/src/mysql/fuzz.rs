//! The input is all that a client sends. It reaches the gate through memory, on an engine that may reach no
//! file and no host, and as a user with no privilege.

use std::io::Cursor;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use opensrv_mysql::CapabilityFlags;
use tokio::runtime::Builder;
use wharf_engine::{Engine, Options};

use super::packet::{BUFFER_BYTES, Packets};
use super::{Port, gate};

fn conversation(commands: &[&[u8]]) -> Vec<u8> {
    let capabilities = CapabilityFlags::CLIENT_PROTOCOL_41
        | CapabilityFlags::CLIENT_SECURE_CONNECTION
        | CapabilityFlags::CLIENT_PLUGIN_AUTH
        | CapabilityFlags::CLIENT_MULTI_STATEMENTS;
    let mut packets = Packets { sequence: 1, ..Packets::default() };
    packets.push(&[&capabilities.bits().to_le_bytes()[..], &[0; 28], b"u\0\0caching_sha2_password\0"].concat());
    for command in commands {
        packets.sequence = 0;
        packets.push(command);
    }
    packets.bytes
}

#[test]
fn packets() {
    let seeds = vec![
        conversation(&[b"\x03select 1; select 'a'", b"\x0e", b"\x09", b"\x02information_schema", b"\x04t\0", b"\x01"]),
        conversation(&[
            b"\x16select ?, ?",
            b"\x18\x01\0\0\0\x01\0long",
            b"\x17\x01\0\0\0\0\x01\0\0\0\0\x01\x03\0\xfe\0\x07\0\0\0",
            b"\x17\x01\0\0\0\0\x01\0\0\0\0\x01\x0c\0\x0b\0\x07\xea\x07\x01\x02\x03\x04\x05\x08\0\x01\0\0\0\x02\x03\x04",
            b"\x17\x01\0\0\0\0\x01\0\0\0\x01\x01\x06\0\xf6\0\x031.5",
            b"\x17\x01\0\0\0\0\x01\0\0\0\x01\0\x012",
            b"\x1a\x01\0\0\0",
            b"\x1c\x01\0\0\0\x01\0\0\0",
            b"\x19\x01\0\0\0",
        ]),
        conversation(&[
            b"\x1b\x01\0",
            b"\x1f",
            b"\x0c\x09\0\0\0",
            b"\x11u\0\0\0\x21\0mysql_native_password\0",
            b"",
            b"\x0e",
        ]),
        conversation(&[b"\x03select _binary'\xff\\'', x'00' -- \xfe", b"\x7f"]),
    ];
    let (runtime, directory) =
        (Builder::new_multi_thread().enable_all().build().unwrap(), tempfile::tempdir().unwrap());
    let mut options = Options::new(directory.path());
    (options.allowed_endpoints, options.root_password) = (Some(Vec::new()), Some("unknown".to_owned()));
    let engine = runtime.block_on(Engine::open(options)).unwrap();
    let mut root = engine.session(1, "root", "localhost");
    runtime.block_on(root.execute(root.parse("CREATE USER u").unwrap().remove(0))).unwrap();
    let quits = b"\x01\0\0\0\x01".repeat(BUFFER_BYTES / 2);
    wharf_fuzzer::run(seeds, 500, |input| {
        let (logins, login_timeout, opened) = (Default::default(), Duration::from_secs(10), Instant::now());
        let port = Port { engine: engine.clone(), tls: None, logins, login_timeout, opened, stop: Default::default() };
        // A client that hangs up stops its statement, so this one ends with enough to fill the gate's buffer.
        let socket = tokio::io::join(Cursor::new([input, &quits].concat()), tokio::io::sink());
        let served = gate::serve(socket, Ipv4Addr::LOCALHOST.into(), &port, 2);
        _ = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(2), served).await });
    });
    runtime.block_on(engine.shutdown());
}
