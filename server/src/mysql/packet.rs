//! Framing. A message travels as packets, each behind a three-byte length and a sequence number.
//! A packet of the greatest length means that the message goes on.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

pub(super) const MAX_PACKET_BYTES: usize = opensrv_mysql::U24_MAX;
pub(super) const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct PacketReader<R> {
    stream: BufReader<R>,
    sequence: u8,
}

impl<R: AsyncRead + Unpin> PacketReader<R> {
    pub(super) fn new(stream: R) -> Self {
        Self { stream: BufReader::with_capacity(BUFFER_BYTES, stream), sequence: 0 }
    }

    /// Reads a message. One longer than `max_bytes` is `None`, and has been skipped, because a
    /// client does not listen for the refusal until it has sent everything.
    pub(super) async fn message(&mut self, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut message = Vec::new();
        let mut total_bytes = 0_usize;
        loop {
            let length = self.header().await?;
            total_bytes = total_bytes.saturating_add(length);
            if total_bytes <= max_bytes {
                self.payload(length, &mut message).await?;
            } else {
                tokio::io::copy_buf(&mut (&mut self.stream).take(length as u64), &mut tokio::io::sink()).await?;
            }
            if length < MAX_PACKET_BYTES {
                return Ok((total_bytes <= max_bytes).then_some(message));
            }
        }
    }

    /// Appends one packet to `message`, and says whether it had the greatest length.
    pub(super) async fn append_packet(&mut self, message: &mut Vec<u8>) -> io::Result<bool> {
        let length = self.header().await?;
        self.payload(length, message).await?;
        Ok(length == MAX_PACKET_BYTES)
    }

    /// Completes when the peer hangs up. It consumes nothing.
    pub(super) async fn closed(&mut self) {
        if self.stream.fill_buf().await.is_ok_and(|unread| !unread.is_empty()) {
            std::future::pending().await
        }
    }

    async fn header(&mut self) -> io::Result<usize> {
        let header = self.stream.read_u32_le().await?;
        self.sequence = (header >> 24) as u8;
        Ok(header as usize & MAX_PACKET_BYTES)
    }

    /// Grows `message` as bytes arrive, so that a header alone reserves no memory.
    async fn payload(&mut self, mut length: usize, message: &mut Vec<u8>) -> io::Result<()> {
        while length > 0 {
            let unread = self.stream.fill_buf().await?;
            if unread.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let taken = length.min(unread.len());
            message.extend_from_slice(&unread[..taken]);
            self.stream.consume(taken);
            length -= taken;
        }
        Ok(())
    }
}

/// Numbers and buffers outgoing packets.
pub(super) struct PacketWriter<W> {
    stream: W,
    buffer: Vec<u8>,
    sequence: u8,
}

impl<W: AsyncWrite + Unpin> PacketWriter<W> {
    pub(super) fn new(stream: W) -> Self {
        Self { stream, buffer: Vec::new(), sequence: 0 }
    }

    /// Makes what is written next an answer to the packet that `reader` read last.
    pub(super) fn answer<R>(&mut self, reader: &PacketReader<R>) {
        self.sequence = reader.sequence.wrapping_add(1);
    }

    /// Sends a message that opens an exchange.
    pub(super) async fn open(&mut self, message: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(message).await
    }

    /// Queues a message, and flushes only when the buffer is full.
    pub(super) async fn write(&mut self, mut message: &[u8]) -> io::Result<()> {
        loop {
            let (packet, rest) = message.split_at(message.len().min(MAX_PACKET_BYTES));
            self.buffer.extend((packet.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes());
            self.buffer.extend_from_slice(packet);
            self.sequence = self.sequence.wrapping_add(1);
            if self.buffer.len() >= BUFFER_BYTES {
                self.flush().await?;
            }
            if packet.len() < MAX_PACKET_BYTES {
                return Ok(());
            }
            message = rest;
        }
    }

    /// Sends a message, after any that are queued.
    pub(super) async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.write(message).await?;
        self.flush().await
    }

    pub(super) async fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.buffer).await?;
        self.buffer.clear();
        self.buffer.shrink_to(2 * BUFFER_BYTES);
        Ok(())
    }
}

/// The unread fields of a message. A read past its end is `None`.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    pub(super) fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A little-endian integer of at most eight bytes.
    pub(super) fn integer(&mut self, width: usize) -> Option<u64> {
        Some(self.bytes(width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// A length-encoded integer. The NULL marker reads as zero, as no bytes follow it.
    pub(super) fn length(&mut self) -> Option<u64> {
        match self.integer(1)? {
            0xfb => Some(0),
            0xfc => self.integer(2),
            0xfd => self.integer(3),
            0xfe => self.integer(8),
            small => Some(small),
        }
    }

    pub(super) fn length_prefixed(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.bytes(length.try_into().ok()?)
    }

    pub(super) fn nul_terminated(&mut self) -> Option<&'a [u8]> {
        let text = self.bytes(self.0.iter().position(|&byte| byte == 0)?)?;
        self.bytes(1)?;
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn framed(messages: &[&[u8]]) -> Vec<u8> {
        let mut writer = PacketWriter::new(Vec::new());
        for message in messages {
            writer.send(message).await.unwrap();
        }
        writer.stream
    }

    #[tokio::test]
    async fn messages_survive_framing_at_every_boundary() {
        for length in [0, 1, MAX_PACKET_BYTES - 1, MAX_PACKET_BYTES, MAX_PACKET_BYTES + 1] {
            let message = vec![7; length];
            let bytes = framed(&[&message, b"next"]).await;
            let mut reader = PacketReader::new(bytes.as_slice());
            assert!(reader.message(length).await.unwrap() == Some(message), "{length} bytes");
            assert_eq!(reader.message(4).await.unwrap().unwrap(), b"next");
        }
    }

    #[tokio::test]
    async fn an_oversized_message_is_skipped_whole() {
        let bytes = framed(&[b"too long", b"ok"]).await;
        let mut reader = PacketReader::new(bytes.as_slice());
        assert_eq!(reader.message(7).await.unwrap(), None);
        assert_eq!(reader.message(7).await.unwrap().unwrap(), b"ok");
    }
}
