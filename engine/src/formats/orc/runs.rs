//! Run-length encoded bytes, and the bits that are packed into them.

use arrow::buffer::{BooleanBuffer, Buffer};

use super::input::Input;
use crate::error::Result;

pub(super) struct ByteRuns {
    input: Input,
    /// Decoded and not yet handed out.
    pending: Vec<u8>,
}

impl ByteRuns {
    pub fn new(input: Input) -> Self {
        Self { input, pending: Vec::new() }
    }

    pub fn next(&mut self, count: usize) -> Result<Vec<u8>> {
        self.peek(count)?;
        Ok(self.pending.drain(..count).collect())
    }

    fn peek(&mut self, count: usize) -> Result<&[u8]> {
        while self.pending.len() < count {
            let window = self.input.window()?;
            let used = match usize::from(window[0]) {
                repeats @ ..128 => {
                    self.pending.resize(self.pending.len() + repeats + 3, window[1]);
                    2
                }
                header => {
                    let literals = 256 - header;
                    self.pending.extend_from_slice(&window[1..=literals]);
                    1 + literals
                }
            };
            self.input.consume(used)?;
        }
        Ok(&self.pending[..count])
    }
}

pub(super) struct Bits {
    bytes: ByteRuns,
    /// How many bits of the next byte have been handed out.
    offset: usize,
}

impl Bits {
    pub fn new(input: Input) -> Self {
        Self { bytes: ByteRuns::new(input), offset: 0 }
    }

    pub fn next(&mut self, count: usize) -> Result<BooleanBuffer> {
        let end = self.offset + count;
        // ORC starts from a byte's highest bit, and Arrow from its lowest.
        let bytes: Vec<u8> = self.bytes.peek(end.div_ceil(8))?.iter().map(|byte| byte.reverse_bits()).collect();
        let bits = BooleanBuffer::new(Buffer::from_vec(bytes), self.offset, count);
        self.bytes.pending.drain(..end / 8);
        self.offset = end % 8;
        Ok(bits)
    }
}
