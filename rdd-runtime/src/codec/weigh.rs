//! Estimates the heap memory behind a value by walking it with serde.
//!
//! The estimate errs high. Serde shows neither spare capacity nor boxes, so every collection is
//! taken to be half empty, and every field to live in an allocation of its own size.

use serde::ser::{self, Serialize};

use super::encode::compounds;
use super::ignore_values;
use super::{Error, Result};
use crate::base::MAX_NESTING;
use crate::base::known::value_of;

/// What an allocator adds to a small allocation, at worst.
const ALLOCATION: usize = 32;

/// The heap bytes that `value` owns, as far as its `Serialize` shows them.
#[inline(always)]
pub(crate) fn heap_bytes<T: Serialize>(value: &T) -> usize {
    let mut scales = Scales { bytes: 0, depth: 0 };
    if std::mem::needs_drop::<T>() {
        // A value that cannot be serialized fails when it is written, with a better message.
        _ = value.serialize(&mut scales);
    }
    scales.bytes
}

struct Scales {
    bytes: usize,
    depth: u32,
}

impl Scales {
    #[inline]
    fn add(&mut self, bytes: usize) -> &mut Self {
        self.bytes += bytes;
        self
    }

    #[inline]
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.add(size_of_val(value));
        if value_of(value).is_some() || self.depth > MAX_NESTING {
            return Ok(());
        }
        self.depth += 1;
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, _name: &'static str, value: &T) -> Result<()> {
        self.part(value)
    }

    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.add(size_of_val(value)).part(value)
    }

    #[inline]
    fn close(&self) -> Result<()> {
        Ok(())
    }
}

macro_rules! containers {
    ($($method:ident($($type:ty),*) => $bytes:expr,)*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<Self> {
            Ok(self.add($bytes))
        }
    )*};
}

impl ser::Serializer for &mut Scales {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    ignore_values! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool) serialize_char(char)
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
        => (), ()
    }

    containers! {
        serialize_seq(Option<usize>) => 2 * ALLOCATION,
        // The smallest node of a `BTreeMap` has room for eleven entries.
        serialize_map(Option<usize>) => 16 * ALLOCATION,
        serialize_tuple(usize) => 0,
        serialize_tuple_struct(&'static str, usize) => 0,
        serialize_tuple_variant(&'static str, u32, &'static str, usize) => ALLOCATION,
        serialize_struct(&'static str, usize) => ALLOCATION,
        serialize_struct_variant(&'static str, u32, &'static str, usize) => ALLOCATION,
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.add(ALLOCATION + 2 * bytes.len()).close()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.part(value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<()> {
        self.part(value)
    }

    #[inline]
    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, _: &'static str, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.part(value)
    }
}

compounds! {
    SerializeSeq for &mut Scales { serialize_element() => element }
    SerializeTuple for &mut Scales { serialize_element() => part }
    SerializeTupleStruct for &mut Scales { serialize_field() => part }
    SerializeTupleVariant for &mut Scales { serialize_field() => part }
    SerializeMap for &mut Scales { serialize_key() => element, serialize_value() => element }
    SerializeStruct for &mut Scales { serialize_field(name) => field }
    SerializeStructVariant for &mut Scales { serialize_field(name) => field }
}
