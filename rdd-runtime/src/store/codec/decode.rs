//! Reading and skipping values.

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer as _, Error as _, Visitor};

use super::{Error, Result, names, tag};

/// A cursor over encoded values.
#[derive(Clone, Copy)]
pub(crate) struct Decoder<'b>(&'b [u8]);

#[cold]
fn damaged() -> Error {
    Error::new("an encoded block is damaged")
}

impl<'b> Decoder<'b> {
    #[inline(always)]
    pub fn new(bytes: &'b [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes that are still unread.
    #[inline(always)]
    pub fn rest(&self) -> &'b [u8] {
        self.0
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes read since this cursor was `earlier`.
    #[inline(always)]
    pub fn since(&self, earlier: Self) -> &'b [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }

    /// Decodes the next value.
    #[inline(always)]
    pub fn read<T: Deserialize<'b>>(&mut self) -> crate::Result<T> {
        Ok(T::deserialize(self.value()?)?)
    }

    /// The text of the next value, which must be a string, without checking it for UTF-8 again.
    #[inline(always)]
    pub fn read_text(&mut self) -> crate::Result<&'b [u8]> {
        let [tag] = self.array()?;
        Ok(self.text(tag)?)
    }

    /// Passes over the next value and returns its encoded form.
    #[inline(always)]
    pub fn skip(&mut self) -> crate::Result<&'b [u8]> {
        let start = *self;
        self.skip_value()?;
        Ok(self.since(start))
    }

    #[inline(always)]
    fn skip_value(&mut self) -> Result<()> {
        let [tag] = self.array()?;
        match tag::width(tag) {
            Some(width) => _ = self.take(width)?,
            None if tag <= tag::BYTES => _ = self.text(tag)?,
            None => match *self.0 {
                [size, ..] if tag >= tag::TUPLE && size != tag::LARGE => _ = self.take(1 + usize::from(size))?,
                // By value, so that the caller's cursor can stay in registers.
                _ => *self = self.after_compound(tag)?,
            },
        }
        Ok(())
    }

    fn after_compound(mut self, tag: u8) -> Result<Self> {
        let values = match tag {
            tag::SOME => 1,
            tag::VARIANT => 2,
            tag::TUPLE | tag::SEQ => {
                let Elements { left, run_tag, run_left, .. } = Elements::start(&mut self, tag)?;
                self.take(run_left * tag::width(run_tag).ok_or_else(damaged)?)?;
                left - run_left
            }
            tag::MAP => {
                let [_size] = self.array()?;
                while !self.take_end() {
                    self.skip_value()?;
                }
                0
            }
            _ => return Err(damaged()),
        };
        (0..values).try_for_each(|_| self.skip_value())?;
        Ok(self)
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Value<'_, 'b>> {
        let [tag] = self.array()?;
        Ok(Value { input: self, tag })
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Result<&'b [u8]> {
        self.0.split_off(..len).ok_or_else(damaged)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(damaged)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline(always)]
    fn length(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    #[inline(always)]
    fn take_end(&mut self) -> bool {
        self.0.strip_prefix(&[tag::END]).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    fn text(&mut self, tag: u8) -> Result<&'b [u8]> {
        let len = if tag == tag::SHORT_STR { self.array::<1>()?[0].into() } else { self.length()? };
        self.take(len)
    }

    #[inline(always)]
    fn str(&mut self, tag: u8) -> Result<&'b str> {
        if tag == tag::NAME {
            return names::name(u16::from_le_bytes(self.array()?)).ok_or_else(damaged);
        }
        as_text(self.text(tag)?)
    }
}

/// The full check is slow to start. On rows of a hundred bytes, it took a fourteenth of a sort.
#[inline(always)]
#[expect(unsafe_code, reason = "measured, as above")]
fn as_text(bytes: &[u8]) -> Result<&str> {
    // `is_ascii` alone would take the last few dozen bytes one by one.
    let is_ascii = match bytes.last_chunk::<8>() {
        Some(last) => {
            let all =
                bytes.as_chunks().0.iter().fold(u64::from_ne_bytes(*last), |all, word| all | u64::from_ne_bytes(*word));
            all.to_ne_bytes().is_ascii()
        }
        None => bytes.is_ascii(),
    };
    if is_ascii {
        // SAFETY: no byte has its high bit set, and ASCII is UTF-8.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    simdutf8::basic::from_utf8(bytes).map_err(|_| damaged())
}

/// One value whose tag is known.
struct Value<'d, 'b> {
    input: &'d mut Decoder<'b>,
    tag: u8,
}

impl<'b> Value<'_, 'b> {
    #[inline(always)]
    fn elements<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let mut elements = Elements::start(self.input, self.tag)?;
        let value = visitor.visit_seq(&mut elements)?;
        if elements.left > 0 { Err(Error::custom("it left part of a sequence unread")) } else { Ok(value) }
    }

    #[inline(always)]
    fn entries<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let [_size] = self.input.array()?;
        let value = visitor.visit_map(Entries(self.input))?;
        if self.input.take_end() { Ok(value) } else { Err(Error::custom("it left part of a map unread")) }
    }

    /// The way for a value that is not what its type expects. It works on a copy of the cursor, so
    /// that the caller's can stay in registers.
    #[inline(always)]
    fn unexpected<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        let mut input = *self.input;
        let value = Value { input: &mut input, tag: self.tag }.deserialize_any(visitor);
        *self.input = input;
        value
    }
}

