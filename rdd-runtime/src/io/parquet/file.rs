//! Opening the row groups of a piece, with only the columns that the row's type has.

use std::cell::OnceCell;

use arrow_array::StructArray;
use arrow_schema::Schema;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::column::{Column, Forms};
use super::footer::{read_footer, with_hints};
use crate::base::{BoxError, Result};
use crate::io::Piece;
use crate::io::fields::{Fields, match_columns};
use crate::io::folders::FolderFields;
use crate::io::input::{InputFile, Unchanged};

/// Rows are read about this many bytes at a time.
const BATCH_BYTES: usize = 512 << 10;
const MOST_BATCH_ROWS: usize = 4096;
/// A value that takes a few bits in the file takes about this much in a batch, with its levels.
const BYTES_PER_VALUE: i64 = 16;

pub(super) struct Batches<'p> {
    pub file: &'p InputFile,
    input: Unchanged,
    reader: ParquetRecordBatchReader,
    /// The number of rows before the next batch, and before the piece's end.
    rows_before: u64,
    end: u64,
}

pub(super) struct Batch {
    /// A struct of the columns.
    pub rows: Column,
    pub len: usize,
    pub rows_before: u64,
    arrays: StructArray,
    rows_in_stored_forms: OnceCell<Column>,
}

impl Batch {
    /// Under `flatten` and the like, serde does not say which [`Forms`] a field wants. So a row that cannot be read
    /// in serde's is tried in the stored ones.
    #[cold]
    pub fn rows_in_stored_forms(&self) -> &Column {
        self.rows_in_stored_forms.get_or_init(|| Column::new(&self.arrays, None, Forms::Stored))
    }
}

impl<'p> Batches<'p> {
    pub fn open(piece: &Piece<'p>, fields: Fields, folders: &FolderFields) -> Result<Self> {
        let file = piece.file;
        let input = file.open(0).map_err(|error| file.error(error))?;
        let opened = open_reader(piece, &input, fields, folders);
        // A file that has changed may fail in any way, so that comes first.
        input.check().map_err(|error| file.error(error))?;
        let (reader, rows) = opened.map_err(|error| file.error(error))?;
        Ok(Self { file, input, reader, rows_before: rows.start, end: rows.end })
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        let (file, rows_before, batch) = (self.file, self.rows_before, self.reader.next());
        self.input.check().map_err(|error| file.error(error))?;
        let Some(batch) = batch.transpose().map_err(|error| file.error(error))? else {
            let is_whole = rows_before == self.end;
            return if is_whole { Ok(None) } else { Err(file.error("a row group has not as many rows as it says")) };
        };
        let len = batch.num_rows();
        self.rows_before += len as u64;
        let arrays = StructArray::from(batch);
        let rows = Column::new(&arrays, None, Forms::Serde);
        Ok(Some(Batch { rows, len, rows_before, arrays, rows_in_stored_forms: OnceCell::new() }))
    }
}

/// Also returns the numbers of the piece's rows.
fn open_reader(
    piece: &Piece<'_>,
    input: &Unchanged,
    fields: Fields,
    folders: &FolderFields,
) -> Result<(ParquetRecordBatchReader, std::ops::Range<u64>), BoxError> {
    let metadata = with_hints(read_footer(input)?, piece)?;
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(input.file.try_clone()?, metadata);
    let mask = match fields {
        Fields::Named(names) => {
            ProjectionMask::roots(reader.parquet_schema(), columns_of(reader.schema(), names, folders)?)
        }
        Fields::Open | Fields::Positions(_) => ProjectionMask::all(),
    };

    // Groups are placed by their number, which is as good as by their offset and always in order.
    let groups = reader.metadata().row_groups();
    let place =
        |group: usize| (u128::from(piece.file.len) * (2 * group as u128 + 1) / (2 * groups.len() as u128)) as u64;
    let owned: Vec<usize> = (0..groups.len()).filter(|&group| piece.range.contains(&place(group))).collect();
    let rows_before = |group: usize| groups[..group].iter().map(|group| group.num_rows() as u64).sum::<u64>();
    let rows =
        owned.first().zip(owned.last()).map_or(0..0, |(&first, &last)| rows_before(first)..rows_before(last + 1));

    let row_bytes = owned.iter().map(|&group| bytes_per_row(&groups[group], &mask)).max().unwrap_or(1);
    let batch_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, MOST_BATCH_ROWS);
    Ok((reader.with_projection(mask).with_row_groups(owned).with_batch_size(batch_rows).build()?, rows))
}

fn columns_of(schema: &Schema, names: &'static [&'static str], folders: &FolderFields) -> Result<Vec<usize>, String> {
    let headings: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let columns = match_columns(&headings, names)?;
    if columns.is_empty() && folders.is_empty() {
        return Err(format!("it has the columns {headings:?}, and none of the fields {names:?}"));
    }
    Ok(columns.into_iter().map(|(index, _)| index).collect())
}

fn bytes_per_row(group: &RowGroupMetaData, mask: &ProjectionMask) -> usize {
    let wanted = group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
    let sizes =
        wanted.map(|(_, column)| column.uncompressed_size().max(column.num_values().saturating_mul(BYTES_PER_VALUE)));
    (sizes.fold(0, i64::saturating_add) / group.num_rows().max(1)) as usize
}
