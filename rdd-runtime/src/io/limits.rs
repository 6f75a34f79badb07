//! The range of `.within`, and where a value lies beside it.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use serde::de::DeserializeOwned;

use super::values::Fault;

/// What can bound a range in [`within`](crate::FileSource::within): a number, text, or one of the known types whose
/// feature is on.
#[diagnostic::on_unimplemented(
    message = "`within` cannot compare a column with `{Self}`",
    note = "it takes numbers and text, and with their crates' features, dates, times, decimals and UUIDs"
)]
pub trait Limit: std::fmt::Debug {
    #[doc(hidden)]
    fn limits(start: Bound<&Self>, end: Bound<&Self>) -> Limits;
}

/// One value in a file, or in a folder's name.
pub(super) trait Scalar {
    /// `None` for a null.
    fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Fault>;

    /// The value, if it is text that can be had without a copy.
    fn text(&self) -> Option<&str>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Below,
    Inside,
    Above,
    /// A null or a NaN, which is in no range.
    Nowhere,
}

type Ends<T> = (Bound<T>, Bound<T>);

#[inline(always)]
fn place_of<T: PartialOrd + ?Sized>(value: Option<&T>, (start, end): Ends<&T>) -> Place {
    let Some(value) = value.filter(|value| value.partial_cmp(value).is_some()) else { return Place::Nowhere };
    let is_past = |bound: Bound<&T>, side: Ordering| match bound {
        Bound::Included(bound) => value.partial_cmp(bound).is_none_or(|order| order == side),
        Bound::Excluded(bound) => value.partial_cmp(bound) != Some(side.reverse()),
        Bound::Unbounded => false,
    };
    match (is_past(start, Ordering::Less), is_past(end, Ordering::Greater)) {
        (true, _) => Place::Below,
        (_, true) => Place::Above,
        _ => Place::Inside,
    }
}

#[inline(always)]
fn borrowed<T>(ends: &Ends<T>) -> Ends<&T> {
    (ends.start_bound(), ends.end_bound())
}

/// A column of any kind of number can be compared with integers.
#[inline(always)]
fn place_among_integers(value: &impl Scalar, ends: &Ends<i128>) -> Result<Place, Fault> {
    match value.read::<i64>() {
        Ok(number) => Ok(place_of(number.map(i128::from).as_ref(), borrowed(ends))),
        Err(fault) => place_of_other_number(value, ends).map_err(|_| fault),
    }
}

#[cold]
fn place_of_other_number(value: &impl Scalar, ends: &Ends<i128>) -> Result<Place, Fault> {
    if let Ok(number) = value.read::<i128>() {
        return Ok(place_of(number.as_ref(), borrowed(ends)));
    }
    // A whole number that is no integer is in doubt, as `3.000` is in CSV.
    let number = value.read::<f64>()?;
    if number.is_some_and(|number| number.fract() == 0.0 && number.abs() < 1e15) {
        return Err(serde::de::Error::custom("it is in doubt"));
    }
    let ends = (ends.0.map(|bound| bound as f64), ends.1.map(|bound| bound as f64));
    Ok(place_of(number.as_ref(), borrowed(&ends)))
}

#[inline(always)]
fn place_among_texts(value: &impl Scalar, (start, end): &Ends<String>) -> Result<Place, Fault> {
    let ends = (start.as_ref().map(String::as_str), end.as_ref().map(String::as_str));
    match value.text() {
        Some(text) => Ok(place_of(Some(text), ends)),
        None => Ok(place_of(value.read::<String>()?.as_deref(), ends)),
    }
}

macro_rules! limits {
    ($($(#[$feature:meta])? $name:ident($type:ty),)*) => {
        /// A range, apart from the type of its ends.
        #[derive(Clone)]
        pub enum Limits {
            Integer(Ends<i128>),
            Text(Ends<String>),
            $($(#[$feature])? $name(Ends<$type>),)*
        }

        impl Limits {
            /// Calls `visit` with the index and the place of each of `values`.
            #[inline(always)]
            pub(super) fn each_place<V: Scalar>(
                &self,
                values: impl Iterator<Item = V>,
                mut visit: impl FnMut(usize, Result<Place, Fault>),
            ) {
                let values = values.enumerate();
                match self {
                    Self::Integer(ends) => values.for_each(|(index, value)| visit(index, place_among_integers(&value, ends))),
                    Self::Text(ends) => values.for_each(|(index, value)| visit(index, place_among_texts(&value, ends))),
                    $($(#[$feature])? Self::$name(ends) => values.for_each(|(index, value)| {
                        visit(index, value.read().map(|value| place_of(value.as_ref(), borrowed(ends))));
                    }),)*
                }
            }
        }

        $($(#[$feature])? impl Limit for $type {
            fn limits(start: Bound<&Self>, end: Bound<&Self>) -> Limits {
                Limits::$name((start.cloned(), end.cloned()))
            }
        })*
    };
}

limits! {
    F32(f32),
    F64(f64),
    #[cfg(feature = "chrono")] ChronoDate(chrono::NaiveDate),
    #[cfg(feature = "chrono")] ChronoTime(chrono::NaiveTime),
    #[cfg(feature = "chrono")] ChronoLocal(chrono::NaiveDateTime),
    #[cfg(feature = "chrono")] ChronoUtc(chrono::DateTime<chrono::Utc>),
    #[cfg(feature = "chrono")] ChronoOffset(chrono::DateTime<chrono::FixedOffset>),
    #[cfg(feature = "jiff")] JiffDate(jiff::civil::Date),
    #[cfg(feature = "jiff")] JiffTime(jiff::civil::Time),
    #[cfg(feature = "jiff")] JiffLocal(jiff::civil::DateTime),
    #[cfg(feature = "jiff")] JiffInstant(jiff::Timestamp),
    #[cfg(feature = "rust_decimal")] Decimal(rust_decimal::Decimal),
    #[cfg(feature = "uuid")] Uuid(uuid::Uuid),
}

impl Limits {
    pub(super) fn place(&self, value: impl Scalar) -> Result<Place, Fault> {
        let mut place = Ok(Place::Nowhere);
        self.each_place(std::iter::once(value), |_, found| place = found);
        place
    }
}

macro_rules! converted {
    ($($name:ident: $($type:ty),* => $convert:expr;)*) => {$($(
        impl Limit for $type {
            fn limits(start: Bound<&Self>, end: Bound<&Self>) -> Limits {
                let convert: fn(&Self) -> _ = $convert;
                Limits::$name((start.map(convert), end.map(convert)))
            }
        }
    )*)*};
}

converted! {
    Integer: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |number| *number as i128;
    Integer: i128 => |number| *number;
    Text: &str, String, char => ToString::to_string;
}
