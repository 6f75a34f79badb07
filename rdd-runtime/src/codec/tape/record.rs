//! Recording a row on a tape, apart from some of its fields.

use serde::ser::{self, Error as _, Serialize};

use super::{Played, kind};
use crate::base::MAX_NESTING;
use crate::base::known::value_of;
use crate::codec::encode::{Encoder, compounds, too_deep};
use crate::codec::{Decoder, known, tag};

/// Not the codec's own, by which a `Group` would know to write a mere handle.
type Error = serde::de::value::Error;
type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Taper {
    tape: Vec<u8>,
    /// A tape has their indexes, so only this taper can play it.
    names: Vec<&'static str>,
    /// Names mostly come in the same order in each row.
    next_name: usize,
    /// The names of the row's own fields that are kept off the tape, each with a tape of its value.
    taken: Vec<(String, Vec<u8>)>,
    depth: u32,
}

impl Taper {
    pub fn new(taken: &[String]) -> Self {
        let taken = taken.iter().map(|name| (name.clone(), Vec::new())).collect();
        Self { tape: Vec::new(), names: Vec::new(), next_name: 0, taken, depth: 0 }
    }

    /// Replaces the tape with that of `row`.
    #[inline]
    pub fn record(&mut self, row: &impl Serialize) -> Result<()> {
        self.tape.clear();
        self.taken.iter_mut().for_each(|(_, value)| value.clear());
        (self.next_name, self.depth) = (0, 0);
        self.value(row)
    }

    pub fn tape(&self) -> &[u8] {
        &self.tape
    }

    /// The fields that are kept off the tape, each with its value if the last row had it.
    pub fn taken(&self) -> impl Iterator<Item = (&str, Option<Played<'_>>)> {
        self.taken.iter().map(|(name, value)| (name.as_str(), (!value.is_empty()).then(|| self.play(value))))
    }

    /// Replaces `key` with bytes that differ whenever the values of [`taken`](Self::taken) do.
    #[inline]
    pub fn write_taken(&self, key: &mut Vec<u8>) {
        key.clear();
        for (_, value) in &self.taken {
            key.push(value.is_empty().into());
            key.extend_from_slice(value);
        }
    }

    pub fn play<'t>(&'t self, tape: &'t [u8]) -> Played<'t> {
        Played { tape, names: &self.names }
    }

    #[inline(always)]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match value_of(value) {
            Some((known, value)) => known::encode(known, value, &mut self.tape),
            None if self.depth > MAX_NESTING => return Err(too_deep()),
            None => value.serialize(self)?,
        }
        Ok(())
    }

    #[inline]
    fn name(&mut self, name: &'static str) -> Result<()> {
        let is_it = |known: &&str| std::ptr::eq(*known, name);
        if !self.names.get(self.next_name).is_some_and(is_it) {
            self.next_name = self.names.iter().position(is_it).unwrap_or(self.names.len());
            self.names.extend((self.next_name == self.names.len()).then_some(name));
        }
        let index = u16::try_from(self.next_name).map_err(|_| Error::custom("it has too many names"))?;
        self.tape.extend_from_slice(&index.to_le_bytes());
        self.next_name += 1;
        Ok(())
    }

    #[inline]
    fn open(&mut self, kind: u8) -> Parts<'_> {
        self.tape.extend_from_slice(&[kind, 0, 0, 0, 0, 0, 0, 0, 0]);
        // A newtype around a row is still the row.
        let step = u32::from(kind != kind::NEWTYPE_STRUCT || self.depth > 0);
        self.depth += step;
        Parts { header: self.tape.len() - 8, taper: self, step, count: 0, entry: 0, taken: None }
    }

    #[inline]
    fn open_named(&mut self, kind: u8, name: &'static str) -> Result<Parts<'_>> {
        let parts = self.open(kind);
        parts.taper.name(name).map(|()| parts)
    }

    fn open_variant(&mut self, kind: u8, name: &'static str, index: u32, variant: &'static str) -> Result<Parts<'_>> {
        let parts = self.open_named(kind, name)?;
        parts.taper.tape.extend_from_slice(&index.to_le_bytes());
        parts.taper.name(variant).map(|()| parts)
    }
}

pub(crate) struct Parts<'t> {
    taper: &'t mut Taper,
    header: usize,
    /// What this value has added to the depth.
    step: u32,
    count: u32,
    /// Where the field in hand starts, and its index if it is to be kept off the tape.
    entry: usize,
    taken: Option<usize>,
}