/// Defines `deserialize_any` from the rows, and for each row the typed methods, which take its
/// way directly when the tag is the expected one.
macro_rules! ways {
    ($value:ident, $visitor:ident; $($tag:pat => $way:expr, [$($method:ident($($hint:ty),*)),*];)*) => {
        #[inline(never)]
        fn deserialize_any<V: Visitor<'b>>(self, $visitor: V) -> Result<V::Value> {
            let $value = self;
            match $value.tag {
                $($tag => $way,)*
                _ => Err(damaged()),
            }
        }

        $($(#[inline(always)]
        fn $method<V: Visitor<'b>>(self, $(_: $hint,)* $visitor: V) -> Result<V::Value> {
            let $value = self;
            if matches!($value.tag, $tag) { $way } else { $value.unexpected($visitor) }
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
        tag::F32 => visitor.visit_f32(f32::from_le_bytes(value.input.array()?)), [deserialize_f32()];
        tag::F64 => visitor.visit_f64(f64::from_le_bytes(value.input.array()?)), [deserialize_f64()];
        tag::CHAR => visitor.visit_char(char::from_u32(value.input.length()? as u32).ok_or_else(damaged)?),
            [deserialize_char()];
        tag::NAME | tag::SHORT_STR | tag::STR => visitor.visit_borrowed_str(value.input.str(value.tag)?),
            [deserialize_str(), deserialize_string(), deserialize_identifier()];
        tag::BYTES => visitor.visit_borrowed_bytes(value.input.text(value.tag)?),
            [deserialize_bytes(), deserialize_byte_buf()];
        tag::NONE | tag::SOME => match value.tag {
            tag::NONE => visitor.visit_none(),
            _ => visitor.visit_some(value.input.value()?),
        }, [deserialize_option()];
        tag::TUPLE | tag::SEQ => value.elements(visitor),
            [deserialize_seq(), deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize)];
        tag::MAP => value.entries(visitor),
            [deserialize_map(), deserialize_struct(&'static str, &'static [&'static str])];
        tag::VARIANT => visitor.visit_map(Variant { input: value.input, named: false }), [];
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'b>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.tag {
            tag::NAME | tag::SHORT_STR | tag::STR => {
                visitor.visit_enum(BorrowedStrDeserializer::new(self.input.str(self.tag)?))
            }
            tag::VARIANT => visitor.visit_enum(MapAccessDeserializer::new(Variant { input: self.input, named: false })),
            _ => self.unexpected(visitor),
        }
    }

    serde::forward_to_deserialize_any! { <V: Visitor<'b>> ignored_any }
}

/// What is left of a sequence or tuple.
struct Elements<'d, 'b> {
    input: &'d mut Decoder<'b>,
    left: usize,
    run_tag: u8,
    run_left: usize,
}

impl<'d, 'b> Elements<'d, 'b> {
    #[inline(always)]
    fn start(input: &'d mut Decoder<'b>, tag: u8) -> Result<Self> {
        let (left, [run_tag], run_left) = match tag {
            tag::TUPLE => (input.array::<2>()?[1].into(), [tag::UNIT], 0),
            _ => (input.length()?, input.array()?, input.length()?),
        };
        Ok(Self { input, left, run_tag, run_left })
    }
}

impl<'b> de::SeqAccess<'b> for Elements<'_, 'b> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let [tag] = if self.run_left > 0 { [self.run_tag] } else { self.input.array()? };
        self.run_left = self.run_left.saturating_sub(1);
        seed.deserialize(Value { input: self.input, tag }).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

/// What is left of a map or struct.
struct Entries<'d, 'b>(&'d mut Decoder<'b>);

impl<'b> de::MapAccess<'b> for Entries<'_, 'b> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.0.rest().first() == Some(&tag::END) { Ok(None) } else { self.next_value_seed(seed).map(Some) }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.0.value()?)
    }
}

/// A variant with a value, as the map of one entry that serde takes it for.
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

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn a_stray_byte_is_found_at_any_place() {
        for (len, place) in (1..40).flat_map(|len| (0..len).map(move |place| (len, place))) {
            let mut bytes = vec![b'a'; len];
            assert!(as_text(&bytes).is_ok());
            bytes[place] = 0x80;
            assert!(as_text(&bytes).is_err(), "at {place} of {len}");
        }
    }
}
