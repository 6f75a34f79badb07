//! Showing encoded values to serde's visitors.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer as _, Error as _, Visitor};

use super::fields::Fields;
use super::{Decoder, damaged};
use crate::base::known::{is_known_or_option, read_field};
use crate::codec::binding::{Binding, Bindings};
use crate::codec::novelty::note_doubt;
use crate::codec::schema::Schema;
use crate::codec::view::is_viewing;
use crate::codec::{Error, Result, known, tag};

/// One value whose tag is known.
pub(super) struct Value<'d, 'b> {
    pub input: &'d mut Decoder<'b>,
    pub tag: u8,
}

impl<'b> Value<'_, 'b> {
    #[inline(always)]
    fn elements<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        Elements::start(self.input, self.tag)?.visit(visitor)
    }

    #[inline(always)]
    fn entries<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let [_size] = self.input.array()?;
        let value = self.input.on_copy(
            #[inline(always)]
            |input| visitor.visit_map(Entries(input)),
        )?;
        if self.input.take_end() { Ok(value) } else { Err(Error::custom("it left part of a map unread")) }
    }

    #[inline(always)]
    fn named_fields<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let schema = self.input.schema()?;
        self.input.on_copy(|input| by_name(input, schema, None, visitor))
    }

    /// serde's floats take any number, and round it. So a view may not read one type of number as another.
    #[inline(always)]
    fn other_than_float<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        if is_viewing() { Err(another_kind(&visitor)) } else { self.deserialize_any(visitor) }
    }
}

#[cold]
fn another_kind(expected: &dyn de::Expected) -> Error {
    Error::invalid_type(de::Unexpected::Other("another kind of value"), expected)
}

#[inline(never)]
fn by_name<'b, V: Visitor<'b>>(
    input: &mut Decoder<'b>,
    schema: &'static Schema,
    binding: Option<&'static Binding>,
    visitor: V,
) -> Result<V::Value> {
    if let Some(name) = binding.and_then(|binding| binding.lacking) {
        return Err(Error::new(format_args!("`{}` has no field `{name}`, only {:?}", schema.name, schema.fields)));
    }
    if binding.is_some_and(|binding| binding.is_reordered) {
        note_doubt();
    }
    let mut fields = Fields::new(input, schema, binding);
    let value = visitor.visit_map(&mut fields)?;
    if fields.next_name()?.is_none() { Ok(value) } else { Err(Error::custom("it left part of a struct unread")) }
}

/// Defines `deserialize_any` from the rows, and for each row the typed methods, which take its
/// way directly when the tag is the expected one.
macro_rules! ways {
    ($value:ident, $visitor:ident; $($tag:pat => $way:expr, [$($method:ident($($hint:ty),*)),*];)*) => {
        #[inline(always)]
        fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
            #[inline(never)]
            fn by_tag<'b, V: Visitor<'b>>($value: Value<'_, 'b>, $visitor: V) -> Result<V::Value> {
                note_doubt();
                match $value.tag {
                    $($tag => $way,)*
                    tag => known::visit(tag, $value.input, $visitor),
                }
            }
            match known::visit_directly::<V>(self.tag, self.input) {
                Some(outcome) => outcome,
                None => self.input.on_copy(|input| by_tag(Value { input, tag: self.tag }, visitor)),
            }
        }

        $($(#[inline(always)]
        fn $method<V: Visitor<'b>>(self, $(_: $hint,)* $visitor: V) -> Result<V::Value> {
            let $value = self;
            if matches!($value.tag, $tag) { $way } else { $value.deserialize_any($visitor) }
        })*)*
    };
}

impl<'b> de::Deserializer<'b> for Value<'_, 'b> {
    type Error = Error;

