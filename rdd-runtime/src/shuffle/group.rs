//! Gathering each key's values, without decoding them.

use super::arena::{Arena, Span};
use super::key::EncodedKey;
use super::passes::{Overflow, Pass, for_each_pass};
use super::table::Table;
use crate::base::{Key, Result};
use crate::codec::{Decoder, encode, heap_bytes};
use crate::plan::ShuffleOutput;
use crate::schedule::Task;
use crate::store::{RawGroup, Working};

/// With many more, their spans would be stored in pieces too small to be worth a run.
const MOST_STORED_KEYS: usize = 64;

/// Emits each key of `partition` with its values from each input, and their size in memory.
pub(crate) fn cogroup<K: Key, const N: usize>(
    task: &Task,
    inputs: [&ShuffleOutput; N],
    partition: usize,
    mut emit: impl FnMut(K, [RawGroup; N], usize) -> Result<()>,
) -> Result<()> {
    let mut groups = Groups::<K, N>::new(task);
    let anchors = inputs.map(|input| input.stored.anchor(partition));
    for_each_pass(task, &inputs, partition, &mut |pass| {
        groups.load(pass)?;
        for (key, Entry { spans, .. }) in groups.table.drain() {
            let values: [_; N] = std::array::from_fn(|i| groups.arena.take_group(&spans[i], anchors[i]));
            let size = heap_bytes(&key) + values.iter().map(RawGroup::memory).sum::<usize>();
            emit(key, values, size)?;
        }
        Ok(())
    })
}

/// The values of as many keys as fit, from the first `N` inputs of a pass.
pub(super) struct Groups<K, const N: usize> {
    pub table: Table<K, Entry<N>>,
    pub arena: Arena,
    /// No more keys are taken in, so a key that is not in the table may be in the overflow.
    pub closed: bool,
    limit: usize,
    memory: Working,
}

pub(super) struct Entry<const N: usize> {
    pub spans: [Span; N],
    /// For a join: a row of the other side had this key.
    pub matched: bool,
}

impl<K: Key, const N: usize> Groups<K, N> {
    pub fn new(task: &Task) -> Self {
        let scratch = &task.scratch;
        let (limit, memory) = (scratch.shares().table, scratch.working());
        Self { table: Table::new(), arena: Arena::new(scratch), closed: false, limit, memory }
    }

    /// Fills the table, which must be empty.
    pub fn load(&mut self, pass: &mut Pass<'_>) -> Result<()> {
        self.table.salt(pass.depth);
        self.arena.clear();
        self.closed = false;
        (0..N).try_for_each(|input| pass.read(input, &mut |rows, overflow| self.add(input, rows, overflow)))?;
        self.memory.report_peak(self.memory());
        Ok(())
    }

    fn memory(&self) -> usize {
        self.table.memory() + self.arena.memory()
    }

    fn add(&mut self, input: usize, mut rows: Decoder<'_>, overflow: &mut Overflow<'_>) -> Result<()> {
        while !rows.is_empty() {
            let (key, value) = (EncodedKey::<K>::read(&mut rows)?, rows.skip()?);
            let hash = self.table.hash(&key);
            let entry = match self.table.find(hash, |known| key.is(known)) {
                Some(entry) => entry,
                None if self.closed => {
                    overflow.push(input, hash, key.encoded, value)?;
                    continue;
                }
                None => self.table.insert(hash, key.into_key()?, Entry { spans: [Span::default(); N], matched: false }),
            };
            let span = &mut entry.spans[input];
            if !self.arena.try_push(span, value) {
                self.arena.grow_and_push(span, value)?;
                self.closed |= self.arena.stored_keys() > MOST_STORED_KEYS;
                if self.memory() > self.limit {
                    self.make_room(overflow)?;
                }
            }
        }
        Ok(())
    }

    /// Sends keys to the overflow until half of the limit is free. A key with values in the store
    /// stays, and gives the store its other values too.
    #[cold]
    fn make_room(&mut self, overflow: &mut Overflow<'_>) -> Result<()> {
        self.memory.report_peak(self.memory());
        let is_stored = |entry: &Entry<N>| entry.spans.iter().any(Span::has_stored);
        let (mut kept, room) = (0, self.limit / 2);
        let keep = |entry: &mut Entry<N>, size| {
            let size = size + if is_stored(entry) { 0 } else { entry.spans.iter().map(Span::len).sum() };
            let stays = is_stored(entry) || kept == 0 || kept + size <= room;
            kept += if stays { size } else { 0 };
            stays
        };
        let mut encoded = Vec::new();
        for (hash, key, entry) in self.table.evict(keep) {
            self.closed = true;
            encoded.clear();
            encode(&key, &mut encoded)?;
            for (input, span) in entry.spans.iter().enumerate() {
                let mut values = Decoder::new(self.arena.tail(span));
                while !values.is_empty() {
                    overflow.push(input, hash, &encoded, values.skip()?)?;
                }
            }
        }
        for entry in self.table.values_mut().filter(|entry| is_stored(entry)) {
            entry.spans.iter_mut().try_for_each(|span| self.arena.store(span))?;
        }
        self.arena.compact(self.table.values_mut().flat_map(|entry| &mut entry.spans));
        // Huge keys can fill the table by themselves.
        self.closed |= self.memory() > self.limit;
        Ok(())
    }
}
