//! One batch's values of one column, in a form that a cell can index without a `dyn` call.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, Time32MillisecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{
    Array, ArrowPrimitiveType, BinaryViewArray, BooleanArray, Decimal256Array, FixedSizeBinaryArray, StringViewArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, TimeUnit};

use crate::io::fields::match_columns;

/// What Arrow's type does not say of a column. It travels in the metadata of the column's field.
#[derive(Clone, Copy)]
pub(super) enum Note {
    Int96,
    Uuid,
    /// The source's first file has this time or timestamp in another unit.
    OtherUnit,
    /// A null means that the field was left out when the row was saved.
    NullIsAbsent,
}

impl Note {
    fn key(self) -> &'static str {
        match self {
            Self::Int96 => "rdd:int96",
            Self::Uuid => "rdd:uuid",
            Self::OtherUnit => "rdd:other-unit",
            Self::NullIsAbsent => "rdd:null-is-absent",
        }
    }

    pub fn put_on(self, field: &mut Field) {
        field.metadata_mut().insert(self.key().to_owned(), String::new());
    }

    fn is_on(self, field: Option<&Field>) -> bool {
        field.is_some_and(|field| field.metadata().contains_key(self.key()))
    }
}

/// How values are shown where serde hides the type of their field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Forms {
    /// A date or a time is an integer, and a tuple is a struct with numbers for names.
    Stored,
    /// A date or a time is text, and a tuple is a sequence.
    Serde,
}

pub(super) struct Column {
    pub nulls: Option<NullBuffer>,
    pub null_is_absent: bool,
    pub forms: Forms,
    pub values: Values,
}

pub(super) enum Values {
    Bool(BooleanArray),
    Signed(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
    Text(StringViewArray),
    Bytes(BinaryViewArray),
    FixedBytes {
        bytes: FixedSizeBinaryArray,
        is_uuid: bool,
    },
    ShortDecimal {
        digits: ScalarBuffer<i64>,
        scale: u8,
    },
    Decimal {
        digits: ScalarBuffer<i128>,
        scale: u8,
    },
    WideDecimal(Decimal256Array),
    /// Days since 1970.
    Date(ScalarBuffer<i32>),
    Time {
        counts: ScalarBuffer<i64>,
        clock: Clock,
    },
    List {
        offsets: OffsetBuffer<i32>,
        items: Box<Column>,
    },
    Map {
        offsets: OffsetBuffer<i32>,
        keys: Box<Column>,
        values: Box<Column>,
    },
    Struct(Struct),
    /// No row can hold these, but a column of nothing but nulls is `None`s.
    Other(DataType),
}

/// What the numbers of a time or a timestamp count.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub unit: TimeUnit,
    pub start: Start,
    pub has_other_unit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Midnight,
    LocalEpoch,
    UtcEpoch,
    /// The UTC epoch, for a column that is read in microseconds though the file has nanoseconds.
    Int96,
    /// Any moment.
    Duration,
}

pub(super) struct Struct {
    pub names: Vec<String>,
    /// A name that several columns have.
    pub repeated_name: Option<String>,
    pub columns: Vec<Column>,
    /// Nearly always one type reads a column, so its binding is kept.
    binding: OnceCell<Binding>,
}

/// Which column fills each field of a Rust struct.
#[derive(Clone)]
pub(super) struct Binding {
    wanted: &'static [&'static str],
    /// In the order of the fields. The error names a field that several columns could be.
    pub fields: Result<Vec<(usize, &'static str)>, String>,
    /// Every field has a column, and the visitor is serde's derive, which takes them as a sequence.
    pub goes_by_position: bool,
}

impl Struct {
    /// The fields of the [`binding`](Self::binding), if they go by position.
    #[inline(always)]
    pub fn fields_in_order(&self, wanted: &'static [&'static str], visitor: &str) -> Option<&[(usize, &'static str)]> {
        let known = self.binding.get_or_init(|| self.bind(wanted, visitor));
        known.fields.as_deref().ok().filter(|_| known.goes_by_position && std::ptr::eq(known.wanted, wanted))
    }

    /// `visitor` is the name of the type that takes the fields `wanted`.
    pub fn binding(&self, wanted: &'static [&'static str], visitor: &str) -> Cow<'_, Binding> {
        match self.binding.get_or_init(|| self.bind(wanted, visitor)) {
            known if std::ptr::eq(known.wanted, wanted) => Cow::Borrowed(known),
            _ => Cow::Owned(self.bind(wanted, visitor)),
        }
    }

    #[inline(never)]
    fn bind(&self, wanted: &'static [&'static str], visitor: &str) -> Binding {
        let fields = match_columns(&self.names, wanted);
        let has_all = fields.as_ref().is_ok_and(|fields| fields.len() == wanted.len())
            && !self.columns.iter().any(|column| column.null_is_absent);
        Binding { wanted, fields, goes_by_position: has_all && crate::codec::is_derived_visitor(visitor) }
    }
}

