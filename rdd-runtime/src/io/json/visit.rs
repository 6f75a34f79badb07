//! Showing JSON's values to serde's visitors.
//!
//! A number or a `bool` may be in quotes, as BigQuery exports integers, and as the keys of a map must be.

use std::any::type_name;
use std::str::FromStr;

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, Unexpected, Visitor};

use super::keys::RowEntries;
use super::parse::Parser;
use crate::base::known::{Direct, Kind, Value, read_field};
use crate::io::values::{
    Fault, hides_type, short_float, short_integer, usual_value, visit_text, wants_decimal, whole_number,
};

/// `serde_json`'s `RawValue` asks for a newtype of this name, and takes a map of one entry with this key.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

impl<'r> Direct<'r> for &mut Parser<'r> {
    #[inline(always)]
    fn is_none(&mut self) -> Option<bool> {
        Some(self.peek()? == b'n' && self.take_word("null"))
    }

    #[inline(always)]
    fn known(&mut self, kind: Kind) -> Option<Value> {
        let text =
            if kind == Kind::Decimal && self.peek()? != b'"' { self.number().ok()? } else { Direct::text(self)? };
        usual_value(text, kind, &self.options.date_formats)
    }

    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        self.peek().filter(|&byte| byte != b'"')?;
        short_integer(self.number().ok()?)
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f64> {
        self.peek().filter(|&byte| byte != b'"')?;
        let text = self.number().ok()?;
        short_float(text).or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()))
    }

    #[inline(always)]
    fn text(&mut self) -> Option<&'r str> {
        if self.peek()? == b'"' { self.plain_string() } else { None }
    }
}

impl<'r> Parser<'r> {
    /// Reads the next value.
    #[inline(always)]
    pub fn value<T: de::Deserialize<'r>>(&mut self) -> Result<T, Fault> {
        let start = self.offset();
        read_field(self, std::convert::identity, |parser| {
            parser.go_back_to(start);
            T::deserialize(parser)
        })
    }

    /// The text of the number, or of the string, that comes next.
    #[inline]
    fn numeral(&mut self, expected: &dyn de::Expected) -> Result<&'r str, Fault> {
        match self.peek() {
            Some(b'-' | b'0'..=b'9' | b'N' | b'I') => self.number(),
            Some(b'"') => self.string(),
            _ => Err(self.another_type(expected)),
        }
    }

    #[inline]
    fn integer<N: FromStr + TryFrom<i128>>(&mut self, expected: &dyn de::Expected) -> Result<N, Fault> {
        let text = self.numeral(expected)?;
        text.parse().or_else(|_| whole_number(text).ok_or_else(|| is_not(text, expected)))
    }

    #[inline]
    fn float<N: FromStr + Into<f64> + Copy>(&mut self, expected: &dyn de::Expected) -> Result<N, Fault> {
        let text = self.numeral(expected)?;
        match text.parse::<N>() {
            // Digits that are too large for the type also parse as infinity.
            Ok(number) if !number.into().is_infinite() || !text.ends_with(|c: char| c.is_ascii_digit()) => Ok(number),
            _ => Err(is_not(text, expected)),
        }
    }

    #[inline]
    fn text(&mut self, expected: &dyn de::Expected) -> Result<&'r str, Fault> {
        if self.peek() == Some(b'"') { self.string() } else { Err(self.another_type(expected)) }
    }

    #[inline]
    fn boolean(&mut self, expected: &dyn de::Expected) -> Result<bool, Fault> {
        if self.take_word("true") {
            return Ok(true);
        }
        if self.take_word("false") {
            return Ok(false);
        }
        let text = self.text(expected)?;
        text.parse().map_err(|_| is_not(text, expected))
    }

    #[cold]
    fn another_type(&mut self, expected: &dyn de::Expected) -> Fault {
        let found = match self.peek() {
            Some(b'[') => Unexpected::Seq,
            Some(b'{') => Unexpected::Map,
            _ => match self.raw_value() {
                Ok(text) => Unexpected::Other(text),
                Err(fault) => return fault,
            },
        };
        Fault::invalid_type(found, expected)
    }

    fn visit_number<V: Visitor<'r>>(&mut self, visitor: V) -> Result<V::Value, Fault> {
        let text = self.number()?;
        match text.parse::<serde_json::Number>() {
            Ok(number) if number.is_f64() && hides_type::<V>() => {
                self.hidden_fields.visit_number(text, number.as_f64().unwrap_or_default(), visitor)
            }
            Ok(number) => number.deserialize_any(visitor).map_err(Fault::custom),
            Err(_) if text == "NaN" => visitor.visit_f64(f64::NAN),
            // A `Value` would take it for `null`.
            Err(_) if text.ends_with("Infinity") && !type_name::<V::Value>().starts_with("serde_json::") => {
                visitor.visit_f64(if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY })
            }
            Err(_) => Err(is_not(text, &visitor)),
        }
    }
}

