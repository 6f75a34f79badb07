//! Where a save goes, and what it may replace.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::text::Compression;
use crate::base::{BoxError, Error, ErrorKind};

pub(super) const SUCCESS: &str = "_SUCCESS";
/// The formats and compressions that this library or Spark put in the name of a part.
const EXTENSIONS: &[&str] = &[
    "avro",
    "br",
    "bz2",
    "csv",
    "deflate",
    "gz",
    "json",
    "jsonl",
    "lz4",
    "lz4hadoop",
    "lz4raw",
    "lzo",
    "orc",
    "parquet",
    "snappy",
    "txt",
    "zlib",
    "zst",
    "zstd",
];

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
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Output {
    pub(super) path: PathBuf,
    /// `None` for a bare path.
    kind: Option<Kind>,
    overwrite: bool,
    pub(super) compression: Option<Compression>,
    #[cfg(feature = "parquet")]
    pub(super) columns: super::parquet::ColumnOptions,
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
        Self { compression: Some(Compression::Gzip), ..self }
    }

    /// Compresses with zstd.
    pub fn zstd(self) -> Self {
        Self { compression: Some(Compression::Zstd), ..self }
    }

    pub(crate) fn is_file(&self) -> bool {
        self.kind == Some(Kind::File)
    }

    /// Takes a bare path for a file.
    pub(crate) fn or_file(self) -> Self {
        if self.kind.is_some() {
            self
        } else {
            Self { kind: Some(Kind::File), compression: Compression::of_name(&self.path), ..self }
        }
    }

    pub(super) fn error(&self, cause: impl Into<BoxError>) -> Error {
        Error::because(ErrorKind::Output, &format_args!("cannot save to {}", self.path.display()), cause.into())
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
fn is_of_a_save(name: &str) -> bool {
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    let Some(rest) = name.strip_prefix("part-") else { return name == SUCCESS };
    // Spark writes names like `part-00000-<uuid>-c000.snappy.parquet`, and `.c000` in partitioned folders.
    let mut pieces = rest.split('.');
    let mut ids = pieces.next().unwrap_or_default().split(['-', '_']);
    let is_hex = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    ids.next().is_some_and(|number| number.len() == 5 && number.bytes().all(|byte| byte.is_ascii_digit()))
        && ids.all(is_hex)
        && pieces
            .all(|piece| EXTENSIONS.contains(&piece) || piece.len() == 4 && piece.starts_with('c') && is_hex(piece))
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self {
            path: path.as_ref().components().collect(),
            kind: None,
            overwrite: false,
            compression: None,
            #[cfg(feature = "parquet")]
            columns: Default::default(),
        }
    }
}