impl Parts<'_> {
    #[inline(always)]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.count += 1;
        self.taper.value(value)
    }

    #[inline(always)]
    fn only<T: Serialize + ?Sized>(mut self, value: &T) -> Result<()> {
        self.push(value).and_then(|()| self.close())
    }

    #[inline]
    fn index_in_taken(&self, name: &[u8]) -> Option<usize> {
        let Taper { taken, depth: 1, .. } = &*self.taper else { return None };
        taken.iter().position(|(taken, _)| taken.as_bytes() == name)
    }

    #[inline]
    fn start_field(&mut self, name: &'static str) -> Result<()> {
        (self.entry, self.taken) = (self.taper.tape.len(), self.index_in_taken(name.as_bytes()));
        self.taper.name(name)
    }

    /// The field's value starts at `value`.
    #[inline]
    fn end_field(&mut self, value: usize) {
        if let Some(index) = self.taken {
            let Taper { tape, taken, .. } = &mut *self.taper;
            tape[value..].clone_into(&mut taken[index].1);
            tape.truncate(self.entry);
        }
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.start_field(name).and_then(|()| self.field_value(value))
    }

    #[inline(always)]
    fn field_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let start = self.taper.tape.len();
        self.count += u32::from(self.taken.is_none());
        self.taper.value(value).map(|()| self.end_field(start))
    }

    fn absent(&mut self, name: &'static str) -> Result<()> {
        self.start_field(name)?;
        self.taper.tape.push(tag::ABSENT);
        self.end_field(self.taper.tape.len() - 1);
        Ok(())
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.entry = self.taper.tape.len();
        self.taper.value(key)?;
        let key = &self.taper.tape[self.entry..];
        let text = (key[0] == tag::SHORT_STR).then(|| Decoder::new(key).read_text().ok());
        self.taken = text.flatten().and_then(|name| self.index_in_taken(name));
        Ok(())
    }

    #[inline]
    fn close(self) -> Result<()> {
        self.taper.depth -= self.step;
        let header = &mut self.taper.tape[self.header..];
        let len = u32::try_from(header.len() - 4).map_err(|_| Error::custom("it has over 4 GiB"))?;
        header[..4].copy_from_slice(&len.to_le_bytes());
        header[4..8].copy_from_slice(&self.count.to_le_bytes());
        Ok(())
    }
}

macro_rules! as_in_the_codec {
    ($($method:ident($($type:ty)?))*) => {$(as_in_the_codec!(@one $method $(value: $type)?);)*};
    (@one $method:ident $($value:ident: $type:ty)?) => {
        #[inline]
        fn $method(self, $($value: $type)?) -> Result<()> {
            Encoder::new(&mut self.tape).$method($($value)?).map_err(Error::custom)
        }
    };
}

impl<'t> ser::Serializer for &'t mut Taper {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Parts<'t>;
    type SerializeTuple = Parts<'t>;
    type SerializeTupleStruct = Parts<'t>;
    type SerializeTupleVariant = Parts<'t>;
    type SerializeMap = Parts<'t>;
    type SerializeStruct = Parts<'t>;
    type SerializeStructVariant = Parts<'t>;

    as_in_the_codec! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool) serialize_char(char) serialize_str(&str)
        serialize_bytes(&[u8]) serialize_none() serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.open(kind::SOME).only(value)
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<()> {
        self.open_named(kind::UNIT_STRUCT, name)?.close()
    }

    fn serialize_unit_variant(self, name: &'static str, index: u32, variant: &'static str) -> Result<()> {
        self.open_variant(kind::UNIT_VARIANT, name, index, variant)?.close()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<()> {
        self.open_named(kind::NEWTYPE_STRUCT, name)?.only(value)
    }

    fn serialize_newtype_variant<T>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.open_variant(kind::NEWTYPE_VARIANT, name, index, variant)?.only(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'t>> {
        Ok(self.open(kind::SEQ))
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'t>> {
        Ok(self.open(kind::TUPLE))
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Parts<'t>> {
        self.open_named(kind::TUPLE_STRUCT, name)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts<'t>> {
        self.open_variant(kind::TUPLE_VARIANT, name, index, variant)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'t>> {
        Ok(self.open(kind::MAP))
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Parts<'t>> {
        self.open_named(kind::STRUCT, name)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts<'t>> {
        // Its fields are not the row's own.
        let mut parts = self.open_variant(kind::STRUCT_VARIANT, name, index, variant)?;
        (parts.step, parts.taper.depth) = (parts.step + 1, parts.taper.depth + 1);
        Ok(parts)
    }
}

compounds! {
    SerializeSeq for Parts<'_> { serialize_element() => push }
    SerializeTuple for Parts<'_> { serialize_element() => push }
    SerializeTupleStruct for Parts<'_> { serialize_field() => push }
    SerializeTupleVariant for Parts<'_> { serialize_field() => push }
    SerializeMap for Parts<'_> { serialize_key() => key, serialize_value() => field_value }
    SerializeStruct for Parts<'_> { serialize_field(name) => field; absent }
    SerializeStructVariant for Parts<'_> { serialize_field(name) => field; absent }
}
