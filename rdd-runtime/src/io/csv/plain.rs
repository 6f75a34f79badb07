//! Reading the commonest records as rows: those with no oddity, whose values go to a tuple or a struct by position.
//!
//! This deserializer has no other caller, and its error has no data. So all of it is inlined into the loop, and a row
//! stays in registers. Whatever it gives up on is read again [in full](super::row).

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::row::Row;

#[derive(Debug)]
pub(super) struct GivenUp;

impl fmt::Display for GivenUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the record is not a plain one")
    }
}

impl std::error::Error for GivenUp {}

impl de::Error for GivenUp {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

pub(super) struct Plain<'r>(pub Row<'r>);

impl<'de> Deserializer<'de> for Plain<'de> {
    type Error = GivenUp;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, GivenUp> {
        Err(GivenUp)
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(mut self, _: usize, visitor: V) -> Result<V::Value, GivenUp> {
        let row = visitor.visit_seq(InOrder(&mut self.0))?;
        if self.0.next_column().is_none() { Ok(row) } else { Err(GivenUp) }
    }

    #[inline(always)]
    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value, GivenUp> {
        self.deserialize_tuple(len, visitor)
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, GivenUp> {
        if self.0.goes_by_position::<V>(names) { self.deserialize_tuple(names.len(), visitor) } else { Err(GivenUp) }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq map enum identifier ignored_any
    }
}

struct InOrder<'s, 'r>(&'s mut Row<'r>);

impl<'de> SeqAccess<'de> for InOrder<'_, 'de> {
    type Error = GivenUp;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, _: S) -> Result<Option<S::Value>, GivenUp> {
        Err(GivenUp)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, GivenUp> {
        let column = self.0.next_column().ok_or(GivenUp)?;
        self.0.value(column, Some, |_| GivenUp)
    }
}
