//! Showing a struct's values to a visitor by name, where they cannot go by position.

use std::any::type_name;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, MapAccess};

use super::Decoder;
use crate::codec::binding::{Binding, Target};
use crate::codec::schema::Schema;
use crate::codec::trial::Attempt;
use crate::codec::{Error, Result, tag};

/// What is left of a struct.
pub(super) struct Fields<'d, 'b> {
    input: &'d mut Decoder<'b>,
    schema: &'static Schema,
    /// `None` if the visitor has not said which names it takes.
    binding: Option<&'static Binding>,
    position: usize,
    /// Set while the field in hand is shown under a name that is not proven.
    attempt: Option<Attempt>,
}

impl<'d, 'b> Fields<'d, 'b> {
    pub fn new(input: &'d mut Decoder<'b>, schema: &'static Schema, binding: Option<&'static Binding>) -> Self {
        Self { input, schema, binding, position: 0, attempt: None }
    }

    /// Passes over the fields that are not to be shown, and returns the name of the next one that is.
    pub fn next_name(&mut self) -> Result<Option<&'static str>> {
        while self.position < self.schema.fields.len() {
            let is_present = self.input.rest().first() != Some(&tag::ABSENT);
            let name = if is_present { self.name_of_field()? } else { None };
            self.position += 1;
            if name.is_some() {
                return Ok(name);
            }
            self.input.skip_value()?;
        }
        Ok(None)
    }

    fn name_of_field(&mut self) -> Result<Option<&'static str>> {
        let Self { schema, position, .. } = *self;
        let Some((binding, Target::Guessed(guess))) = self.binding.map(|binding| (binding, &binding.targets[position]))
        else {
            return Ok(Some(&schema.fields[position]));
        };
        while let Some(name) = guess.name() {
            if guess.is_proven() {
                return Ok(Some(name));
            }
            if binding.has_proven(name) && !guess.is_proven() {
                guess.reject(name);
                continue;
            }
            let attempt = Attempt { schema, binding, position, guess, name };
            self.attempt = attempt.begin()?.then_some(attempt);
            return Ok(self.attempt.map(|_| name));
        }
        Ok(None)
    }
}

impl<'b> MapAccess<'b> for Fields<'_, 'b> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.next_name()? {
            Some(name) => seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'b>>(&mut self, seed: S) -> Result<S::Value> {
        let outcome = seed.deserialize(self.input.value()?);
        if let Some(attempt) = self.attempt.take()
            && outcome.is_err()
        {
            attempt.fail(type_name::<S>());
        }
        outcome
    }
}
