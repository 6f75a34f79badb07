//! Merging each key's accumulators on the reduce side.

use std::any::Any;
use std::mem::needs_drop;

use super::STRETCH_BYTES;
use super::folding::Folding;
use super::key::EncodedKey;
use super::passes::{Overflow, for_each_pass};
use crate::base::{Data, Key, Result};
use crate::codec::encode;
use crate::plan::ShuffleOutput;
use crate::schedule::Task;

/// A key that is longer is not worth keeping for its memory.
const LONGEST_SPARE_KEY: usize = 128;

/// The keys of one pass, with their accumulators.
pub(crate) struct Accumulators<K, A> {
    keys: Folding<K, A>,
    /// `String` keys that nobody has taken. Later keys are copied into them.
    spare_keys: Vec<K>,
}

impl<K: Data, A: Data> Accumulators<K, A> {
    #[inline(always)]
    pub fn drain(&mut self) -> impl Iterator<Item = (K, A)> {
        self.keys.drain()
    }

    /// Drains the table, and calls `visit` with stretches of each key and its accumulator, encoded.
    pub fn drain_encoded(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut stretch = Vec::new();
        for (key, accumulator) in self.keys.drain() {
            encode(&key, &mut stretch)?;
            encode(&accumulator, &mut stretch)?;
            if (&key as &dyn Any).downcast_ref::<String>().is_some_and(|text| text.capacity() <= LONGEST_SPARE_KEY) {
                self.spare_keys.push(key);
            }
            if stretch.len() >= STRETCH_BYTES {
                visit(&stretch).map(|()| stretch.clear())?;
            }
        }
        visit(&stretch)
    }
}

/// Merges the accumulators of each key of `partition` in input order. `take` must drain each table that it gets.
pub(crate) fn merge<K: Key, A: Data>(
    task: &Task,
    input: &ShuffleOutput,
    partition: usize,
    merge: impl Fn(A, A) -> A,
    take: &mut dyn FnMut(&mut Accumulators<K, A>) -> Result<()>,
) -> Result<()> {
    let limit = task.scratch.shares().table;
    let mut memory = task.scratch.working();
    let mut accumulators = Accumulators { keys: Folding::<K, A>::new(), spare_keys: Vec::new() };
    for_each_pass(task, &[input], partition, &mut |pass| {
        let Accumulators { keys, spare_keys } = &mut accumulators;
        keys.table.salt(pass.depth);
        let mut closed = false;
        pass.read(0, &mut |mut rows, overflow| {
            while !rows.is_empty() {
                let key = EncodedKey::<K>::read(&mut rows)?;
                let hash = keys.table.hash(&key);
                if closed && keys.table.find(hash, |known| key.is(known)).is_none() {
                    overflow.push(0, hash, key.encoded, rows.skip()?)?;
                    continue;
                }
                match keys.fold(hash, |known| key.is(known), rows.read()?, &merge) {
                    Some(accumulator) => keys.insert(hash, key.into_key_reusing(spare_keys)?, accumulator),
                    None if needs_drop::<A>() => {}
                    None => continue,
                }
                if keys.is_over(limit) {
                    closed = true;
                    memory.report_peak(keys.memory());
                    make_room(keys, limit, overflow)?;
                }
            }
            Ok(())
        })?;
        memory.report_peak(keys.memory());
        take(&mut accumulators)
    })
}

/// Accumulators that can grow need room to do so. Those that leave go ahead of their keys' later rows.
#[cold]
fn make_room<K: Key, A: Data>(keys: &mut Folding<K, A>, limit: usize, overflow: &mut Overflow<'_>) -> Result<()> {
    if needs_drop::<A>() {
        let mut row = Vec::new();
        for (hash, key, accumulator) in keys.evict(limit) {
            row.clear();
            encode(&key, &mut row)?;
            encode(&accumulator, &mut row)?;
            overflow.push(0, hash, &row, &[])?;
        }
    }
    Ok(())
}
