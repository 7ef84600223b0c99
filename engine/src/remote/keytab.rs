//! Kerberos reads a keytab only by its path, and a keytab from a statement must not touch a disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) enum Keytab {
    Path(String),
    Content(Vec<u8>),
}

/// A name that Kerberos can open for as long as this lives.
pub(super) struct OpenKeytab {
    pub name: String,
    _memory: Option<File>,
}

impl Keytab {
    pub fn open(&self) -> Result<OpenKeytab> {
        match self {
            Self::Path(path) => {
                // Kerberos would say only that it found no credentials.
                check_readable(path)
                    .map_err(|error| Error::unreadable(format!("cannot read kerberos_keytab {path}: {error}")))?;
                Ok(OpenKeytab { name: format!("FILE:{path}"), _memory: None })
            }
            Self::Content(content) => {
                let file = memory_file()
                    .and_then(|mut file| file.write_all(content).map(|()| file))
                    .map_err(|error| Error::unreadable(format!("cannot use kerberos_keytab_content: {error}")))?;
                Ok(OpenKeytab { name: format!("FILE:/proc/self/fd/{}", file.as_raw_fd()), _memory: Some(file) })
            }
        }
    }
}

fn check_readable(path: &str) -> io::Result<()> {
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path).map(drop)
}

#[cfg(target_os = "linux")]
fn memory_file() -> io::Result<File> {
    use std::os::fd::FromRawFd;

    // SAFETY: the name is a NUL-terminated string that outlives the call.
    let descriptor = unsafe { libc::memfd_create(c"keytab".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor was just opened, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

#[cfg(not(target_os = "linux"))]
fn memory_file() -> io::Result<File> {
    Err(io::Error::other("it needs Linux; give kerberos_keytab"))
}
