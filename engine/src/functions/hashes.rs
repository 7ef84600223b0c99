//! Digests, checksums and random identifiers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, Decimal256Array};
use arrow::datatypes::i256;
use datafusion::functions::string;
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash3_64;
use wharf_catalog::ColumnType::{BigInt, Int, LargeInt, String as Text};

use super::builtin::{Builtin, MANY};
use super::call::{Call, integer_array, integer_in};
use super::entry::Entry;
use crate::error::Result;
use crate::values::arrow_type;

/// The seed that StarRocks and Doris use.
const MURMUR_SEED: u32 = 104_729;

pub(super) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("md5", 1..=1, Text, hex_digests::<Md5>).doc("s", "MD5 in hex digits", "md5('abc')"),
        Builtin::new("md5sum", 1..=MANY, Text, md5sum).doc(
            "s, ...",
            "MD5 of the arguments joined, without NULLs",
            "md5sum('a', NULL, 'bc')",
        ),
        Builtin::new("sha1", 1..=1, Text, hex_digests::<Sha1>).alias("sha").doc(
            "s",
            "SHA-1 in hex digits",
            "left(sha1('abc'), 16)",
        ),
        Builtin::new("sha2", 2..=2, Text, sha2).doc(
            "s, bits",
            "SHA-2 of 224, 256, 384 or 512 bits. 0 means 256",
            "left(sha2('abc', 256), 16)",
        ),
        Builtin::new("crc32", 1..=1, BigInt, crc32).doc("s", "CRC-32", "crc32('abc')"),
        Builtin::new("murmur_hash3_32", 1..=MANY, Int, murmur).doc(
            "s, ...",
            "StarRocks' 32-bit MurmurHash3",
            "murmur_hash3_32('hello', 'world')",
        ),
        Builtin::new("xx_hash3_64", 1..=MANY, BigInt, xx_hash).doc(
            "s, ...",
            "64-bit XXH3",
            "xx_hash3_64('hello', 'world')",
        ),
        Entry::scalar(string::uuid()).doc("", "A random UUID for each row", "length(uuid())"),
        Builtin::new("uuid_numeric", 0..=0, LargeInt, uuid_numeric).volatile().doc(
            "",
            "A random LARGEINT for each row",
            "uuid_numeric() = uuid_numeric()",
        ),
    ]
}

fn bytes_in(bytes: &BinaryViewArray, row: usize) -> Option<&[u8]> {
    bytes.is_valid(row).then(|| bytes.value(row))
}

fn all_bytes(call: &Call) -> Result<Vec<BinaryViewArray>> {
    (0..call.args.len()).map(|index| call.bytes(index)).collect()
}

fn hex_digest<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

fn hex_digests<D: Digest>(call: &Call) -> Result<ArrayRef> {
    let bytes = call.bytes(0)?;
    call.build_parts(|row| bytes_in(&bytes, row).map(hex_digest::<D>))
}

fn md5sum(call: &Call) -> Result<ArrayRef> {
    let parts = all_bytes(call)?;
    call.build_parts(|row| {
        let digest = parts.iter().filter_map(|part| bytes_in(part, row)).fold(Md5::new(), Md5::chain_update);
        Some(hex::encode(digest.finalize()))
    })
}

fn sha2(call: &Call) -> Result<ArrayRef> {
    let (bytes, bits) = (call.bytes(0)?, call.integers(1)?);
    call.build_parts(|row| {
        let digest = match integer_in(&bits, row)? {
            224 => hex_digest::<Sha224>,
            0 | 256 => hex_digest::<Sha256>,
            384 => hex_digest::<Sha384>,
            512 => hex_digest::<Sha512>,
            _ => return None,
        };
        bytes_in(&bytes, row).map(digest)
    })
}

fn crc32(call: &Call) -> Result<ArrayRef> {
    Ok(integer_array(call.bytes(0)?.iter().map(|bytes| Some(crc32fast::hash(bytes?).into()))))
}

/// The hash of each argument seeds that of the next.
fn chained(call: &Call, seed: i64, hash: fn(i64, &[u8]) -> Option<i64>) -> Result<ArrayRef> {
    let parts = all_bytes(call)?;
    Ok(integer_array(
        (0..call.rows).map(|row| parts.iter().try_fold(seed, |seed, part| hash(seed, bytes_in(part, row)?))),
    ))
}

fn murmur(call: &Call) -> Result<ArrayRef> {
    chained(call, MURMUR_SEED.into(), |seed, mut bytes| {
        Some(murmur3::murmur3_32(&mut bytes, seed as u32).ok()?.cast_signed().into())
    })
}

fn xx_hash(call: &Call) -> Result<ArrayRef> {
    chained(call, 0, |seed, bytes| Some(XxHash3_64::oneshot_with_seed(seed.cast_unsigned(), bytes).cast_signed()))
}

fn uuid_numeric(call: &Call) -> Result<ArrayRef> {
    let random = Decimal256Array::from_iter_values((0..call.rows).map(|_| i256::from_i128(rand::random())));
    Ok(Arc::new(random.with_data_type(arrow_type(&LargeInt))))
}
