//! The table of known types, and each one's conversion to and from a [`Value`].
//!
//! The functions that take a type's id are not generic, so that they are not compiled for every type of field.
#![allow(unsafe_code, reason = "see `value_of`")]
#![cfg_attr(
    not(all(feature = "chrono", feature = "jiff", feature = "rust_decimal", feature = "uuid")),
    allow(unused, reason = "each feature uses a part")
)]

use std::any::TypeId;
use std::cmp::Reverse;

use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};

use super::direct::{Direct, return_if_one_of};
use super::{Held, Kind, NANOS_PER_SECOND, Scaled, Timestamp, Value};

pub(super) const ANY_IS_KNOWN: bool =
    cfg!(any(feature = "chrono", feature = "jiff", feature = "rust_decimal", feature = "uuid"));

trait Known: Sized {
    fn from_value(value: Value) -> Option<Self>;

    fn to_value(&self) -> Option<Value>;
}

/// Each row has the feature, which is also the crate's name, and how the type's `type_name` ends.
macro_rules! known_types {
    ($($name:ident: $kind:ident, $feature:literal, $type:ty, $ending:literal;)*) => {
        /// Has all types whatever the features are, so that an error can name the missing one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Type {
            $($name,)*
        }

        impl Type {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            #[inline(always)]
            pub const fn kind(self) -> Kind {
                match self {
                    $(Self::$name => Kind::$kind,)*
                }
            }

            pub fn feature(self) -> &'static str {
                match self {
                    $(Self::$name => $feature,)*
                }
            }

            pub fn is_enabled(self) -> bool {
                match self {
                    $(Self::$name => cfg!(feature = $feature),)*
                }
            }

            /// Whether the type with this `type_name` is from the same crate.
            #[inline(always)]
            pub fn defines(self, type_name: &str) -> bool {
                match self {
                    $(Self::$name => {
                        // A visitor that is defined inside an `impl` has that in its name, as in `<Type as Trait>::…`.
                        type_name.starts_with(concat!($feature, "::")) || type_name.starts_with(concat!("<", $feature, "::"))
                    })*
                }
            }

            /// The type with this `type_name`, in any version of its crate.
            pub fn named(type_name: &str) -> Option<Self> {
                $(if Self::$name.defines(type_name) && type_name.ends_with($ending) {
                    return Some(Self::$name);
                })*
                None
            }

            pub fn can_hold(self, value: Value) -> bool {
                $(#[cfg(feature = $feature)]
                if self == Self::$name {
                    return <$type as Known>::from_value(value).is_some();
                })*
                false
            }

            /// What the type's own `Serialize` writes for `value`.
            pub fn as_serde_writes(self, value: Value) -> Option<serde_json::Value> {
                $(#[cfg(feature = $feature)]
                if self == Self::$name {
                    return serde_json::to_value(<$type as Known>::from_value(value)?).ok();
                })*
                None
            }
        }

        impl Serialize for Held {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $(#[cfg(feature = $feature)]
                if let (Type::$name, Some(known)) = (self.0, <$type as Known>::from_value(self.1)) {
                    return Serialize::serialize(&known, serializer);
                })*
                Err(S::Error::custom("its type cannot hold it"))
            }
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        pub(super) fn with_id(id: TypeId) -> Option<Type> {
            $(#[cfg(feature = $feature)]
            if id == TypeId::of::<$type>() {
                return Some(Type::$name);
            })*
            None
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        pub(super) fn is_known_or_option(id: TypeId) -> bool {
            $(#[cfg(feature = $feature)]
            if id == TypeId::of::<$type>() || id == TypeId::of::<Option<$type>>() {
                return true;
            })*
            false
        }

        #[inline(always)]
        pub(super) fn read_directly<'r, T: Deserialize<'r>>(source: &mut impl Direct<'r>) -> Option<T> {
            $(#[cfg(feature = $feature)]
            return_if_one_of! { source: $type => <$type as Known>::from_value(source.known(Kind::$kind)?)?, })*
            None
        }

        /// # Safety
        /// `place` must point to a live value whose type, apart from its lifetimes, has this `id`.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub(super) unsafe fn read(id: TypeId, place: *const ()) -> Option<(Type, Value)> {
            // SAFETY: the caller's promise is passed on.
            if let Some(&Held(known, value)) = unsafe { behind::<Held>(id, place) } {
                return Some((known, value));
            }
            $(#[cfg(feature = $feature)]
            // SAFETY: the caller's promise is passed on.
            if let Some(known) = unsafe { behind::<$type>(id, place) } {
                return Some((Type::$name, known.to_value()?));
            })*
            None
        }

        /// # Safety
        /// `place` must be room for a value whose type, apart from its lifetimes, has this `id`.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub(super) unsafe fn write(id: TypeId, value: Value, place: *mut ()) -> Option<()> {
            $(#[cfg(feature = $feature)]
            if id == TypeId::of::<$type>() {
                let made = <$type as Known>::from_value(value)?;
                // SAFETY: the ids are equal and the type has no lifetimes, so `place` is room for this very type.
                unsafe { place.cast::<$type>().write(made) };
                return Some(());
            })*
            None
        }
    };
}

