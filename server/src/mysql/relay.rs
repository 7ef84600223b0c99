//! Passes opensrv's replies to the client, with true column definitions, status and warning counts.

use std::io;

use tokio::io::{AsyncWrite, DuplexStream};

use super::handler::{Connection, Corrections};
use super::packet::{Fields, PacketReader, PacketWriter};
use super::reply::{self, EOF_MARKER, ERROR_MARKER, OK_MARKER};

pub(super) struct Relay {
    replies: PacketReader<DuplexStream>,
    message: Vec<u8>,
}

impl Relay {
    pub(super) fn new(replies: DuplexStream) -> Self {
        Self { replies: PacketReader::new(replies), message: Vec::new() }
    }

    pub(super) async fn discard_message(&mut self) -> io::Result<()> {
        self.read_message().await
    }

    /// Relays every result of one command.
    pub(super) async fn pass_reply<W: AsyncWrite + Unpin>(
        &mut self,
        connection: &Connection,
        client: &mut PacketWriter<W>,
    ) -> io::Result<()> {
        loop {
            self.read_message().await?;
            let corrections = connection.corrections.lock().pop_front().unwrap_or_default();
            match self.message.first() {
                Some(&ERROR_MARKER) => {}
                Some(&OK_MARKER) => correct_ok(&mut self.message, &corrections).ok_or(io::ErrorKind::InvalidData)?,
                _ => self.pass_rows(&corrections, client).await?,
            }
            client.write(&self.message).await?;
            if !corrections.more_results || self.message.first() == Some(&ERROR_MARKER) {
                self.message = Vec::new();
                return client.flush().await;
            }
        }
    }

    /// Starts with the column count in `message`, and leaves there the EOF or error that ends the rows.
    async fn pass_rows<W: AsyncWrite + Unpin>(
        &mut self,
        corrections: &Corrections,
        client: &mut PacketWriter<W>,
    ) -> io::Result<()> {
        let column_count = Fields(&self.message).length().ok_or(io::ErrorKind::InvalidData)? as usize;
        client.write(&self.message).await?;
        for index in 0..column_count {
            self.read_message().await?;
            client.write(corrections.column_definitions.get(index).unwrap_or(&self.message)).await?;
        }
        let eof = reply::eof(corrections.more_results);
        self.discard_message().await?;
        client.write(&eof).await?;
        loop {
            // opensrv omits the empty packet after a row that exactly fills its last one.
            self.message.clear();
            while self.replies.append_packet(&mut self.message).await? && !is_whole_row(&self.message, column_count) {}
            match self.message.first() {
                Some(&ERROR_MARKER) => return Ok(()),
                // A row begins with the same byte if its first value is 16 MiB or more.
                Some(&EOF_MARKER) if self.message.len() == eof.len() => {
                    self.message = eof;
                    return Ok(());
                }
                _ => client.write(&self.message).await?,
            }
        }
    }

    async fn read_message(&mut self) -> io::Result<()> {
        self.message.clear();
        while self.replies.append_packet(&mut self.message).await? {}
        Ok(())
    }
}

fn is_whole_row(row: &[u8], column_count: usize) -> bool {
    let mut values = Fields(row);
    (0..column_count).all(|_| values.length_prefixed().is_some())
}

fn correct_ok(ok: &mut [u8], corrections: &Corrections) -> Option<()> {
    let mut fields = Fields(ok);
    let (_marker, _affected_rows, _last_insert_id) = (fields.bytes(1)?, fields.length()?, fields.length()?);
    let status_at = ok.len() - fields.0.len();
    let status_and_warnings = [reply::status(corrections.more_results), corrections.warnings.to_le_bytes()];
    ok.get_mut(status_at..status_at + 4)?.copy_from_slice(status_and_warnings.as_flattened());
    Some(())
}
