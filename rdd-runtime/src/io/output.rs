//! Where a save goes, and what it may replace.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::compression::Compression;
use super::staging::folders_by_value;
use crate::base::{BoxError, Error, ErrorKind};
use crate::storage::{is_url, looks_like_url, shown};

pub(super) const SUCCESS: &str = "_SUCCESS";
pub(super) const EXISTS: &str = "it exists; `.overwrite()` on the `Output` replaces it";
pub(super) const IS_PARTITIONED: &str =
    "it has folders like `year=2024` where this save has none, so it is not replaced; remove it, if that is meant";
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
/// job may overwrite its own input. Missing parent folders are made. The path may be a URL such as
/// `s3://bucket/key`, with its store's feature.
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
    replaces: Replaces,
    /// The fields that name folders, outermost first.
    pub(super) folder_columns: Vec<String>,
    /// Those of them whose values are not text, once the save has seen its rows.
    pub(super) typed_columns: BTreeSet<String>,
    pub(super) max_file_bytes: Option<u64>,
    pub(super) compression: Option<Compression>,
    #[cfg(feature = "parquet")]
    pub(super) columns: super::parquet::ColumnOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Dir,
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Replaces {
    Nothing,
    Target,
    Partitions,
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
        Self { replaces: Replaces::Target, ..self }
    }

    /// Puts each row in folders like `year=2024/month=3`, by these fields, and leaves them out of the files.
    ///
    /// Values are escaped as Hive does, and `None` is `__HIVE_DEFAULT_PARTITION__`. Empty text is an error. Each
    /// task writes a file to each folder that it has rows for.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// #[derive(serde::Serialize)]
    /// struct Sale { year: u64, cents: u64 }
    /// let sales = cx.range(2023..2025).map(|year| Sale { year, cents: 5 });
    /// sales.save_as_csv(Output::dir(dir.join("sales")).partition_by(["year"]))?;
    /// assert_eq!(cx.text_file(dir.join("sales/year=2024")).collect()?, ["cents", "5"]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn partition_by(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { folder_columns: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Replaces the folders of [`partition_by`](Self::partition_by) that the save has rows for, and leaves the others.
    ///
    /// Each folder is replaced in one step, but not all at once. Meanwhile the table has no `_SUCCESS`.
    pub fn overwrite_partitions(self) -> Self {
        Self { replaces: Replaces::Partitions, ..self }
    }

    /// Starts another file before one would have more than `bytes`, unless that is less than one row takes.
    ///
    /// Text is measured before it is compressed. Parquet's last pages are, too, so its files may be well under.
    pub fn max_file_bytes(self, bytes: u64) -> Self {
        Self { max_file_bytes: Some(bytes), ..self }
    }

    /// Whether a task may write several files.
    pub(crate) fn is_table(&self) -> bool {
        !self.folder_columns.is_empty() || self.max_file_bytes.is_some()
    }

    pub(super) fn replaces_anything(&self) -> bool {
        self.replaces != Replaces::Nothing
    }

    pub(super) fn replaces_partitions(&self) -> bool {
        self.replaces == Replaces::Partitions
    }

    /// Refuses options that do not go together. `extension` is that of the format.
    pub(super) fn check(&self, extension: &str) -> Result<(), String> {
        let columns = &self.folder_columns;
        let is_repeated = |index: usize| columns[..index].contains(&columns[index]);
        #[cfg(feature = "parquet")]
        if extension != "parquet" && self.columns != Default::default() {
            return Err("`.decimal(..)`, `.round()` and `.nanoseconds()` are only for Parquet".into());
        }
        if self.is_table() && (self.is_file() || extension.is_empty()) {
            Err("`.partition_by(..)` and `.max_file_bytes(..)` are only for folders of Parquet, CSV or JSON Lines"
                .into())
        } else if self.replaces_partitions() && columns.is_empty() {
            Err("`.overwrite_partitions()` needs `.partition_by(..)`".into())
        } else if (0..columns.len()).any(|index| is_repeated(index) || columns[index].is_empty()) {
            Err(format!("the columns of `.partition_by(..)` must have different names, but are {columns:?}"))
        } else {
            is_url(&self.path).map(drop).map_err(|error| error.to_string())
        }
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

    /// Takes a bare path for a folder.
    pub(crate) fn or_dir(self) -> Self {
        Self { kind: self.kind.or(Some(Kind::Dir)), ..self }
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
        Error::because(ErrorKind::Output, &format_args!("cannot save to {}", shown(&self.path)), cause.into())
    }

    /// Whether something is there to be replaced.
    pub(super) fn check_target(&self) -> io::Result<bool> {
        let refuse = |why: &str| Err(io::Error::other(why));
        let target = match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            target => target?,
        };
        match (self.replaces_anything(), self.is_file()) {
            (false, _) => refuse(EXISTS),
            (true, true) if target.is_file() => Ok(true),
            (true, true) => refuse("it is not a plain file, so it is not replaced"),
            (true, false) if !target.is_dir() => refuse("it is not a plain folder, so it is not replaced"),
            (true, false) if self.replaces_partitions() => {
                folders_by_value(&self.path, &self.folder_columns[0]).map(|_| true)
            }
            (true, false) => check_made_by_save(&self.path, !self.folder_columns.is_empty()).map(|()| true),
        }
    }
}

/// Fails unless `folder` has only parts, which may be in folders like `year=2024` if the save `is_partitioned`.
pub(super) fn check_made_by_save(folder: &Path, is_partitioned: bool) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (name, kind) = entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))?;
        if kind.is_dir() && name.as_encoded_bytes().contains(&b'=') {
            check_made_by_save(&folder.join(name), true)?;
            if !is_partitioned {
                return Err(io::Error::other(IS_PARTITIONED));
            }
        } else if !kind.is_file() || !name.to_str().is_some_and(is_of_a_save) {
            return Err(made_by_no_save(&folder.file_name().unwrap_or_default().display(), &name));
        }
    }
    Ok(())
}

pub(super) fn made_by_no_save(folder: &dyn Display, name: &dyn Debug) -> io::Error {
    io::Error::other(format!("{folder} holds {name:?}, which no save made, so it is not replaced"))
}

/// Whether this library or Spark, with its checksums, would give a file this name.
pub(super) fn is_of_a_save(name: &str) -> bool {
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
        let path = path.as_ref();
        Self {
            path: if looks_like_url(path) { path.to_owned() } else { path.components().collect() },
            kind: None,
            replaces: Replaces::Nothing,
            folder_columns: Vec::new(),
            typed_columns: BTreeSet::new(),
            max_file_bytes: None,
            compression: None,
            #[cfg(feature = "parquet")]
            columns: Default::default(),
        }
    }
}
