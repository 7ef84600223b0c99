//! A client's socket, as messages. No wait on it is endless, and no buffer of it grows unchecked.

use std::io::{self, Cursor};
use std::mem;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use opensrv_mysql::ErrorKind;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::packet::{BUFFER_BYTES, HEADER_BYTES, MAX_PACKET_BYTES, Packets};
use super::reply::{Refusal, Result};
use super::tls::{Tls, cipher_name};

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Client {
    stream: Box<dyn Stream>,
    unread: BytesMut,
    pub(super) out: Packets,
    /// How long the client may send nothing of a message that is due.
    pub(super) read_timeout: Duration,
    /// How long it may take nothing of a reply.
    pub(super) write_timeout: Duration,
}

impl Client {
    pub(super) fn new(socket: impl Stream + 'static, patience: Duration) -> Self {
        Self {
            stream: Box::new(socket),
            unread: BytesMut::new(),
            out: Packets::default(),
            read_timeout: patience,
            write_timeout: patience,
        }
    }

    /// Returns the name of the cipher.
    pub(super) async fn start_tls(&mut self, tls: &Tls) -> io::Result<String> {
        let (reader, writer) = tokio::io::split(mem::replace(&mut self.stream, Box::new(tokio::io::empty())));
        // The client's hello may have come in the same read as its request for TLS.
        let reader = AsyncReadExt::chain(Cursor::new(mem::take(&mut self.unread)), reader);
        let stream = tls.acceptor.accept(tokio::io::join(reader, writer)).await?;
        let cipher = cipher_name(stream.get_ref().1);
        self.stream = Box::new(stream);
        Ok(cipher)
    }

    pub(super) async fn wait_for_bytes(&mut self, patience: Duration) -> io::Result<()> {
        if self.unread.is_empty() { timeout(patience, self.fill()).await? } else { Ok(()) }
    }

    /// Reads a message, which the next write answers. One longer than `max_bytes` is `None`, and has
    /// been skipped, because a client does not listen for the refusal until it has sent everything.
    pub(super) async fn receive(&mut self, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let mut message = Vec::new();
        let mut total_bytes = 0_usize;
        loop {
            let expected = self.out.sequence.wrapping_add(1);
            let length = self.header().await?;
            let is_in_order = total_bytes == 0 || self.out.sequence == expected;
            total_bytes = total_bytes.saturating_add(length);
            self.payload(length, (total_bytes <= max_bytes).then_some(&mut message)).await?;
            if !is_in_order {
                return Err(Refusal::new(ErrorKind::ER_NET_PACKETS_OUT_OF_ORDER, "Got packets out of order").into());
            }
            if length < MAX_PACKET_BYTES {
                return Ok((total_bytes <= max_bytes).then_some(message));
            }
        }
    }

    /// Appends one packet to `bytes`, and returns its length.
    pub(super) async fn receive_packet(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let length = self.header().await?;
        self.payload(length, Some(bytes)).await?;
        Ok(length)
    }

    /// Drops the work if the client hangs up first.
    pub(super) async fn while_connected<T>(&mut self, work: impl Future<Output = T>) -> io::Result<T> {
        // Many clients send a last command before they hang up, so the end is found by reading ahead.
        let hung_up = async {
            while self.unread.len() < BUFFER_BYTES {
                self.fill().await?;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            broken = hung_up => broken,
        }
    }

    /// Sends a message, after any that are queued.
    pub(super) async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.out.push(message);
        self.flush().await
    }

    pub(super) async fn flush(&mut self) -> io::Result<()> {
        let mut unsent = self.out.bytes.as_slice();
        while !unsent.is_empty() {
            if timeout(self.write_timeout, self.stream.write_buf(&mut unsent)).await?? == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
        }
        self.out.bytes.clear();
        self.out.bytes.shrink_to(2 * BUFFER_BYTES);
        timeout(self.write_timeout, self.stream.flush()).await?
    }

    async fn header(&mut self) -> io::Result<usize> {
        while self.unread.len() < HEADER_BYTES {
            timeout(self.read_timeout, self.fill()).await??;
        }
        let header = self.unread.get_u32_le();
        self.out.sequence = ((header >> 24) as u8).wrapping_add(1);
        Ok(header as usize & MAX_PACKET_BYTES)
    }

    /// Grows `kept` as bytes arrive, so that a header alone reserves no memory.
    async fn payload(&mut self, mut length: usize, mut kept: Option<&mut Vec<u8>>) -> io::Result<()> {
        while length > 0 {
            self.wait_for_bytes(self.read_timeout).await?;
            let taken = length.min(self.unread.len());
            if let Some(kept) = &mut kept {
                kept.extend_from_slice(&self.unread[..taken]);
            }
            self.unread.advance(taken);
            length -= taken;
        }
        Ok(())
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.unread.reserve(BUFFER_BYTES);
        match self.stream.read_buf(&mut self.unread).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }
}
