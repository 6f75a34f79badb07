//! A cell as another type than its column's: each conversion keeps the value, or is a fault.

use arrow_array::temporal_conversions::{
    date32_to_datetime, timestamp_ms_to_datetime, timestamp_ns_to_datetime, timestamp_s_to_datetime,
    timestamp_us_to_datetime,
};
use arrow_array::types::{Decimal128Type, DecimalType};
use arrow_schema::TimeUnit;
use serde::de::Error as _;

use super::cell::Cell;
use super::column::{Clock, Start, Values};
use crate::io::fault::Fault;

/// The powers of ten that an `f64` holds exactly, as it does integers up to `EXACT_IN_F64`.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];
const EXACT_IN_F64: u128 = 1 << f64::MANTISSA_DIGITS;
const NANOSECONDS_PER_MICROSECOND: i128 = 1000;

impl<'c> Cell<'c> {
    pub fn integer(self) -> Result<i128, Fault> {
        let whole = |number: f64| (number.fract() == 0.0 && number.abs() < i128::MAX as f64).then_some(number as i128);
        let integer = match self.values()? {
            Values::Signed(numbers) => Some(numbers[self.index].into()),
            Values::Unsigned(numbers) => Some(numbers[self.index].into()),
            Values::Bool(flags) => Some(flags.value(self.index).into()),
            Values::F32(numbers) => whole(numbers[self.index].into()),
            Values::F64(numbers) => whole(numbers[self.index]),
            Values::Decimal { digits, scale } => {
                let (digits, one) = (digits[self.index], 10i128.checked_pow(*scale as u32));
                one.filter(|one| digits % one == 0).map(|one| digits / one)
            }
            Values::WideDecimal(_) => {
                let text = self.text()?;
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
                whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
            }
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
            Values::Decimal { digits, scale }
                if digits[self.index].unsigned_abs() <= EXACT_IN_F64 && (*scale as usize) < POWERS_OF_TEN.len() =>
            {
                // Both are exact, so the quotient is rounded only once.
                Ok(digits[self.index] as i64 as f64 / POWERS_OF_TEN[*scale as usize])
            }
            _ => self.other_float(),
        }
    }

    #[inline(never)]
    fn other_float(self) -> Result<f64, Fault> {
        let float = match self.values()? {
            Values::F32(numbers) => Some(numbers[self.index].into()),
            Values::Decimal { .. } | Values::WideDecimal(_) => self.text()?.parse().ok(),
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
            Values::Decimal { digits, scale } => {
                Decimal128Type::format_decimal(digits[self.index], Decimal128Type::MAX_PRECISION + 1, *scale)
            }
            Values::WideDecimal(decimals) => decimals.value_as_string(self.index),
            Values::FixedBytes { bytes, is_uuid: true } => {
                uuid::Uuid::from_slice(bytes.value(self.index)).map_err(Fault::custom)?.to_string()
            }
            Values::Date(days) => date32_to_datetime(days[self.index]).ok_or_else(out_of_range)?.date().to_string(),
            Values::Time { counts, clock: Clock { start: Start::Duration, unit, .. } } => {
                duration_text(counts[self.index], *unit)
            }
            Values::Time { counts, clock } => {
                let instant = match clock.unit {
                    TimeUnit::Second => timestamp_s_to_datetime(counts[self.index]),
                    TimeUnit::Millisecond => timestamp_ms_to_datetime(counts[self.index]),
                    TimeUnit::Microsecond => timestamp_us_to_datetime(counts[self.index]),
                    TimeUnit::Nanosecond => timestamp_ns_to_datetime(counts[self.index]),
                };
                match (instant.ok_or_else(out_of_range)?, clock.start) {
                    (instant, Start::Midnight) if instant.date() == Default::default() => instant.time().to_string(),
                    (_, Start::Midnight) => {
                        return Err(Fault::custom("the time is not within a day; read it as an integer"));
                    }
                    (instant, Start::LocalEpoch) => format!("{instant:?}"),
                    (instant, _) => format!("{instant:?}Z"),
                }
            }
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

fn duration_text(count: i64, unit: TimeUnit) -> String {
    let digits = match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    };
    let seconds = Decimal128Type::format_decimal(count.unsigned_abs().into(), Decimal128Type::MAX_PRECISION, digits);
    format!("{}PT{seconds}s", if count < 0 { "-" } else { "" })
}

fn kind(values: &Values) -> String {
    let kind = match values {
        Values::Bool(_) => "a `bool`",
        Values::Signed(_) | Values::Unsigned(_) => "an integer",
        Values::F32(_) | Values::F64(_) => "a float",
        Values::Text(_) => "a text",
        Values::Bytes(_) | Values::FixedBytes { .. } => "a binary value",
        Values::Decimal { .. } | Values::WideDecimal(_) => "a decimal",
        Values::Date(_) => "a date",
        Values::Time { .. } => "a time",
        Values::List { .. } => "a list",
        Values::Map { .. } => "a map",
        Values::Struct(_) => "a struct",
        Values::Other(data_type) => return format!("a value of type {data_type}"),
    };
    kind.to_owned()
}
