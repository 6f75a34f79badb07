//! One input file, as it was when it was listed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::text::SharedText;
use crate::base::{BoxError, Error, ErrorKind, lock};
use crate::codec::hash;

/// What tells one content of a file from the next.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct FileVersion {
    pub len: u64,
    /// A hash of the time of its last change, which a program can set back.
    pub modified: u64,
    /// A hash of its inode, and of the time of that inode's last change, which no program can.
    pub inode: u64,
}

/// A file in a listing. A pipe or the like has no version.
pub(super) type Listed = (OsString, Option<FileVersion>);

/// The pipes of a source that have been opened.
pub(super) type OpenedStreams = Arc<Mutex<HashSet<PathBuf>>>;

pub(super) struct InputFile {
    pub path: PathBuf,
    pub name: String,
    pub len: u64,
    version: Option<FileVersion>,
    opened_streams: OpenedStreams,
}

/// The bytes of one file that fall to one partition.
pub struct Piece<'l> {
    pub(super) file: &'l InputFile,
    /// The first of all the source's files, which others can be compared with.
    #[cfg(feature = "parquet")]
    pub(super) first_file: &'l InputFile,
    /// `None` if another reading of the piece has counted that.
    #[cfg(feature = "parquet")]
    pub(super) passed_over: Option<&'l crate::observe::PassedOver>,
    pub(super) shared: &'l SharedText,
    /// The last piece of a file has no end, since those under `/proc` claim to be empty.
    pub(super) range: Range<u64>,
}

impl FileVersion {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let (modified, inode) = (hash(metadata.modified().ok()), hash((inode(metadata), inode_changed(metadata))));
        metadata.is_file().then_some(Self { len: metadata.len(), modified, inode })
    }
}

#[cfg(unix)]
pub(super) fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
pub(super) fn inode(metadata: &Metadata) -> u64 {
    hash(metadata.created().ok())
}

#[cfg(unix)]
fn inode_changed(metadata: &Metadata) -> (i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn inode_changed(_: &Metadata) {}

pub(super) fn unreadable(path: &Path, cause: impl Into<BoxError>) -> Error {
    Error::because(ErrorKind::Input, &format_args!("cannot read {}", path.display()), cause.into())
}

impl Piece<'_> {
    /// Whether this is the piece that reads the file if it cannot be split.
    pub(super) fn owns_file(&self) -> bool {
        self.range.contains(&(self.file.len / 2))
    }
}

impl InputFile {
    pub fn new((path, version): Listed, opened_streams: &OpenedStreams) -> Self {
        let (name, len) = (path.display().to_string(), version.map_or(0, |version| version.len));
        Self { path: path.into(), name, len, version, opened_streams: opened_streams.clone() }
    }

    pub fn is_stream(&self) -> bool {
        self.version.is_none()
    }

    pub fn error(&self, cause: impl Into<BoxError>) -> Error {
        unreadable(&self.path, cause)
    }

    /// The bytes from `offset` on.
    pub fn open(&self, offset: u64) -> io::Result<Unchanged> {
        if self.is_stream() && !lock(&self.opened_streams).insert(self.path.clone()) {
            return Err(io::Error::other("a pipe can be read only once; `cache` its rows"));
        }
        let mut file = File::open(&self.path)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Unchanged { file, version: self.version })
    }
}

/// An open file, of which no byte is given out unless it is still the version that was listed.
pub(super) struct Unchanged {
    pub file: File,
    version: Option<FileVersion>,
}

impl Unchanged {
    /// Must be called after reading from `file`, and before using what was read.
    pub fn check(&self) -> io::Result<()> {
        if self.version.is_none() || FileVersion::of(&self.file.metadata()?) == self.version {
            return Ok(());
        }
        Err(io::Error::other("it has changed since this action listed it; run the action again, or read a copy"))
    }
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.check().map(|()| len)
    }
}