    ways! { value, visitor;
        tag::UNIT => visitor.visit_unit(), [deserialize_unit(), deserialize_unit_struct(&'static str)];
        tag::BOOL => visitor.visit_bool(value.input.array()? != [0]), [deserialize_bool()];
        tag::U8 => visitor.visit_u8(u8::from_le_bytes(value.input.array()?)), [deserialize_u8()];
        tag::I8 => visitor.visit_i8(i8::from_le_bytes(value.input.array()?)), [deserialize_i8()];
        tag::U16 => visitor.visit_u16(u16::from_le_bytes(value.input.array()?)), [deserialize_u16()];
        tag::I16 => visitor.visit_i16(i16::from_le_bytes(value.input.array()?)), [deserialize_i16()];
        tag::U32 => visitor.visit_u32(u32::from_le_bytes(value.input.array()?)), [deserialize_u32()];
        tag::I32 => visitor.visit_i32(i32::from_le_bytes(value.input.array()?)), [deserialize_i32()];
        tag::U64 | tag::SMALL_U64 => visitor.visit_u64(match value.tag {
            tag::U64 => u64::from_le_bytes(value.input.array()?),
            _ => u32::from_le_bytes(value.input.array()?).into(),
        }), [deserialize_u64()];
        tag::I64 | tag::SMALL_I64 => visitor.visit_i64(match value.tag {
            tag::I64 => i64::from_le_bytes(value.input.array()?),
            _ => i32::from_le_bytes(value.input.array()?).into(),
        }), [deserialize_i64()];
        tag::U128 => visitor.visit_u128(u128::from_le_bytes(value.input.array()?)), [deserialize_u128()];
        tag::I128 => visitor.visit_i128(i128::from_le_bytes(value.input.array()?)), [deserialize_i128()];
        tag::F32 => visitor.visit_f32(f32::from_le_bytes(value.input.array()?)), [];
        tag::F64 => visitor.visit_f64(f64::from_le_bytes(value.input.array()?)), [];
        tag::CHAR => visitor.visit_char(char::from_u32(value.input.length()? as u32).ok_or_else(damaged)?),
            [deserialize_char()];
        tag::NAME | tag::SHORT_STR | tag::STR => visitor.visit_borrowed_str(value.input.str(value.tag)?),
            [deserialize_str(), deserialize_string(), deserialize_identifier()];
        tag::BYTES => visitor.visit_borrowed_bytes(value.input.text(value.tag)?),
            [deserialize_bytes(), deserialize_byte_buf()];
        tag::NONE | tag::SOME => value.deserialize_option(visitor), [];
        tag::TUPLE | tag::SEQ | tag::BAG => value.elements(visitor), [];
        tag::MAP => value.entries(visitor), [deserialize_map()];
        tag::STRUCT | tag::SPARSE_STRUCT => value.named_fields(visitor), [];
        tag::VARIANT => visitor.visit_map(Variant { input: value.input, named: false }), [];
    }

    #[inline(always)]
    fn deserialize_f32<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        if self.tag != tag::F32 {
            return self.other_than_float(visitor);
        }
        visitor.visit_f32(f32::from_le_bytes(self.input.array()?))
    }

    #[inline(always)]
    fn deserialize_f64<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        if self.tag != tag::F64 {
            return self.other_than_float(visitor);
        }
        visitor.visit_f64(f64::from_le_bytes(self.input.array()?))
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    // Options, tuples and sequences do not fall back on `deserialize_any`. Each of their many types has a visitor
    // of its own, for which all of that would be compiled again, only to be refused.

    #[inline(always)]
    fn deserialize_option<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let inner = match self.tag {
            tag::NONE | tag::UNIT => return visitor.visit_none(),
            tag::SOME => self.input.value()?,
            // A `serialize_with` may write the value of a `Some` bare, which most formats cannot tell apart.
            _ => self,
        };
        visitor.visit_some(inner)
    }

    #[inline(always)]
    fn deserialize_seq<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        match self.tag {
            tag::TUPLE | tag::SEQ | tag::BAG => self.elements(visitor),
            tag::BYTES => self.input.on_copy(|input| visitor.visit_borrowed_bytes(input.text(tag::BYTES)?)),
            _ => Err(another_kind(&visitor)),
        }
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'b>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    /// serde does not say which fields of a tuple struct it has skipped, so later ones would take their places.
    #[inline(always)]
    fn deserialize_tuple_struct<V: Visitor<'b>>(self, _: &'static str, len: usize, visitor: V) -> Result<V::Value> {
        if self.tag == tag::TUPLE && usize::from({ *self.input }.array::<2>()?[1]) < len {
            return Err(Error::new(
                "a tuple struct or variant has skipped a field, and nothing says which; give its fields names",
            ));
        }
        self.deserialize_tuple(len, visitor)
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'b>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if !matches!(self.tag, tag::STRUCT | tag::SPARSE_STRUCT) {
            if self.tag != tag::MAP && is_viewing() {
                return Err(another_kind(&visitor));
            }
            return self.deserialize_any(visitor);
        }
        let schema = self.input.schema()?;
        let binding = Bindings::of::<V>(schema, names);
        if self.tag == tag::SPARSE_STRUCT || !binding.goes_by_position() {
            return self.input.on_copy(|input| by_name(input, schema, Some(binding), visitor));
        }
        Elements::bare(self.input, names.len()).visit(visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'b>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut name = *self.input;
        if self.tag == tag::NAME || self.tag == tag::VARIANT && name.array()? == [tag::NAME] {
            Schema::with_id(u32::from_le_bytes(name.array()?)).ok_or_else(damaged)?.check_is_among::<V>(variants)?;
        }
        match self.tag {
            tag::NAME | tag::SHORT_STR | tag::STR => {
                visitor.visit_enum(BorrowedStrDeserializer::new(self.input.str(self.tag)?))
            }
            tag::VARIANT => visitor.visit_enum(Variant { input: self.input, named: false }),
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! { <V: Visitor<'b>> ignored_any }
}

/// What is left of a sequence or tuple.
pub(in crate::codec) struct Elements<'d, 'b> {
    input: &'d mut Decoder<'b>,
    pub left: usize,
    pub run_tag: u8,
    pub run_left: usize,
}

impl<'d, 'b> Elements<'d, 'b> {
    #[inline(always)]
    pub fn start(input: &'d mut Decoder<'b>, tag: u8) -> Result<Self> {
        let (left, [run_tag], run_left) = match tag {
            tag::TUPLE => (input.array::<2>()?[1].into(), [tag::UNIT], 0),
            _ => (input.length()?, input.array()?, input.length()?),
        };
        Ok(Self { input, left, run_tag, run_left })
    }

    /// The next `len` values, which have no header.
    #[inline(always)]
    pub fn bare(input: &'d mut Decoder<'b>, len: usize) -> Self {
        Self { input, left: len, run_tag: tag::UNIT, run_left: 0 }
    }

    #[inline(always)]
    pub fn visit<V: Visitor<'b>>(mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_seq(InOrder(&mut self))?;
        if self.left > 0 { Err(Error::custom("it left some of the values unread")) } else { Ok(value) }
    }
}

/// Not a plain `&mut Elements`, for which serde's own forwarding methods would not always be inlined.
struct InOrder<'e, 'd, 'b>(&'e mut Elements<'d, 'b>);

