//! The keys of the rows so far, which the next row nearly always has in the same order.
//!
//! Comparing a key with the one that is expected is quicker than finding its end. An entry that the row's struct has
//! ignored before is then passed over without asking it again.

use std::any::{TypeId, type_name};
use std::cell::{OnceCell, RefCell};

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, MapAccess};

use super::parse::Parser;
use crate::codec::is_derived_visitor;
use crate::io::values::Fault;

/// A row may have any number of keys that its struct ignores.
const MOST_KEYS: usize = 4096;

#[derive(Default)]
pub(super) struct KnownKeys {
    keys: RefCell<Vec<KnownKey>>,
    /// The visitor of the first row, if serde has derived it. Any other may ignore a key only now and then.
    visitor: OnceCell<Option<TypeId>>,
}

impl KnownKeys {
    #[inline(always)]
    pub fn suit<V>(&self) -> bool {
        let id = Some(typeid::of::<V>());
        *self.visitor.get_or_init(|| id.filter(|_| is_derived_visitor(type_name::<V>()))) == id
    }
}

struct KnownKey {
    /// All from the end of the value before to the start of this one's, such as `, "id": `.
    text: Vec<u8>,
    /// `None` if the struct ignores it.
    field: Option<&'static str>,
}

/// What is left of a row, for a visitor that serde has derived.
pub(super) struct RowEntries<'p, 'r> {
    parser: &'p mut Parser<'r>,
    known: std::cell::RefMut<'r, Vec<KnownKey>>,
    fields: &'static [&'static str],
    count: usize,
    /// The text before the value in hand, if its key is no field and has not been seen here before.
    stranger: Option<&'r [u8]>,
}

impl<'p, 'r> RowEntries<'p, 'r> {
    #[inline(always)]
    pub fn new(parser: &'p mut Parser<'r>, fields: &'static [&'static str]) -> Self {
        Self { known: parser.keys.keys.borrow_mut(), parser, fields, count: 0, stranger: None }
    }

    #[inline(always)]
    fn next_name(&mut self) -> Result<Option<&'r str>, Fault> {
        if let Some(text) = self.stranger.take() {
            // The visitor has taken the key without an error, so it ignores it.
            self.remember(text, None);
        }
        while let Some(key) = self.known.get(self.count)
            && self.parser.take_exactly(&key.text)
        {
            self.count += 1;
            if key.field.is_some() {
                return Ok(key.field);
            }
            self.parser.skip()?;
        }
        let start = self.parser.offset();
        if self.parser.peek() == Some(b'}') { Ok(None) } else { self.unexpected_name(start) }
    }

    #[inline(never)]
    fn unexpected_name(&mut self, start: usize) -> Result<Option<&'r str>, Fault> {
        self.parser.has_item(self.count == 0, b'}')?;
        self.parser.expect_key()?;
        let name = self.parser.string()?;
        self.parser.expect(b':')?;
        self.parser.peek();
        self.count += 1;
        let text = self.parser.since(start);
        match self.fields.iter().find(|field| **field == name) {
            Some(field) => self.remember(text, Some(field)),
            None => self.stranger = Some(text),
        }
        Ok(Some(name))
    }

    /// Expects this key where the last one was.
    fn remember(&mut self, text: &[u8], field: Option<&'static str>) {
        if self.count > self.known.len() && self.count <= MOST_KEYS {
            self.known.push(KnownKey { text: Vec::new(), field });
        }
        if let Some(key) = self.known.get_mut(self.count - 1) {
            text.clone_into(&mut key.text);
            key.field = field;
        }
    }
}

impl<'de> MapAccess<'de> for RowEntries<'_, 'de> {
    type Error = Fault;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        match self.next_name()? {
            Some(name) => seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some),
            None => Ok(None),
        }
    }

    #[inline(always)]
    fn next_key<K: serde::Deserialize<'de>>(&mut self) -> Result<Option<K>, Fault> {
        self.next_key_seed(std::marker::PhantomData)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(&mut *self.parser)
    }

    #[inline(always)]
    fn next_value<T: serde::Deserialize<'de>>(&mut self) -> Result<T, Fault> {
        self.parser.value()
    }
}
