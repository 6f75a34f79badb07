//! Making up a row in which each `Option` is `Some`, and each collection has an item.
//!
//! Serializing it shows all of a type's columns, so each part has the same, whichever rows it gets. A type that
//! parses or checks its values may refuse what is made up. Its columns then come from the real rows alone.

use std::cell::Cell;

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Error as _, Visitor};

use super::node::MAX_DEPTH;
use crate::base::known::{self, Kind, Scaled, Timestamp, Value};
use crate::io::values::wants_decimal;

/// Values that no type would write by chance. Behind a `Box` or a transparent wrapper, a known type shows only its
/// text, and these tell that from other text.
pub(super) fn marker(kind: Kind) -> Value {
    let (days, time) = (12_345, 45_678_000_000_000);
    match kind {
        Kind::Date => Value::Date(days),
        Kind::Time => Value::Time(time),
        Kind::LocalTimestamp => Value::Timestamp(Timestamp::at(days, time, None)),
        Kind::Instant => Value::Timestamp(Timestamp::at(days, time, Some(0))),
        Kind::Decimal => Value::Decimal(Scaled { digits: 12_345, scale: 28 }),
        Kind::Uuid => Value::Uuid([0x12; 16]),
    }
}

/// Fails for a type that holds itself.
pub(super) fn sample<T: Deserialize<'static>>() -> Result<Option<T>, Error> {
    let is_endless = Cell::new(false);
    let sample = T::deserialize(Sample { depth: 0, is_endless: &is_endless }).ok();
    if is_endless.get() { Err(Error::custom("Parquet has no type for one that holds itself")) } else { Ok(sample) }
}

#[derive(Clone, Copy)]
struct Sample<'s> {
    depth: u8,
    is_endless: &'s Cell<bool>,
}

impl<'s> Sample<'s> {
    fn items(self, count: usize) -> Result<Items<'s>, Error> {
        self.is_endless.set(self.depth > MAX_DEPTH);
        if self.is_endless.get() {
            Err(refused())
        } else {
            Ok(Items { item: Self { depth: self.depth + 1, ..self }, count })
        }
    }
}

fn refused() -> Error {
    Error::custom("no sample")
}

macro_rules! values {
    ($($method:ident => $visit:ident($($value:expr)?),)*) => {$(
        fn $method<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit($($value)?)
        }
    )*};
}

impl Deserializer<'static> for Sample<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        if known::type_read_by::<V>().is_some() { self.deserialize_str(visitor) } else { Err(refused()) }
    }

    values! {
        deserialize_u8 => visit_u8(1), deserialize_u16 => visit_u16(1), deserialize_u32 => visit_u32(1),
        deserialize_i8 => visit_i8(1), deserialize_i16 => visit_i16(1), deserialize_i32 => visit_i32(1),
        deserialize_u64 => visit_u64(1), deserialize_u128 => visit_u128(1), deserialize_f32 => visit_f32(1.0),
        deserialize_i64 => visit_i64(1), deserialize_i128 => visit_i128(1), deserialize_f64 => visit_f64(1.0),
        deserialize_bool => visit_bool(true), deserialize_char => visit_char('a'), deserialize_unit => visit_unit(),
        deserialize_string => visit_borrowed_str("a"), deserialize_bytes => visit_borrowed_bytes(b"a"),
        deserialize_byte_buf => visit_borrowed_bytes(b"a"),
    }

    fn deserialize_str<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(known) = known::type_read_by::<V>() else {
            return match marker(Kind::Decimal) {
                Value::Decimal(marker) if wants_decimal::<V>() => visitor.visit_string(marker.to_string()),
                _ => self.deserialize_string(visitor),
            };
        };
        let value = match marker(known.kind()) {
            // A type that keeps this offset does not write the marker, and so stays text.
            Value::Timestamp(at) if at.offset.is_some() => Value::Timestamp(Timestamp { offset: Some(3600), ..at }),
            value => value,
        };
        known::make(value).ok_or_else(refused)
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.items(1)?.item)
    }

    fn deserialize_unit_struct<V: Visitor<'static>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'static>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(1, visitor)
    }

    fn deserialize_tuple<V: Visitor<'static>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.items(len)?)
    }

    fn deserialize_tuple_struct<V: Visitor<'static>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'static>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(names.len(), visitor)
    }

    /// The keys of a row that is a map are its columns, and cannot be made up.
    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.depth == 0 { Err(refused()) } else { visitor.visit_map(self.items(1)?) }
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(BorrowedStrDeserializer::new(variants.first().ok_or_else(refused)?))
    }

    fn deserialize_identifier<V: Visitor<'static>>(self, _: V) -> Result<V::Value, Error> {
        Err(refused())
    }

    fn deserialize_ignored_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }
}

struct Items<'s> {
    item: Sample<'s>,
    count: usize,
}

impl de::SeqAccess<'static> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.count.checked_sub(1) else { return Ok(None) };
        self.count = left;
        seed.deserialize(self.item).map(Some)
    }
}

impl de::MapAccess<'static> for Items<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.item)
    }
}
