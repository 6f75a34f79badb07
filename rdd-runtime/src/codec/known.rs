//! The [known types](crate::base::known) as bytes. Each has a tag of its own, and a fixed width.

use serde::de::{Deserializer, Error as _, Visitor};

use super::decode::{Decoder, damaged};
use super::{Error, Result, tag};
use crate::base::known::{self, Direct, Held, Kind, Scaled, Timestamp, Type, Value};

/// The number of bytes after the tag. A decimal is its scale and then its digits.
pub(super) const fn width(kind: Kind) -> u8 {
    match kind {
        Kind::Date => 4,
        Kind::Time => 8,
        Kind::LocalTimestamp | Kind::Instant => 12,
        Kind::Decimal => 17,
        Kind::Uuid => 16,
    }
}

#[inline(always)]
pub(super) fn encode(known: Type, value: Value, out: &mut Vec<u8>) {
    let mut append = |tag: u8, first: &[u8], second: &[u8]| {
        // Joined first, so that the vector's capacity is checked once.
        let (mut joined, len) = ([tag; 18], 1 + first.len() + second.len());
        joined[1..][..first.len()].copy_from_slice(first);
        joined[1 + first.len()..len].copy_from_slice(second);
        out.extend_from_slice(&joined[..len]);
    };
    let tag = tag::FIRST_KNOWN + known as u8;
    match value {
        Value::Date(days) => append(tag, &days.to_le_bytes(), &[]),
        Value::Time(nanos) => append(tag, &nanos.to_le_bytes(), &[]),
        Value::Timestamp(at) => append(tag, &at.seconds.to_le_bytes(), &at.nanos.to_le_bytes()),
        Value::Decimal(Scaled { digits, scale }) => match i32::try_from(digits) {
            Ok(small) => append(tag::SMALL_DECIMAL, &[scale as u8], &small.to_le_bytes()),
            Err(_) => append(tag, &[scale as u8], &digits.to_le_bytes()),
        },
        Value::Uuid(bytes) => append(tag, &bytes, &[]),
    }
}

/// The type that has `tag`.
#[inline(always)]
pub(super) fn type_of(tag: u8) -> Option<Type> {
    match tag {
        tag::SMALL_DECIMAL => Some(Type::Decimal),
        _ => Type::ALL.get(usize::from(tag.wrapping_sub(tag::FIRST_KNOWN))).copied(),
    }
}

/// Reads what follows `tag`, which is that of a type of this `kind`.
#[inline(always)]
fn decode(kind: Kind, tag: u8, input: &mut Decoder<'_>) -> Result<Value> {
    Ok(match kind {
        Kind::Date => Value::Date(i32::from_le_bytes(input.array()?)),
        Kind::Time => Value::Time(u64::from_le_bytes(input.array()?)),
        Kind::LocalTimestamp | Kind::Instant => Value::Timestamp(Timestamp {
            seconds: i64::from_le_bytes(input.array()?),
            nanos: u32::from_le_bytes(input.array()?),
            offset: (kind == Kind::Instant).then_some(0),
        }),
        Kind::Decimal => {
            let [scale] = input.array()?;
            let digits = match tag {
                tag::SMALL_DECIMAL => i32::from_le_bytes(input.array()?).into(),
                _ => i128::from_le_bytes(input.array()?),
            };
            Value::Decimal(Scaled { digits, scale: scale.into() })
        }
        Kind::Uuid => Value::Uuid(input.array()?),
    })
}

/// Reads the next value, if it is of a known type.
#[inline(always)]
pub(super) fn read(input: &mut Decoder<'_>) -> Option<Held> {
    let [tag] = input.array().ok()?;
    let known = type_of(tag)?;
    Some(Held(known, decode(known.kind(), tag, input).ok()?))
}

impl Direct<'_> for &mut Decoder<'_> {
    #[inline(always)]
    fn is_none(&mut self) -> Option<bool> {
        let [tag] = self.array().ok()?;
        matches!(tag, tag::NONE | tag::SOME).then_some(tag == tag::NONE)
    }

    #[inline(always)]
    fn known(&mut self, kind: Kind) -> Option<Value> {
        let [tag] = self.array().ok()?;
        decode(kind, type_of(tag).filter(|known| known.kind() == kind).map(|_| tag)?, self).ok()
    }
}

/// Reads what follows `tag` straight into the known type that `V` makes, if that is what has been written.
#[inline(always)]
pub(super) fn visit_directly<'b, V: Visitor<'b>>(tag: u8, input: &mut Decoder<'b>) -> Option<Result<V::Value>> {
    let wanted = known::type_read_by::<V>()?;
    let written_as = if wanted == Type::ChronoOffset { Type::ChronoUtc } else { wanted };
    let is_written = tag == tag::FIRST_KNOWN + written_as as u8 || wanted == Type::Decimal && tag == tag::SMALL_DECIMAL;
    is_written.then(
        #[inline(always)]
        || known::make(decode(wanted.kind(), tag, input)?).ok_or_else(damaged),
    )
}

/// What follows `tag`, as its type's own `Serialize` writes it.
pub(super) fn as_serde_writes(tag: u8, input: &mut Decoder<'_>) -> Result<serde_json::Value> {
    let known = type_of(tag).ok_or_else(damaged)?;
    known.as_serde_writes(decode(known.kind(), tag, input)?).ok_or_else(damaged)
}

/// Shows what follows `tag` to any other visitor than its type's own.
pub(super) fn visit<'b, V: Visitor<'b>>(tag: u8, input: &mut Decoder<'b>, visitor: V) -> Result<V::Value> {
    match as_serde_writes(tag, input)? {
        serde_json::Value::String(text) => visitor.visit_string(text),
        serde_json::Value::Number(number) => number.deserialize_any(visitor).map_err(Error::custom),
        _ => Err(damaged()),
    }
}
