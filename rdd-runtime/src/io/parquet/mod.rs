//! Parquet, in and out.
//!
//! A piece of a file is [opened](file) as batches of Arrow's arrays. Each batch becomes [columns](column),
//! and a row's `Deserialize` reads one [cell](cell) of each.

mod cell;
mod column;
mod file;
mod footer;
mod scalar;
mod write;

use serde::de::DeserializeOwned;

use self::cell::Cell;
use self::file::Batches;
pub(crate) use self::write::{ParquetPart, parquet_schema};
use super::fault::Fault;
use super::fields::Fields;
use super::folders::FolderFields;
use super::format::record_format;
use super::{BadRecord, Format, Options, Piece};
use crate::base::Result;
use crate::fusion::{Out, Sink};

/// Rows are turned into arrays, and back, about this many bytes at a time.
const BATCH_BYTES: usize = 512 << 10;

record_format! {
    /// Reads the row groups that start in a piece.
    Parquet
}

impl<R: DeserializeOwned + 'static> Format for Parquet<R> {
    type Row<'r> = Result<R, BadRecord>;
    type Owned = Result<R, BadRecord>;

    fn own(row: Self::Row<'_>) -> Self::Owned {
        row
    }

    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        _: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let fields = Fields::of::<R>();
        let folders = FolderFields::of(&piece.file.path, fields);
        let mut batches = Batches::open(piece, fields, &folders)?;
        while let Some(batch) = batches.next()? {
            for index in 0..batch.len {
                out.task.poll_job()?;
                let row = folders.deserialize(Cell { column: &batch.rows, index });
                let row = row.map_err(|fault| batches.bad_record(&fault, batch.rows_before + index as u64 + 1));
                body(&piece.file.name, row, out)?;
            }
            out.pause()?;
        }
        Ok(())
    }
}

impl Batches<'_> {
    #[cold]
    fn bad_record(&self, fault: &Fault, line: u64) -> BadRecord {
        let (file, problem) = (self.file.name.clone(), fault.to_string());
        BadRecord { file, line, column: None, heading: None, value: String::new(), problem }
    }
}
