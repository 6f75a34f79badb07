//! The formats whose records are deserialized, and so may be bad one by one.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeOwned};

use super::{
    Access, BadRecord, Columnar, CsvReader, Dated, Format, JsonFileReader, JsonLinesReader, Options, Piece, Tabular,
    Textual,
};
use crate::base::Result;
use crate::fusion::{Out, Sink};

/// What a record is read as: a type, or a family of types that borrow from the record.
pub trait RowType: 'static {
    /// A row as a fused loop gets it.
    type Row<'r>: Deserialize<'r>;
    /// A row as an RDD has it.
    type Owned: 'static;

    #[doc(hidden)]
    fn own(row: Self::Row<'_>) -> Self::Owned;
}

/// Rows of type `T`, which borrows nothing.
#[derive(Debug)]
pub struct OwnedRow<T>(PhantomData<T>);

impl<T: DeserializeOwned + 'static> RowType for OwnedRow<T> {
    type Row<'r> = T;
    type Owned = T;

    #[inline(always)]
    fn own(row: T) -> T {
        row
    }
}

/// Names a family of types. `pipeline!` writes `Line<'_>` as `dyn for<'r> Lend<'r, Row = Line<'r>>`.
pub trait Lend<'r> {
    /// The type that borrows for `'r`.
    type Row: Deserialize<'r>;
}

/// Rows of the family `F`.
pub struct LentRow<F: ?Sized>(PhantomData<F>);

/// What an RDD has in the place of a row that borrows from its file. Such a row cannot leave its loop, so `map` it to
/// owned values first.
#[derive(Debug)]
pub struct RowThatBorrows;

impl<F: for<'r> Lend<'r> + ?Sized + 'static> RowType for LentRow<F> {
    type Row<'r> = <F as Lend<'r>>::Row;
    type Owned = RowThatBorrows;

    fn own(_: Self::Row<'_>) -> RowThatBorrows {
        RowThatBorrows
    }
}

/// Reads the records of one kind of file. It is public for use in bounds; only this crate can implement it.
pub trait RecordReader: 'static {
    /// The name of its source.
    const OPERATOR: &'static str;
    #[doc(hidden)]
    const ACCESS: Access = Access::Lines;

    /// Calls `body` with each record that starts in `piece`, after the name of its file.
    #[doc(hidden)]
    fn read<'t, R: RowType, T, S: Sink>(
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        body: impl for<'r> FnMut(&'r str, Result<R::Row<'r>, Box<BadRecord>>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()>;
}

/// Gives a `Result` for each record.
pub struct Records<Reader, R>(PhantomData<fn() -> (Reader, R)>);

impl<Reader, R> Columnar for Records<Reader, R> {}
impl<R> Textual for Records<CsvReader, R> {}
impl<R> Tabular for Records<CsvReader, R> {}
impl<R> Dated for Records<CsvReader, R> {}
impl<R> Textual for Records<JsonLinesReader, R> {}
impl<R> Dated for Records<JsonLinesReader, R> {}
impl<R> Textual for Records<JsonFileReader, R> {}
impl<R> Dated for Records<JsonFileReader, R> {}

impl<Reader: RecordReader, R: RowType> Format for Records<Reader, R> {
    type Row<'r> = Result<R::Row<'r>, BadRecord>;
    type Owned = Result<R::Owned, BadRecord>;
    const ACCESS: Access = Reader::ACCESS;

    fn own(row: Self::Row<'_>) -> Self::Owned {
        row.map(R::own)
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        Reader::read::<R, T, S>(piece, options, out, |file, record, out| body(file, record.map_err(|bad| *bad), out))
    }
}

impl<Reader, R> Default for Records<Reader, R> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Reader, R> Clone for Records<Reader, R> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<Reader, R> fmt::Debug for Records<Reader, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Records")
    }
}

/// Fails at the first bad record.
#[derive(Clone, Debug, Default)]
pub struct Strict<F>(pub(crate) F);

impl<F: Textual> Textual for Strict<F> {}
impl<F: Tabular> Tabular for Strict<F> {}
impl<F: Columnar> Columnar for Strict<F> {}
impl<F: Dated> Dated for Strict<F> {}

impl<Reader: RecordReader, R: RowType> Format for Strict<Records<Reader, R>> {
    type Row<'r> = R::Row<'r>;
    type Owned = R::Owned;
    const ACCESS: Access = Reader::ACCESS;

    #[inline(always)]
    fn own(row: Self::Row<'_>) -> R::Owned {
        R::own(row)
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        Reader::read::<R, T, S>(
            piece,
            options,
            out,
            #[inline(always)]
            |file, record, out| body(file, record.map_err(BadRecord::into_error)?, out),
        )
    }
}
