//! Opening the row groups of a piece, with only the columns that the row's type has.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::StructArray;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{LogicalType, Type};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescPtr;

use super::BATCH_BYTES;
use super::column::{Column, Note};
use crate::base::{BoxError, Result};
use crate::io::Piece;
use crate::io::fields::{Fields, comparable, match_columns};
use crate::io::input::{InputFile, Unchanged};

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
}

impl<'p> Batches<'p> {
    pub fn open(piece: &Piece<'p>, fields: Fields) -> Result<Self> {
        let file = piece.file;
        let input = file.open(0).map_err(|error| file.error(error))?;
        let opened = open_reader(piece, &input, fields);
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
        Ok(Some(Batch { rows: Column::new(&StructArray::from(batch), None), len, rows_before }))
    }
}

/// Also returns the numbers of the piece's rows.
fn open_reader(
    piece: &Piece<'_>,
    input: &Unchanged,
    fields: Fields,
) -> Result<(ParquetRecordBatchReader, std::ops::Range<u64>), BoxError> {
    let metadata = with_hints(read_footer(input)?, piece)?;
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(input.file.try_clone()?, metadata);
    let mask = match fields {
        Fields::Named(names) => ProjectionMask::roots(reader.parquet_schema(), columns_of(reader.schema(), names)?),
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

fn columns_of(schema: &Schema, names: &'static [&'static str]) -> Result<Vec<usize>, String> {
    let headings: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let columns =
        match_columns(&headings, names).map_err(|name| format!("several columns could be the field `{name}`"))?;
    if columns.is_empty() {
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

/// The file's metadata, with Parquet's own types: those that Arrow may have noted say nothing more to a row.
fn read_footer(input: &Unchanged) -> Result<ArrowReaderMetadata, BoxError> {
    Ok(ArrowReaderMetadata::load(&input.file, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?)
}

/// Says how the arrays are to be made, and counts the rows anew, since some writers leave that count at zero.
fn with_hints(found: ArrowReaderMetadata, piece: &Piece<'_>) -> Result<ArrowReaderMetadata, BoxError> {
    let (file, groups) = (found.metadata().file_metadata(), found.metadata().row_groups());
    let mut hints = Hints { leaves: file.schema_descr().columns().iter(), piece, units_of_first_file: None };
    let fields = found.schema().fields().iter().map(|field| hints.field(field)).collect::<Result<Vec<_>, _>>()?;
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));

    let rows = groups.iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add);
    let mut metadata = found.metadata().clone();
    if rows != file.num_rows() {
        let created_by = file.created_by().map(str::to_owned);
        let counted = FileMetaData::new(file.version(), rows, created_by, None, file.schema_descr_ptr(), None);
        metadata = Arc::new(ParquetMetaData::new(counted, groups.to_vec()));
    }
    Ok(ArrowReaderMetadata::try_new(metadata, options)?)
}

/// Walks Arrow's fields, whose leaves are in the order of Parquet's columns.
struct Hints<'h> {
    leaves: std::slice::Iter<'h, ColumnDescPtr>,
    piece: &'h Piece<'h>,
    /// The unit of each time and timestamp in the source's first file, once one has been needed.
    units_of_first_file: Option<HashMap<String, TimeUnit>>,
}

impl Hints<'_> {
    fn field(&mut self, field: &Field) -> Result<Field, BoxError> {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => {
                DataType::Struct(fields.iter().map(|field| self.field(field)).collect::<Result<_, _>>()?)
            }
            DataType::List(item) => DataType::List(self.field(item)?.into()),
            DataType::Map(entries, is_sorted) => DataType::Map(self.field(entries)?.into(), *is_sorted),
            _ => return self.leaf(field),
        };
        Ok(field.clone().with_data_type(data_type))
    }

    fn leaf(&mut self, field: &Field) -> Result<Field, BoxError> {
        let leaf = self.leaves.next().ok_or("its schema is damaged")?;
        let mut field = field.clone();
        match field.data_type() {
            // Views point into their pages. Copies of a dictionary's entries could make a batch any number of
            // times as large as it is in the file.
            DataType::Utf8 => field.set_data_type(DataType::Utf8View),
            DataType::Binary => field.set_data_type(DataType::BinaryView),
            // In nanoseconds, Arrow's default, a year after 2262 would wrap around.
            DataType::Timestamp(..) if leaf.physical_type() == Type::INT96 => {
                field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
                Note::Int96.put_on(&mut field);
            }
            _ if leaf.logical_type_ref() == Some(&LogicalType::Uuid) => Note::Uuid.put_on(&mut field),
            _ => {}
        }
        if let Some(unit) = unit_of(leaf)
            && self.unit_in_first_file(leaf)?.is_some_and(|first| *first != unit)
        {
            Note::OtherUnit.put_on(&mut field);
        }
        Ok(field)
    }

    fn unit_in_first_file(&mut self, leaf: &ColumnDescPtr) -> Result<Option<&TimeUnit>, BoxError> {
        let first = self.piece.first_file;
        if self.units_of_first_file.is_none() && first.path != self.piece.file.path {
            let footer = read_footer(&first.open(0)?).map_err(|error| format!("{}: {error}", first.name))?;
            let leaves = footer.parquet_schema().columns().iter();
            self.units_of_first_file = Some(leaves.filter_map(|leaf| Some((path_of(leaf), unit_of(leaf)?))).collect());
        }
        Ok(self.units_of_first_file.as_ref().and_then(|units| units.get(&path_of(leaf))))
    }
}

fn path_of(leaf: &ColumnDescPtr) -> String {
    comparable(&leaf.path().string())
}

/// The unit of a time or a timestamp when it is read as an integer.
fn unit_of(leaf: &ColumnDescPtr) -> Option<TimeUnit> {
    use parquet::basic::ConvertedType::{TIME_MICROS, TIME_MILLIS, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};
    let unit = match (leaf.converted_type(), leaf.logical_type_ref()) {
        (TIME_MILLIS | TIMESTAMP_MILLIS, _) => TimeUnit::Millisecond,
        (TIME_MICROS | TIMESTAMP_MICROS, _) => TimeUnit::Microsecond,
        (_, Some(LogicalType::Time { .. } | LogicalType::Timestamp { .. })) => TimeUnit::Nanosecond,
        _ if leaf.physical_type() == Type::INT96 => TimeUnit::Nanosecond,
        _ => return None,
    };
    Some(unit)
}
