//! Merging each key's accumulators on the reduce side.

use std::mem::needs_drop;

use super::folding::Folding;
use super::key::EncodedKey;
use super::passes::{Overflow, for_each_pass};
use crate::base::{Data, Key, Result};
use crate::codec::{encode, heap_bytes};
use crate::plan::ShuffleOutput;
use crate::schedule::Task;

/// Emits each key of `partition` with its accumulators merged in input order, and their size.
pub(crate) fn merge<K: Key, A: Data>(
    task: &Task,
    input: &ShuffleOutput,
    partition: usize,
    merge: impl Fn(A, A) -> A,
    mut emit: impl FnMut(K, A, usize) -> Result<()>,
) -> Result<()> {
    let limit = task.scratch.shares().table;
    let mut memory = task.scratch.working();
    let mut keys = Folding::<K, A>::new();
    for_each_pass(task, &[input], partition, &mut |pass| {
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
                    Some(accumulator) => keys.insert(hash, key.into_key()?, accumulator),
                    None if needs_drop::<A>() => {}
                    None => continue,
                }
                if keys.is_over(limit) {
                    closed = true;
                    memory.report_peak(keys.memory());
                    make_room(&mut keys, limit, overflow)?;
                }
            }
            Ok(())
        })?;
        memory.report_peak(keys.memory());
        keys.drain().try_for_each(|(key, accumulator)| {
            let size = heap_bytes(&key) + heap_bytes(&accumulator);
            emit(key, accumulator, size)
        })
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
