//! Values from text, as CSV's fields, JSON's strings and the names of folders have them.

#[cfg(any(feature = "chrono", feature = "jiff"))]
mod date_format;
mod dates;
mod fault;
mod hidden;
mod numbers;

use std::any::type_name;

use serde::de::{Error as _, Visitor};

pub(super) use self::dates::DateFormats;
pub(super) use self::fault::Fault;
pub(super) use self::hidden::{HiddenFields, hides_type};
pub(crate) use self::numbers::DecimalMark;
pub(super) use self::numbers::{
    boolean, digits_at_end, has_decimal_comma, plain_number, short_float, short_integer, whole_number,
};
use crate::base::known::{self, Kind, Scaled, Type, Value};

/// Defines methods of a deserializer, each of which gets its value from `$read` and shows it with `$visit`.
macro_rules! read_and_visit {
    ($($method:ident => $visit:ident($read:ident),)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.$read()?)
        }
    )*};
}
pub(super) use read_and_visit;

/// Shows `text` to a visitor that has asked for text. A known type reads more forms than its own visitor does.
#[inline]
pub(super) fn visit_text<'r, V: Visitor<'r>>(
    text: &'r str,
    formats: &DateFormats,
    visitor: V,
) -> Result<V::Value, Fault> {
    let Some(kind) = known::type_read_by::<V>().map(Type::kind) else {
        if Type::Decimal.defines(type_name::<V>()) {
            check_fits_decimal(text)?;
        }
        let value = visitor.visit_borrowed_str(text);
        return value.map_err(|fault: Fault| name_missing_feature(fault, type_name::<V::Value>()));
    };
    let value = match kind {
        Kind::Uuid => return visitor.visit_borrowed_str(text.trim()),
        Kind::Decimal => check_fits_decimal(text).map(|()| Scaled::parse(text).map(Value::Decimal))?,
        _ => dates::read(text, kind, formats)?,
    };
    let Some(value) = value else {
        return visitor.visit_borrowed_str(text).map_err(|fault| advise(fault, kind, formats));
    };
    // jiff's own visitors would drop an offset, or a time.
    let value = value.to_kind(kind).ok_or_else(|| other_kind(kind, value.kind()))?;
    known::make(value).ok_or_else(|| does_not_fit(type_name::<V::Value>()))
}

/// Fails for a number that `rust_decimal` would round. Only with its feature is that known.
pub(super) fn check_fits_decimal(text: &str) -> Result<(), Fault> {
    let fits = || Scaled::parse(text).is_some_and(|decimal| Type::Decimal.can_hold(Value::Decimal(decimal)));
    let is_rounded = Type::Decimal.is_enabled() && !fits() && text.parse::<f64>().is_ok_and(f64::is_finite);
    if is_rounded { Err(does_not_fit("Decimal")) } else { Ok(()) }
}

/// The value of this `kind` that `text` has, if no advice or conversion is needed.
#[inline(always)]
pub(super) fn usual_value(text: &str, kind: Kind, formats: &DateFormats) -> Option<Value> {
    match kind {
        Kind::Uuid => None,
        Kind::Decimal => Scaled::parse_short(text).map(Value::Decimal),
        _ => dates::read(text, kind, formats).ok()?,
    }
}

/// The value of this `kind` that `text` has, in a form that needs no option.
#[cfg(feature = "parquet")]
pub(super) fn known_value(text: &str, kind: Kind) -> Option<Value> {
    match kind {
        Kind::Uuid => uuid::Uuid::try_parse(text).ok().map(|uuid| Value::Uuid(uuid.into_bytes())),
        Kind::Decimal => Scaled::parse(text).map(Value::Decimal),
        _ => dates::read(text, kind, &DateFormats::default()).ok()??.to_kind(kind),
    }
}

/// Whether `V` makes a decimal of any crate. Those take a float too, and would so lose digits and their scale.
#[inline(always)]
pub(super) fn wants_decimal<'r, V: Visitor<'r>>() -> bool {
    match known::type_read_by::<V>() {
        Some(known) => known.kind() == Kind::Decimal,
        None => type_name::<V>().ends_with("DecimalVisitor") || Type::Decimal.defines(type_name::<V>()),
    }
}

#[cold]
pub(super) fn does_not_fit(type_name: &str) -> Fault {
    Fault::custom(format_args!("a `{type_name}` cannot hold this value exactly; read it as a `String`"))
}

/// Adds to the fault of a known type's own visitor.
#[cold]
fn advise(fault: Fault, wanted: Kind, formats: &DateFormats) -> Fault {
    match wanted {
        Kind::Decimal => fault,
        _ if formats.0.is_empty() => {
            Fault::custom(format_args!("{fault}; if it is a date or a time, `.date_format(..)` names its form"))
        }
        _ => formats.none_fits(),
    }
}

#[cold]
pub(super) fn other_kind(wanted: Kind, found: Kind) -> Fault {
    let describe = |kind| match kind {
        Kind::Date => ("a date", "a `NaiveDate` or jiff's `Date`"),
        Kind::Time => ("a time of day", "a `NaiveTime` or jiff's `Time`"),
        Kind::LocalTimestamp => ("a timestamp without a zone", "a `NaiveDateTime` or jiff's `DateTime`"),
        Kind::Instant => ("a timestamp with a zone", "a `DateTime<Utc>` or jiff's `Timestamp`"),
        Kind::Decimal => ("a decimal", "a `Decimal`"),
        Kind::Uuid => ("a UUID", "a `Uuid`"),
    };
    let ((wanted, _), (found, cure)) = (describe(wanted), describe(found));
    Fault::custom(format_args!("it is {found}, and not {wanted}; read it as {cure}"))
}

#[cold]
fn name_missing_feature(fault: Fault, type_name: &str) -> Fault {
    match Type::named(type_name).filter(|known| !known.is_enabled() && known.kind() != Kind::Uuid) {
        Some(known) => Fault::custom(format_args!(
            "{fault}; with rdd-runtime's feature `{}`, more forms are read, and `.date_format(..)` names others",
            known.feature()
        )),
        None => fault,
    }
}
