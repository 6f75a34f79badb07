//! Taking a row apart into its columns, as its `Serialize` shows it.

use std::borrow::Cow;

use serde::de::value::Error;
use serde::ser::{Error as _, Impossible, Serialize, Serializer};

use super::leaf::{Slot, Stage};
use super::node::Shape;
use crate::codec::compounds;

type Result<T> = std::result::Result<T, Error>;

impl<'t> Slot<'t> {
    #[inline(always)]
    fn open(mut self, shape: Shape) -> Result<Parts<'t>> {
        self.expect(shape)?;
        self.node.structs += 1;
        Ok(Parts { slot: self, count: 0, key: 0 })
    }

    fn variant_with_values<T>(self) -> Result<T> {
        Err(self.node.error("is an enum whose variants hold values, and Parquet has no type for that"))
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty as $stored:ty) => $shape:ident,)*) => {$(
        #[inline(always)]
        fn $method(self, value: $type) -> Result<()> {
            self.plain(Shape::$shape, <$stored>::from(value).to_le_bytes())
        }
    )*};
}

impl<'t> Serializer for Slot<'t> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Parts<'t>;
    type SerializeTuple = Parts<'t>;
    type SerializeTupleStruct = Parts<'t>;
    type SerializeMap = Parts<'t>;
    type SerializeStruct = Parts<'t>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    numbers! {
        serialize_i8(i8 as i32) => I8, serialize_i16(i16 as i32) => I16, serialize_i32(i32 as i32) => I32,
        serialize_u8(u8 as u32) => U8, serialize_u16(u16 as u32) => U16, serialize_u32(u32 as u32) => U32,
        serialize_i64(i64 as i64) => I64, serialize_u64(u64 as u64) => U64, serialize_char(char as u32) => U32,
        serialize_f32(f32 as f32) => F32, serialize_f64(f64 as f64) => F64, serialize_bool(bool as u8) => Bool,
    }

    fn serialize_i128(self, value: i128) -> Result<()> {
        self.wide_integer(Some(value))
    }

    fn serialize_u128(self, value: u128) -> Result<()> {
        self.wide_integer(value.try_into().ok())
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Result<()> {
        self.text(text)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.bytes(Shape::Bytes, bytes)
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.null()
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.value(value)
    }

    fn serialize_unit(self) -> Result<()> {
        self.null()
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.null()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<()> {
        self.bytes(Shape::Text, variant.as_bytes())
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        self.value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Result<()> {
        self.variant_with_values()
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Impossible<(), Error>> {
        self.variant_with_values()
    }

    fn serialize_struct_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Impossible<(), Error>> {
        self.variant_with_values()
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'t>> {
        self.open(Shape::List)
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Parts<'t>> {
        self.open(Shape::Struct)
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Parts<'t>> {
        self.open(Shape::Struct)
    }

    /// serde shows a struct with a flattened part as a map whose length is not known.
    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Parts<'t>> {
        let is_struct = self.node.shape == Shape::Struct || self.node.shape == Shape::Unknown && len.is_none();
        self.open(if is_struct { Shape::Struct } else { Shape::Map })
    }

    #[inline(always)]
    fn serialize_struct(self, _: &str, _: usize) -> Result<Parts<'t>> {
        self.open(Shape::Struct)
    }
}

/// A list, a map or a struct that has been opened.
pub(super) struct Parts<'t> {
    slot: Slot<'t>,
    count: usize,
    /// In a struct that is shown as a map, the index of the field whose name has just come.
    key: usize,
}

impl Parts<'_> {
    /// The place for the next item of a list, or for one side of the next entry of a map.
    #[inline(always)]
    fn item_slot(&mut self, child: usize) -> Slot<'_> {
        let node = &mut self.slot.node.children[child];
        Slot {
            repetition: if self.count == 0 { self.slot.repetition } else { node.repetition },
            node,
            rules: self.slot.rules,
        }
    }

    #[inline(always)]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item_slot(0).value(value).map(|()| self.count += 1)
    }

    #[inline(always)]
    fn field_slot(&mut self, index: usize) -> Slot<'_> {
        let (structs, node) = (self.slot.node.structs, &mut self.slot.node.children[index]);
        node.last_struct = structs;
        self.count += 1;
        Slot { node, rules: self.slot.rules, repetition: self.slot.repetition }
    }

    /// The index of the field `name`, which is nearly always the next.
    #[inline(always)]
    fn index_of(&mut self, name: &'static str) -> Result<usize> {
        match self.slot.node.children.get(self.count) {
            Some(next) if std::ptr::eq(&*next.name, name) && next.last_struct != self.slot.node.structs => {
                Ok(self.count)
            }
            _ => self.find_or_add(name.into()),
        }
    }

    #[inline(never)]
    fn find_or_add(&mut self, name: Cow<'static, str>) -> Result<usize> {
        let Slot { node, rules, .. } = &mut self.slot;
        let (next, count) = (self.count, node.children.len());
        let Some(index) = (next..count).chain(0..next).find(|&index| node.children[index].name == name) else {
            if rules.stage == Stage::LaterPages {
                return Err(node.error(format_args!("has the field `{name}`, which a part's first rows had not")));
            }
            return node.add_field(name).map(|()| count);
        };
        let field = &mut node.children[index];
        if field.last_struct == node.structs {
            return Err(field.error("comes twice"));
        }
        // The next row may then be matched by the name's address.
        field.name = name;
        Ok(index)
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        let index = self.index_of(name)?;
        self.field_slot(index).value(value)
    }

    fn absent_field(&mut self, name: &'static str) -> Result<()> {
        let index = self.index_of(name)?;
        let slot = self.field_slot(index);
        slot.node.was_absent = true;
        slot.null()
    }

    /// The fields of a tuple are named by their numbers.
    #[inline(always)]
    fn numbered_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let is_known = self.count < self.slot.node.children.len();
        let index = if is_known { self.count } else { self.find_or_add(self.count.to_string().into())? };
        self.field_slot(index).value(value)
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        if self.slot.node.shape == Shape::Map {
            return self.item_slot(0).value(key);
        }
        match serde_json::to_value(key).map_err(Error::custom)? {
            serde_json::Value::String(name) => self.find_or_add(name.into()).map(|index| self.key = index),
            _ => Err(self.slot.node.error("has keys that are not text, and so no names for its columns")),
        }
    }

    fn entry_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        if self.slot.node.shape == Shape::Map {
            return self.item_slot(1).value(value).map(|()| self.count += 1);
        }
        self.field_slot(self.key).value(value)
    }

    #[inline(always)]
    fn close(self) -> Result<()> {
        let Slot { node, rules, repetition } = self.slot;
        if self.count == 0 && (node.shape != Shape::Struct || node.children.is_empty()) {
            rules.bytes += 1;
            node.push_null(node.definition, repetition);
        } else if node.shape == Shape::Struct && self.count < node.children.len() {
            rules.bytes += node.children.len();
            for field in node.children.iter_mut().filter(|field| field.last_struct != node.structs) {
                field.was_absent = true;
                field.push_null(node.definition, repetition);
            }
        }
        Ok(())
    }
}

compounds! {
    SerializeSeq for Parts<'_> { serialize_element() => item }
    SerializeTuple for Parts<'_> { serialize_element() => numbered_field }
    SerializeTupleStruct for Parts<'_> { serialize_field() => numbered_field }
    SerializeMap for Parts<'_> { serialize_key() => key, serialize_value() => entry_value }
    SerializeStruct for Parts<'_> { serialize_field(name) => field; absent_field }
}
