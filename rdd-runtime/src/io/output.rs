//! Where a save goes, and what it may replace.

use std::fmt::Display;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::text::Packing;
use crate::{Error, ErrorKind};

pub(super) const SUCCESS: &str = "_SUCCESS";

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
    pub(super) path: PathBuf,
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
    pub(super) fn check_target(&self) -> io::Result<bool> {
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
