//! Hashes of encoded values that are equal if the values are, whatever the order of their maps and sets.

use std::hash::{BuildHasher, Hash};

use super::decode::{Decoder, Elements, damaged};
use super::schema::Schema;
use super::{Result, known, tag};

/// Continues the hash `earlier` with the values in `encoded`.
pub(crate) fn fingerprint(earlier: u64, encoded: &[u8]) -> crate::base::Result<u64> {
    Ok(Walk::default().all(earlier, encoded)?)
}

/// Whether two encoded rows are the same, but for the fields that are `skip_deserializing`.
pub(super) fn same_apart_from_skipped(a: &[u8], b: &[u8]) -> Result<bool> {
    let mut walk = Walk { ignores_skipped: true, ..Walk::default() };
    Ok(a == b || walk.all(0, a)? == walk.all(0, b)?)
}

/// A hash of the field at `position` of each struct in `encoded` that has this `schema`.
pub(super) fn field_fingerprint(encoded: &[u8], schema: &Schema, position: usize) -> Result<u64> {
    let mut walk = Walk { ignores_skipped: true, watched: Some((schema.id, position)), watched_sum: 0 };
    walk.all(0, encoded)?;
    Ok(walk.watched_sum)
}

/// The one hash that is the same in every process of a program.
#[inline(always)]
pub(crate) fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

#[derive(Default)]
struct Walk {
    ignores_skipped: bool,
    /// A schema's id, and a position in it.
    watched: Option<(u32, usize)>,
    watched_sum: u64,
}

impl Walk {
    fn all(&mut self, earlier: u64, encoded: &[u8]) -> Result<u64> {
        let (mut input, mut all) = (Decoder::new(encoded), earlier);
        while !input.is_empty() {
            all = hash((all, self.next(&mut input)?));
        }
        Ok(all)
    }

    fn next(&mut self, input: &mut Decoder<'_>) -> Result<u64> {
        let [tag] = input.array()?;
        self.value(tag, input)
    }

    fn value(&mut self, tag: u8, input: &mut Decoder<'_>) -> Result<u64> {
        Ok(match tag {
            // A number has its long form at the start of a sequence, which in a set is anyone's place.
            tag::SMALL_U64 => hash((tag::U64, &u64::from(u32::from_le_bytes(input.array()?)).to_le_bytes()[..])),
            tag::SMALL_I64 => hash((tag::I64, &i64::from(i32::from_le_bytes(input.array()?)).to_le_bytes()[..])),
            tag::SHORT_STR | tag::STR | tag::BYTES => hash((tag, input.text(tag)?)),
            // Behind a `Box` or the like, a known type is written as its text.
            _ if known::type_of(tag).is_some() => match known::as_serde_writes(tag, input)? {
                serde_json::Value::String(text) => hash((tag::SHORT_STR, text.as_bytes())),
                number => hash((tag::F64, &number.as_f64().unwrap_or_default().to_le_bytes()[..])),
            },
            tag::SOME => hash((tag, self.next(input)?)),
            tag::VARIANT => hash((tag, self.next(input)?, self.next(input)?)),
            tag::SEQ | tag::BAG | tag::TUPLE => self.elements(tag, input)?,
            tag::MAP => self.entries(input)?,
            tag::STRUCT | tag::SPARSE_STRUCT => self.fields(input)?,
            _ => hash((tag, input.take(tag::width(tag).ok_or_else(damaged)?)?)),
        })
    }

    fn elements(&mut self, tag: u8, input: &mut Decoder<'_>) -> Result<u64> {
        let Elements { left, run_tag, run_left, .. } = Elements::start(input, tag)?;
        let mut all = 0u64;
        for index in 0..left {
            let element = if index < run_left { self.value(run_tag, input)? } else { self.next(input)? };
            all = if tag == tag::BAG { all.wrapping_add(element) } else { hash((all, element)) };
        }
        Ok(hash((tag, all)))
    }

    fn entries(&mut self, input: &mut Decoder<'_>) -> Result<u64> {
        let [_size] = input.array()?;
        let mut all = 0u64;
        while !input.take_end() {
            all = all.wrapping_add(hash((self.next(input)?, self.next(input)?)));
        }
        Ok(hash((tag::MAP, all)))
    }

    /// A struct hashes as a map of its fields does, since it is written as one if it has too many schemas.
    fn fields(&mut self, input: &mut Decoder<'_>) -> Result<u64> {
        let schema = input.schema()?;
        let mut all = 0u64;
        for (position, name) in schema.fields.iter().enumerate() {
            let is_absent = input.rest().first() == Some(&tag::ABSENT);
            let field = self.next(input)?;
            if self.watched == Some((schema.id, position)) {
                self.watched_sum = self.watched_sum.wrapping_add(field);
            }
            let is_ignored = self.ignores_skipped && schema.bindings.skips(position);
            if !is_absent && !is_ignored {
                all = all.wrapping_add(hash((hash((tag::SHORT_STR, name.as_bytes())), field)));
            }
        }
        Ok(hash((tag::MAP, all)))
    }
}
