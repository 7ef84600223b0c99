//! The bytes of one table file on their way to disk: buffered, checksummed and written back early.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

/// Each block has its own checksum, so a read verifies little more than it asks for.
pub(super) const BLOCK_BYTES: usize = 32 << 10;

const BUFFER_BYTES: usize = 1 << 20;
const SMALL_BUFFER_BYTES: usize = 16 << 10;

pub(super) struct FileSink {
    path: PathBuf,
    /// None if the file is opened anew for each write.
    file: Option<File>,
    buffer: Vec<u8>,
    bytes_on_disk: u64,
    block: crc32fast::Hasher,
    checksums: Vec<u32>,
}

impl FileSink {
    /// Without `file` the sink holds no descriptor and little memory, so thousands can be in use.
    pub fn new(path: PathBuf, file: Option<File>) -> Self {
        Self { path, file, buffer: Vec::new(), bytes_on_disk: 0, block: Default::default(), checksums: Vec::new() }
    }

    /// The file's length and its checksums. The file is written, but not synced.
    pub fn finish(mut self) -> io::Result<(u64, Vec<u32>)> {
        self.flush()?;
        if !self.bytes_on_disk.is_multiple_of(BLOCK_BYTES as u64) {
            self.checksums.push(self.block.finalize());
        }
        Ok((self.bytes_on_disk, self.checksums))
    }

    fn store(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let append = |mut file: &File| {
            file.write_all(bytes)?;
            if bytes.len() >= BUFFER_BYTES / 8 {
                start_write_back(file, self.bytes_on_disk, bytes.len());
            }
            Ok(())
        };
        match &self.file {
            Some(file) => append(file),
            None => File::options().append(true).open(&self.path).and_then(|file| append(&file)),
        }
        .map_err(|error: io::Error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
        })?;
        while !bytes.is_empty() {
            let room = BLOCK_BYTES - (self.bytes_on_disk % BLOCK_BYTES as u64) as usize;
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            self.block.update(piece);
            if piece.len() == room {
                self.checksums.push(std::mem::take(&mut self.block).finalize());
            }
            self.bytes_on_disk += piece.len() as u64;
            bytes = rest;
        }
        Ok(())
    }
}

impl Write for FileSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let capacity = if self.file.is_some() { BUFFER_BYTES } else { SMALL_BUFFER_BYTES };
        if self.buffer.len() + bytes.len() > capacity {
            self.flush()?;
        }
        if bytes.len() >= capacity {
            self.store(bytes)?;
        } else {
            self.buffer.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        self.store(&buffer)?;
        buffer.clear();
        self.buffer = buffer;
        Ok(())
    }
}

/// Lets the disk work while the load does, so that the final sync has little left. It is only a
/// hint: the sync reports any failure.
#[cfg(target_os = "linux")]
pub(crate) fn start_write_back(file: &File, offset: u64, length: usize) {
    use std::os::fd::AsRawFd;
    // SAFETY: the call touches no memory of ours, and the borrow keeps the descriptor open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, length as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_write_back(_: &File, _: u64, _: usize) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksums_cover_each_block_however_the_bytes_arrive() {
        let directory = tempfile::tempdir().unwrap();
        for (length, piece, keeps_file) in
            [(3 * BLOCK_BYTES, 5000, true), (2_500_001, 1 << 21, true), (300_000, 999, false)]
        {
            let bytes: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
            let path = directory.path().join(length.to_string());
            let mut sink = FileSink::new(path.clone(), Some(File::create(&path).unwrap()).filter(|_| keeps_file));
            bytes.chunks(piece).for_each(|piece| sink.write_all(piece).unwrap());
            let expected = bytes.chunks(BLOCK_BYTES).map(crc32fast::hash).collect();
            assert_eq!(sink.finish().unwrap(), (length as u64, expected));
            assert_eq!(std::fs::read(path).unwrap(), bytes);
        }
    }
}
