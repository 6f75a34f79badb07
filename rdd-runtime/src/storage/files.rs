//! Whole files and folders, at local paths or at URLs.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::is_url;
#[cfg(feature = "object-store")]
use super::objects;
use crate::schedule::Task;

/// A file that is being written. Unless it is finished, it may be left in part or not at all.
pub(crate) trait NewFile: Write + Send {
    /// Makes the bytes last. A network file system or a store may report a failed write only now.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl NewFile for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.sync_all()
    }
}

/// Returns `$in_store` if `$path` is a URL, with `$place` as that.
macro_rules! if_url {
    ($path:expr, |$place:ident| $in_store:expr) => {
        if is_url($path)? {
            #[cfg(feature = "object-store")]
            return objects::Place::of($path).and_then(|$place| $in_store);
        }
    };
}

#[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
pub(crate) fn create(path: &Path, task: &Task) -> io::Result<Box<dyn NewFile>> {
    if_url!(path, |place| objects::whole::create(place, task));
    Ok(Box::new(File::create(path)?))
}

#[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
pub(crate) fn open(path: &Path, task: &Task) -> io::Result<Box<dyn Read>> {
    if_url!(path, |place| objects::whole::open(place, task));
    Ok(Box::new(File::open(path)?))
}

/// The bytes of a small file, if there is one.
pub(crate) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    if_url!(path, |place| objects::run(place.read()));
    if_found(fs::read(path))
}

/// Writes a small file, so that a reader gets either all of it or what was there before.
pub(crate) fn replace(path: &Path, bytes: Vec<u8>) -> io::Result<()> {
    if_url!(path, |place| objects::run(place.put(bytes)));
    let mut aside = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    aside.write_all(&bytes)?;
    aside.as_file().sync_all()?;
    Ok(aside.persist(path).map(drop)?)
}

pub(crate) fn exists(path: &Path) -> io::Result<bool> {
    if_url!(path, |place| objects::whole::exists(&place));
    Ok(path.exists())
}

pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    if is_url(path)? { Ok(()) } else { fs::create_dir_all(path) }
}

/// Removes a file, if there is one.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if_url!(path, |place| objects::run(place.delete()));
    if_found(fs::remove_file(path)).map(drop)
}

/// Removes a folder with all that is in it, if there is one.
pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    if_url!(path, |place| objects::clear_folder(&place));
    if_found(fs::remove_dir_all(path)).map(drop)
}

/// `None` for a file that does not exist.
pub(crate) fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The error for an input that is not as it was listed.
pub(crate) fn changed() -> io::Error {
    io::Error::other("it has changed since this action listed it; run the action again, or read a copy")
}