impl<'b> de::SeqAccess<'b> for InOrder<'_, '_, 'b> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Elements { input, left, run_tag, run_left } = self.0;
        let Some(fewer) = left.checked_sub(1) else { return Ok(None) };
        let [tag] = if *run_left > 0 { [*run_tag] } else { input.array()? };
        (*left, *run_left) = (fewer, run_left.saturating_sub(1));
        seed.deserialize(Value { input, tag }).map(Some)
    }

    #[inline(always)]
    fn next_element<T: de::Deserialize<'b>>(&mut self) -> Result<Option<T>> {
        if !is_known_or_option::<T>() || self.0.left == 0 || self.0.run_left > 0 {
            return self.next_element_seed(std::marker::PhantomData);
        }
        // The usual way works on a copy, so that the cursor can stay in registers.
        let (start, mut after) = (*self.0.input, None);
        let value = read_field(&mut *self.0.input, Some, |_| after.insert(start).read_as_bound());
        (*self.0.input, self.0.left) = (after.unwrap_or(*self.0.input), self.0.left - 1);
        value
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.0.left)
    }
}

/// What is left of a map.
struct Entries<'d, 'b>(&'d mut Decoder<'b>);

impl<'b> de::MapAccess<'b> for Entries<'_, 'b> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.0.rest().first() {
            Some(&tag::END) => Ok(None),
            Some(&tag::SHORT_STR) => {
                let [tag] = self.0.array()?;
                seed.deserialize(FieldName(self.0.str(tag)?)).map(Some)
            }
            _ => self.next_value_seed(seed).map(Some),
        }
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value> {
        self.0.on_copy(
            #[inline(always)]
            |input| seed.deserialize(input.value()?),
        )
    }
}

/// A string that has been read. Without a cursor, matching it to a field is small enough to inline.
struct FieldName<'b>(&'b str);

impl<'b> de::Deserializer<'b> for FieldName<'b> {
    type Error = Error;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'b>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'b>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct map struct identifier ignored_any
    }
}

/// A variant with a value. To a visitor that expects no enum, it is a map of one entry.
struct Variant<'d, 'b> {
    input: &'d mut Decoder<'b>,
    named: bool,
}

impl<'b> de::MapAccess<'b> for Variant<'_, 'b> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if std::mem::replace(&mut self.named, true) { Ok(None) } else { self.next_value_seed(seed).map(Some) }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.input.value()?)
    }
}

impl<'d, 'b> de::EnumAccess<'b> for Variant<'d, 'b> {
    type Error = Error;
    type Variant = Value<'d, 'b>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'b>>(self, seed: S) -> Result<(S::Value, Self::Variant)> {
        let [tag] = self.input.array()?;
        let name = seed.deserialize(FieldName(self.input.str(tag)?))?;
        Ok((name, self.input.value()?))
    }
}

impl<'b> de::VariantAccess<'b> for Value<'_, 'b> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'b>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'b>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple_struct("", len, visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'b>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.deserialize_struct("", names, visitor)
    }
}
