//! Combining on the map side, for as long as it pays.

use std::mem::{self, needs_drop};
use std::sync::Arc;

use serde::Serialize;

use super::Scatter;
use super::bypass::Bypass;
use super::folding::Folding;
use super::key::{Short, TextKey};
use super::partitioner::fast_hash;
use crate::base::{Data, Equivalent, IntoKey, Key, Owned, Result};
use crate::schedule::Task;
use crate::store::Working;

/// How the values of one key are folded into an accumulator.
pub trait Aggregator<V> {
    type Acc: Data;

    /// Whether a key's first value is its result, so that the others need not be looked at.
    const KEEPS_FIRST: bool = false;

    fn start(&self, value: V) -> Self::Acc;

    fn add(&self, accumulator: Self::Acc, value: V) -> Self::Acc;

    /// `later` holds values that came after those in `earlier`.
    fn merge(&self, earlier: Self::Acc, later: Self::Acc) -> Self::Acc;
}

const FIRST_TRIAL: usize = 1 << 14;

/// Shuffling this many bytes costs about as much as one search of a table that misses the cache.
const BYTES_PER_SEARCH: usize = 32;

const BATCH: usize = 256;

/// Folds one task's pairs by key before they are scattered.
///
/// The table grows only while at least half of the rows hit it, or fewer if each would be shuffled as a large
/// accumulator. Otherwise rows go straight to the
/// shuffle, whose small buckets are faster than a table that misses the cache, until a
/// [`Bypass`] finds that keys repeat enough.
pub struct Combiner<K, V, G, A> {
    aggregator: Arc<G>,
    scatter: Scatter<K>,
    keys: Folding<K, A>,
    short_keys: Folding<Short, A>,
    /// Short keys are looked up in a loop of their own, where their cache misses overlap.
    batch: Vec<(Short, V)>,
    trial: HitCount,
    bypass: Option<Bypass>,
    limit: usize,
    memory: Working,
}

#[derive(Default)]
struct HitCount {
    rows: usize,
    keys_at_start: usize,
    /// The trial ends when the tables have this many keys.
    keys_at_end: usize,
    /// The bypass has found that a table of this many keys pays.
    keys_granted: usize,
}

impl<K: Key, V: Serialize, G: Aggregator<V, Acc = A>, A: Data> Combiner<K, V, G, A> {
    pub(crate) fn new(task: &Task, scatter: Scatter<K>, aggregator: Arc<G>) -> Self {
        Self {
            aggregator,
            scatter,
            keys: Folding::new(),
            short_keys: Folding::new(),
            batch: Vec::new(),
            trial: HitCount { keys_at_end: FIRST_TRIAL, ..HitCount::default() },
            bypass: None,
            limit: task.scratch.shares().combiner,
            memory: task.scratch.working(),
        }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, key: impl IntoKey<K> + Serialize, value: V) -> Result<()> {
        if let Some(bypass) = &mut self.bypass {
            let hash = fast_hash(&key);
            if let Some(keys) = bypass.note(hash) {
                (self.bypass, self.trial.keys_granted) = (None, keys);
            }
            return self.scatter.add_hashed::<A>(hash, &key, &self.aggregator.start(value));
        }
        if let Some(short) = Short::of::<K>(&key) {
            self.batch.push((short, value));
            // What owns heap memory could be of any size, so it is weighed after each row.
            return if self.batch.len() == BATCH || needs_drop::<(V, A)>() { self.fold_batch() } else { Ok(()) };
        }
        self.trial.rows += 1;
        let hash = self.keys.table.hash(&key);
        match self.keys.fold(hash, |known| key.is(known), value, |acc, value| self.aggregator.add(acc, value)) {
            Some(value) => self.keys.insert(hash, key.into_key(), self.aggregator.start(value)),
            None if needs_drop::<A>() => {}
            None => return Ok(()),
        }
        self.review()
    }

    /// For an aggregator that keeps the first value: whether `key` has one in the table. If so, its row counts as added.
    #[inline(always)]
    pub(crate) fn ignores(&mut self, key: &impl Equivalent<K>) -> bool {
        let is_known = self.bypass.is_none()
            && match Short::of::<K>(key) {
                Some(short) => self.short_keys.table.has(&short, |known| *known == short),
                None => self.keys.table.has(key, |known| key.is(known)),
            };
        self.trial.rows += usize::from(is_known);
        is_known
    }

    /// Passes on what is left in the table.
    pub(crate) fn finish(mut self) -> Result<Scatter<K>> {
        self.flush()?;
        Ok(self.scatter)
    }

    #[inline(never)]
    fn fold_batch(&mut self) -> Result<()> {
        self.fold_short_keys();
        self.review()
    }

    #[inline(always)]
    fn fold_short_keys(&mut self) {
        let (keys, aggregator) = (&mut self.short_keys, &*self.aggregator);
        self.trial.rows += self.batch.len();
        if keys.table.len() > FIRST_TRIAL {
            self.batch.iter().for_each(|(key, _)| keys.table.prefetch(keys.table.hash(key)));
        }
        for (key, value) in self.batch.drain(..) {
            let hash = keys.table.hash(&key);
            if let Some(value) = keys.fold(hash, |known| *known == key, value, |acc, value| aggregator.add(acc, value))
            {
                keys.insert(hash, key, aggregator.start(value));
            }
        }
    }

    #[inline]
    fn review(&mut self) -> Result<()> {
        let full = self.keys.is_over(self.limit.saturating_sub(self.short_keys.memory()))
            || self.short_keys.is_over(self.limit.saturating_sub(self.keys.memory()));
        let keys = self.keys.table.len() + self.short_keys.table.len();
        if full || keys >= self.trial.keys_at_end { self.end_trial(keys, full) } else { Ok(()) }
    }

    #[cold]
    fn end_trial(&mut self, keys: usize, full: bool) -> Result<()> {
        let HitCount { rows, keys_at_start, keys_granted, .. } = self.trial;
        let hits = rows.saturating_sub(keys - keys_at_start);
        // A row that passes the table by is shuffled as an accumulator of its own.
        let bytes_per_row = size_of::<A>() + (self.keys.started() + self.short_keys.started()) / keys.max(1);
        let searches_per_row = (bytes_per_row / BYTES_PER_SEARCH).max(2);
        let pays = hits * searches_per_row >= rows;
        if !full && (pays || keys < keys_granted) {
            self.trial = HitCount { rows: 0, keys_at_start: keys, keys_at_end: 2 * keys, keys_granted };
            return Ok(());
        }
        let bytes_per_key = (self.keys.memory() + self.short_keys.memory()) / keys.max(1);
        self.bypass = (!pays).then(|| Bypass::new(self.limit / bytes_per_key.max(1), searches_per_row));
        self.trial = HitCount { keys_at_end: if pays { keys } else { 0 }.max(FIRST_TRIAL), ..HitCount::default() };
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        self.fold_short_keys();
        self.memory.report_peak(self.keys.memory() + self.short_keys.memory());
        for (key, accumulator) in self.keys.drain() {
            self.scatter.add::<A>(&Owned(&key), &accumulator)?;
        }
        for (key, accumulator) in self.short_keys.drain() {
            key.with_text(|text| self.scatter.add::<A>(&TextKey(text), &accumulator))?;
        }
        if crate::base::same_type::<K, String>() {
            // Each table may fill the whole share, so neither can keep its room.
            drop((mem::replace(&mut self.keys, Folding::new()), mem::replace(&mut self.short_keys, Folding::new())));
        }
        Ok(())
    }
}
