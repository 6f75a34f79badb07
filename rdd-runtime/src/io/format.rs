//! What all file formats have in common.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Piece;
use super::csv::CsvOptions;
use crate::base::{Error, ErrorKind, Origin, Result};
use crate::fusion::{Out, Sink};

pub(crate) const DEFAULT_RECORD_LIMIT: usize = 64 << 20;

/// A way to read rows from files. It is public for use in bounds; only this crate can implement it.
pub trait Format: Clone + Send + Sync + 'static {
    /// A row as a fused loop gets it.
    type Row<'r>;
    /// A row as an RDD has it.
    type Owned: 'static;

    #[doc(hidden)]
    fn own(row: Self::Row<'_>) -> Self::Owned;

    /// Calls `body` with each row that starts in `piece`, after the name of its file.
    #[doc(hidden)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()>;
}

/// A format that decodes text.
pub trait Textual {}

/// A format that has CSV's options.
pub trait Tabular {}

/// A format whose records may be bad one by one.
pub trait Records:
    for<'r> Format<Row<'r> = Result<Self::Record, BadRecord>, Owned = Result<Self::Record, BadRecord>>
{
    /// What a good record is read as.
    type Record: 'static;
}

#[derive(Clone)]
pub struct Options {
    pub(crate) lossy: bool,
    pub(crate) encoding: Option<String>,
    pub(crate) record_limit: usize,
    pub(crate) csv: CsvOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self { lossy: false, encoding: None, record_limit: DEFAULT_RECORD_LIMIT, csv: CsvOptions::default() }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        self.encoding().and_then(|_| self.csv.check())
    }

    pub(super) fn encoding(&self) -> Result<&'static encoding_rs::Encoding> {
        let label = self.encoding.as_deref().unwrap_or("utf-8");
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::usage(format!("{label:?} is no known encoding; try a label such as \"windows-1252\""))
        })
    }
}

/// Pairs each row with the name of its file.
#[derive(Clone, Debug)]
pub struct WithOrigin<F>(pub(crate) F);

impl<F: Textual> Textual for WithOrigin<F> {}
impl<F: Tabular> Tabular for WithOrigin<F> {}

impl<F: Format> Format for WithOrigin<F> {
    type Row<'r> = (&'r str, F::Row<'r>);
    type Owned = (String, F::Owned);

    fn own((file, row): Self::Row<'_>) -> Self::Owned {
        (file.to_owned(), F::own(row))
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        self.0.read(piece, options, out, |file, row, out| body(file, (file, row), out))
    }
}

/// Fails at the first bad record.
#[derive(Clone, Debug)]
pub struct Strict<F>(pub(crate) F);

impl<F: Textual> Textual for Strict<F> {}
impl<F: Tabular> Tabular for Strict<F> {}

impl<F: Records> Format for Strict<F> {
    type Row<'r> = F::Record;
    type Owned = F::Record;

    fn own(row: Self::Row<'_>) -> F::Record {
        row
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        self.0.read(piece, options, out, |file, record, out| body(file, record.map_err(BadRecord::into_error)?, out))
    }
}

/// A record that could not be read as a row. See [`FileSource::results`](crate::FileSource::results).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadRecord {
    /// The path of its file.
    pub file: String,
    /// The line that it starts on, from 1. In Parquet, the number of its row.
    pub line: u64,
    /// Where the fault is, if in one place, from 1: the field in CSV, or the byte in JSON.
    pub column: Option<usize>,
    /// That column's heading, if it has one.
    pub heading: Option<String>,
    /// The text of the field, or else of the record.
    pub value: String,
    /// What is wrong with it.
    pub problem: String,
}

impl BadRecord {
    #[cold]
    fn into_error(self) -> Error {
        let origin = Origin { path: self.file.clone().into(), line: self.line };
        Error::new(ErrorKind::Input, self.fault()).reading(Some(origin)).quoting(self.into())
    }

    fn fault(&self) -> String {
        const MOST_SHOWN: usize = 200;
        let column = match (self.column, &self.heading) {
            (Some(column), Some(heading)) => format!("column {column} ({heading:?}): "),
            (Some(column), None) => format!("column {column}: "),
            (None, _) => String::new(),
        };
        let shown = &self.value[..self.value.floor_char_boundary(MOST_SHOWN)];
        let cut = if shown.len() < self.value.len() { "…" } else { "" };
        let value =
            if shown.is_empty() && self.column.is_none() { String::new() } else { format!(", in {shown:?}{cut}") };
        format!("{column}{}{value}", self.problem)
    }
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} line {}: {}", self.file, self.line, self.fault())
    }
}

impl std::error::Error for BadRecord {}

/// Defines a format that is nothing but the type of its records.
macro_rules! record_format {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<T>(std::marker::PhantomData<fn() -> T>);

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self(std::marker::PhantomData)
            }
        }

        impl<T> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(stringify!($name))
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self::default()
            }
        }

        impl<T: serde::de::DeserializeOwned + 'static> $crate::io::Records for $name<T> {
            type Record = T;
        }
    };
}
pub(super) use record_format;
