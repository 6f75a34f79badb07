//! Opening the row groups of a piece, with only the columns that the row's type has.

use std::cell::OnceCell;
use std::ops::Range;

use arrow_array::StructArray;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{PageIndexPolicy, RowGroupMetaData};

use super::column::{Column, Forms, Values};
use super::footer::{read_footer, with_hints};
use super::input::Input;
use super::wanted::{Wanted, wanted_rows};
use super::within::{Kept, check_comparable};
use crate::base::{BoxError, Result};
use crate::io::fields::{Fields, match_columns};
use crate::io::folders::FolderFields;
use crate::io::input::InputFile;
use crate::io::within::{Test, tests_of};
use crate::io::{Piece, Within};

/// Rows are read about this many bytes at a time.
const BATCH_BYTES: usize = 512 << 10;
const MOST_BATCH_ROWS: usize = 4096;
/// A value that takes a few bits in the file takes about this much in a batch, with its levels.
const BYTES_PER_VALUE: i64 = 16;

pub(super) struct Batches<'p> {
    pub file: &'p InputFile,
    input: Input,
    reading: Reading<'p>,
    /// How many rows have been read.
    rows_read: u64,
}

struct Reading<'p> {
    reader: ParquetRecordBatchReader,
    /// The numbers in the file of the rows that it gives.
    rows: Vec<Range<u64>>,
    /// Each after the index of its column in a batch.
    tests: Vec<(usize, Test<'p>)>,
}

pub(super) struct Batch {
    /// A struct of the columns.
    pub rows: Column,
    /// How many rows the piece's earlier batches have.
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
    /// `None` if the file's folders rule out all its rows.
    pub fn open(
        piece: &Piece<'p>,
        fields: Fields,
        folders: &FolderFields,
        ranges: &'p [Within],
    ) -> Result<Option<Self>> {
        let file = piece.file;
        let input = Input::open(piece).map_err(|error| file.error(error))?;
        let opened = open_reader(piece, &input, fields, folders, ranges);
        // A file that has changed may fail in any way, so that comes first.
        input.check().map_err(|error| file.error(error))?;
        Ok(opened?.map(|reading| Self { file, input, reading, rows_read: 0 }))
    }

    /// Also sets `kept` to the rows of the batch that are within the ranges.
    pub fn next(&mut self, kept: &mut Kept) -> Result<Option<Batch>> {
        let (file, rows_before, batch) = (self.file, self.rows_read, self.reading.reader.next());
        self.input.check().map_err(|error| file.error(error))?;
        let Some(batch) = batch.transpose().map_err(|error| file.error(error))? else {
            let is_whole = rows_before == self.reading.rows.iter().map(|rows| rows.end - rows.start).sum::<u64>();
            return if is_whole { Ok(None) } else { Err(file.error("a row group has not as many rows as it says")) };
        };
        kept.reset(batch.num_rows());
        self.rows_read += batch.num_rows() as u64;
        let arrays = StructArray::from(batch);
        let rows = Column::new(&arrays, None, Forms::Serde);
        if let Values::Struct(all) = &rows.values {
            self.reading.tests.iter().for_each(|&(column, test)| kept.apply(test, &all.columns[column]));
        }
        Ok(Some(Batch { rows, rows_before, arrays, rows_in_stored_forms: OnceCell::new() }))
    }

    /// How many rows of the file come before the one that `read_before` of the piece's do.
    pub fn number_in_file(&self, read_before: u64) -> u64 {
        self.reading.rows.iter().cloned().flatten().nth(read_before as usize).unwrap_or(read_before)
    }
}

fn open_reader<'p>(
    piece: &Piece<'p>,
    input: &Input,
    fields: Fields,
    folders: &FolderFields,
    ranges: &'p [Within],
) -> Result<Option<Reading<'p>>> {
    let unreadable = |error: BoxError| piece.file.error(error);
    let pages = if ranges.is_empty() { PageIndexPolicy::Skip } else { PageIndexPolicy::Optional };
    let metadata = read_footer(input, pages).and_then(|found| with_hints(found, piece)).map_err(unreadable)?;
    let headings = Vec::from_iter(metadata.schema().fields().iter().map(|field| field.name().clone()));
    let Some(mut tests) = tests_of(ranges, piece.file, &headings)? else { return Ok(None) };
    let check = |&(column, test): &_| check_comparable(test, metadata.schema().field(column).data_type());
    tests.iter().try_for_each(check).map_err(|problem| unreadable(problem.into()))?;
    let mut columns = match fields {
        Fields::Named(names) => columns_of(&headings, names, folders).map_err(|problem| unreadable(problem.into()))?,
        Fields::Open | Fields::Positions(_) => (0..headings.len()).collect(),
    };
    columns.extend(tests.iter().map(|(column, _)| column));
    columns.sort_unstable();
    columns.dedup();
    let mask = ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied());

    let Wanted { groups, rows, selection } = wanted_rows(piece, &metadata, &tests);
    let row_bytes = groups.iter().map(|&group| bytes_per_row(metadata.metadata().row_group(group), &mask)).max();
    let batch_rows = (BATCH_BYTES / row_bytes.unwrap_or(1).max(1)).clamp(1, MOST_BATCH_ROWS);
    input.expect(metadata.metadata(), &mask, &groups, &rows);
    let build = || {
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(input.clone(), metadata.clone());
        let reader = reader.with_projection(mask).with_row_groups(groups).with_batch_size(batch_rows);
        Ok(selection.into_iter().fold(reader, ParquetRecordBatchReaderBuilder::with_row_selection).build()?)
    };
    tests.iter_mut().for_each(|(column, _)| *column = columns.partition_point(|earlier| earlier < column));
    Ok(Some(Reading { reader: build().map_err(unreadable)?, rows, tests }))
}

fn columns_of(
    headings: &[String],
    names: &'static [&'static str],
    folders: &FolderFields,
) -> Result<Vec<usize>, String> {
    let columns = match_columns(headings, names)?;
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
