//! Writing rows as JSON: as `serde_json` does, but quicker for the known types, and with an error in the place of
//! the `null` that it writes for a float that is not finite.

use serde::de::value::Error;
use serde::ser::{Error as _, Serialize, Serializer};

use super::parse::plain_len;
use crate::base::known::value_of;
use crate::base::{ErrorKind, MAX_NESTING};
use crate::codec::{compounds, too_deep};
use crate::io::{Encodes, Encoding};

type Result<T> = std::result::Result<T, Error>;

/// `serde_json`'s `RawValue` and `Number` are structs whose names start so, with their text as the one field.
const RAW_TEXT: &str = "$serde_json::private::";

/// Writes each row as a line of JSON.
#[derive(Clone)]
pub struct JsonRows;

impl Encoding for JsonRows {
    const EXTENSION: &'static str = "jsonl";
}

impl<R: Serialize> Encodes<R> for JsonRows {
    #[inline]
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> crate::base::Result<()> {
        let written = Json { out, depth: 0, is_raw: false }.value(row);
        out.push(b'\n');
        written.map_err(|error| crate::base::Error::new(ErrorKind::Output, format!("a row is not JSON: {error}")))
    }
}

struct Json<'o> {
    out: &'o mut Vec<u8>,
    depth: u32,
    /// A string is JSON already.
    is_raw: bool,
}

impl<'o> Json<'o> {
    #[inline(always)]
    fn value<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        if let Some((_, known)) = value_of(value) {
            self.out.push(b'"');
            if known.write_common_text(self.out) {
                return self.write("\"");
            }
            self.out.pop();
        }
        if self.depth > MAX_NESTING { Err(too_deep()) } else { value.serialize(self) }
    }

    #[inline(always)]
    fn write(self, text: &str) -> Result<()> {
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline(always)]
    fn float(self, is_finite: bool, number: impl zmij::Float) -> Result<()> {
        if !is_finite {
            return Err(Error::custom("it holds a float that is infinite or NaN"));
        }
        self.write(zmij::Buffer::new().format_finite(number))
    }

    #[inline(always)]
    fn open(self, start: &str, end: &'static str) -> Result<Items<'o>> {
        self.out.extend_from_slice(start.as_bytes());
        Ok(Items { out: self.out, depth: self.depth + 1, is_first: true, end })
    }

    /// Writes what comes before the value of a variant.
    fn variant(self, name: &str) -> Self {
        self.out.push(b'{');
        write_string(name, self.out);
        self.out.push(b':');
        self
    }
}

#[inline(always)]
fn write_string(text: &str, out: &mut Vec<u8>) {
    if plain_len(text.as_bytes()) < text.len() {
        return write_escaped(text, out);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

#[inline(never)]
fn write_escaped(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<()> {
            self.write(itoa::Buffer::new().format(value))
        }
    )*};
}

impl<'o> Serializer for Json<'o> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'o>;
    type SerializeTuple = Items<'o>;
    type SerializeTupleStruct = Items<'o>;
    type SerializeTupleVariant = Items<'o>;
    type SerializeMap = Items<'o>;
    type SerializeStruct = Items<'o>;
    type SerializeStructVariant = Items<'o>;

    integers! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<()> {
        self.write(if value { "true" } else { "false" })
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result<()> {
        self.float(value.is_finite(), value)
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<()> {
        self.float(value.is_finite(), value)
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        if self.is_raw {
            // A line break in JSON is only ever a space.
            return self.write(&text.replace(['\n', '\r'], " "));
        }
        write_string(text, self.out);
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.collect_seq(bytes)
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.write("null")
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        Self { depth: self.depth + 1, ..self }.value(value)
    }

    fn serialize_unit(self) -> Result<()> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.serialize_none()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<()> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        self.value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, variant: &str, value: &T) -> Result<()> {
        let mut only = self.variant(variant).open("", "}")?;
        only.item(value).and_then(|()| only.close())
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'o>> {
        self.open("[", "]")
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Items<'o>> {
        self.open("[", "]")
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Items<'o>> {
        self.open("[", "]")
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Result<Items<'o>> {
        self.variant(variant).open("[", "]}")
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Items<'o>> {
        self.open("{", "}")
    }

    #[inline(always)]
    fn serialize_struct(self, name: &str, _: usize) -> Result<Items<'o>> {
        if name.starts_with(RAW_TEXT) { self.open("", "") } else { self.open("{", "}") }
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Result<Items<'o>> {
        self.variant(variant).open("{", "}}")
    }
}

/// An array or an object that has been opened.
struct Items<'o> {
    out: &'o mut Vec<u8>,
    depth: u32,
    is_first: bool,
    end: &'static str,
}

impl Items<'_> {
    #[inline(always)]
    fn separate(&mut self) {
        if !std::mem::take(&mut self.is_first) {
            self.out.push(b',');
        }
    }

    #[inline(always)]
    fn inner(&mut self) -> Json<'_> {
        Json { out: self.out, depth: self.depth, is_raw: false }
    }

    #[inline(always)]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.separate();
        self.inner().value(value)
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        if name.starts_with(RAW_TEXT) {
            return Json { is_raw: true, ..self.inner() }.value(value);
        }
        self.separate();
        write_string(name, self.out);
        self.entry_value(value)
    }

    /// A number or a `bool` is put in quotes.
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.separate();
        let start = self.out.len();
        self.inner().value(key)?;
        match self.out.get(start) {
            Some(b'"') => {}
            Some(b'[' | b'{' | b'n') | None => return Err(Error::custom("a map's key must be a string or a number")),
            Some(_) => {
                self.out.insert(start, b'"');
                self.out.push(b'"');
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn entry_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.out.push(b':');
        self.inner().value(value)
    }

    #[inline(always)]
    fn close(mut self) -> Result<()> {
        let end = self.end;
        self.inner().write(end)
    }
}

compounds! {
    SerializeSeq for Items<'_> { serialize_element() => item }
    SerializeTuple for Items<'_> { serialize_element() => item }
    SerializeTupleStruct for Items<'_> { serialize_field() => item }
    SerializeTupleVariant for Items<'_> { serialize_field() => item }
    SerializeMap for Items<'_> { serialize_key() => key, serialize_value() => entry_value }
    SerializeStruct for Items<'_> { serialize_field(name) => field }
    SerializeStructVariant for Items<'_> { serialize_field(name) => field }
}