impl Column {
    pub fn new(array: &dyn Array, field: Option<&Field>, forms: Forms) -> Self {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let null_is_absent = nulls.is_some() && Note::NullIsAbsent.is_on(field);
        Self { nulls, null_is_absent, forms, values: Values::new(array, field, forms) }
    }

    #[inline(always)]
    pub fn is_null(&self, index: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }
}

impl Values {
    fn new(array: &dyn Array, field: Option<&Field>, forms: Forms) -> Self {
        use TimeUnit::Millisecond;
        let time = |counts, unit, start| {
            let start = if Note::Int96.is_on(field) { Start::Int96 } else { start };
            Self::Time { counts, clock: Clock { unit, start, has_other_unit: Note::OtherUnit.is_on(field) } }
        };
        match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean().clone()),
            DataType::Int8 => Self::Signed(widened::<Int8Type, _>(array)),
            DataType::Int16 => Self::Signed(widened::<Int16Type, _>(array)),
            DataType::Int32 => Self::Signed(widened::<Int32Type, _>(array)),
            DataType::Int64 => Self::Signed(numbers::<Int64Type>(array)),
            DataType::UInt8 => Self::Unsigned(widened::<UInt8Type, _>(array)),
            DataType::UInt16 => Self::Unsigned(widened::<UInt16Type, _>(array)),
            DataType::UInt32 => Self::Unsigned(widened::<UInt32Type, _>(array)),
            DataType::UInt64 => Self::Unsigned(numbers::<UInt64Type>(array)),
            DataType::Float16 => Self::F32(widened::<Float16Type, _>(array)),
            DataType::Float32 => Self::F32(numbers::<Float32Type>(array)),
            DataType::Float64 => Self::F64(numbers::<Float64Type>(array)),
            DataType::Utf8View => Self::Text(array.as_string_view().clone()),
            DataType::BinaryView => Self::Bytes(array.as_binary_view().clone()),
            DataType::FixedSizeBinary(_) => {
                Self::FixedBytes { bytes: array.as_fixed_size_binary().clone(), is_uuid: Note::Uuid.is_on(field) }
            }
            &DataType::Decimal64(_, scale @ 0..) => {
                Self::ShortDecimal { digits: numbers::<Decimal64Type>(array), scale: scale as u8 }
            }
            &DataType::Decimal128(_, scale @ 0..) => {
                Self::Decimal { digits: numbers::<Decimal128Type>(array), scale: scale as u8 }
            }
            DataType::Decimal256(..) => Self::WideDecimal(array.as_primitive::<Decimal256Type>().clone()),
            DataType::Date32 => Self::Date(numbers::<Date32Type>(array)),
            DataType::Time32(Millisecond) => {
                time(widened::<Time32MillisecondType, _>(array), Millisecond, Start::Midnight)
            }
            DataType::Time64(unit) => time(counts(array), *unit, Start::Midnight),
            DataType::Timestamp(unit, None) => time(counts(array), *unit, Start::LocalEpoch),
            DataType::Timestamp(unit, Some(_)) => time(counts(array), *unit, Start::UtcEpoch),
            DataType::Duration(unit) => time(counts(array), *unit, Start::Duration),
            DataType::List(item) => {
                let list = array.as_list::<i32>();
                Self::List {
                    offsets: list.offsets().clone(),
                    items: Column::new(list.values(), Some(item), forms).into(),
                }
            }
            DataType::Map(..) => {
                let (map, entries) = (array.as_map(), array.as_map().entries());
                let [keys, values] =
                    [0, 1].map(|side| Column::new(entries.column(side), Some(&entries.fields()[side]), forms));
                Self::Map { offsets: map.offsets().clone(), keys: keys.into(), values: values.into() }
            }
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields);
                let mut seen = HashSet::new();
                Self::Struct(Struct {
                    repeated_name: fields.iter().map(|field| field.name()).find(|name| !seen.insert(*name)).cloned(),
                    names: fields.iter().map(|field| field.name().clone()).collect(),
                    columns: columns.map(|(array, field)| Column::new(array, Some(field), forms)).collect(),
                    binding: OnceCell::new(),
                })
            }
            other => Self::Other(other.clone()),
        }
    }
}

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

/// The numbers of any array of 64-bit times.
fn counts(array: &dyn Array) -> ScalarBuffer<i64> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widened<T: ArrowPrimitiveType, Wide>(array: &dyn Array) -> ScalarBuffer<Wide>
where
    Wide: arrow_buffer::ArrowNativeType + From<T::Native>,
{
    array.as_primitive::<T>().values().iter().map(|&number| Wide::from(number)).collect()
}