known_types! {
    ChronoDate: Date, "chrono", chrono::NaiveDate, "::NaiveDate";
    ChronoTime: Time, "chrono", chrono::NaiveTime, "::NaiveTime";
    ChronoLocal: LocalTimestamp, "chrono", chrono::NaiveDateTime, "::NaiveDateTime";
    ChronoUtc: Instant, "chrono", chrono::DateTime<chrono::Utc>, "::Utc>";
    ChronoOffset: Instant, "chrono", chrono::DateTime<chrono::FixedOffset>, "::FixedOffset>";
    JiffDate: Date, "jiff", jiff::civil::Date, "::Date";
    JiffTime: Time, "jiff", jiff::civil::Time, "::Time";
    JiffLocal: LocalTimestamp, "jiff", jiff::civil::DateTime, "::DateTime";
    JiffInstant: Instant, "jiff", jiff::Timestamp, "::Timestamp";
    Decimal: Decimal, "rust_decimal", rust_decimal::Decimal, "::Decimal";
    Uuid: Uuid, "uuid", uuid::Uuid, "::Uuid";
}

/// The `K` at `place`, in one of the forms that serialize as a `K` does.
///
/// # Safety
/// As for [`read`]. The result must not outlive that value.
#[inline(always)]
unsafe fn behind<'v, K: 'static>(id: TypeId, place: *const ()) -> Option<&'v K> {
    // SAFETY: each cast is to the type that has the id, and a reference in it lives as long as the value does.
    unsafe {
        if id == TypeId::of::<K>() {
            Some(&*place.cast::<K>())
        } else if id == TypeId::of::<&K>() {
            Some(*place.cast::<&K>())
        } else if id == TypeId::of::<&&K>() {
            Some(**place.cast::<&&K>())
        } else if id == TypeId::of::<Reverse<K>>() {
            Some(&(*place.cast::<Reverse<K>>()).0)
        } else {
            None
        }
    }
}

/// A program can have `rust_decimal` write floats instead, by one of that crate's features.
#[inline]
pub(super) fn decimals_serialize_as_text() -> bool {
    static IS_TEXT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let one = Value::Decimal(Scaled { digits: 1, scale: 0 });
        Type::Decimal.as_serde_writes(one).is_some_and(|written| written.is_string())
    });
    *IS_TEXT
}

#[cfg(feature = "chrono")]
mod of_chrono {
    use std::sync::LazyLock;

    use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};

    use super::{Known, NANOS_PER_SECOND, Timestamp, Value};

    /// The dates from 1970 to 2059. Looking one up takes a fifth of the time of working it out.
    static COMMON_DATES: LazyLock<Vec<NaiveDate>> =
        LazyLock::new(|| NaiveDate::default().iter_days().take(1 << 15).collect());

    impl Known for NaiveDate {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Date(days) = value else { return None };
            COMMON_DATES.get(days as usize).copied().or_else(|| Self::from_epoch_days(days))
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            Some(Value::Date(self.to_epoch_days()))
        }
    }

    impl Known for NaiveTime {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Time(nanos) = value else { return None };
            let seconds = u32::try_from(nanos / NANOS_PER_SECOND).ok()?;
            Self::from_num_seconds_from_midnight_opt(seconds, (nanos % NANOS_PER_SECOND) as u32)
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            let (seconds, nanos) = (u64::from(self.num_seconds_from_midnight()), u64::from(self.nanosecond()));
            (nanos < NANOS_PER_SECOND).then_some(Value::Time(seconds * NANOS_PER_SECOND + nanos))
        }
    }

    #[inline(always)]
    fn timestamp(utc: DateTime<Utc>, offset: Option<i32>) -> Option<Value> {
        let (seconds, nanos) = (utc.timestamp(), utc.nanosecond());
        (u64::from(nanos) < NANOS_PER_SECOND).then_some(Value::Timestamp(Timestamp { seconds, nanos, offset }))
    }

    #[inline(always)]
    fn naive(timestamp: Timestamp) -> Option<NaiveDateTime> {
        let (days, time) = timestamp.day_and_time()?;
        Some(NaiveDate::from_value(Value::Date(days))?.and_time(NaiveTime::from_value(Value::Time(time))?))
    }

    impl Known for NaiveDateTime {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Timestamp(timestamp @ Timestamp { offset: None, .. }) = value else { return None };
            naive(timestamp)
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            timestamp(self.and_utc(), None)
        }
    }

    impl Known for DateTime<Utc> {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            DateTime::<FixedOffset>::from_value(value).map(|instant| instant.to_utc())
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            timestamp(*self, Some(0))
        }
    }

    /// chrono reads every `DateTime` as this one first.
    impl Known for DateTime<FixedOffset> {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Timestamp(timestamp) = value else { return None };
            Some(Self::from_naive_utc_and_offset(naive(timestamp)?, FixedOffset::east_opt(timestamp.offset?)?))
        }

        /// Only text keeps the offset.
        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            None
        }
    }
}

