//! Parquet, in and out.
//!
//! A piece of a file is [opened](file) as batches of Arrow's arrays. Each batch becomes [columns](column),
//! and a row's `Deserialize` reads one [cell](cell) of each.

mod cell;
mod column;
mod file;
mod footer;
mod input;
mod scalar;
mod wanted;
mod within;
mod write;

use self::cell::Cell;
use self::file::{Batch, Batches};
pub(super) use self::footer::Units;
use self::within::Kept;
pub(crate) use self::write::ColumnOptions;
pub use self::write::{ParquetPart, ParquetSave};
use super::fields::Fields;
use super::folders::FolderFields;
use super::values::Fault;
use super::{Access, BadRecord, Options, Piece, RecordReader, RowType};
use crate::base::Result;
use crate::fusion::{Out, Sink};

/// Reads the row groups that start in a piece.
#[derive(Debug)]
pub struct ParquetReader;

impl RecordReader for ParquetReader {
    const OPERATOR: &'static str = "parquet_file";
    const ACCESS: Access = Access::Footer;

    fn read<'t, R: RowType, T, S: Sink>(
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Result<R::Row<'r>, Box<BadRecord>>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let fields = Fields::of::<R>();
        let folders = FolderFields::of(&piece.file.path, fields);
        let Some(mut batches) = Batches::open(piece, fields, &folders, &options.ranges)? else { return Ok(()) };
        let mut kept = Kept::default();
        while let Some(batch) = batches.next(&mut kept)? {
            for &index in &kept.rows {
                out.task.poll_job()?;
                if let Some(fault) = kept.fault_of(index) {
                    body(&piece.file.name, Err(batches.bad_record(fault, &batch, index)), out)?;
                    continue;
                }
                let (mut column, mut first_fault) = (&batch.rows, None);
                let row = loop {
                    match (folders.deserialize(Cell { column, index: index as usize }), &first_fault) {
                        (Ok(row), _) => break Ok(row),
                        (Err(_), Some(fault)) => {
                            break Err(batches.bad_record(fault, &batch, index));
                        }
                        (Err(fault), None) => (column, first_fault) = (batch.rows_in_stored_forms(), Some(fault)),
                    }
                };
                body(&piece.file.name, row, out)?;
            }
            out.pause()?;
        }
        Ok(())
    }
}

impl Batches<'_> {
    #[cold]
    fn bad_record(&self, fault: &Fault, batch: &Batch, index: u32) -> Box<BadRecord> {
        let line = self.number_in_file(batch.rows_before + u64::from(index)) + 1;
        let (file, problem) = (self.file.name.clone(), fault.to_string());
        Box::new(BadRecord { file, line, column: None, heading: None, value: String::new(), problem })
    }
}
