//! Corrects opensrv's replies on their way to the client, and numbers their packets.
//!
//! Before opensrv writes any message but a row, a correction is queued for it. So the relay never has
//! to guess what a message is, which the bytes of a long row would not always show.

use std::collections::VecDeque;
use std::{io, mem};

use super::local_file::{FILE_REQUEST_MARKER, Upload};
use super::packet::{Fields, MAX_PACKET_BYTES, Packets};
use super::reply::{Refusal, Status};

/// Why opensrv cannot go on without the gate.
pub(super) enum Pause {
    WantsCommand,
    BufferIsFull,
    WantsFile(Upload),
}

#[derive(Default)]
pub(super) struct Relay {
    pub(super) out: Packets,
    pub(super) pause: Option<Pause>,
    corrections: VecDeque<Correction>,
    is_within_message: bool,
}

enum Correction {
    Keep,
    Drop,
    /// opensrv gives every column the same length, character set and decimals, and no origin.
    Definition(Vec<u8>),
    /// It reports no autocommit and no warnings, and forgets that more results follow an OK.
    Ok(Status),
    Eof(Status),
    /// Its table of error codes is closed.
    ErrorHead(Vec<u8>),
}

impl Relay {
    pub(super) fn expect_ok(&mut self, status: Status) {
        self.corrections.push_back(Correction::Ok(status));
    }

    /// For an OK that is written only to push out the result before it.
    pub(super) fn expect_filler(&mut self) {
        self.corrections.push_back(Correction::Drop);
    }

    pub(super) fn expect_error(&mut self, refusal: &Refusal) {
        self.corrections.push_back(Correction::ErrorHead(refusal.head.clone()));
    }

    /// A message that counts the definitions, then each list that has any, with an EOF after it.
    pub(super) fn expect_definitions(&mut self, lists: impl IntoIterator<Item = Vec<Vec<u8>>>, status: Status) {
        self.corrections.push_back(Correction::Keep);
        for list in lists.into_iter().filter(|list| !list.is_empty()) {
            self.corrections.extend(list.into_iter().map(Correction::Definition));
            self.expect_eof(status);
        }
    }

    pub(super) fn expect_eof(&mut self, status: Status) {
        self.corrections.push_back(Correction::Eof(status));
    }

    /// opensrv knows nothing of this exchange.
    pub(super) fn ask_for_file(&mut self, name: &str, upload: Upload) {
        self.out.push(&[&[FILE_REQUEST_MARKER], name.as_bytes()].concat());
        self.pause = Some(Pause::WantsFile(upload));
    }

    /// opensrv omits the empty packet after a message that exactly fills its last one.
    #[inline]
    pub(super) fn end_message(&mut self) {
        if mem::take(&mut self.is_within_message) {
            self.out.push_packet(&[]);
        }
    }

    #[inline]
    pub(super) fn pass(&mut self, packet: &[u8]) -> io::Result<()> {
        let goes_on = mem::replace(&mut self.is_within_message, packet.len() == MAX_PACKET_BYTES);
        match if goes_on { None } else { self.corrections.pop_front() } {
            None => self.out.push_packet(packet),
            Some(correction) => self.pass_corrected(packet, correction).ok_or(io::ErrorKind::InvalidData)?,
        }
        Ok(())
    }

    fn pass_corrected(&mut self, packet: &[u8], correction: Correction) -> Option<()> {
        match correction {
            Correction::Keep => self.out.push_packet(packet),
            Correction::Drop => {}
            Correction::Definition(definition) => self.out.push(&definition),
            Correction::Eof(status) => self.out.push(&status.eof()),
            Correction::ErrorHead(head) => self.pass_overwritten(packet, 0, &head)?,
            Correction::Ok(status) => {
                let mut fields = Fields(packet);
                let (_marker, _affected_rows, _last_insert_id) = (fields.bytes(1)?, fields.length()?, fields.length()?);
                let truth = [status.flags(), status.warnings.to_le_bytes()];
                self.pass_overwritten(packet, packet.len() - fields.0.len(), truth.as_flattened())?;
            }
        }
        Some(())
    }

    fn pass_overwritten(&mut self, packet: &[u8], offset: usize, truth: &[u8]) -> Option<()> {
        self.out.push_packet(packet);
        let start = self.out.bytes.len() - packet.len() + offset;
        self.out.bytes.get_mut(start..start + truth.len())?.copy_from_slice(truth);
        Some(())
    }
}
