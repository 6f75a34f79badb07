//! Showing one value of a column to serde's visitors.

use std::any::type_name;
use std::ops::Range;

use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::column::{Clock, Column, Forms, Start, Struct, Values};
use crate::base::known::{self, Direct, Kind, Type, Value, read_field};
use crate::io::values::{DateFormats, Fault, does_not_fit, hides_type, known_value, other_kind, visit_text};

#[derive(Clone, Copy)]
pub(super) struct Cell<'c> {
    pub column: &'c Column,
    pub index: usize,
}

impl<'c> Cell<'c> {
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.column.is_null(self.index)
    }

    /// The column's values, unless this cell is null. What an array has under a null is junk.
    #[inline(always)]
    pub fn values(self) -> Result<&'c Values, Fault> {
        if self.is_null() { Err(Fault::null()) } else { Ok(&self.column.values) }
    }

    #[inline(never)]
    fn converted_integer<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        let integer = self.count_for(type_name::<V>())?;
        match (i64::try_from(integer), u64::try_from(integer)) {
            (Ok(signed), _) => visitor.visit_i64(signed),
            (_, Ok(unsigned)) => visitor.visit_u64(unsigned),
            _ => visitor.visit_i128(integer),
        }
    }

    /// For the visitor of a known type.
    fn visit_known<V: Visitor<'c>>(self, kind: Kind, visitor: V) -> Result<V::Value, Fault> {
        let value = self.known_value(kind);
        if let Some(made) = value.and_then(|value| known::make(value.to_kind(kind)?)) {
            return Ok(made);
        }
        match (value, self.values()?) {
            (Some(value), _) if value.to_kind(kind).is_none() => Err(other_kind(kind, value.kind())),
            (Some(_), _) => self.text().and(Err(does_not_fit(type_name::<V::Value>()))),
            // Advice on the form of text would name options that Parquet has not.
            (None, Values::Text(texts)) => visit_text(texts.value(self.index), &DateFormats::default(), visitor)
                .map_err(|_| self.is_not(&format!("surely a `{}`; read it as a `String`", type_name::<V::Value>()))),
            (None, _) => match (known_value(&self.text()?, kind), self.bytes()) {
                (Some(value), _) => known::make(value)
                    .ok_or_else(|| self.is_not(&format!("one that a `{}` holds", type_name::<V::Value>()))),
                (None, Some(bytes)) if kind == Kind::Uuid => visitor.visit_borrowed_bytes(bytes),
                (None, _) => Err(self.is_not(&format!("a `{}`", type_name::<V::Value>()))),
            },
        }
    }

    #[inline(never)]
    fn converted_text<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        let mut text = self.text()?;
        // INT96 does not say whether it is UTC, so a type without a zone can have it too.
        if matches!(self.column.values, Values::Time { clock: Clock { start: Start::Int96, .. }, .. })
            && ["Naive", "civil"].iter().any(|without_zone| type_name::<V>().contains(without_zone))
        {
            text.pop();
        }
        visitor.visit_string(text)
    }

    #[inline(never)]
    fn by_name<V: Visitor<'c>>(
        self,
        of: &'c Struct,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let binding = of.binding(names, type_name::<V>());
        visitor.visit_map(self.fields(of, binding.fields.as_ref().map_err(Fault::custom)?.iter().copied()))
    }

    /// Shows the struct `of`. `fields` has the index of each column to show, and its name.
    #[inline(always)]
    fn fields<I>(self, of: &'c Struct, fields: I) -> Fields<'c, I> {
        Fields { of, index: self.index, fields, column: 0 }
    }
}

impl<'c> Direct<'c> for Cell<'c> {
    #[inline(always)]
    fn is_none(&mut self) -> Option<bool> {
        Some(self.is_null())
    }

    #[inline(always)]
    fn known(&mut self, kind: Kind) -> Option<Value> {
        self.known_value(kind)
    }

    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        match &self.column.values {
            Values::Signed(numbers) if !self.is_null() => numbers.get(self.index).copied(),
            Values::Unsigned(numbers) if !self.is_null() => (*numbers.get(self.index)?).try_into().ok(),
            _ => None,
        }
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f64> {
        match &self.column.values {
            Values::F64(numbers) if !self.is_null() => numbers.get(self.index).copied(),
            _ => self.decimal()?.to_float_if_short(),
        }
    }

    #[inline(always)]
    fn text(&mut self) -> Option<&'c str> {
        match &self.column.values {
            Values::Text(texts) if !self.is_null() => Some(texts.value(self.index)),
            _ => None,
        }
    }
}

