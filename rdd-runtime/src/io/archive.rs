//! A zip or tar archive, as a folder of its files.
//!
//! The libraries lend each *member* as a reader that borrows its archive, where a piece must own its bytes. So a second
//! thread unpacks, and sends them over. That also takes the unpacking off the task.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use crossbeam::channel::{Receiver, Sender, bounded};

use super::Piece;
use super::compression::{Codec, peek, skip_zeros};
use super::glob::is_hidden;
use super::input::{ByteStream, Content, InputFile, WHOLE_FILE};
use crate::base::Result;
use crate::schedule::Task;

const CHUNK_BYTES: u64 = 64 << 10;
const CHUNKS_ON_THE_WAY: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Zip,
    Tar,
}

impl Kind {
    /// Only the name can tell, since a spreadsheet or a program's package is a zip archive too.
    pub fn of_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let (stem, extension) = name.rsplit_once('.')?;
        match extension {
            "zip" => Some(Self::Zip),
            "tar" | "tbz" | "tbz2" | "tgz" | "txz" | "tzst" => Some(Self::Tar),
            _ => (stem.ends_with(".tar") && Codec::of_name(name.as_ref()).is_some()).then_some(Self::Tar),
        }
    }
}

type IsWanted<'w> = &'w (dyn Fn(&Path) -> bool + Sync);

struct Member {
    path: PathBuf,
    len: u64,
    bytes: Chunks,
}

/// Calls `read` with each wanted member that falls to `piece`, as a piece of its own.
pub(super) fn each_member(
    piece: &Piece<'_>,
    task: &Task,
    is_wanted: IsWanted<'_>,
    read: &mut dyn FnMut(&Piece<'_>) -> Result<()>,
) -> Result<()> {
    // No member may wait in the channel, since the thread would wait for it to be read even after the task has stopped.
    let (archive, range, (sender, members)) = (piece.file, piece.range.clone(), bounded(0));
    let kind = Kind::of_name(&archive.path);
    if matches!(kind, Some(Kind::Tar)) && !piece.owns_file() {
        return Ok(());
    }
    let unpacker = Unpacker { archive, is_wanted, members: sender };
    thread::scope(|scope| {
        let unpack = move || if let Some(Kind::Zip) = kind { unpacker.zip(range) } else { unpacker.tar() };
        let unpacking = thread::Builder::new().spawn_scoped(scope, unpack).map_err(|error| archive.error(error))?;
        let outcome = members.into_iter().try_for_each(|Member { path, len, bytes }| {
            task.poll()?;
            let file = &InputFile::new(path, len, archive.budget, Content::Member(Mutex::new(Some(Box::new(bytes)))));
            read(&Piece { file, range: WHOLE_FILE, shared: &Default::default(), ..piece.clone() })
        });
        let unpacked = unpacking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.and(unpacked.map_err(|error| archive.error(error)))
    })
}

struct Unpacker<'u> {
    archive: &'u InputFile,
    is_wanted: IsWanted<'u>,
    members: Sender<Member>,
}

