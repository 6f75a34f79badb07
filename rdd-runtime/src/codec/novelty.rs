//! Picking the rows that must be checked, of a type whose field names the codec cannot match by itself.
//!
//! Under `flatten`, `tag` or `untagged`, serde matches names out of the codec's sight, and drops a field whose
//! name it does not know. Such a field comes back as its default. A sample would miss that if the field is
//! rarely set, so the first row that sets each field is checked too.

use std::cell::Cell;

use foldhash::HashSet;

use super::decode::{Decoder, Elements, damaged};
use super::{Result, hash, tag};

/// The keys of a real map would make ever more features.
const MOST_FEATURES: usize = 4096;

thread_local! {
    static IS_IN_DOUBT: Cell<bool> = const { Cell::new(false) };
}

/// Notes that the value being decoded has names that the codec cannot vouch for.
#[inline]
pub(super) fn note_doubt() {
    IS_IN_DOUBT.set(true);
}

/// Whether [`note_doubt`] has been called on this thread since the last call of this.
pub(super) fn take_doubt() -> bool {
    IS_IN_DOUBT.replace(false)
}

/// The features of the rows so far. A feature is a place in a row, with the kind of value that is there and
/// whether that is zero or empty.
#[derive(Default)]
pub(super) struct Novelty(HashSet<u64>);

impl Novelty {
    /// Whether `row` has a feature that no earlier row had.
    pub fn is_new(&mut self, row: &[u8]) -> Result<bool> {
        let (known, mut input) = (self.0.len(), Decoder::new(row));
        let mut place = 0;
        while known < MOST_FEATURES && !input.is_empty() {
            self.add_next(place, &mut input)?;
            place += 1;
        }
        Ok(self.0.len() > known)
    }

    fn add_next(&mut self, place: u64, input: &mut Decoder<'_>) -> Result<()> {
        let [tag] = input.array()?;
        self.add(place, tag, input)
    }

    fn add(&mut self, place: u64, tag: u8, input: &mut Decoder<'_>) -> Result<()> {
        let mut is_set = true;
        match tag {
            tag::SHORT_STR | tag::STR | tag::BYTES => is_set = !input.text(tag)?.is_empty(),
            tag::SOME => self.add_next(place, input)?,
            tag::VARIANT => self.add_entry(place, input)?,
            tag::MAP => {
                let [_size] = input.array()?;
                while !input.take_end() {
                    self.add_entry(place, input)?;
                }
            }
            tag::SEQ | tag::BAG | tag::TUPLE => {
                let Elements { left, run_tag, run_left, .. } = Elements::start(input, tag)?;
                for index in 0..left {
                    let place = hash((place, if tag == tag::TUPLE { index } else { 0 }));
                    if index < run_left { self.add(place, run_tag, input)? } else { self.add_next(place, input)? }
                }
            }
            tag::STRUCT | tag::SPARSE_STRUCT => {
                let schema = input.schema()?;
                for position in 0..schema.fields.len() {
                    self.add_next(hash((place, schema.id, position)), input)?;
                }
            }
            _ => is_set = input.take(tag::width(tag).ok_or_else(damaged)?)?.iter().any(|&byte| byte != 0),
        }
        if self.0.len() < MOST_FEATURES {
            self.0.insert(hash((place, tag, is_set)));
        }
        Ok(())
    }

    /// Adds a value whose place is named by the key before it.
    fn add_entry(&mut self, place: u64, input: &mut Decoder<'_>) -> Result<()> {
        let start = *input;
        input.skip_value()?;
        self.add_next(hash((place, input.since(start))), input)
    }
}
