//! Spill files.
//!
//! They have no name, so nothing is left however the process ends. They are written with `write`
//! and mapped read-only, since a writable map would turn a full disk into `SIGBUS`. Many extents
//! share a file, because descriptors run out.

use std::fs::File;
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use memmap2::{Mmap, MmapOptions};

use bytesize::ByteSize;

use crate::base::settings::{SpillHook, SpillStep};
use crate::base::{Error, ErrorKind, Result, lock};

/// Extents start on a page, so that freeing one frees whole blocks of the file system.
const ALIGNMENT: u64 = 4096;
const SMALLEST_FILE: u64 = 256 << 20;

/// The kernel lets one writer at a time into a file, so each folder has up to this many files that are being written.
const MOST_LANES_PER_FOLDER: usize = 4;

/// The spill folders of one context.
pub(crate) struct Disk {
    folders: Vec<PathBuf>,
    lanes: Vec<Lane>,
    /// The number of extents so far. Each goes to the next lane.
    turn: AtomicUsize,
    limit: u64,
    hook: Option<SpillHook>,
    in_use: AtomicU64,
    peak: AtomicU64,
}

/// A succession of files in one folder.
struct Lane {
    folder: Arc<Path>,
    /// The file that new extents go to, and where the next one starts.
    current: Mutex<(Weak<SpillFile>, u64)>,
}

struct SpillFile {
    file: File,
    folder: Arc<Path>,
    /// Held while the file's cursor is in use.
    cursor: Mutex<()>,
}

/// Bytes in a spill file, which are freed when this is dropped.
pub(super) struct Extent {
    disk: Arc<Disk>,
    file: Arc<SpillFile>,
    start: u64,
    len: u64,
}

impl Disk {
    /// Up to `writers` tasks may spill at once.
    pub fn new(folders: &[PathBuf], writers: usize, limit: Option<u64>, hook: Option<SpillHook>) -> Self {
        let count = folders.len() * (writers / 2 / folders.len()).clamp(1, MOST_LANES_PER_FOLDER);
        let lane = |folder: &PathBuf| Lane { folder: folder.as_path().into(), current: Mutex::default() };
        let (lanes, (turn, in_use, peak)) =
            (folders.iter().cycle().take(count).map(lane).collect(), Default::default());
        Self { folders: folders.to_vec(), lanes, turn, limit: limit.unwrap_or(u64::MAX), hook, in_use, peak }
    }

    /// How many files can be written at once.
    pub fn lane_count(&self) -> usize {
        self.lanes.len()
    }

    /// A file without a name, whose bytes are not counted.
    #[cfg(feature = "parquet")]
    pub fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.lanes[self.turn.fetch_add(1, Relaxed) % self.lanes.len()].folder)
    }

    pub fn in_use(&self) -> u64 {
        self.in_use.load(Relaxed)
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// Writes `pieces` one after another.
    pub(super) fn write(self: &Arc<Self>, mut pieces: &mut [IoSlice<'_>]) -> Result<Extent> {
        let extent = self.allocate(pieces.iter().map(|piece| piece.len() as u64).sum())?;
        extent.step(SpillStep::Write, || {
            let _cursor = lock(&extent.file.cursor);
            let mut file = &extent.file.file;
            file.seek(SeekFrom::Start(extent.start))?;
            while !pieces.is_empty() {
                match file.write_vectored(pieces) {
                    Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                    Ok(written) => IoSlice::advance_slices(&mut pieces, written),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })?;
        Ok(extent)
    }

    fn allocate(self: &Arc<Self>, len: u64) -> Result<Extent> {
        let Lane { folder, current } = &self.lanes[self.turn.fetch_add(1, Relaxed) % self.lanes.len()];
        let mut current = lock(current);
        // Files grow with the data, so that their number grows only with its logarithm.
        let open = current.0.upgrade().filter(|_| current.1 < SMALLEST_FILE.max(self.in_use() / 4));
        let (file, start) = match open {
            Some(file) => (file, current.1),
            None => {
                let file = self.step(SpillStep::Create, folder, || tempfile::tempfile_in(folder))?;
                (Arc::new(SpillFile { file, folder: folder.clone(), cursor: Mutex::default() }), 0)
            }
        };
        let grown = |in_use: u64| in_use.checked_add(len).filter(|&total| total <= self.limit);
        let Ok(in_use) = self.in_use.fetch_update(Relaxed, Relaxed, grown) else {
            let paths = Vec::from_iter(self.folders.iter().map(|folder| folder.to_string_lossy()));
            let (folders, limit) = (paths.join(" and "), ByteSize(self.limit));
            let message = format!("the spill limit of {limit} in {folders} is reached; raise RDD_SPILL_LIMIT");
            return Err(Error::new(ErrorKind::Spill, message));
        };
        *current = (Arc::downgrade(&file), start + len.next_multiple_of(ALIGNMENT));
        self.peak.fetch_max(in_use + len, Relaxed);
        Ok(Extent { disk: Arc::clone(self), file, start, len })
    }

    fn step<R>(&self, step: SpillStep, folder: &Path, run: impl FnOnce() -> io::Result<R>) -> Result<R> {
        let injected = self.hook.as_ref().map_or(Ok(()), |hook| hook(step));
        injected.and_then(|()| run()).map_err(|error| {
            let verb = match step {
                SpillStep::Create => "create",
                SpillStep::Write => "write",
                SpillStep::Read => "read",
                SpillStep::Map => "map",
            };
            let (folder, spilled) = (folder.display(), ByteSize(self.in_use()));
            let what_failed = format!("cannot {verb} a spill file in {folder} after {spilled} of spill");
            Error::because(ErrorKind::Spill, &what_failed, error.into())
                .advising("set RDD_SPILL_DIR to a writable folder with free space")
        })
    }
}

impl Extent {
    pub fn len(&self) -> u64 {
        self.len
    }

    fn step<R>(&self, step: SpillStep, run: impl FnOnce() -> io::Result<R>) -> Result<R> {
        self.disk.step(step, &self.file.folder, run)
    }

    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.step(SpillStep::Read, || read_exact_at(&self.file.file, self.start + offset, buffer))
    }

    /// The map must not be read after this extent is dropped.
    #[expect(unsafe_code, reason = "a system call")]
    pub fn map(&self, offset: u64, len: usize) -> Result<Mmap> {
        self.step(SpillStep::Map, || {
            // SAFETY: the file has no name, so only this process can change it. This range was
            // written before the extent was handed out and is never written again. Its space is
            // freed when the extent is dropped, and `Run::read` borrows the extent for as long as
            // it lends the map.
            unsafe { MmapOptions::new().offset(self.start + offset).len(len).populate().map(&self.file.file) }
        })
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.disk.in_use.fetch_sub(self.len, Relaxed);
        // Elsewhere, and if this fails, the space comes back when the file's last extent is dropped.
        #[cfg(target_os = "linux")]
        if Arc::strong_count(&self.file) > 1 {
            use rustix::fs::{FallocateFlags as Flags, fallocate};
            let len = self.len.next_multiple_of(ALIGNMENT);
            _ = fallocate(&self.file.file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, self.start, len);
        }
    }
}

/// Reads without using the file's cursor, so that threads can share the file.
#[cfg(unix)]
fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

/// Reads through a map, since a positioned read would move the cursor that a writer is using.
#[cfg(not(unix))]
#[expect(unsafe_code, reason = "a system call")]
fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    // SAFETY: this is only used on ranges of spill files, which are never written twice.
    let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(buffer.len()).map(file)? };
    buffer.copy_from_slice(&map);
    Ok(())
}
