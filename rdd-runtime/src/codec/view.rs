//! Reading a row as another type than the one that wrote it, such as one that borrows.
//!
//! Such a *view* gets no [guesses](super::binding::Guess) about renamed fields. It may leave fields out, but each one
//! that it has must be there under the same name.

use std::cell::Cell;

use serde::de::{Deserialize, Deserializer, Visitor};

use super::decode::Elements;
use super::{Decoder, Error, Result};

thread_local! {
    static IS_VIEWING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is decoding a view.
pub(super) fn is_viewing() -> bool {
    IS_VIEWING.get()
}

struct Viewing;

impl Drop for Viewing {
    #[inline(always)]
    fn drop(&mut self) {
        IS_VIEWING.set(false);
    }
}

impl<'b> Decoder<'b> {
    /// Decodes the next value as a view, or the next two if `is_pair`.
    #[inline(always)]
    pub fn view<T: Deserialize<'b>>(&mut self, is_pair: bool) -> crate::base::Result<T> {
        IS_VIEWING.set(true);
        let _viewing = Viewing;
        let row = if is_pair { T::deserialize(Pair(self)) } else { self.read_as_bound() };
        row.map_err(|error| no_view(&error, std::any::type_name::<T>()).into())
    }
}

#[cold]
fn no_view(error: &Error, type_name: &str) -> Error {
    Error::new(format_args!("the rows cannot be read as `{type_name}`: {error}"))
}

/// Shows two values as a tuple.
struct Pair<'d, 'b>(&'d mut Decoder<'b>);

impl<'b> Deserializer<'b> for Pair<'_, 'b> {
    type Error = Error;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'b>>(self, visitor: V) -> Result<V::Value> {
        Elements::bare(self.0, 2).visit(visitor)
    }

    /// A derived struct would take the two by position, whatever its fields' names.
    fn deserialize_struct<V: Visitor<'b>>(self, _: &str, _: &[&str], _: V) -> Result<V::Value> {
        Err(Error::new("they are pairs"))
    }

    fn deserialize_newtype_struct<V: Visitor<'b>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'b>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct map enum identifier ignored_any
    }
}