#[cfg(feature = "jiff")]
mod of_jiff {
    use jiff::civil::{Date, DateTime, Time};

    use super::{Known, NANOS_PER_SECOND, Timestamp, Value};
    use crate::base::known::CivilDate;

    #[inline(always)]
    fn days_of(date: Date) -> Option<i32> {
        CivilDate { year: date.year().into(), month: date.month() as u32, day: date.day() as u32 }.days()
    }

    #[inline(always)]
    fn nanos_of(time: Time) -> u64 {
        let seconds = (time.hour() as u64 * 60 + time.minute() as u64) * 60 + time.second() as u64;
        seconds * NANOS_PER_SECOND + time.subsec_nanosecond() as u64
    }

    impl Known for Date {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Date(days) = value else { return None };
            let CivilDate { year, month, day } = CivilDate::of_days(days);
            Self::new(year.try_into().ok()?, month as i8, day as i8).ok()
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            days_of(*self).map(Value::Date)
        }
    }

    impl Known for Time {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Time(nanos) = value else { return None };
            let seconds = nanos / NANOS_PER_SECOND;
            let (hour, minute, second) = ((seconds / 3600).try_into().ok()?, seconds / 60 % 60, seconds % 60);
            Self::new(hour, minute as i8, second as i8, (nanos % NANOS_PER_SECOND) as i32).ok()
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            Some(Value::Time(nanos_of(*self)))
        }
    }

    impl Known for DateTime {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Timestamp(timestamp @ Timestamp { offset: None, .. }) = value else { return None };
            let (days, time) = timestamp.day_and_time()?;
            Some(Date::from_value(Value::Date(days))?.to_datetime(Time::from_value(Value::Time(time))?))
        }

        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            Some(Value::Timestamp(Timestamp::at(days_of(self.date())?, nanos_of(self.time()), None)))
        }
    }

    impl Known for jiff::Timestamp {
        #[inline(always)]
        fn from_value(value: Value) -> Option<Self> {
            let Value::Timestamp(Timestamp { seconds, nanos, offset: Some(_) }) = value else { return None };
            Self::new(seconds, nanos as i32).ok()
        }

        /// Before 1970, jiff's fraction is negative, and ours never is.
        #[inline(always)]
        fn to_value(&self) -> Option<Value> {
            let (fraction, second) = (self.subsec_nanosecond(), NANOS_PER_SECOND as i32);
            let seconds = self.as_second() + i64::from(fraction.div_euclid(second));
            Some(Value::Timestamp(Timestamp { seconds, nanos: fraction.rem_euclid(second) as u32, offset: Some(0) }))
        }
    }
}

/// Drops zeros from the end of the fraction until the number `fits`.
#[cold]
fn without_zeros_until(decimal: Scaled, fits: fn(Scaled) -> bool) -> Option<Scaled> {
    (0..decimal.scale).rev().map_while(|scale| decimal.with_scale(scale)).find(|&shorter| fits(shorter))
}

#[cfg(feature = "rust_decimal")]
impl Known for rust_decimal::Decimal {
    #[inline(always)]
    fn from_value(value: Value) -> Option<Self> {
        let Value::Decimal(mut decimal) = value else { return None };
        let fits = |decimal: Scaled| decimal.digits.unsigned_abs() >> 96 == 0 && decimal.scale <= Self::MAX_SCALE;
        if !fits(decimal) {
            decimal = without_zeros_until(decimal, fits)?;
        }
        let size = decimal.digits.unsigned_abs();
        Some(Self::from_parts(size as u32, (size >> 32) as u32, (size >> 64) as u32, decimal.digits < 0, decimal.scale))
    }

    #[inline(always)]
    fn to_value(&self) -> Option<Value> {
        let is_negative_zero = self.is_sign_negative() && self.is_zero();
        (!is_negative_zero).then(|| Value::Decimal(Scaled { digits: self.mantissa(), scale: self.scale() }))
    }
}

#[cfg(feature = "uuid")]
impl Known for uuid::Uuid {
    #[inline(always)]
    fn from_value(value: Value) -> Option<Self> {
        let Value::Uuid(bytes) = value else { return None };
        Some(Self::from_bytes(bytes))
    }

    #[inline(always)]
    fn to_value(&self) -> Option<Value> {
        Some(Value::Uuid(self.into_bytes()))
    }
}
