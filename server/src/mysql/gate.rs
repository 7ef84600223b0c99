//! One connection: decides which commands opensrv may see, and answers the rest.

use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use opensrv_mysql::{AsyncMysqlIntermediary, CapabilityFlags, ErrorKind, IntermediaryOptions};
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use wharf_engine::Engine;

use super::handler::{Connection, Handler, NO_PREPARED_STATEMENTS};
use super::packet::{BUFFER_BYTES, PacketReader, PacketWriter};
use super::relay::Relay;
use super::{login, reply};

/// opensrv reports this number as `@@max_allowed_packet`, whatever the engine says.
const MAX_COMMAND_BYTES: usize = 64 << 20;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

const COM_QUIT: u8 = 0x01;
const COM_INIT_DB: u8 = 0x02;
const COM_QUERY: u8 = 0x03;
const COM_FIELD_LIST: u8 = 0x04;
const COM_STATISTICS: u8 = 0x09;
const COM_PING: u8 = 0x0e;
const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_SEND_LONG_DATA: u8 = 0x18;
const COM_STMT_CLOSE: u8 = 0x19;
const COM_STMT_RESET: u8 = 0x1a;
const COM_SET_OPTION: u8 = 0x1b;
const COM_STMT_FETCH: u8 = 0x1c;
const COM_RESET_CONNECTION: u8 = 0x1f;

pub(super) struct Client {
    reader: PacketReader<OwnedReadHalf>,
    pub(super) writer: PacketWriter<OwnedWriteHalf>,
}

impl Client {
    /// Reads a message, which the next write answers. One longer than `max_bytes` is `None`.
    pub(super) async fn receive(&mut self, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let message = self.reader.message(max_bytes).await?;
        self.writer.answer(&self.reader);
        Ok(message)
    }
}

pub(super) async fn serve(socket: TcpStream, engine: &Engine, id: u32, server_started: Instant) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let host = socket.peer_addr()?.ip().to_canonical();
    let (reader, writer) = socket.into_split();
    let mut client = Client { reader: PacketReader::new(reader), writer: PacketWriter::new(writer) };
    let Some(login) = tokio::time::timeout(LOGIN_TIMEOUT, login::log_in(&mut client, engine, id, host)).await?? else {
        return Ok(());
    };

    let connection = Connection::new(login);
    // A command fits its pipe whole, since opensrv parses it again after every partial read.
    let (commands, opensrv_input) = tokio::io::duplex(2 * MAX_COMMAND_BYTES);
    let (opensrv_output, replies) = tokio::io::duplex(BUFFER_BYTES);
    let options = IntermediaryOptions { process_use_statement_on_query: true, ..Default::default() };
    let opensrv =
        AsyncMysqlIntermediary::run_with_options(Handler(&connection), opensrv_input, opensrv_output, &options);
    let gate = Gate {
        client,
        commands: PacketWriter::new(commands),
        relay: Relay::new(replies),
        connection: &connection,
        server_started,
    };
    tokio::select! {
        ended = gate.run() => ended,
        ended = opensrv => ended,
    }
}

struct Gate<'a> {
    client: Client,
    commands: PacketWriter<DuplexStream>,
    relay: Relay,
    connection: &'a Connection,
    server_started: Instant,
}

impl Gate<'_> {
    async fn run(mut self) -> io::Result<()> {
        self.log_in_to_opensrv().await?;
        while let Some(command) = self.client.receive(MAX_COMMAND_BYTES).await? {
            let answer = match command.as_slice() {
                [COM_QUIT, ..] => return Ok(()),
                [COM_QUERY | COM_INIT_DB | COM_STMT_PREPARE, text @ ..] => match std::str::from_utf8(text) {
                    Ok(_) => {
                        self.forward(&command).await?;
                        continue;
                    }
                    Err(error) => not_utf8(error.valid_up_to()),
                },
                [COM_PING, ..] => reply::ok(),
                [COM_RESET_CONNECTION, ..] => {
                    self.connection.session.lock().await.reset();
                    reply::ok()
                }
                &[COM_SET_OPTION, single_statements @ (0 | 1), 0] => {
                    self.connection.multi_statements.store(single_statements == 0, Ordering::Relaxed);
                    reply::eof(false)
                }
                // An empty list costs an interactive client only its completion of column names.
                [COM_FIELD_LIST, ..] => reply::eof(false),
                [COM_STATISTICS, ..] => format!("Uptime: {}", self.server_started.elapsed().as_secs()).into_bytes(),
                // The protocol gives these two no reply, not even an error.
                [COM_STMT_CLOSE | COM_STMT_SEND_LONG_DATA, ..] => continue,
                [COM_STMT_EXECUTE | COM_STMT_RESET | COM_STMT_FETCH, ..] => {
                    reply::error(ErrorKind::ER_UNKNOWN_STMT_HANDLER, NO_PREPARED_STATEMENTS)
                }
                _ => reply::error(ErrorKind::ER_UNKNOWN_COM_ERROR, "Unknown command"),
            };
            self.client.writer.send(&answer).await?;
        }
        let refusal = format!("Got a packet bigger than 'max_allowed_packet' bytes ({MAX_COMMAND_BYTES})");
        self.client.writer.send(&reply::error(ErrorKind::ER_NET_PACKET_TOO_LARGE, &refusal)).await
    }

    /// opensrv expects a login, and takes the format of its replies from it. `CLIENT_SESSION_TRACK`
    /// makes it put a length before the text of an OK, as MySQL does for every client.
    async fn log_in_to_opensrv(&mut self) -> io::Result<()> {
        let capabilities = CapabilityFlags::CLIENT_PROTOCOL_41
            | CapabilityFlags::CLIENT_SECURE_CONNECTION
            | CapabilityFlags::CLIENT_SESSION_TRACK;
        // A packet limit, a character set, a filler, a user and a scramble, all of them blank.
        let blanks = [0; 4 + 1 + 23 + 1 + 1];
        self.relay.discard_message().await?;
        self.commands.open(&[&capabilities.bits().to_le_bytes()[..], &blanks].concat()).await?;
        self.relay.discard_message().await
    }

    /// A client that hangs up ends the connection, and with it the statement.
    async fn forward(&mut self, command: &[u8]) -> io::Result<()> {
        self.commands.open(command).await?;
        tokio::select! {
            relayed = self.relay.pass_reply(self.connection, &mut self.client.writer) => relayed,
            () = self.client.reader.closed() => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }
}

fn not_utf8(offset: usize) -> Vec<u8> {
    let message = format!(
        "The statement is not UTF-8 at byte {offset}; use the character set utf8mb4, and write binary values as x'00ff'"
    );
    reply::error(ErrorKind::ER_INVALID_CHARACTER_STRING, &message)
}
