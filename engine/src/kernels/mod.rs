//! The innermost loops of loads and scans.
//!
//! The binary is built for the oldest processor of its kind, so wider instructions are chosen at run
//! time. Every kernel also has a plain form, which other processors run and the tests compare with.

pub(crate) mod fragments;
pub(crate) mod letter_case;
pub(crate) mod masks;
pub(crate) mod presence;
pub(crate) mod radix;
pub(crate) mod select;
pub(crate) mod unpack;
pub(crate) mod views;

/// Runs `work` compiled for the widest vectors that this processor has. Only code that is inlined
/// into it gains, so the closure and the loops that it calls must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if has_avx512() {
            // SAFETY: the processor has each feature that the function enables.
            return unsafe { with_avx512(work) };
        }
        if has_avx2() {
            // SAFETY: the same.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// With the instructions for bits that came at the same time.
#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx512() -> bool {
    has_avx2()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
}

/// Asks for a byte to be brought into cache.
#[inline(always)]
pub(crate) fn prefetch(byte: &u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it changes nothing that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(byte).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = byte;
}
