//! The tree of columns as Parquet's schema.

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::schema::types::{Type, TypePtr};
use serde::de::value::Error;
use serde::ser::Error as _;

use super::node::{Node, Shape};
use super::options::{ColumnOptions, Digits};

pub(super) fn schema(root: &Node, options: &ColumnOptions) -> Result<TypePtr, Error> {
    let nodes = root.descendants();
    if let Some(empty) = nodes.iter().find(|node| node.shape == Shape::Struct && node.children.is_empty()) {
        return Err(empty.error("has shown no fields"));
    }
    for (column, _) in &options.decimals {
        let could_be = |node: &&Node| match node.shape {
            Shape::Unknown => column.starts_with(&node.path),
            shape => shape == Shape::Decimal && node.path == *column,
        };
        if !nodes.iter().any(could_be) {
            return Err(Error::custom(format_args!("`.decimal({column:?}, ..)` names no field that is a decimal")));
        }
    }
    let fields = fields_of(root, options);
    fields
        .and_then(|fields| Type::group_type_builder(&root.name).with_fields(fields).build())
        .map(Into::into)
        .map_err(Error::custom)
}

fn fields_of(node: &Node, options: &ColumnOptions) -> Result<Vec<TypePtr>, ParquetError> {
    node.children.iter().map(|child| type_of(child, options).map(Into::into)).collect()
}

fn type_of(node: &Node, options: &ColumnOptions) -> Result<Type, ParquetError> {
    let repetition = if node.is_required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    let group = Type::group_type_builder(&node.name).with_repetition(repetition);
    let repeated = |name: &str| {
        let repeated = Type::group_type_builder(name).with_repetition(Repetition::REPEATED);
        repeated.with_fields(fields_of(node, options)?).build().map(|repeated| vec![repeated.into()])
    };
    let unit = if options.has_nanoseconds { TimeUnit::NANOS } else { TimeUnit::MICROS };
    let integer = |bits, is_signed| Some(LogicalType::integer(bits, is_signed));
    let (physical, logical) = match node.shape {
        Shape::Struct => return group.with_fields(fields_of(node, options)?).build(),
        Shape::List => return group.with_logical_type(Some(LogicalType::List)).with_fields(repeated("list")?).build(),
        Shape::Map => {
            return group.with_logical_type(Some(LogicalType::Map)).with_fields(repeated("key_value")?).build();
        }
        Shape::Unknown => (Physical::INT32, Some(LogicalType::Unknown)),
        Shape::Bool => (Physical::BOOLEAN, None),
        Shape::I8 => (Physical::INT32, integer(8, true)),
        Shape::I16 => (Physical::INT32, integer(16, true)),
        Shape::I32 => (Physical::INT32, None),
        Shape::I64 => (Physical::INT64, None),
        Shape::U8 => (Physical::INT32, integer(8, false)),
        Shape::U16 => (Physical::INT32, integer(16, false)),
        Shape::U32 => (Physical::INT32, integer(32, false)),
        Shape::U64 => (Physical::INT64, integer(64, false)),
        Shape::F32 => (Physical::FLOAT, None),
        Shape::F64 => (Physical::DOUBLE, None),
        Shape::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Shape::Bytes => (Physical::BYTE_ARRAY, None),
        Shape::Date => (Physical::INT32, Some(LogicalType::Date)),
        Shape::Time => (Physical::INT64, Some(LogicalType::time(false, unit))),
        Shape::LocalTimestamp => (Physical::INT64, Some(LogicalType::timestamp(false, unit))),
        Shape::Instant => (Physical::INT64, Some(LogicalType::timestamp(true, unit))),
        Shape::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        Shape::Decimal => {
            let physical = match decimal_width(node.digits) {
                4 => Physical::INT32,
                8 => Physical::INT64,
                _ => Physical::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(LogicalType::decimal(node.digits.scale.into(), node.digits.precision.into())))
        }
    };
    let mut leaf =
        Type::primitive_type_builder(&node.name, physical).with_repetition(repetition).with_logical_type(logical);
    if node.shape == Shape::Decimal {
        leaf = leaf.with_precision(node.digits.precision.into()).with_scale(node.digits.scale.into());
    }
    if physical == Physical::FIXED_LEN_BYTE_ARRAY {
        leaf = leaf.with_length(16);
    }
    leaf.build()
}

/// The bytes of each value.
#[inline(always)]
pub(super) fn decimal_width(digits: Digits) -> usize {
    match digits.precision {
        ..=9 => 4,
        10..=18 => 8,
        _ => 16,
    }
}
