//! Framing. A message travels as packets, each behind a three-byte length and a sequence number.
//! A packet of the greatest length means that the message goes on.

pub(super) const HEADER_BYTES: usize = 4;
pub(super) const MAX_PACKET_BYTES: usize = opensrv_mysql::U24_MAX;
pub(super) const BUFFER_BYTES: usize = 64 << 10;

/// Numbered packets that wait to be sent.
#[derive(Default)]
pub(super) struct Packets {
    pub(super) bytes: Vec<u8>,
    /// The number of the next packet, in either direction.
    pub(super) sequence: u8,
}

impl Packets {
    /// The message's last packet is short, or even empty.
    pub(super) fn push(&mut self, message: &[u8]) {
        let mut packets = message.chunks_exact(MAX_PACKET_BYTES);
        packets.by_ref().for_each(|packet| self.push_packet(packet));
        self.push_packet(packets.remainder());
    }

    #[inline]
    pub(super) fn push_packet(&mut self, packet: &[u8]) {
        self.bytes.extend_from_slice(&(packet.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes());
        self.bytes.extend_from_slice(packet);
        self.sequence = self.sequence.wrapping_add(1);
    }
}

/// Appends a length-encoded string.
pub(super) fn put_length_prefixed(out: &mut Vec<u8>, value: &[u8]) {
    let (marker, width) = match value.len() {
        0..0xfb => (None, 1),
        0xfb..0x1_0000 => (Some(0xfc), 2),
        0x1_0000..0x100_0000 => (Some(0xfd), 3),
        _ => (Some(0xfe), 8),
    };
    out.extend(marker);
    out.extend_from_slice(&(value.len() as u64).to_le_bytes()[..width]);
    out.extend_from_slice(value);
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

    /// A length-encoded integer.
    pub(super) fn length(&mut self) -> Option<u64> {
        match self.integer(1)? {
            0xfb | 0xff => None,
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
