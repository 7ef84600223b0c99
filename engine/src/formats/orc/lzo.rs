//! LZO1X blocks: literal runs and back-references, each reference followed by up to three literals.

/// The distance, before its bias is added, that marks the end of a block.
const END_DISTANCE: usize = 0;
const FAR_BIAS: usize = 16 << 10;
/// The count of literals that stands for "four or more".
const MANY: usize = 4;

/// How many bytes were written, or `None` if the block is damaged or `out` is too small.
pub(super) fn decompress(block: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut state = Decoder { block, out, written: 0 };
    // How the next small opcode is read depends on how many literals came just before it.
    let mut literals = 0;
    if let Some(count @ 1..) = usize::from(*block.first()?).checked_sub(17) {
        state.byte()?;
        state.copy_literals(count)?;
        literals = count.min(MANY);
    }
    loop {
        let opcode = state.byte()?;
        let (length, distance, trailing) = match opcode {
            0..16 if literals == 0 => {
                let count = state.length(opcode, 15)? + 3;
                state.copy_literals(count)?;
                literals = MANY;
                continue;
            }
            0..16 => {
                let (length, bias) = if literals == MANY { (3, 2049) } else { (2, 1) };
                (length, (state.byte()? << 2) + (opcode >> 2) + bias, opcode)
            }
            16..32 => {
                let length = state.length(opcode, 7)? + 2;
                let word = state.word()?;
                match ((opcode & 8) << 11) + (word >> 2) {
                    END_DISTANCE => return state.block.is_empty().then_some(state.written),
                    distance => (length, distance + FAR_BIAS, word),
                }
            }
            32..64 => {
                let length = state.length(opcode, 31)? + 2;
                let word = state.word()?;
                (length, (word >> 2) + 1, word)
            }
            _ => ((opcode >> 5) + 1, (state.byte()? << 3) + (opcode >> 2 & 7) + 1, opcode),
        };
        state.copy_match(length, distance)?;
        literals = trailing & 3;
        state.copy_literals(literals)?;
    }
}

struct Decoder<'a> {
    block: &'a [u8],
    out: &'a mut [u8],
    written: usize,
}

impl Decoder<'_> {
    fn byte(&mut self) -> Option<usize> {
        self.block.split_off_first().map(|&byte| byte.into())
    }

    fn word(&mut self) -> Option<usize> {
        Some(self.byte()? | self.byte()? << 8)
    }

    /// The opcode's bits under `mask`. If they are zero, the length goes on in the following bytes.
    fn length(&mut self, opcode: usize, mask: usize) -> Option<usize> {
        if opcode & mask != 0 {
            return Some(opcode & mask);
        }
        let zeros = self.block.iter().position(|&byte| byte != 0)?;
        self.block = &self.block[zeros..];
        Some(mask + zeros * 255 + self.byte()?)
    }

    fn copy_literals(&mut self, count: usize) -> Option<()> {
        self.out.get_mut(self.written..self.written + count)?.copy_from_slice(self.block.split_off(..count)?);
        self.written += count;
        Some(())
    }

    fn copy_match(&mut self, length: usize, distance: usize) -> Option<()> {
        let span = self.out.get_mut(self.written.checked_sub(distance)?..self.written + length)?;
        // Byte by byte, since a match may overlap what it writes.
        for at in 0..length {
            span[at + distance] = span[at];
        }
        self.written += length;
        Some(())
    }
}
