//! A cell as another type than its column's: each conversion keeps the value, or is a fault.

use arrow_array::temporal_conversions::{date32_to_datetime, time64ns_to_time};
use arrow_schema::TimeUnit;
use serde::de::Error as _;

use super::cell::Cell;
use super::column::{Clock, Start, Values};
use crate::base::known::{Kind, NANOS_PER_SECOND, SECONDS_PER_DAY, Scaled, Timestamp, Type, Value};
use crate::io::values::{Fault, whole_number};

const NANOSECONDS_PER_MICROSECOND: i128 = 1000;

impl<'c> Cell<'c> {
    /// The value, if the column has a known type. `wanted` only saves time, and settles what INT96 is.
    #[inline(always)]
    pub fn known_value(self, wanted: Kind) -> Option<Value> {
        match (wanted, &self.column.values) {
            _ if self.is_null() => None,
            (Kind::Date, Values::Date(days)) => Some(Value::Date(days[self.index])),
            (Kind::Decimal, Values::ShortDecimal { digits, scale }) => {
                Some(Value::Decimal(Scaled { digits: digits[self.index].into(), scale: (*scale).into() }))
            }
            (Kind::Decimal, Values::Decimal { digits, scale }) => {
                Some(Value::Decimal(Scaled { digits: digits[self.index], scale: (*scale).into() }))
            }
            (Kind::Uuid, Values::FixedBytes { bytes, .. }) => bytes.value(self.index).try_into().ok().map(Value::Uuid),
            (Kind::Date | Kind::Time | Kind::LocalTimestamp | Kind::Instant, Values::Time { counts, clock }) => {
                clock.value(counts[self.index], wanted)
            }
            (Kind::Time | Kind::LocalTimestamp | Kind::Instant, Values::Date(days)) => {
                Some(Value::Date(days[self.index]))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn decimal(self) -> Option<Scaled> {
        if let Some(Value::Decimal(decimal)) = self.known_value(Kind::Decimal) { Some(decimal) } else { None }
    }

    /// The integer for a visitor. Those of chrono's `ts_seconds` and the like, and of jiff's, count in a unit of their
    /// own, which is in their names.
    pub fn count_for(self, visitor: &str) -> Result<i128, Fault> {
        const UNITS: [(&str, u32); 4] = [("nanosecond", 9), ("microsecond", 6), ("millisecond", 3), ("second", 0)];
        let is_of_a_time = Type::ChronoUtc.defines(visitor) || Type::JiffInstant.defines(visitor);
        let value = self.known_value(Kind::Instant).filter(|_| is_of_a_time);
        let Some(Value::Timestamp(at)) = value.map(|value| value.to_kind(Kind::LocalTimestamp).unwrap_or(value)) else {
            return self.integer();
        };
        let name = visitor.to_lowercase();
        let Some(&(_, scale)) = UNITS.iter().find(|(unit, _)| name.contains(unit)) else { return self.integer() };
        let nanos = i128::from(at.seconds) * i128::from(NANOS_PER_SECOND) + i128::from(at.nanos);
        let count = Scaled { digits: nanos, scale: 9 }.with_scale(scale);
        Ok(count.ok_or_else(|| self.is_not("whole in the field's unit; read it without `with`"))?.digits)
    }

    pub fn integer(self) -> Result<i128, Fault> {
        let whole = |number: f64| (number.fract() == 0.0 && number.abs() < i128::MAX as f64).then_some(number as i128);
        let integer = match self.values()? {
            Values::Signed(numbers) => Some(numbers[self.index].into()),
            Values::Unsigned(numbers) => Some(numbers[self.index].into()),
            Values::Bool(flags) => Some(flags.value(self.index).into()),
            Values::F32(numbers) => whole(numbers[self.index].into()),
            Values::F64(numbers) => whole(numbers[self.index]),
            Values::ShortDecimal { .. } | Values::Decimal { .. } => {
                self.decimal().and_then(|decimal| decimal.with_scale(0)).map(|whole| whole.digits)
            }
            Values::WideDecimal(_) => whole_number(&self.text()?),
            Values::Date(days) => Some(days[self.index].into()),
            Values::Time { clock: Clock { has_other_unit: true, .. }, .. } => {
                return Err(Fault::custom(
                    "the source's first file counts this time in another unit, so an integer would mean two \
                     things; read it as a `String`, or as a date and time",
                ));
            }
            Values::Time { counts, clock } if clock.start == Start::Int96 => {
                Some(i128::from(counts[self.index]) * NANOSECONDS_PER_MICROSECOND)
            }
            Values::Time { counts, .. } => Some(counts[self.index].into()),
            _ => None,
        };
        integer.ok_or_else(|| self.is_not("an integer"))
    }

    /// A decimal is the nearest float. An integer must be one exactly.
    #[inline(always)]
    pub fn float(self) -> Result<f64, Fault> {
        match self.values()? {
            Values::F64(numbers) => Ok(numbers[self.index]),
            _ => self.decimal().and_then(Scaled::to_float_if_short).map_or_else(|| self.other_float(), Ok),
        }
    }

    #[inline(never)]
    fn other_float(self) -> Result<f64, Fault> {
        let float = match self.values()? {
            Values::F32(numbers) => Some(numbers[self.index].into()),
            Values::ShortDecimal { .. } | Values::Decimal { .. } | Values::WideDecimal(_) => self.text()?.parse().ok(),
            Values::Signed(_) | Values::Unsigned(_) => {
                let integer = self.integer()?;
                (integer as f64 as i128 == integer).then_some(integer as f64)
            }
            _ => None,
        };
        float.ok_or_else(|| self.is_not("exactly a float"))
    }

    pub fn bytes(self) -> Option<&'c [u8]> {
        match self.values().ok()? {
            Values::Text(texts) => Some(texts.value(self.index).as_bytes()),
            Values::Bytes(bytes) => Some(bytes.value(self.index)),
            Values::FixedBytes { bytes, .. } => Some(bytes.value(self.index)),
            _ => None,
        }
    }

    /// Dates and times are in ISO 8601.
    pub fn text(self) -> Result<String, Fault> {
        let out_of_range =
            || Fault::custom("the date is infinite, or too far off for any calendar; read it as an integer");
        Ok(match self.values()? {
            Values::Bool(flags) => flags.value(self.index).to_string(),
            Values::Signed(numbers) => numbers[self.index].to_string(),
            Values::Unsigned(numbers) => numbers[self.index].to_string(),
            Values::F32(numbers) => numbers[self.index].to_string(),
            Values::F64(numbers) => numbers[self.index].to_string(),
            Values::ShortDecimal { .. } | Values::Decimal { .. } => {
                self.decimal().ok_or_else(out_of_range)?.to_string()
            }
            Values::WideDecimal(decimals) => decimals.value_as_string(self.index),
            Values::FixedBytes { bytes, is_uuid: true } => {
                uuid::Uuid::from_slice(bytes.value(self.index)).map_err(Fault::custom)?.to_string()
            }
            Values::Date(days) => date32_to_datetime(days[self.index]).ok_or_else(out_of_range)?.date().to_string(),
            Values::Time { counts, clock: Clock { start: Start::Duration, unit, .. } } => {
                duration_text(counts[self.index], *unit)
            }
            Values::Time { counts, clock } => match clock.value(counts[self.index], Kind::Instant) {
                Some(Value::Timestamp(at)) => {
                    let (days, time) = at.day_and_time().ok_or_else(out_of_range)?;
                    let (day, time) =
                        date32_to_datetime(days).zip(time64ns_to_time(time as i64)).ok_or_else(out_of_range)?;
                    format!("{}T{time}{}", day.date(), if at.offset.is_some() { "Z" } else { "" })
                }
                Some(Value::Time(time)) => time64ns_to_time(time as i64).ok_or_else(out_of_range)?.to_string(),
                _ => return Err(Fault::custom("the time is not within a day; read it as an integer")),
            },
            other => {
                let bytes = self.bytes().ok_or_else(|| Fault::custom(format_args!("{} is not text", kind(other))))?;
                String::from_utf8(bytes.to_vec())
                    .map_err(|_| Fault::custom("the bytes are not UTF-8; read a `Vec<u8>`"))?
            }
        })
    }

    #[cold]
    pub fn is_not(self, wanted: &str) -> Fault {
        let found = kind(&self.column.values);
        match self.text() {
            Ok(text) => Fault::custom(format_args!("{found}, {text:.200}, is not {wanted}")),
            Err(_) => Fault::custom(format_args!("{found} is not {wanted}")),
        }
    }
}

impl Clock {
    /// `None` for a duration, and for a time that is not within a day.
    #[inline(always)]
    fn value(self, count: i64, wanted: Kind) -> Option<Value> {
        let split = |per_second: i64| {
            (
                count.div_euclid(per_second),
                (count.rem_euclid(per_second) * (NANOS_PER_SECOND as i64 / per_second)) as u32,
            )
        };
        let (seconds, nanos) = match self.unit {
            TimeUnit::Second => split(1),
            TimeUnit::Millisecond => split(1_000),
            TimeUnit::Microsecond => split(1_000_000),
            TimeUnit::Nanosecond => split(1_000_000_000),
        };
        let offset = match self.start {
            Start::Duration => return None,
            Start::Midnight => {
                let is_in_day = (0..SECONDS_PER_DAY).contains(&seconds);
                return is_in_day.then(|| Value::Time(seconds as u64 * NANOS_PER_SECOND + u64::from(nanos)));
            }
            Start::LocalEpoch => None,
            Start::UtcEpoch => Some(0),
            // INT96 does not say whether it is UTC, so a type without a zone can have it too.
            Start::Int96 => (wanted == Kind::Instant).then_some(0),
        };
        Some(Value::Timestamp(Timestamp { seconds, nanos, offset }))
    }
}

fn duration_text(count: i64, unit: TimeUnit) -> String {
    let scale = match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    };
    let seconds = Scaled { digits: count.unsigned_abs().into(), scale };
    format!("{}PT{seconds}s", if count < 0 { "-" } else { "" })
}

fn kind(values: &Values) -> String {
    let kind = match values {
        Values::Bool(_) => "a `bool`",
        Values::Signed(_) | Values::Unsigned(_) => "an integer",
        Values::F32(_) | Values::F64(_) => "a float",
        Values::Text(_) => "a text",
        Values::Bytes(_) | Values::FixedBytes { .. } => "a binary value",
        Values::ShortDecimal { .. } | Values::Decimal { .. } | Values::WideDecimal(_) => "a decimal",
        Values::Date(_) => "a date",
        Values::Time { .. } => "a time",
        Values::List { .. } => "a list",
        Values::Map { .. } => "a map",
        Values::Struct(_) => "a struct",
        Values::Other(data_type) => return format!("a value of type {data_type}"),
    };
    kind.to_owned()
}
