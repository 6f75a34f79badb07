//! Which files a source reads, and which pieces of them fall to each partition.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use walkdir::WalkDir;

use crate::plan::slice;
use crate::{Error, ErrorKind, Result};

/// What a source reads: a file, a folder or a glob, or a list of those.
///
/// A folder stands for all files in and below it, by name. There, and among a glob's matches, names
/// that start with `_` or `.` are passed over. A glob that matches nothing is an error, and a path
/// that exists is never taken for a glob.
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
        self.paths.0.iter().try_for_each(|path| listing.add_path_or_glob(path))?;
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

    fn add_path_or_glob(&mut self, path: &Path) -> Result<()> {
        let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists()) else {
            return self.add_path(path);
        };
        let before = self.files.len();
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        // The folders above the first wildcard are the user's own choice, whatever their names.
        let asked_for = |name: &std::ffi::OsStr| path.iter().any(|part| part == name) || is_hidden(path.file_name());
        for found in glob::glob_with(pattern, options).map_err(|error| unreadable(path, error))? {
            let found = found.map_err(|error| unreadable(error.path(), error.error()))?;
            // `**` finds the files of a folder by itself.
            let again = pattern.contains("**") && !pattern.ends_with("**") && found.is_dir();
            if !again && found.iter().all(|name| !is_hidden(Some(name)) || asked_for(name)) {
                self.add_path(&found)?;
            }
        }
        if self.files.len() == before { Err(unreadable(path, "no file matches")) } else { Ok(()) }
    }

    fn add_path(&mut self, root: &Path) -> Result<()> {
        let metadata = root.metadata().map_err(|error| unreadable(root, error))?;
        if !metadata.is_dir() {
            self.add_file(root, &metadata);
            return Ok(());
        }
        let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(Some(entry.file_name()))) {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Ok((metadata, entry)) if metadata.is_file() => self.add_file(entry.path(), &metadata),
                Ok(_) => {}
                // An editor's lock is often a hidden link to nowhere.
                Err(error) if error.path().is_some_and(|path| path != root && is_hidden(path.file_name())) => {}
                Err(error) => return Err(unreadable(root, error)),
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, metadata: &std::fs::Metadata) {
        let len = if metadata.is_file() { metadata.len() } else { 0 };
        let span = self.len..self.len + len.max(1);
        self.len = span.end;
        let stream = (!metadata.is_file()).then(AtomicBool::default);
        self.files.push(InputFile { path: path.to_owned(), name: path.display().to_string(), len, span, stream });
    }
}

fn is_hidden(name: Option<&std::ffi::OsStr>) -> bool {
    name.is_some_and(|name| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]))
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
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