impl Unpacker<'_> {
    /// The members are laid end to end by name, and a piece has those whose middle is in its `range`.
    fn zip(&self, range: std::ops::Range<u64>) -> io::Result<()> {
        let mut zip = zip::ZipArchive::new(Seeker::new(self.archive))?;
        let mut members = Vec::new();
        for index in 0..zip.len() {
            let member = zip.by_index_data(index)?;
            if !member.is_dir() {
                members.push((PathBuf::from(member.name()?.replace('\\', "/")), member.compressed_size(), index));
            }
        }
        members.sort();
        let mut end = 0;
        for (name, packed_len, index) in members {
            end += packed_len;
            let is_own = range.contains(&(end - packed_len.div_ceil(2)).min(self.archive.len));
            let Some(path) = is_own.then(|| self.path_if_wanted(&name)).flatten() else { continue };
            let mut member =
                zip.by_index(index).map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
            if member.is_symlink() {
                return Err(is_a_link(&name));
            }
            if !self.send(path, member.size(), &mut member) {
                break;
            }
        }
        Ok(())
    }

    /// The members come in the order in which they are stored.
    fn tar(&self) -> io::Result<()> {
        let (head, mut bytes) = peek(self.archive.open(WHOLE_FILE)?)?;
        if let Some(codec) = Codec::of(&head, &self.archive.path) {
            bytes = codec.unpack(bytes, self.archive.budget)?;
        }
        let mut bytes = BufReader::with_capacity(CHUNK_BYTES as usize, bytes);
        // Archives that have been joined by `cat` follow each other.
        loop {
            for member in tar::Archive::new(&mut bytes).entries()? {
                let mut member = member?;
                let (name, kind) = (member.path()?.into_owned(), member.header().entry_type());
                let is_link = kind.is_hard_link() || kind.is_symlink();
                let is_file = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse();
                let Some(path) = (is_file || is_link).then(|| self.path_if_wanted(&name)).flatten() else { continue };
                if is_link {
                    return Err(is_a_link(&name));
                }
                if !self.send(path, member.size(), &mut member) {
                    return Ok(());
                }
            }
            // An archive ends in two blocks of zeros, of which the library has taken one.
            if bytes.fill_buf()?.is_empty() {
                return Err(cut_short());
            }
            if !skip_zeros(&mut bytes)? {
                return Ok(());
            }
        }
    }

    /// The path that a member would have if the archive were a folder, unless a folder's reader would pass over it.
    fn path_if_wanted(&self, name: &Path) -> Option<PathBuf> {
        let names = PathBuf::from_iter(name.components().filter(|name| matches!(name, Component::Normal(_))));
        let is_hidden = names.iter().any(|name| is_hidden(&name.to_string_lossy()));
        Some(self.archive.path.join(names)).filter(|path| !is_hidden && (self.is_wanted)(path))
    }

    /// Returns false if the task wants no more members, or is about to fail on this one.
    fn send(&self, path: PathBuf, len: u64, bytes: &mut dyn Read) -> bool {
        let (sender, chunks) = bounded(CHUNKS_ON_THE_WAY);
        let member = Member { path, len, bytes: Chunks { chunks, chunk: Cursor::default() } };
        if self.members.send(member).is_err() {
            return false;
        }
        let mut sent = 0;
        loop {
            let mut chunk = Vec::with_capacity((len.saturating_sub(sent) + 1).min(CHUNK_BYTES) as usize);
            let chunk = match bytes.take(CHUNK_BYTES).read_to_end(&mut chunk) {
                Ok(0) if sent == len => return true,
                Ok(0) => Err(cut_short()),
                outcome => outcome.map(|_| chunk),
            };
            let chunk_len = chunk.as_ref().map(Vec::len).ok();
            match (sender.send(chunk), chunk_len) {
                (Ok(()), Some(chunk_len)) => sent += chunk_len as u64,
                // The task has no use for the rest of this member, or has been told what is wrong with it.
                _ => return true,
            }
        }
    }
}

fn cut_short() -> io::Error {
    io::Error::other("the archive is cut short")
}

fn is_a_link(name: &Path) -> io::Error {
    io::Error::other(format!(
        "{} is a link, which is not followed; leave it out with `.filter_files(..)`",
        name.display()
    ))
}

/// A member's bytes, as its task gets them.
struct Chunks {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.chunk.read(buffer)
    }
}

/// Seeks in an input by opening it again, unless the place is just ahead.
struct Seeker<'f> {
    file: &'f InputFile,
    position: u64,
    /// With the offset that it has come to.
    open: Option<(u64, BufReader<ByteStream>)>,
}

impl<'f> Seeker<'f> {
    fn new(file: &'f InputFile) -> Self {
        Self { file, position: 0, open: None }
    }
}

impl Read for Seeker<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.file.is_stream() {
            return Err(io::Error::other("a zip archive cannot be read from a pipe"));
        }
        let position = self.position;
        let (offset, mut bytes) =
            match self.open.take().filter(|(offset, _)| (*offset..offset + CHUNK_BYTES).contains(&position)) {
                Some(open) => open,
                None => (position, BufReader::new(self.file.open(position..position)?)),
            };
        io::copy(&mut bytes.by_ref().take(position - offset), &mut io::sink())?;
        let len = bytes.read(buffer)?;
        self.position += len as u64;
        self.open = Some((self.position, bytes));
        Ok(len)
    }
}

impl Seek for Seeker<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.file.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
