//! What all file formats have in common.

use super::csv::CsvOptions;
use super::values::DateFormats;
use super::{Piece, Within};
use crate::base::{Error, Result};
use crate::fusion::{Out, Sink};

pub(crate) const DEFAULT_RECORD_LIMIT: usize = 64 << 20;

/// A way to read rows from files. It is public for use in bounds; only this crate can implement it.
pub trait Format: Clone + Send + Sync + 'static {
    /// A row as a fused loop gets it.
    type Row<'r>;
    /// A row as an RDD has it.
    type Owned: 'static;
    #[doc(hidden)]
    const ACCESS: Access;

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

/// How a format gets at the bytes of its files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// From the file's start, and then from the piece's.
    Lines,
    /// From start to end, by the piece that owns the file.
    WholeText,
    /// Likewise, and an archive is one file.
    WholeBinary,
    /// At the places that the file's end names.
    Footer,
}

/// A format that decodes text.
pub trait Textual {}

/// A format that has CSV's options.
pub trait Tabular {}

/// A format whose records have named columns.
pub trait Columnar {}

/// A format that reads dates from text.
pub trait Dated {}

#[derive(Clone, Hash)]
pub struct Options {
    pub(crate) lossy: bool,
    pub(crate) encoding: Option<String>,
    pub(crate) record_limit: usize,
    pub(crate) date_formats: DateFormats,
    pub(crate) csv: CsvOptions,
    pub(crate) ranges: Vec<Within>,
}

impl Default for Options {
    fn default() -> Self {
        let (date_formats, csv, ranges) = Default::default();
        Self { lossy: false, encoding: None, record_limit: DEFAULT_RECORD_LIMIT, date_formats, csv, ranges }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        #[cfg(any(feature = "chrono", feature = "jiff"))]
        self.date_formats.check()?;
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
impl<F: Columnar> Columnar for WithOrigin<F> {}
impl<F: Dated> Dated for WithOrigin<F> {}

impl<F: Format> Format for WithOrigin<F> {
    type Row<'r> = (&'r str, F::Row<'r>);
    type Owned = (String, F::Owned);
    const ACCESS: Access = F::ACCESS;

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