fn span(offsets: &[i32], index: usize) -> Range<usize> {
    offsets[index] as usize..offsets[index + 1] as usize
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
            match self.values()? {
                Values::Signed(numbers) => visitor.visit_i64(numbers[self.index]),
                Values::Unsigned(numbers) => visitor.visit_u64(numbers[self.index]),
                _ => self.converted_integer(visitor),
            }
        }
    )*};
}

/// Defines methods that do what another does.
macro_rules! same_as {
    ($($other:ident: $($method:ident($($hint:ty),*)),*;)*) => {$($(
        #[inline(always)]
        fn $method<V: Visitor<'c>>(self, $(_: $hint,)* visitor: V) -> Result<V::Value, Fault> {
            self.$other(visitor)
        }
    )*)*};
}

impl<'c> Deserializer<'c> for Cell<'c> {
    type Error = Fault;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        if let Some(kind) = known::type_read_by::<V>().map(Type::kind) {
            return self.visit_known(kind, visitor);
        }
        let (Ok(values), index) = (self.values(), self.index) else { return visitor.visit_none() };
        let has_serde_forms = hides_type::<V>() && self.column.forms == Forms::Serde;
        match values {
            Values::Bool(flags) => visitor.visit_bool(flags.value(index)),
            Values::Date(_) | Values::Time { .. } if has_serde_forms => self.deserialize_str(visitor),
            Values::Signed(_) | Values::Unsigned(_) | Values::Date(_) | Values::Time { .. } => {
                self.converted_integer(visitor)
            }
            Values::F32(numbers) => visitor.visit_f32(numbers[index]),
            Values::F64(numbers) => visitor.visit_f64(numbers[index]),
            Values::Text(_)
            | Values::ShortDecimal { .. }
            | Values::Decimal { .. }
            | Values::WideDecimal(_)
            | Values::FixedBytes { is_uuid: true, .. } => self.deserialize_str(visitor),
            Values::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes.value(index)),
            Values::FixedBytes { bytes, .. } => visitor.visit_borrowed_bytes(bytes.value(index)),
            Values::List { .. } => self.deserialize_seq(visitor),
            Values::Struct(of) if has_serde_forms && of.names.first().is_some_and(|name| name == "0") => {
                self.deserialize_seq(visitor)
            }
            Values::Map { .. } | Values::Struct(_) => self.deserialize_map(visitor),
            Values::Other(_) => Err(self.is_not("a value that a row can hold")),
        }
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    same_as! {
        deserialize_f64: deserialize_f32();
        deserialize_str: deserialize_string(), deserialize_identifier();
        deserialize_bytes: deserialize_byte_buf();
        deserialize_seq: deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize);
        deserialize_unit: deserialize_unit_struct(&'static str), deserialize_ignored_any();
    }

    #[inline(always)]
    fn deserialize_bool<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.values()? {
            Values::Bool(flags) => visitor.visit_bool(flags.value(self.index)),
            _ => match self.integer() {
                Ok(digit @ (0 | 1)) => visitor.visit_bool(digit == 1),
                _ => Err(self.is_not("a `bool`")),
            },
        }
    }

    #[inline(always)]
    fn deserialize_f64<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_f64(self.float()?)
    }

    /// A save writes a `char` as its number.
    fn deserialize_char<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.bytes().is_some() {
            return self.deserialize_str(visitor);
        }
        let character = u32::try_from(self.integer()?).ok().and_then(char::from_u32);
        visitor.visit_char(character.ok_or_else(|| self.is_not("a `char`"))?)
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        if let Some(kind) = known::type_read_by::<V>().map(Type::kind) {
            return self.visit_known(kind, visitor);
        }
        match self.values()? {
            Values::Text(texts) => visitor.visit_borrowed_str(texts.value(self.index)),
            _ => self.converted_text(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.bytes() {
            Some(bytes) => visitor.visit_borrowed_bytes(bytes),
            None => self.deserialize_seq(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'c>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    /// A save writes a tuple as a struct, so a struct is a sequence of its fields.
    fn deserialize_seq<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.values()? {
            Values::List { offsets, items } => {
                let mut items = Items { column: items, indexes: span(offsets, self.index) };
                let value = visitor.visit_seq(&mut items)?;
                if items.indexes.is_empty() { Ok(value) } else { Err(Fault::custom("the list is too long")) }
            }
            Values::Struct(of) => {
                visitor.visit_seq(InOrder(&mut self.fields(of, (0..of.columns.len()).map(|column| (column, "")))))
            }
            _ => {
                let mut bytes =
                    SeqDeserializer::new(self.bytes().ok_or_else(|| self.is_not("a list"))?.iter().copied());
                let value = visitor.visit_seq(&mut bytes)?;
                bytes.end().map(|()| value)
            }
        }
    }

    fn deserialize_map<V: Visitor<'c>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.values()? {
            Values::Map { offsets, keys, values } => {
                let entries = |column| Items { column, indexes: span(offsets, self.index) };
                visitor.visit_map(Entries { keys: entries(keys), values: entries(values) })
            }
            Values::Struct(Struct { repeated_name: Some(name), .. }) => {
                Err(Fault::custom(format_args!("several columns have the name `{name}`")))
            }
            Values::Struct(of) => visitor.visit_map(self.fields(of, of.names.iter().map(String::as_str).enumerate())),
            _ => Err(self.is_not("a map or a struct")),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'c>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let Values::Struct(of) = self.values()? else { return self.deserialize_map(visitor) };
        let Some(in_order) = of.fields_in_order(names, type_name::<V>()) else {
            return self.by_name(of, names, visitor);
        };
        let mut fields = self.fields(of, in_order.iter().copied());
        let value = visitor.visit_seq(InOrder(&mut fields))?;
        match fields.fields.next() {
            None => Ok(value),
            Some(_) => Err(Fault::name_and_alias()),
        }
    }

    fn deserialize_enum<V: Visitor<'c>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.values()?;
        let name = self.bytes().and_then(|bytes| str::from_utf8(bytes).ok());
        visitor.visit_enum(BorrowedStrDeserializer::new(name.ok_or_else(|| self.is_not("the name of a variant"))?))
    }
}

