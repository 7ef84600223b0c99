//! The bytes of one table file on their way to disk: buffered, checksummed and written back early.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::checksums::{BLOCK_BYTES, Checksums};
use crate::directory::start_write_back;

const BUFFER_BYTES: usize = 1 << 20;
const SMALL_BUFFER_BYTES: usize = 16 << 10;

pub(super) struct FileSink {
    path: PathBuf,
    /// None if the file is opened anew for each write.
    file: Option<File>,
    buffer: Vec<u8>,
    /// Of the bytes on disk.
    checksums: Checksums,
}

impl FileSink {
    /// Without `file` the sink holds no descriptor and little memory, so thousands can be in use.
    pub fn new(path: PathBuf, file: Option<File>) -> Self {
        Self { path, file, buffer: Vec::new(), checksums: Checksums::new(BLOCK_BYTES) }
    }

    /// The file's length and its checksums. The file is written, but not synced.
    pub fn finish(mut self) -> io::Result<(u64, Vec<u32>)> {
        self.flush()?;
        Ok((self.checksums.bytes(), self.checksums.finish()))
    }

    fn store(&mut self, bytes: &[u8]) -> io::Result<()> {
        let append = |mut file: &File| {
            file.write_all(bytes)?;
            if bytes.len() >= BUFFER_BYTES / 8 {
                start_write_back(file, self.checksums.bytes(), bytes.len());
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
        self.checksums.update(bytes);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksums_cover_each_block_however_the_bytes_arrive() {
        let directory = tempfile::tempdir().unwrap();
        for (length, piece, keeps_file) in
            [(3 * BLOCK_BYTES as usize, 5000, true), (2_500_001, 1 << 21, true), (300_000, 999, false)]
        {
            let bytes: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
            let path = directory.path().join(length.to_string());
            let mut sink = FileSink::new(path.clone(), Some(File::create(&path).unwrap()).filter(|_| keeps_file));
            bytes.chunks(piece).for_each(|piece| sink.write_all(piece).unwrap());
            let expected = bytes.chunks(BLOCK_BYTES as usize).map(crc32fast::hash).collect();
            assert_eq!(sink.finish().unwrap(), (length as u64, expected));
            assert_eq!(std::fs::read(path).unwrap(), bytes);
        }
    }
}
