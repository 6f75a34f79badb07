//! Which files a source reads, and which pieces of them fall to each partition.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::glob::Glob;
use crate::plan::slice;
use crate::{Error, ErrorKind, Result};

/// What a source reads: a file, a folder or a glob, or a list of those.
///
/// A folder stands for all files in and below it, by name. There, and among a glob's matches, names
/// that start with `_` or `.` are passed over, unless the pattern for that name starts so too. A glob
/// that matches nothing is an error, and a path that exists is never taken for a glob.
#[derive(Clone, Debug)]
pub struct Paths(Vec<PathBuf>);

macro_rules! conversions {
    (one: $($one:ty),*; many: $([$($generics:tt)*] $many:ty),*) => {
        $(impl From<$one> for Paths {
            fn from(path: $one) -> Self {
                Self(vec![path.into()])
            }
        })*

        $(impl<P: AsRef<Path>, $($generics)*> From<$many> for Paths {
            fn from(paths: $many) -> Self {
                Self(paths.iter().map(|path| path.as_ref().to_owned()).collect())
            }
        })*
    };
}

conversions! {
    one: &str, String, &String, &Path, PathBuf, &PathBuf;
    many: [] &[P], [] Vec<P>, [] &Vec<P>, [const N: usize] [P; N], [const N: usize] &[P; N]
}

/// Paths, and their files once they have been listed.
pub(crate) struct Inputs {
    paths: Paths,
    listing: OnceLock<Listing>,
}

#[derive(Default)]
pub(crate) struct Listing {
    files: Vec<InputFile>,
    len: u64,
}

pub(super) struct InputFile {
    pub path: PathBuf,
    pub name: String,
    pub len: u64,
    /// Where it lies among all files. An empty one takes a byte, so that some partition has it.
    span: Range<u64>,
    /// Set for a pipe or the like: whether it has been opened.
    stream: Option<AtomicBool>,
}

/// The bytes of one file that fall to one partition.
pub struct Piece<'l> {
    pub(super) file: &'l InputFile,
    /// The last piece of a file has no end, in case the file has grown.
    pub(super) range: Range<u64>,
}

impl Inputs {
    pub fn new(paths: Paths) -> Self {
        Self { paths, listing: OnceLock::new() }
    }

    pub fn list(&self) -> Result<&Listing> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing);
        }
        let mut listing = Listing::default();
        self.paths.0.iter().try_for_each(|path| listing.add_path(path))?;
        Ok(self.listing.get_or_init(|| listing))
    }
}

impl Listing {
    pub fn pieces(&self, partition: usize, partitions: usize) -> impl Iterator<Item = Piece<'_>> {
        let Range { start, end } = slice(self.len, partition, partitions);
        let first = self.files.partition_point(|file| file.span.end <= start);
        self.files[first..].iter().take_while(move |file| file.span.start < end && start < end).map(move |file| {
            let end = if end < file.span.end { end - file.span.start } else { u64::MAX };
            Piece { file, range: start.saturating_sub(file.span.start)..end }
        })
    }

    /// Stands for the files' paths and sizes.
    pub fn hash(&self) -> u64 {
        let files = Vec::from_iter(self.files.iter().map(|file| (&file.name, file.len)));
        std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), files)
    }

    /// Refuses a pipe or the like, which each process of a cluster would see differently.
    pub fn check_shareable(&self) -> Result<()> {
        match self.files.iter().find(|file| file.is_stream()) {
            Some(file) => Err(file.error("on a cluster, inputs must be files that all processes share")),
            None => Ok(()),
        }
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => self.add_matches(&Glob::all_in(path))?,
            Ok(metadata) => self.add_file(path, &metadata),
            Err(error) => {
                let glob = Glob::parse(path).map_err(|error| unreadable(path, error))?;
                let (glob, before) = (glob.ok_or_else(|| unreadable(path, error))?, self.files.len());
                self.add_matches(&glob)?;
                if self.files.len() == before {
                    return Err(unreadable(path, "no file matches"));
                }
            }
        }
        Ok(())
    }

    fn add_matches(&mut self, glob: &Glob) -> Result<()> {
        glob.each_file(&mut |path, metadata| self.add_file(path, metadata))
    }

    fn add_file(&mut self, path: &Path, metadata: &std::fs::Metadata) {
        let len = if metadata.is_file() { metadata.len() } else { 0 };
        let span = self.len..self.len + len.max(1);
        self.len = span.end;
        let stream = (!metadata.is_file()).then(AtomicBool::default);
        self.files.push(InputFile { path: path.to_owned(), name: path.display().to_string(), len, span, stream });
    }
}

pub(super) fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Input, format!("cannot read {}: {cause}", path.display()))
}

impl Piece<'_> {
    /// Whether this is the piece that reads the file if it cannot be split.
    pub(super) fn owns_file(&self) -> bool {
        self.range.contains(&(self.file.len / 2))
    }
}

impl InputFile {
    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn error(&self, cause: impl Display) -> Error {
        unreadable(&self.path, cause)
    }

    /// The bytes from `offset` on.
    pub fn open(&self, offset: u64) -> io::Result<impl Read + Send + use<>> {
        if self.stream.as_ref().is_some_and(|opened| opened.swap(true, Relaxed)) {
            return Err(io::Error::other("a pipe can be read only once; `cache` its rows"));
        }
        let mut file = File::open(&self.path)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Unshrunk { file, expected: self.len.saturating_sub(offset) })
    }
}

/// Fails if the file ends sooner than it did when it was listed.
struct Unshrunk {
    file: File,
    expected: u64,
}

impl Read for Unshrunk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        if len == 0 && self.expected > 0 && !buffer.is_empty() {
            return Err(io::Error::other("it has shrunk since it was listed"));
        }
        self.expected = self.expected.saturating_sub(len as u64);
        Ok(len)
    }
}
