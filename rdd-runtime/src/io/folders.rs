//! Fields that come from the names of a file's folders, as in `sales/year=2024/part-0.csv`.
//!
//! Hive, Spark and DuckDB leave such a column out of the files. So the row's deserializer is wrapped, and after
//! the record's own fields it shows those of the folders that the record has not had.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::de::value::{BorrowedStrDeserializer, CowStrDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::fields::{Fields, is_heading_of};
use super::limits::Scalar;
use super::values::{DateFormats, Fault, read_and_visit, visit_text, wants_decimal};

pub(super) const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The column of a folder like `year=2024`, and its value unless that is null.
pub(super) fn split_name(folder: &OsStr) -> Option<(String, Option<String>)> {
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = folder.to_str()?.split_once('=')?;
    Some((unescape(key), (value != HIVE_NULL).then(|| unescape(value))))
}

/// The names and values of the folders above one file, that a row has fields for.
pub(super) struct FolderFields(Vec<(String, Option<String>)>);

impl FolderFields {
    pub fn of(file: &Path, fields: Fields) -> Self {
        let mut found: Vec<(String, Option<String>)> = Vec::new();
        // The innermost folder of a name comes first, and wins.
        for (key, value) in file.iter().rev().skip(1).filter_map(split_name) {
            let name = match fields {
                Fields::Named(names) => {
                    let exact = names.iter().find(|name| **name == key);
                    exact.or(names.iter().find(|name| is_heading_of(&key, name))).map(|&name| name.to_owned())
                }
                Fields::Open => Some(key),
                Fields::Positions(_) => None,
            };
            if let Some(name) = name.filter(|name| found.iter().all(|(known, _)| known != name)) {
                found.push((name, value));
            }
        }
        Self(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(&'de self, record: D) -> Result<T, D::Error> {
        if self.is_empty() { T::deserialize(record) } else { self.deserialize_with_folders(record) }
    }

    #[inline(never)]
    fn deserialize_with_folders<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &'de self,
        record: D,
    ) -> Result<T, D::Error> {
        T::deserialize(WithFolders { inner: record, folders: self })
    }
}

/// Wraps a row's deserializer, and then its visitor.
struct WithFolders<'f, T> {
    inner: T,
    folders: &'f FolderFields,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for WithFolders<'de, D> {
    type Error = D::Error;

    /// Such a row need not be a map, so it gets only what the record has.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_map(WithFolders { inner: visitor, folders: self.folders })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_struct(name, fields, WithFolders { inner: visitor, folders: self.folders })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, D::Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for WithFolders<'de, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(values)
    }

    fn visit_map<A: MapAccess<'de>>(self, record: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Entries { record, is_past_record: false, unseen: self.folders.0.iter().collect() })
    }
}

struct Entries<'f, A> {
    record: A,
    is_past_record: bool,
    /// The folders' fields that have not been shown. Once past the record, the last is in hand.
    unseen: Vec<&'f (String, Option<String>)>,
}

/// A key that is borrowed from the record if it can be.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Name<'r>(#[serde(borrow)] Cow<'r, str>);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<'de, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        if !self.is_past_record
            && let Some(Name(name)) = self.record.next_key()?
        {
            self.unseen.retain(|(folder, _)| *folder != name);
            return match name {
                Cow::Borrowed(name) => seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some),
                owned => seed.deserialize(CowStrDeserializer::new(owned)).map(Some),
            };
        }
        self.is_past_record = true;
        self.unseen.last().map(|(name, _)| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        if !self.is_past_record {
            return self.record.next_value_seed(seed);
        }
        let (name, text) = self.unseen.pop().ok_or_else(|| de::Error::custom("a value was asked for without a key"))?;
        let value = seed.deserialize(FolderValue(text.as_deref()));
        value.map_err(|error| de::Error::custom(format_args!("in the folder for `{name}`: {error}")))
    }
}

/// The text after a folder's `=`, or `None` for null.
pub(super) struct FolderValue<'f>(pub Option<&'f str>);

impl Scalar for FolderValue<'_> {
    fn read<T: de::DeserializeOwned>(&self) -> Result<Option<T>, Fault> {
        Option::deserialize(Self(self.0))
    }

    fn text(&self) -> Option<&str> {
        self.0
    }
}

impl<'f> FolderValue<'f> {
    fn text(&self) -> Result<&'f str, Fault> {
        self.0.ok_or_else(Fault::null)
    }

    fn parse<T: std::str::FromStr>(&self) -> Result<T, Fault> {
        let text = self.text()?;
        text.parse().map_err(|_| Fault::custom(format_args!("{text:?} is not a `{}`", std::any::type_name::<T>())))
    }
}

impl<'de> Deserializer<'de> for FolderValue<'de> {
    type Error = Fault;

    /// Only text that an integer would be written as is taken for one, so `007` stays text.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let Some(text) = self.0 else { return visitor.visit_none() };
        match text.parse::<i64>() {
            _ if wants_decimal::<V>() => self.deserialize_str(visitor),
            Ok(number) if number.to_string() == text => visitor.visit_i64(number),
            _ => visitor.visit_borrowed_str(text),
        }
    }

    read_and_visit! {
        deserialize_u8 => visit_u8(parse), deserialize_u16 => visit_u16(parse), deserialize_u32 => visit_u32(parse),
        deserialize_i8 => visit_i8(parse), deserialize_i16 => visit_i16(parse), deserialize_i32 => visit_i32(parse),
        deserialize_u64 => visit_u64(parse), deserialize_u128 => visit_u128(parse), deserialize_f32 => visit_f32(parse),
        deserialize_i64 => visit_i64(parse), deserialize_i128 => visit_i128(parse), deserialize_f64 => visit_f64(parse),
        deserialize_bool => visit_bool(parse), deserialize_char => visit_borrowed_str(text),
        deserialize_string => visit_borrowed_str(text),
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visit_text(self.text()?, &DateFormats::default(), visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.text()?))
    }

    serde::forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