/// The items of one list that are still to be read.
struct Items<'c> {
    column: &'c Column,
    indexes: Range<usize>,
}

impl<'c> SeqAccess<'c> for Items<'c> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'c>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.indexes.next().map(|index| seed.deserialize(Cell { column: self.column, index })).transpose()
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'c>>(&mut self) -> Result<Option<T>, Fault> {
        let Some(index) = self.indexes.next() else { return Ok(None) };
        read_field(Cell { column: self.column, index }, Some, T::deserialize)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.indexes.len())
    }
}

struct Entries<'c> {
    keys: Items<'c>,
    values: Items<'c>,
}

impl<'c> MapAccess<'c> for Entries<'c> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'c>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.keys.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'c>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.values.next_element_seed(seed)?.ok_or_else(|| Fault::custom("a value was asked for without a key"))
    }
}

/// The fields of one struct that are still to be read.
struct Fields<'c, I> {
    of: &'c Struct,
    index: usize,
    fields: I,
    /// The column of the field in hand.
    column: usize,
}

impl<'c> Cell<'c> {
    /// Reads the field at `column` of the struct `of`.
    #[inline]
    fn field<S: DeserializeSeed<'c>>(of: &'c Struct, column: usize, index: usize, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(Cell { column: &of.columns[column], index }).map_err(|fault| fault.in_field(&of.names[column]))
    }
}

impl<'c, I> Fields<'c, I> {
    #[inline(always)]
    fn value<T: Deserialize<'c>, U>(&self, column: usize, wrap: impl FnOnce(T) -> U) -> Result<U, Fault> {
        let Self { of, index, .. } = *self;
        read_field(Cell { column: &of.columns[column], index }, wrap, move |_| {
            Cell::field(of, column, index, std::marker::PhantomData)
        })
    }
}

/// Not a plain `&mut Fields`, for which serde's own forwarding methods would not always be inlined.
struct InOrder<'f, 'c, I>(&'f mut Fields<'c, I>);

impl<'c, I: Iterator<Item = (usize, &'c str)>> SeqAccess<'c> for InOrder<'_, 'c, I> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'c>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        let Some((column, _)) = self.0.fields.next() else { return Ok(None) };
        Cell::field(self.0.of, column, self.0.index, seed).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'c>>(&mut self) -> Result<Option<T>, Fault> {
        let Some((column, _)) = self.0.fields.next() else { return Ok(None) };
        self.0.value(column, Some)
    }
}

impl<'c, I: Iterator<Item = (usize, &'c str)>> MapAccess<'c> for Fields<'c, I> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'c>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        let is_there = |column: &Column| !column.null_is_absent || !column.is_null(self.index);
        let Some((column, name)) = self.fields.find(|&(column, _)| is_there(&self.of.columns[column])) else {
            return Ok(None);
        };
        self.column = column;
        seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'c>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        Cell::field(self.of, self.column, self.index, seed)
    }

    #[inline]
    fn next_value<T: Deserialize<'c>>(&mut self) -> Result<T, Fault> {
        self.value(self.column, std::convert::identity)
    }
}