#[cold]
fn is_not(text: &str, expected: &dyn de::Expected) -> Fault {
    Fault::invalid_value(Unexpected::Other(&format!("{:?}", &text[..text.floor_char_boundary(200)])), expected)
}

macro_rules! values {
    ($($method:ident => $visit:ident($read:ident),)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            let value = self.$read(&visitor)?;
            visitor.$visit(value)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Parser<'de> {
    type Error = Fault;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.peek() {
            Some(b'-' | b'0'..=b'9' | b'"') if wants_decimal::<V>() => self.deserialize_str(visitor),
            Some(b'"') => self.hidden_fields.visit_text(self.string()?, visitor),
            Some(b'[') => self.deserialize_seq(visitor),
            Some(b'{') => self.deserialize_map(visitor),
            Some(b't' | b'f') => self.deserialize_bool(visitor),
            Some(b'n') => self.deserialize_unit(visitor),
            _ => self.visit_number(visitor),
        }
    }

    values! {
        deserialize_u8 => visit_u8(integer), deserialize_i8 => visit_i8(integer),
        deserialize_u16 => visit_u16(integer), deserialize_i16 => visit_i16(integer),
        deserialize_u32 => visit_u32(integer), deserialize_i32 => visit_i32(integer),
        deserialize_u64 => visit_u64(integer), deserialize_i64 => visit_i64(integer),
        deserialize_u128 => visit_u128(integer), deserialize_i128 => visit_i128(integer),
        deserialize_f32 => visit_f32(float), deserialize_f64 => visit_f64(float),
        deserialize_bool => visit_bool(boolean), deserialize_char => visit_borrowed_str(text),
        deserialize_string => visit_borrowed_str(text), deserialize_identifier => visit_borrowed_str(text),
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let text = if wants_decimal::<V>() { self.numeral(&visitor)? } else { self.text(&visitor)? };
        visit_text(text, &self.options.date_formats, visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.peek() {
            Some(b'"') => visitor.visit_borrowed_bytes(self.string()?.as_bytes()),
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.take_word("null") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.take_word("null") { visitor.visit_unit() } else { Err(self.another_type(&visitor)) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.skip().and_then(|()| visitor.visit_unit())
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Fault> {
        if name != RAW_VALUE {
            return visitor.visit_newtype_struct(self);
        }
        let entry = (BorrowedStrDeserializer::new(RAW_VALUE), BorrowedStrDeserializer::new(self.raw_value()?));
        visitor.visit_map(MapDeserializer::new(std::iter::once(entry)))
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.peek() {
            Some(b'[') => self.bracketed(b']', |parser| visitor.visit_seq(Items { parser, is_first: true })),
            _ => Err(self.another_type(&visitor)),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.peek() {
            Some(b'{') => self.bracketed(b'}', |parser| visitor.visit_map(Items { parser, is_first: true })),
            _ => Err(self.another_type(&visitor)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.peek() {
            Some(b'[') => self.deserialize_seq(visitor),
            Some(b'{') if self.is_at_top() && self.keys.suit::<V>() => {
                self.bracketed(b'}', |parser| visitor.visit_map(RowEntries::new(parser, fields)))
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        if self.peek() == Some(b'{') {
            return self.bracketed(b'}', |parser| visitor.visit_enum(parser));
        }
        let name = self.text(&visitor)?;
        visitor.visit_enum(BorrowedStrDeserializer::new(name))
    }
}

/// What is left of an array or an object.
struct Items<'p, 'r> {
    parser: &'p mut Parser<'r>,
    is_first: bool,
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        let has_item = self.parser.has_item(std::mem::take(&mut self.is_first), b']')?;
        has_item.then(|| seed.deserialize(&mut *self.parser)).transpose()
    }

    #[inline]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>, Fault> {
        let has_item = self.parser.has_item(std::mem::take(&mut self.is_first), b']')?;
        if has_item { self.parser.value().map(Some) } else { Ok(None) }
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        if !self.parser.has_item(std::mem::take(&mut self.is_first), b'}')? {
            return Ok(None);
        }
        self.parser.expect_key()?;
        seed.deserialize(&mut *self.parser).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.parser.expect(b':')?;
        seed.deserialize(&mut *self.parser)
    }

    #[inline]
    fn next_value<T: de::Deserialize<'de>>(&mut self) -> Result<T, Fault> {
        self.parser.expect(b':')?;
        self.parser.value()
    }
}

/// A variant with a value is an object of one entry.
impl<'de> de::EnumAccess<'de> for &mut Parser<'de> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        self.expect_key()?;
        let name = seed.deserialize(&mut *self)?;
        self.expect(b':').map(|()| (name, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Parser<'de> {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_struct("", names, visitor)
    }
}
