//! Reading a file's footer, and settling the type of the array that each column is read into.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Type};
use parquet::file::metadata::{FileMetaData, PageIndexPolicy, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescPtr;

use super::column::Note;
use super::input::Input;
use super::write::absent_fields;
use crate::base::BoxError;
use crate::io::Piece;
use crate::io::fields::comparable;

/// The file's metadata, with Parquet's own types. Arrow's writers note theirs too, of which there are many more.
pub(super) fn read_footer(input: &Input, pages: PageIndexPolicy) -> Result<ArrowReaderMetadata, BoxError> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true).with_page_index_policy(pages);
    Ok(ArrowReaderMetadata::load(input, options)?)
}

/// Says how the arrays are to be made, and counts the rows anew, since some writers leave that count at zero.
pub(super) fn with_hints(found: ArrowReaderMetadata, piece: &Piece<'_>) -> Result<ArrowReaderMetadata, BoxError> {
    let (file, groups) = (found.metadata().file_metadata(), found.metadata().row_groups());
    let mut hints = Hints { leaves: leaves_of(file).into_iter(), piece, absent_fields: absent_fields(file) };
    let fields =
        found.schema().fields().iter().map(|field| hints.field(field, field.name())).collect::<Result<Vec<_>, _>>()?;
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

/// One of Parquet's columns.
struct Leaf {
    column: ColumnDescPtr,
    /// The type that Arrow would read it as, with the writer's notes.
    noted: Option<DataType>,
}

fn leaves_of(file: &FileMetaData) -> Vec<Leaf> {
    let mut noted = Vec::new();
    if let Ok(schema) = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()) {
        schema.fields().filter_leaves(|_, field| {
            noted.push(field.data_type().clone());
            true
        });
    }
    let mut noted = noted.into_iter();
    file.schema_descr().columns().iter().map(|column| Leaf { column: column.clone(), noted: noted.next() }).collect()
}

impl Leaf {
    fn path(&self) -> String {
        comparable(&self.column.path().string())
    }

    /// The unit of a time, a timestamp or a duration when it is read as an integer.
    fn unit(&self) -> Option<TimeUnit> {
        match self.noted.as_ref()? {
            _ if self.column.physical_type() == Type::INT96 => Some(TimeUnit::Nanosecond),
            DataType::Time32(unit)
            | DataType::Time64(unit)
            | DataType::Timestamp(unit, _)
            | DataType::Duration(unit) => Some(*unit),
            _ => None,
        }
    }
}

/// Walks Arrow's fields, whose leaves are in the order of Parquet's columns.
struct Hints<'h> {
    leaves: std::vec::IntoIter<Leaf>,
    piece: &'h Piece<'h>,
    absent_fields: BTreeSet<String>,
}

impl Hints<'_> {
    /// A field of a struct. `path` has the names of the fields that lead to it, with points between them.
    fn field(&mut self, field: &Field, path: &str) -> Result<Field, BoxError> {
        let mut field = self.value(field, path)?;
        if self.absent_fields.contains(path) {
            Note::NullIsAbsent.put_on(&mut field);
        }
        Ok(field)
    }

    fn value(&mut self, field: &Field, path: &str) -> Result<Field, BoxError> {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => {
                let fields = fields.iter().map(|field| self.field(field, &format!("{path}.{}", field.name())));
                DataType::Struct(fields.collect::<Result<_, _>>()?)
            }
            DataType::List(item) => DataType::List(self.value(item, path)?.into()),
            DataType::Map(entries, is_sorted) => {
                let DataType::Struct(sides) = entries.data_type() else { return Err("its schema is damaged".into()) };
                let sides = sides.iter().map(|side| self.value(side, path)).collect::<Result<_, _>>()?;
                DataType::Map(Field::clone(entries).with_data_type(DataType::Struct(sides)).into(), *is_sorted)
            }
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
            &DataType::Decimal128(precision @ ..=18, scale) if leaf.column.physical_type() == Type::INT64 => {
                field.set_data_type(DataType::Decimal64(precision, scale));
            }
            // In nanoseconds, Arrow's default, a year after 2262 would wrap around.
            DataType::Timestamp(..) if leaf.column.physical_type() == Type::INT96 => {
                field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
                Note::Int96.put_on(&mut field);
            }
            // Parquet has no type for a duration, or for seconds, so only the writer's note tells them from integers.
            DataType::Int64 if leaf.unit().is_some() => {
                field.set_data_type(leaf.noted.clone().unwrap_or(DataType::Int64))
            }
            _ if leaf.column.logical_type_ref() == Some(&LogicalType::Uuid) => Note::Uuid.put_on(&mut field),
            _ => {}
        }
        if let Some(unit) = leaf.unit()
            && self.unit_in_first_file(&leaf)?.is_some_and(|first| *first != unit)
        {
            Note::OtherUnit.put_on(&mut field);
        }
        Ok(field)
    }

    fn unit_in_first_file(&self, leaf: &Leaf) -> Result<Option<&TimeUnit>, BoxError> {
        let source = self.piece.source;
        let known = &source.listing.units_of_first_file;
        if known.get().is_none() {
            let units = source.with_first_file(|first| units_of(first).map_err(|error| first.file.error(error)))?;
            _ = known.set(units.unwrap_or_default());
        }
        Ok(known.get().and_then(|units| units.get(&leaf.path())))
    }
}

/// The unit of each time and timestamp in a file, by its path.
pub(in crate::io) type Units = HashMap<String, TimeUnit>;

fn units_of(piece: &Piece<'_>) -> Result<Units, BoxError> {
    let footer = read_footer(&Input::open(piece)?, PageIndexPolicy::Skip)?;
    let leaves = leaves_of(footer.metadata().file_metadata()).into_iter();
    Ok(leaves.filter_map(|leaf| Some((leaf.path(), leaf.unit()?))).collect())
}
