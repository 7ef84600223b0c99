//! The parts of a record that are bytes. In JSON they are Base64.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::error::ArrowError;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roaring::RoaringBitmap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What the widest Arrow value needs, so that decoding copies nothing.
const ALIGNMENT: usize = 16;

/// The rows of a small commit, which are kept in the catalog as an Arrow IPC stream and its CRC-32.
#[derive(Clone, Debug, PartialEq)]
pub struct InlineRows {
    encoded: Buffer,
    /// Points into `encoded`.
    batch: Arc<RecordBatch>,
}

impl InlineRows {
    pub fn new(batch: &RecordBatch) -> Result<Self, ArrowError> {
        let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
        let mut writer = StreamWriter::try_new_with_options(Vec::with_capacity(4096), batch.schema_ref(), options)?;
        writer.write(batch)?;
        Self::decode(&writer.into_inner()?)
    }

    pub fn batch(&self) -> &RecordBatch {
        &self.batch
    }

    pub fn bytes(&self) -> u64 {
        self.encoded.len() as u64
    }

    fn decode(encoded: &[u8]) -> Result<Self, ArrowError> {
        let encoded = Buffer::from_slice_ref(encoded);
        let batch = StreamDecoder::new().decode(&mut encoded.clone())?;
        Ok(Self { encoded, batch: Arc::new(batch.ok_or_else(|| ArrowError::IpcError("it holds no rows".into()))?) })
    }
}

impl Serialize for InlineRows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (crc32fast::hash(&self.encoded), BASE64_STANDARD.encode(self.encoded.as_slice())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for InlineRows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (checksum, text) = <(u32, String)>::deserialize(deserializer)?;
        match BASE64_STANDARD.decode(text) {
            Ok(encoded) if crc32fast::hash(&encoded) == checksum => Self::decode(&encoded).map_err(D::Error::custom),
            _ => Err(D::Error::custom("an inline commit fails its checksum")),
        }
    }
}

pub(crate) fn portable(positions: &RoaringBitmap) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(positions.serialized_size());
    positions.serialize_into(&mut bytes).expect("writing to memory cannot fail");
    bytes
}

pub(crate) mod bytes {
    use super::*;

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD.encode(bytes).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

pub(crate) mod bitmap {
    use super::*;

    pub fn serialize<S: Serializer>(positions: &RoaringBitmap, serializer: S) -> Result<S::Ok, S::Error> {
        bytes::serialize(&portable(positions), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: From<RoaringBitmap>>(deserializer: D) -> Result<T, D::Error> {
        let bytes = bytes::deserialize(deserializer)?;
        RoaringBitmap::deserialize_from(bytes.as_slice()).map(T::from).map_err(D::Error::custom)
    }
}

pub(crate) mod deletions {
    use super::*;
    use crate::Version;
    use crate::files::Deletions;

    #[derive(Serialize, Deserialize)]
    struct Deletion(Version, #[serde(with = "bitmap")] RoaringBitmap);

    pub fn serialize<S: Serializer>(deletions: &Deletions, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(deletions.iter().map(|(version, rows)| Deletion(*version, rows.clone())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Deletions, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Deletion(version, rows)| (version, rows)).collect())
    }
}
