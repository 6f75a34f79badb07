//! Where a save goes, and putting it there all at once.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::text::Packing;
use crate::error::Site;
use crate::schedule::Job;
use crate::{Error, ErrorKind, RddContext, Result};

const SUCCESS: &str = "_SUCCESS";

/// Where a save goes. A bare path converts to one.
///
/// A save is written beside its target and renamed into place, so the target is never partial, and a
/// job may overwrite its own input. Missing parent folders are made.
///
/// # Examples
/// ```
/// # use rdd_runtime::prelude::*;
/// # let cx = RddContext::new()?;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let dir = temporary.path();
/// cx.range(0..3).save_as_text_file(Output::dir(dir.join("out")).gzip())?;
/// assert!(cx.range(0..5).save_as_text_file(dir.join("out")).is_err());
/// cx.range(0..5).save_as_text_file(Output::dir(dir.join("out")).overwrite())?;
/// # Ok::<(), rdd_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Output {
    path: PathBuf,
    /// `None` for a bare path.
    kind: Option<Kind>,
    overwrite: bool,
    pub(super) packing: Option<Packing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Dir,
    File,
}

impl Output {
    /// A folder with a file for each partition, from `part-00000`, and an empty `_SUCCESS`.
    pub fn dir(path: impl AsRef<Path>) -> Self {
        Self { kind: Some(Kind::Dir), ..path.into() }
    }

    /// One file, compressed if its name ends in `.gz` or `.zst`.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::from(path).or_file()
    }

    /// Replaces the target if it is what such a save could have made: a file, or a folder of nothing
    /// but parts. Without this, a target that exists is an error.
    pub fn overwrite(self) -> Self {
        Self { overwrite: true, ..self }
    }

    /// Compresses with gzip.
    pub fn gzip(self) -> Self {
        Self { packing: Some(Packing::Gzip), ..self }
    }

    /// Compresses with zstd.
    pub fn zstd(self) -> Self {
        Self { packing: Some(Packing::Zstd), ..self }
    }

    pub(crate) fn is_file(&self) -> bool {
        self.kind == Some(Kind::File)
    }

    /// Takes a bare path for a file.
    pub(crate) fn or_file(self) -> Self {
        if self.kind.is_some() {
            self
        } else {
            Self { kind: Some(Kind::File), packing: Packing::of_name(&self.path), ..self }
        }
    }

    pub(super) fn error(&self, cause: impl Display) -> Error {
        Error::new(ErrorKind::Output, format!("cannot save to {}: {cause}", self.path.display()))
    }

    /// Whether something is there to be replaced.
    fn check_target(&self) -> io::Result<bool> {
        let refuse = |why: &str| Err(io::Error::other(why));
        let target = match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            target => target?,
        };
        match (self.overwrite, self.is_file()) {
            (false, _) => refuse("it exists; `.overwrite()` on the `Output` replaces it"),
            (true, true) if target.is_file() => Ok(true),
            (true, true) => refuse("it is not a plain file, so it is not replaced"),
            (true, false) if !target.is_dir() => refuse("it is not a plain folder, so it is not replaced"),
            (true, false) => {
                for entry in fs::read_dir(&self.path)? {
                    let (name, kind) = entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))?;
                    if !kind.is_file() || !name.to_str().is_some_and(is_of_a_save) {
                        return refuse(&format!("it holds {name:?}, which no save made, so it is not replaced"));
                    }
                }
                Ok(true)
            }
        }
    }
}

/// Whether this library or Spark, with its checksums, would give a file this name.
pub(super) fn is_of_a_save(name: &str) -> bool {
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    let number = name.strip_prefix("part-").and_then(|rest| rest.split(['.', '-']).next());
    name == SUCCESS || number.is_some_and(|number| number.len() == 5 && number.bytes().all(|b| b.is_ascii_digit()))
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().components().collect(), kind: None, overwrite: false, packing: None }
    }
}

/// A hidden folder beside the target, which the leader makes, and removes unless it is committed.
pub(crate) struct Staging {
    pub(super) output: Output,
    folder: PathBuf,
    suffix: String,
}

impl Staging {
    /// Runs the save at `site`. `write` must end by calling [`Staging::commit`] on the leader.
    pub fn save(
        cx: &RddContext,
        site: Site,
        output: Output,
        extension: &str,
        write: &dyn Fn(&Job, &Self) -> Result<()>,
    ) -> Result<()> {
        let parent = output.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        // Parquet compresses inside the file.
        let packed = output.packing.filter(|_| extension != "parquet").map(Packing::extension);
        let suffix = [extension].into_iter().chain(packed).filter(|e| !e.is_empty()).flat_map(|e| [".", e]).collect();
        // Outlives the job, so that no process is still writing when it is removed.
        let mut made = None;
        let mut make = || {
            output.check_target()?;
            output.path.file_name().ok_or_else(|| io::Error::other("the path must end in a name"))?;
            fs::create_dir_all(parent)?;
            let folder: &TempDir = made.insert(tempfile::Builder::new().prefix(".rdd-saving-").tempdir_in(parent)?);
            io::Result::Ok(PathBuf::from(folder.path().file_name().unwrap_or_default()))
        };
        Job::run(cx, site, |job| {
            let name = job.once(|| make().map_err(|error| output.error(error)))?;
            write(job, &Self { output: output.clone(), folder: parent.join(name), suffix })
        })
    }

    pub(super) fn part(&self, index: usize) -> PathBuf {
        self.folder.join(format!("part-{index:05}{}", self.suffix))
    }

    /// Puts `parts` finished parts at the target, end to end if that is a file.
    pub fn commit(&self, parts: usize) -> Result<()> {
        let commit = || {
            let staged = if self.output.is_file() { self.part(0) } else { self.folder.clone() };
            if self.output.is_file() {
                let mut whole = File::options().write(true).open(&staged)?;
                io::Seek::seek(&mut whole, io::SeekFrom::End(0))?;
                for part in (1..parts).map(|index| self.part(index)) {
                    io::copy(&mut File::open(&part)?, &mut whole).and_then(|_| fs::remove_file(&part))?;
                }
                whole.sync_all()?;
            } else {
                File::create(staged.join(SUCCESS))?;
            }
            let target = &self.output.path;
            if !self.output.check_target()? {
                return rename_new(&staged, target);
            }
            fs::set_permissions(&staged, target.metadata()?.permissions())?;
            if self.output.is_file() { fs::rename(&staged, target) } else { exchange(&staged, target) }
        };
        commit().map_err(|error| self.output.error(error))
    }
}

/// Renames, without replacing what has just appeared at `to` if the system can see to that.
fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(outcome) = rename_with(from, to, rustix::fs::RenameFlags::NOREPLACE) {
        return outcome;
    }
    fs::rename(from, to)
}

/// Swaps two folders, in one step if the system can.
fn exchange(new: &Path, old: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(outcome) = rename_with(new, old, rustix::fs::RenameFlags::EXCHANGE) {
        return outcome;
    }
    let aside = new.with_extension("old");
    fs::rename(old, &aside)?;
    fs::rename(new, old).inspect_err(|_| _ = fs::rename(&aside, old))?;
    fs::rename(aside, new)
}

/// Returns `None` if the file system lacks the flag.
#[cfg(target_os = "linux")]
fn rename_with(from: &Path, to: &Path, flags: rustix::fs::RenameFlags) -> Option<io::Result<()>> {
    use rustix::io::Errno;
    match rustix::fs::renameat_with(rustix::fs::CWD, from, rustix::fs::CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS) => None,
        outcome => Some(outcome.map_err(Into::into)),
    }
}
