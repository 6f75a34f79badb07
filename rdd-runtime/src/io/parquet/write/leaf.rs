//! Putting one value into its column.

use serde::Serialize;
use serde::de::value::Error;

use super::hints::settle_by_name;
use super::node::{Node, Shape};
use super::options::{ColumnOptions, Digits};
use super::sample::marker;
use super::schema::decimal_width;
use crate::base::known::{Kind, NANOS_PER_SECOND, Scaled, Value, value_of};
use crate::io::values::known_value;

const KINDS: [Kind; 6] = [Kind::Date, Kind::Time, Kind::LocalTimestamp, Kind::Instant, Kind::Decimal, Kind::Uuid];
const NANOS_PER_MICROSECOND: u64 = 1000;
/// A page's size is an `i32`, also once a codec has added to it.
const MAX_VALUE_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Sample,
    /// Columns may still be added, or get their type.
    FirstPages,
    LaterPages,
}

/// What all columns of a part share.
#[derive(Clone)]
pub(super) struct Rules {
    pub options: ColumnOptions,
    pub stage: Stage,
    pub bytes: usize,
}

/// The place for one value.
pub(super) struct Slot<'t> {
    pub node: &'t mut Node,
    pub rules: &'t mut Rules,
    /// The level for the first thing that each leaf gets.
    pub repetition: u8,
}

impl Slot<'_> {
    /// Every value comes through here, where its type can be seen.
    #[inline(always)]
    pub fn value<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        if self.node.shape == Shape::Unknown && self.rules.stage != Stage::LaterPages {
            settle_by_name(self.node, std::any::type_name::<T>(), &self.rules.options)?;
        }
        match value_of(value) {
            Some((_, known)) => self.known(known),
            None => value.serialize(self),
        }
    }

    /// Makes sure that the column has this shape.
    #[inline(always)]
    pub fn expect(&mut self, shape: Shape) -> Result<(), Error> {
        if self.node.shape == shape { Ok(()) } else { settle(self.node, shape, self.rules) }
    }

    #[inline(always)]
    pub fn null(self) -> Result<(), Error> {
        if self.node.is_required {
            return Err(self.node.error("cannot be null"));
        }
        self.rules.bytes += 1 + self.node.children.len();
        self.node.push_null(self.node.definition - 1, self.repetition);
        Ok(())
    }

    #[inline(always)]
    pub fn plain<const N: usize>(mut self, shape: Shape, bytes: [u8; N]) -> Result<(), Error> {
        self.expect(shape)?;
        self.push(&bytes)
    }

    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.node.push_levels(self.node.definition, self.repetition);
        self.node.page.values.extend_from_slice(bytes);
        self.rules.bytes += bytes.len() + 1;
        Ok(())
    }

    #[inline(always)]
    pub fn bytes(mut self, shape: Shape, bytes: &[u8]) -> Result<(), Error> {
        self.expect(shape)?;
        if bytes.len() > MAX_VALUE_BYTES {
            return Err(self.node.error("is longer than 1 GiB, the most that a page of Parquet can take"));
        }
        self.node.page.values.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.rules.bytes += size_of::<u32>();
        self.push(bytes)
    }

    #[inline(always)]
    pub fn text(self, text: &str) -> Result<(), Error> {
        if self.node.shape == Shape::Text { self.bytes(Shape::Text, text.as_bytes()) } else { self.other_text(text) }
    }

    /// Text for a column that has no shape yet, or that of a known type.
    #[inline(never)]
    fn other_text(self, text: &str) -> Result<(), Error> {
        let is_marker = |kind: Kind| self.rules.stage == Stage::Sample && known_value(text, kind) == Some(marker(kind));
        let is_kind = |&kind: &Kind| self.node.shape == Shape::of_known(kind) || is_marker(kind);
        let Some(kind) = KINDS.into_iter().find(is_kind) else { return self.bytes(Shape::Text, text.as_bytes()) };
        match known_value(text, kind) {
            Some(value) => self.known(value),
            None => Err(self.node.error(format_args!("has {text:?}, which Parquet's type for it cannot hold"))),
        }
    }

    pub fn wide_integer(self, integer: Option<i128>) -> Result<(), Error> {
        if self.node.shape == Shape::Unknown {
            self.node.digits = Digits::OF_INTEGERS;
        }
        let digits = integer.ok_or_else(|| self.node.error("has more than 38 digits; save it as a `String`"))?;
        self.known(Value::Decimal(Scaled { digits, scale: 0 }))
    }

    #[inline(always)]
    fn known(mut self, value: Value) -> Result<(), Error> {
        self.expect(Shape::of_known(value.kind()))?;
        match value {
            Value::Date(days) => self.push(&days.to_le_bytes()),
            Value::Time(nanos) => self.clock(0, nanos),
            Value::Timestamp(at) => self.clock(at.seconds, at.nanos.into()),
            Value::Decimal(decimal) => self.decimal(decimal),
            Value::Uuid(bytes) => self.push(&bytes),
        }
    }

    #[inline(always)]
    fn clock(mut self, seconds: i64, nanos: u64) -> Result<(), Error> {
        let ColumnOptions { has_nanoseconds, rounds, .. } = self.rules.options;
        let count = if has_nanoseconds {
            i64::try_from(i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(nanos)).ok()
        } else if rounds || nanos.is_multiple_of(NANOS_PER_MICROSECOND) {
            let per_second = (NANOS_PER_SECOND / NANOS_PER_MICROSECOND) as i64;
            seconds.checked_mul(per_second).and_then(|whole| whole.checked_add((nanos / NANOS_PER_MICROSECOND) as i64))
        } else {
            return Err(self.node.error(
                "has a time that is finer than a microsecond; on the `Output`, `.round()` drops that part, and \
                 `.nanoseconds()` keeps it",
            ));
        };
        let count = count
            .ok_or_else(|| self.node.error("has a year that nanoseconds cannot reach; leave out `.nanoseconds()`"))?;
        self.push(&count.to_le_bytes())
    }

    #[inline(always)]
    fn decimal(mut self, decimal: Scaled) -> Result<(), Error> {
        let Digits { precision, scale } = self.node.digits;
        let digits = match decimal.with_scale(scale.into()).filter(|scaled| scaled.fits(precision.into())) {
            Some(scaled) => scaled.digits,
            None => rounded(decimal, self.node, self.rules)?,
        };
        match decimal_width(self.node.digits) {
            4 => self.push(&(digits as i32).to_le_bytes()),
            8 => self.push(&(digits as i64).to_le_bytes()),
            _ => self.push(&digits.to_be_bytes()),
        }
    }
}

