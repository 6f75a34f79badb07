//! The known types: dates, times, timestamps, decimals and UUIDs of other crates, each behind its feature.
//!
//! serde shows all of these as text, which is slow to write and to parse, and hides their type from Parquet.
//! So our serializers ask [`value_of`] about each value before they serialize it, and our deserializers ask
//! [`type_read_by`] about each visitor. Both compare type ids, and the optimiser folds that away.

mod calendar;
mod decimal;
mod direct;
mod types;

use std::any::type_name;
use std::mem::{MaybeUninit, needs_drop};

use serde::de::Visitor;

#[cfg(feature = "parquet")]
pub(crate) use self::calendar::SECONDS_PER_DAY;
pub(crate) use self::calendar::{CivilDate, NANOS_PER_SECOND, Timestamp};
pub(crate) use self::decimal::Scaled;
pub(crate) use self::direct::{Direct, read_field};
pub(crate) use self::types::Type;

/// What the values of a known type are, whichever crate it is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Date,
    Time,
    /// A date and a time of day, in no zone.
    LocalTimestamp,
    /// A date and a time of day, at an offset from UTC.
    Instant,
    Decimal,
    Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(u64),
    Timestamp(Timestamp),
    Decimal(Scaled),
    Uuid([u8; 16]),
}

/// A value of a known type, apart from that type. It serializes as the type does, and [`value_of`] knows it.
#[derive(Clone, Copy)]
pub(crate) struct Held(pub Type, pub Value);

impl Value {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self {
            Self::Date(_) => Kind::Date,
            Self::Time(_) => Kind::Time,
            Self::Timestamp(Timestamp { offset: None, .. }) => Kind::LocalTimestamp,
            Self::Timestamp(_) => Kind::Instant,
            Self::Decimal(_) => Kind::Decimal,
            Self::Uuid(_) => Kind::Uuid,
        }
    }

    /// The same value as a `kind`, if that loses nothing. A date and its midnight are the same.
    #[inline(always)]
    pub fn to_kind(self, kind: Kind) -> Option<Self> {
        match (self, kind) {
            _ if self.kind() == kind => Some(self),
            (Self::Date(days), Kind::LocalTimestamp) => Some(Self::Timestamp(Timestamp::at(days, 0, None))),
            (Self::Timestamp(timestamp @ Timestamp { offset: None, .. }), Kind::Date) => {
                timestamp.day_and_time().filter(|&(_, time)| time == 0).map(|(days, _)| Self::Date(days))
            }
            _ => None,
        }
    }

    /// Appends the text that serde writes for the commonest values, several times as fast. Returns `false`,
    /// having written nothing, for any other.
    #[inline(always)]
    pub fn write_common_text(self, out: &mut Vec<u8>) -> bool {
        match self {
            Self::Date(days) => CivilDate::of_days(days).write_if_four_digit_year(out),
            Self::Decimal(decimal) if types::decimals_serialize_as_text() => {
                decimal.write(out);
                true
            }
            _ => false,
        }
    }
}

/// The type and the value of `value`, if it is of a known type, or is a reference to one or its `Reverse`.
///
/// A leap second and a negative zero have no [`Value`], so they stay text.
#[inline(always)]
#[allow(unsafe_code, reason = "Parquet with dates and decimals is read and saved ten times as fast as through text")]
pub(crate) fn value_of<T: ?Sized>(value: &T) -> Option<(Type, Value)> {
    if const { needs_drop::<T>() || !types::ANY_IS_KNOWN } {
        return None;
    }
    // SAFETY: the pointer is to a live value of the type that has this id.
    unsafe { types::read(typeid::of::<T>(), std::ptr::from_ref(value).cast()) }
}

/// Whether `T` is a known type, or an `Option` of one.
#[inline(always)]
pub(crate) fn is_known_or_option<T>() -> bool {
    (const { !needs_drop::<T>() && types::ANY_IS_KNOWN }) && types::is_known_or_option(typeid::of::<T>())
}

/// The known type that `V` makes, if `V` is that type's own visitor. Any other visitor may want other text.
#[inline(always)]
pub(crate) fn type_read_by<'de, V: Visitor<'de>>() -> Option<Type> {
    if const { needs_drop::<V::Value>() || !types::ANY_IS_KNOWN } {
        return None;
    }
    types::with_id(typeid::of::<V::Value>()).filter(|known| known.defines(type_name::<V>()))
}

/// `value` as a `T`, if that is a known type of the value's kind, and can hold it.
#[inline(always)]
#[allow(unsafe_code, reason = "as for `value_of`")]
pub(crate) fn make<T>(value: Value) -> Option<T> {
    let mut made = MaybeUninit::<T>::uninit();
    // SAFETY: the pointer is to room for the type that has this id, which `write` has filled if it returns `Some`.
    unsafe { types::write(typeid::of::<T>(), value, made.as_mut_ptr().cast()).map(|()| made.assume_init()) }
}
