//! Runs opensrv as a coroutine of the gate.
//!
//! opensrv reads from and writes to memory. When it wants a command, or has filled the buffer, it
//! leaves a [`Pause`] and is pending until the gate polls it again. Nothing is woken, so a command
//! and its reply cost no trip through the scheduler.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::BoxFuture;
use opensrv_mysql::{AsyncMysqlIntermediary, CapabilityFlags, IntermediaryOptions};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::handler::{Connection, Handler};
use super::packet::{BUFFER_BYTES, Packets};
use super::relay::Pause;

static OPTIONS: IntermediaryOptions =
    IntermediaryOptions { process_use_statement_on_query: true, reject_connection_on_dbname_absence: false };

pub(super) struct Intermediary {
    running: BoxFuture<'static, io::Result<()>>,
    command: Arc<Mutex<Bytes>>,
    connection: Arc<Connection>,
}

impl Intermediary {
    /// opensrv expects a login, and takes the format of its replies from it. `CLIENT_SESSION_TRACK`
    /// makes it put a length before the text of an OK, as MySQL does for every client.
    pub(super) async fn start(connection: Arc<Connection>) -> io::Result<Self> {
        let command = Arc::<Mutex<Bytes>>::default();
        let input = Input { command: command.clone(), connection: connection.clone() };
        let (handler, output) = (Handler(connection.clone()), Output(connection.clone()));
        let running = Box::pin(AsyncMysqlIntermediary::run_with_options(handler, input, output, &OPTIONS));
        let mut started = Self { running, command, connection };

        let capabilities = CapabilityFlags::CLIENT_PROTOCOL_41
            | CapabilityFlags::CLIENT_SECURE_CONNECTION
            | CapabilityFlags::CLIENT_SESSION_TRACK;
        // A packet limit, a character set, a filler, a user and a scramble, all of them blank.
        let blanks = [0; 4 + 1 + 23 + 1 + 1];
        started.give(&[&capabilities.bits().to_le_bytes()[..], &blanks].concat());
        started.resume().await?;
        // The client has had the gate's greeting and OK.
        started.swap_output(&mut Packets::default());
        Ok(started)
    }

    /// Only one at a time, so that no read of opensrv's holds two.
    pub(super) fn give(&mut self, command: &[u8]) {
        let mut packets = Packets::default();
        packets.push(command);
        *self.command.lock() = packets.bytes.into();
    }

    /// Lends opensrv the client's buffer, or takes it back.
    pub(super) fn swap_output(&mut self, out: &mut Packets) {
        mem::swap(&mut self.connection.relay.lock().out, out);
    }

    /// An error is opensrv's end.
    pub(super) async fn resume(&mut self) -> io::Result<Pause> {
        poll_fn(|context| match self.running.as_mut().poll(context) {
            Poll::Ready(ended) => Poll::Ready(ended.and(Err(io::ErrorKind::UnexpectedEof.into()))),
            Poll::Pending => self.connection.relay.lock().pause.take().map_or(Poll::Pending, Poll::Ready).map(Ok),
        })
        .await
    }
}

struct Input {
    command: Arc<Mutex<Bytes>>,
    connection: Arc<Connection>,
}

impl AsyncRead for Input {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut command = self.command.lock();
        let length = command.len().min(buffer.remaining());
        if length == 0 {
            self.connection.relay.lock().pause = Some(Pause::WantsCommand);
            return Poll::Pending;
        }
        buffer.put_slice(&command.split_to(length));
        Poll::Ready(Ok(()))
    }
}

pub(super) struct Output(Arc<Connection>);

impl AsyncWrite for Output {
    #[inline]
    fn poll_write_vectored(self: Pin<&mut Self>, _: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let [header, packet] = parts else {
            return Poll::Ready(Err(io::Error::other("opensrv wrote something other than a whole packet")));
        };
        let mut relay = self.0.relay.lock();
        if relay.out.bytes.len() >= BUFFER_BYTES {
            relay.pause = Some(Pause::BufferIsFull);
            return Poll::Pending;
        }
        Poll::Ready(relay.pass(packet).map(|()| header.len() + packet.len()))
    }

    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.relay.lock().end_message();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