#[cold]
fn settle(node: &mut Node, shape: Shape, rules: &Rules) -> Result<(), Error> {
    match node.shape {
        Shape::Unknown if rules.stage != Stage::LaterPages => node.settle(shape, &rules.options),
        Shape::Unknown => Err(node.error(
            "was null in all of a part's first rows, and its type does not say what it holds; `map` it to a plainer type",
        )),
        _ if node.path.is_empty() => Err(node.error("must be a struct or a tuple")),
        known => Err(node.error(format_args!("has values of several types, {known:?} and {shape:?}"))),
    }
}

/// The digits for a decimal that does not fit its column as it is.
#[cold]
fn rounded(decimal: Scaled, node: &Node, rules: &Rules) -> Result<i128, Error> {
    let Digits { precision, scale } = node.digits;
    let rounded = decimal.rounded(scale.into()).with_scale(scale.into()).filter(|scaled| scaled.fits(precision.into()));
    let (has, widen) = (format!("has {decimal}"), format!("`.decimal({:?}, precision, scale)`", node.path));
    match rounded {
        Some(rounded) if rules.options.rounds || rules.stage == Stage::Sample => Ok(rounded.digits),
        Some(_) => Err(node.error(format_args!(
            "{has}, which is finer than DECIMAL({precision}, {scale}); on the `Output`, `.round()` rounds it, and \
             {widen} can keep it"
        ))),
        None if rules.stage == Stage::Sample => Ok(0),
        None => Err(node.error(format_args!(
            "{has}, which is too large for DECIMAL({precision}, {scale}); widen that with {widen} on the `Output`"
        ))),
    }
}
