//! The table of a broadcast join: hash tables for shards of the keys, which are built in parallel.

use std::hash::Hash;

use bytesize::ByteSize;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::partitioner::fast_hash;
use crate::base::{Data, Equivalent, Error, Key, Result, Site, slice};
use crate::codec::{Decoder, heap_bytes};
use crate::schedule::{Job, StageOutput, StageSpec, Task};
use crate::store::{Reservation, Window};

pub(crate) const SHARDS: usize = 64;
/// Fewer rows are not worth waking a thread for.
const ROWS_PER_TASK: u64 = 8192;
/// A task asks the budget for room whenever it has taken this much more.
const BYTES_PER_REQUEST: usize = 16 << 10;

pub struct BroadcastTable<K, W> {
    shards: Box<[HashTable<(K, Values<W>)>; SHARDS]>,
    _memory: Vec<Reservation>,
}

/// Most keys have one value, which then costs no second cache miss.
#[expect(clippy::box_collection, reason = "a small entry")]
enum Values<W> {
    One(W),
    Many(Box<Vec<W>>),
}

/// A table itself uses the lowest and the highest bits of the hash.
#[inline(always)]
pub(crate) fn shard_of(key: &impl Hash) -> usize {
    shard_of_hash(fast_hash(key))
}

#[inline(always)]
fn shard_of_hash(hash: u64) -> usize {
    (hash >> 40) as usize % SHARDS
}

impl<K: Key, W: Data> BroadcastTable<K, W> {
    /// Each partition of `stored` must have a bucket for each shard, and be on this process.
    pub(crate) fn build(job: &Job, site: Site, stored: &StageOutput) -> Result<Self> {
        let rows: u64 = stored.writers.iter().map(|blocks| blocks.rows).sum();
        let tasks = (rows.div_ceil(ROWS_PER_TASK) as usize).clamp(1, SHARDS);
        let mut spec = StageSpec::new(site, tasks);
        (spec.steps, spec.inputs) = (vec!["build the table".to_owned()], job.take_stages_since(job.mark() - 1));
        let built = job.stage_everywhere(spec, &|task, index| {
            let mut memory = task.scratch.store.budget.broadcast.reserve();
            let own = slice(SHARDS as u64, index, tasks);
            let shards =
                own.map(|shard| load(task, stored, shard as usize, &mut memory)).collect::<Result<Vec<_>>>()?;
            Ok((shards, memory))
        })?;
        let (shards, memory): (Vec<_>, Vec<_>) = built.into_iter().unzip();
        let shards = Vec::from_iter(shards.into_iter().flatten()).try_into().ok().expect("each shard has one task");
        Ok(Self { shards, _memory: memory })
    }
}

impl<K, W> BroadcastTable<K, W> {
    /// The values of `key`, in input order.
    #[inline(always)]
    pub(crate) fn find(&self, key: &impl Equivalent<K>) -> &[W] {
        let hash = fast_hash(key);
        match self.shards[shard_of_hash(hash)].find(hash, |(known, _)| key.is(known)) {
            Some((_, Values::One(value))) => std::slice::from_ref(value),
            Some((_, Values::Many(values))) => values,
            None => &[],
        }
    }
}

fn load<K: Key, W: Data>(
    task: &Task,
    stored: &StageOutput,
    shard: usize,
    memory: &mut Reservation,
) -> Result<HashTable<(K, Values<W>)>> {
    let mut reserve = |bytes| if memory.grow(bytes) { Ok(()) } else { Err(too_large(task)) };
    let (mut table, mut bytes, mut window) = (HashTable::<(K, Values<W>)>::new(), 0, Window::default());
    let mut add_all = |rows: &[u8]| {
        let mut rows = Decoder::new(rows);
        while !rows.is_empty() {
            let (key, value): (K, W) = (rows.read()?, rows.read()?);
            bytes += heap_bytes(&value);
            match table.entry(fast_hash(&key), |(known, _)| *known == key, |(known, _)| fast_hash(known)) {
                Entry::Vacant(entry) => {
                    bytes += 3 * size_of::<(K, Values<W>)>() + heap_bytes(&key);
                    entry.insert((key, Values::One(value)));
                }
                Entry::Occupied(entry) => bytes += entry.into_mut().1.push(value),
            }
            if bytes >= BYTES_PER_REQUEST {
                reserve(std::mem::take(&mut bytes))?;
            }
        }
        task.poll()
    };
    for partition in 0..stored.writers.len() {
        stored.buckets(partition).nth(shard).expect("a bucket for each shard").read(&mut window, &mut add_all)?;
    }
    reserve(bytes).map(|()| table)
}

impl<W> Values<W> {
    /// Returns how many more bytes this may take now.
    fn push(&mut self, value: W) -> usize {
        if let Self::Many(values) = self {
            values.push(value);
            return 2 * size_of::<W>();
        }
        if let Self::One(first) = std::mem::replace(self, Self::Many(Box::default())) {
            self.push(first);
        }
        self.push(value) + 2 * (size_of::<W>() + size_of::<Vec<W>>())
    }
}

#[cold]
fn too_large(task: &Task) -> Error {
    let limit = ByteSize(task.scratch.shares().broadcast as u64);
    Error::usage(format!("the small sides of broadcast joins need over {limit}; use `join`, or raise RDD_MEMORY"))
}
