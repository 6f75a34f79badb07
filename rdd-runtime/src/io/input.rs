//! One input file, as it was when it was listed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::Access;
use super::compression::Codec;
use super::text::SharedText;
use crate::base::{BoxError, Error, ErrorKind, lock};
use crate::codec::hash;
use crate::storage::files::changed;
use crate::storage::shown;

pub(super) type ByteStream = Box<dyn Read + Send>;

/// The last piece of a file has no end, since those under `/proc` claim to be empty.
pub(super) const WHOLE_FILE: Range<u64> = 0..u64::MAX;

/// What tells one content of a file from the next.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FileVersion {
    pub len: u64,
    /// A hash of the time of its last change, which a program can set back. For an object, a hash of its tag.
    pub modified: u64,
    /// A hash of its inode, and of the time of that inode's last change, which no program can.
    pub inode: u64,
    /// An object's ETag.
    pub tag: Option<String>,
}

/// A file in a listing. A pipe or the like has no version.
pub(super) type Listed = (OsString, Option<FileVersion>);

/// The pipes of a source that have been opened.
pub(super) type OpenedStreams = Arc<Mutex<HashSet<PathBuf>>>;

pub(super) struct InputFile {
    pub path: PathBuf,
    pub name: String,
    pub len: u64,
    /// That of the context, which limits what a codec may take.
    pub budget: usize,
    pub content: Content,
}

pub(super) enum Content {
    File(FileVersion),
    Pipe(OpenedStreams),
    /// A file in an archive, until it is opened.
    #[cfg(feature = "archives")]
    Member(Mutex<Option<ByteStream>>),
    #[cfg(feature = "object-store")]
    Object(Arc<crate::storage::objects::OpenObject>),
}

/// The bytes of one file that fall to one partition.
#[derive(Clone)]
pub struct Piece<'l> {
    pub(super) file: &'l InputFile,
    pub(super) range: Range<u64>,
    pub(super) access: Access,
    pub(super) shared: &'l SharedText,
    #[cfg(feature = "parquet")]
    pub(super) source: &'l super::source::Reading<'l>,
}

impl FileVersion {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let (modified, inode) = (hash(metadata.modified().ok()), hash((inode(metadata), inode_changed(metadata))));
        metadata.is_file().then_some(Self { len: metadata.len(), modified, inode, tag: None })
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
    Error::because(ErrorKind::Input, &format_args!("cannot read {}", shown(path)), cause.into())
}

impl Piece<'_> {
    /// Whether this is the piece that reads the file if it cannot be split.
    pub(super) fn owns_file(&self) -> bool {
        self.range.contains(&(self.file.len / 2))
    }

    pub(super) fn likely_range(&self) -> Range<u64> {
        likely_range((&self.file.path, self.file.len), &self.range, self.access)
    }
}

/// The bytes that the piece with `range` will read from start to end, as far as the file's name tells.
pub(super) fn likely_range((path, len): (&Path, u64), range: &Range<u64>, access: Access) -> Range<u64> {
    match access {
        Access::Lines if Codec::of_name(path).is_none() => range.clone(),
        _ if range.contains(&(len / 2)) => WHOLE_FILE,
        _ => 0..0,
    }
}

impl InputFile {
    pub fn new(path: PathBuf, len: u64, budget: usize, content: Content) -> Self {
        Self { name: path.display().to_string(), path, len, budget, content }
    }

    /// Whether it can only be read once, from its start.
    pub fn is_stream(&self) -> bool {
        !matches!(self.content, Content::File(_)) && !self.is_remote()
    }

    pub fn is_remote(&self) -> bool {
        #[cfg(feature = "object-store")]
        if let Content::Object(_) = self.content {
            return true;
        }
        false
    }

    pub fn error(&self, cause: impl Into<BoxError>) -> Error {
        unreadable(&self.path, cause)
    }

    /// The bytes from `likely.start` on. The reader is likely to stop soon after `likely.end`.
    pub fn open(&self, likely: Range<u64>) -> io::Result<ByteStream> {
        const READ_ONCE: &str = "a pipe can be read only once; `cache` its rows";
        match &self.content {
            Content::File(version) => Ok(Box::new(Unchanged::open(&self.path, version, likely.start)?)),
            Content::Pipe(opened) if lock(opened).insert(self.path.clone()) => Ok(Box::new(File::open(&self.path)?)),
            Content::Pipe(_) => Err(io::Error::other(READ_ONCE)),
            #[cfg(feature = "archives")]
            Content::Member(bytes) => Ok(lock(bytes).take().expect("a piece opens a stream once")),
            #[cfg(feature = "object-store")]
            Content::Object(object) => {
                Ok(Box::new(object.read(likely.start..likely.end.saturating_add(super::objects::MARGIN))))
            }
        }
    }
}

/// An open file, of which no byte is given out unless it is still the version that was listed.
pub(super) struct Unchanged {
    pub file: File,
    version: FileVersion,
}

impl Unchanged {
    pub fn open(path: &Path, version: &FileVersion, offset: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Self { file, version: version.clone() })
    }

    /// Must be called after reading from `file`, and before using what was read.
    pub fn check(&self) -> io::Result<()> {
        if FileVersion::of(&self.file.metadata()?).as_ref() == Some(&self.version) { Ok(()) } else { Err(changed()) }
    }
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.check().map(|()| len)
    }
}
