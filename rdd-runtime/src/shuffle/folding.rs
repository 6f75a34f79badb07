//! A table of accumulators that notices when they grow in place.

use std::hash::Hash;
use std::mem::needs_drop;

use serde::Serialize;

use super::table::Table;
use crate::codec::heap_bytes;

/// Weighing an accumulator after every merge would be quadratic. Instead, each merge is taken to
/// add the weight of the incoming value, and the table is weighed afresh when that running total
/// passes the limit. It is also weighed now and then regardless, since a closure can add more than
/// it was given; the gaps are long enough to cost a constant per row.
pub(super) struct Folding<K, A> {
    /// An accumulator is `None` only while a closure has it.
    pub table: Table<K, Option<A>>,
    /// What the accumulators weighed when they were inserted.
    started: usize,
    /// What the accumulators weighed last time, and the merges since.
    weighed: usize,
    added: usize,
    merges: usize,
    /// The number of merges after which to weigh again.
    gap: usize,
}

impl<K: Hash + Serialize, A: Serialize> Folding<K, A> {
    pub fn new() -> Self {
        Self { table: Table::new(), started: 0, weighed: 0, added: 0, merges: 0, gap: 1 }
    }

    /// Folds `value` into its key's accumulator, or gives it back if the key is new.
    #[inline(always)]
    pub fn fold<V: Serialize>(
        &mut self,
        hash: u64,
        is: impl Fn(&K) -> bool,
        value: V,
        fold: impl FnOnce(A, V) -> A,
    ) -> Option<V> {
        let Some(slot) = self.table.find(hash, is) else { return Some(value) };
        if needs_drop::<A>() {
            self.added += 2 * size_of::<V>() + heap_bytes(&value);
            self.merges += 1;
        }
        *slot = Some(fold(slot.take().expect("a task ends when its closure panics"), value));
        None
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, key: K, accumulator: A) {
        let weight = heap_bytes(&accumulator);
        (self.started, self.weighed) = (self.started + weight, self.weighed + weight);
        self.table.insert(hash, key, Some(accumulator));
    }

    pub fn started(&self) -> usize {
        self.started
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.table.memory() + self.weighed + self.added
    }

    /// Whether the table has outgrown `limit`, or is about to.
    #[inline(always)]
    pub fn is_over(&mut self, limit: usize) -> bool {
        if !needs_drop::<A>() {
            return self.memory() > limit;
        }
        // One accumulator may be past the limit for good. It is weighed only when it has doubled.
        let ceiling = if self.table.len() > 1 { limit } else { limit.max(2 * self.weighed) };
        (self.merges >= self.gap || self.memory() > ceiling) && self.weigh(limit) > limit / 4 * 3
    }

    #[cold]
    fn weigh(&mut self, limit: usize) -> usize {
        let before = self.weighed;
        self.weighed = self.table.values().flatten().map(heap_bytes).sum();
        self.added = 0;
        let growth_per_merge = self.weighed.saturating_sub(before) / self.merges.max(1) + 1;
        let until_full = limit.saturating_sub(self.memory()).max(self.weighed / 2) / growth_per_merge;
        let affordable = self.table.len() + self.weighed / 16;
        self.gap = until_full.min(affordable).min(2 * self.gap).max(1);
        self.merges = 0;
        self.memory()
    }

    /// Takes out entries until half of `limit` is left in use, or one key.
    pub fn evict(&mut self, limit: usize) -> impl Iterator<Item = (u64, K, A)> {
        let Self { table, weighed, .. } = self;
        let mut kept = 0;
        *weighed = 0;
        let keep = move |accumulator: &mut Option<A>, entry| {
            let heap = accumulator.as_ref().map_or(0, heap_bytes);
            let stays = kept == 0 || kept + entry + heap <= limit / 2;
            if stays {
                kept += entry + heap;
                *weighed += heap;
            }
            stays
        };
        table.evict(keep).filter_map(|(hash, key, accumulator)| Some((hash, key, accumulator?)))
    }
}

impl<K, A> Folding<K, A> {
    pub fn drain(&mut self) -> impl Iterator<Item = (K, A)> {
        (self.started, self.weighed, self.added, self.merges, self.gap) = (0, 0, 0, 0, 1);
        self.table.drain().filter_map(|(key, accumulator)| Some((key, accumulator?)))
    }
}
