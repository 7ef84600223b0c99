//! `LOAD DATA LOCAL INFILE`. The server names a file, and the client sends it and then an empty message.

use std::io;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::{mpsc, oneshot};

use super::client::Client;
use super::packet::MAX_PACKET_BYTES;

pub(super) const FILE_REQUEST_MARKER: u8 = 0xfb;
/// Clients send a few kilobytes at a time, too little to hand to another thread.
const CHUNK_BYTES: usize = 256 << 10;

/// `None` follows the last chunk, so that a file cut short is never taken for a whole one.
type Chunk = Option<Bytes>;

type Body = BoxStream<'static, io::Result<Bytes>>;

/// The gate's end of a file's way to its load.
pub(super) struct Upload {
    load: mpsc::Sender<Chunk>,
    _until_dropped: oneshot::Sender<()>,
}

impl Upload {
    /// Also gives the load's end, and a future that is ready once the upload is over.
    pub(super) fn open() -> (Self, Body, impl Future<Output: Send> + Send) {
        let ((load, chunks), (_until_dropped, is_over)) = (mpsc::channel(1), oneshot::channel());
        (Self { load, _until_dropped }, body(chunks), is_over)
    }

    /// Discards what the load no longer takes.
    pub(super) async fn receive_from(&self, client: &mut Client) -> io::Result<()> {
        let (mut chunk, mut last_length) = (Vec::new(), 0);
        loop {
            let length = client.receive_packet(&mut chunk).await?;
            let has_ended = length == 0 && last_length < MAX_PACKET_BYTES;
            if chunk.len() >= CHUNK_BYTES || (has_ended && !chunk.is_empty()) {
                _ = self.load.send(Some(std::mem::take(&mut chunk).into())).await;
            }
            if has_ended {
                _ = self.load.send(None).await;
                return Ok(());
            }
            last_length = length;
        }
    }
}

fn body(mut chunks: mpsc::Receiver<Chunk>) -> Body {
    let cut_short = || io::Error::new(io::ErrorKind::UnexpectedEof, "the client left before the end of its file");
    let next = move |context: &mut std::task::Context| {
        chunks.poll_recv(context).map(|received| received.ok_or_else(cut_short).transpose())
    };
    stream::poll_fn(next).fuse().boxed()
}
