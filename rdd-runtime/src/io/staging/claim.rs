//! A save's hidden folder: making it, and clearing those of saves that were killed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::rename::rename_new;

pub(in crate::io) const HIDDEN_PREFIX: &str = ".rdd-saving-";
const LOCK: &str = "lock";
pub(super) const NEW: &str = "new";
pub(super) const OLD: &str = "old";
pub(super) const OLD_FOLDERS: &str = "old-folders";

/// A hidden folder, which is this save's for as long as it holds the lock. The system releases a lock
/// however its process ends.
pub(super) struct Claim {
    folder: PathBuf,
    target: PathBuf,
    _lock: File,
}

impl Claim {
    pub fn new(parent: &Path, target: &Path) -> io::Result<Self> {
        loop {
            let folder = tempfile::Builder::new().prefix(&hidden_prefix(target)).tempdir_in(parent)?.keep();
            // Until the folder is locked, another save may take it for a dead one's.
            let lock = match open_lock(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                lock => lock?,
            };
            // Where the file system has no locks, no save can take one, so none clears this folder.
            if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && folder.join(LOCK).exists() {
                let claim = Self { folder, target: target.to_owned(), _lock: lock };
                return fs::create_dir(claim.folder.join(NEW)).map(|()| claim);
            }
        }
    }

    /// Clears what dead saves to `target` have left. If one had moved the old output aside, that is put back.
    pub fn clear_dead(parent: &Path, target: &Path) -> io::Result<()> {
        // A save needs no right to list the parent, which may not even exist yet.
        let Ok(entries) = parent.read_dir() else { return Ok(()) };
        let prefix = hidden_prefix(target);
        for entry in entries {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && let Ok(lock) = open_lock(&entry.path())
                && lock.try_lock().is_ok()
            {
                drop(Self { folder: entry.path(), target: target.to_owned(), _lock: lock });
            }
        }
        Ok(())
    }

    pub fn name(&self) -> PathBuf {
        self.folder.file_name().unwrap_or_default().into()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if put_back(&self.folder.join(OLD), &self.target, false)
            && put_back(&self.folder.join(OLD_FOLDERS), &self.target, true)
        {
            // What cannot be removed now is removed by the next save.
            _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// Moves `old` to `target` if it is the only copy, or else the folders below it if `is_tree`. Returns whether no
/// only copy is left.
fn put_back(old: &Path, target: &Path, is_tree: bool) -> bool {
    if !old.is_dir() || target.exists() && !is_tree {
        return true;
    }
    if !target.exists() {
        return rename_new(old, target).is_ok();
    }
    let put_back_entry = |entry: fs::DirEntry| put_back(&entry.path(), &target.join(entry.file_name()), true);
    old.read_dir().is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(put_back_entry)))
}

fn open_lock(folder: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(folder.join(LOCK))
}

/// A name may be too long to be part of another. The hash must be the same in every build.
pub(in crate::io) fn hidden_prefix(target: &Path) -> String {
    let mut name = target.file_name().unwrap_or_default().as_encoded_bytes();
    format!("{HIDDEN_PREFIX}{:032x}-", murmur3::murmur3_x64_128(&mut name, 0).expect("a slice can be read"))
}
