//! Finding the floats that JSON cannot hold.

use serde::de::value::Error;
use serde::ser::{self, Error as _, Serialize};

use crate::codec::{compounds, ignore_values};

type Result<T> = std::result::Result<T, Error>;

/// A serializer that writes nothing, and fails at a float that is infinite or NaN.
pub(super) struct Finite;

impl Finite {
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Self)
    }

    fn field<T: Serialize + ?Sized>(&mut self, _name: &'static str, value: &T) -> Result<()> {
        self.part(value)
    }

    fn close(self) -> Result<()> {
        Ok(())
    }
}

impl ser::Serializer for Finite {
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
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
        => (), ()
    }

    ignore_values! {
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(&'static str, usize) serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct(&'static str, usize) serialize_struct_variant(&'static str, u32, &'static str, usize)
        => Self, Self
    }

    fn serialize_f32(self, value: f32) -> Result<()> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<()> {
        if value.is_finite() { Ok(()) } else { Err(Error::custom("it holds a float that is infinite or NaN")) }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, _: &'static str, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self)
    }
}

compounds! {
    SerializeSeq for Finite { serialize_element() => part }
    SerializeTuple for Finite { serialize_element() => part }
    SerializeTupleStruct for Finite { serialize_field() => part }
    SerializeTupleVariant for Finite { serialize_field() => part }
    SerializeMap for Finite { serialize_key() => part, serialize_value() => part }
    SerializeStruct for Finite { serialize_field(name) => field }
    SerializeStructVariant for Finite { serialize_field(name) => field }
}
