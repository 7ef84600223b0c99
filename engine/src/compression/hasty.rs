//! Zstandard that looks for few matches and still codes the remaining bytes by their frequency.
//!
//! In columns most of the saving comes from that coding, and most of the time goes to the search. The
//! negative levels shorten the search but also turn the coding off, and the safe wrapper cannot turn it on again.

use std::io;
use std::ptr::NonNull;

use zstd::zstd_safe::zstd_sys::{
    ZSTD_CCtx, ZSTD_CCtx_setParameter, ZSTD_cParameter, ZSTD_compress2, ZSTD_createCCtx, ZSTD_freeCCtx, ZSTD_isError,
};
use zstd::zstd_safe::{compress_bound, get_error_name};

/// Against level 1, about 1.7 times as fast for a tenth more bytes.
const LEVEL: i32 = -12;
const LITERAL_COMPRESSION_MODE: ZSTD_cParameter = ZSTD_cParameter::ZSTD_c_experimentalParam5;
const ENABLED: i32 = 1;

pub(super) struct HastyZstd(NonNull<ZSTD_CCtx>);

// SAFETY: a context belongs to no thread, and only `&mut self` reaches it.
unsafe impl Send for HastyZstd {}
// SAFETY: the same.
unsafe impl Sync for HastyZstd {}

impl HastyZstd {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes nothing, and returns a context or null.
        let context = Self(NonNull::new(unsafe { ZSTD_createCCtx() }).ok_or(io::ErrorKind::OutOfMemory)?);
        for (parameter, value) in
            [(ZSTD_cParameter::ZSTD_c_compressionLevel, LEVEL), (LITERAL_COMPRESSION_MODE, ENABLED)]
        {
            // SAFETY: the context is alive, and the library checks both numbers.
            checked(unsafe { ZSTD_CCtx_setParameter(context.0.as_ptr(), parameter, value) })?;
        }
        Ok(context)
    }

    /// Adds one standard frame to `out`.
    pub fn append(&mut self, block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        out.reserve(compress_bound(block.len()));
        let room = out.spare_capacity_mut();
        // SAFETY: each pointer comes with the length of its slice, and the library says how many bytes it has filled.
        unsafe {
            let (context, source) = (self.0.as_ptr(), block.as_ptr().cast());
            let used = checked(ZSTD_compress2(context, room.as_mut_ptr().cast(), room.len(), source, block.len()))?;
            out.set_len(out.len() + used);
        }
        Ok(())
    }
}

impl Drop for HastyZstd {
    fn drop(&mut self) {
        // SAFETY: the context is alive, and nothing uses it after this.
        unsafe { ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}

fn checked(code: usize) -> io::Result<usize> {
    // SAFETY: the call only compares a number.
    if unsafe { ZSTD_isError(code) } == 0 { Ok(code) } else { Err(io::Error::other(get_error_name(code))) }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn frames_are_standard_and_text_without_matches_shrinks() {
        let (mut random, mut zstd) = (StdRng::seed_from_u64(5), HastyZstd::new().unwrap());
        for length in [0, 1, 300, 70_000, 300_000] {
            let block: Vec<u8> = (0..length).map(|_| random.random_range(b'a'..=b'p')).collect();
            let mut out = b"before".to_vec();
            zstd.append(&block, &mut out).unwrap();
            assert_eq!(zstd::decode_all(out.strip_prefix(b"before").unwrap()).unwrap(), block);
            assert!(out.len() < 100 + length * 6 / 10, "{length}");
        }
    }
}
