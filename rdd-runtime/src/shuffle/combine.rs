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
/// accumulator. Otherwise rows go straight to the shuffle, whose small buckets are faster than a table that misses
/// the cache, until a [`Bypass`] finds that keys repeat enough.
///
/// Nor does it grow while the rows of each key come in a streak, as in a file that is sorted by key. A small
/// table folds those just as well.
pub struct Combiner<K, V, G, A> {
    aggregator: Arc<G>,
    scatter: Scatter<K, A>,
    keys: Folding<K, A>,
    short_keys: Folding<Short, A>,
    /// Short keys are looked up in a loop of their own, where their cache misses overlap.
    batch: Vec<(Short, V)>,
    trial: HitCount,
    bypass: Option<Bypass>,
    /// Notes the keys that have left a table after their streak, in case they come again.
    after_streaks: Option<Bypass>,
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
    /// The rows that had the key of the row before.
    rows_in_streaks: usize,
    last_hash: u64,
}

impl HitCount {
    #[inline(always)]
    fn note(&mut self, hash: u64) {
        self.rows += 1;
        self.rows_in_streaks += usize::from(mem::replace(&mut self.last_hash, hash) == hash);
    }
}

impl<K: Key, V: Serialize, G: Aggregator<V, Acc = A>, A: Data> Combiner<K, V, G, A> {
    pub(crate) fn new(task: &Task, scatter: Scatter<K, A>, aggregator: Arc<G>) -> Self {
        Self {
            aggregator,
            scatter,
            keys: Folding::new(),
            short_keys: Folding::new(),
            batch: Vec::new(),
            trial: HitCount { keys_at_end: FIRST_TRIAL, ..HitCount::default() },
            bypass: None,
            after_streaks: None,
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
            return self.scatter.add_hashed(hash, &key, &self.aggregator.start(value));
        }
        if let Some(short) = Short::of::<K>(&key) {
            self.batch.push((short, value));
            // What owns heap memory could be of any size, so it is weighed after each row.
            return if self.batch.len() == BATCH || needs_drop::<(V, A)>() { self.fold_batch() } else { Ok(()) };
        }
        let hash = self.keys.table.hash(&key);
        self.trial.note(hash);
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
    pub(crate) fn finish(mut self) -> Result<Scatter<K, A>> {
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
        if keys.table.len() > FIRST_TRIAL {
            self.batch.iter().for_each(|(key, _)| keys.table.prefetch(keys.table.hash(key)));
        }
        for (key, value) in self.batch.drain(..) {
            let hash = keys.table.hash(&key);
            self.trial.note(hash);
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
        let HitCount { rows, keys_at_start, keys_granted, rows_in_streaks, .. } = self.trial;
        let hits = rows.saturating_sub(keys - keys_at_start);
        // A row that passes the table by is shuffled as an accumulator of its own.
        let bytes_per_row = size_of::<A>() + (self.keys.started() + self.short_keys.started()) / keys.max(1);
        let searches_per_row = (bytes_per_row / BYTES_PER_SEARCH).max(2);
        let pays = hits * searches_per_row >= rows;
        let is_streaky = pays && rows_in_streaks >= hits / 8 * 7;
        if !full && (pays && !is_streaky || keys < keys_granted) {
            self.trial = HitCount { keys_at_start: keys, keys_at_end: 2 * keys, keys_granted, ..HitCount::default() };
            return Ok(());
        }
        let bytes_per_key = (self.keys.memory() + self.short_keys.memory()) / keys.max(1);
        let new_bypass = || Bypass::new(self.limit / bytes_per_key.max(1), searches_per_row);
        self.bypass = (!pays).then(new_bypass);
        self.after_streaks = is_streaky.then(|| self.after_streaks.take().unwrap_or_else(new_bypass));
        let keys_at_end = if pays && !is_streaky { keys.max(FIRST_TRIAL) } else { FIRST_TRIAL };
        self.trial = HitCount { keys_at_end, ..HitCount::default() };
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        self.fold_short_keys();
        self.memory.report_peak(self.keys.memory() + self.short_keys.memory());
        let mut noted = |hash| {
            if let Some(keys) = self.after_streaks.as_mut().and_then(|bypass| bypass.note(hash)) {
                self.trial.keys_granted = keys;
            }
            hash
        };
        for (key, accumulator) in self.keys.drain() {
            self.scatter.add_hashed(noted(fast_hash(&key)), &Owned(&key), &accumulator)?;
        }
        for (key, accumulator) in self.short_keys.drain() {
            key.with_text(|text| self.scatter.add_hashed(noted(fast_hash(&text)), &TextKey(text), &accumulator))?;
        }
        if crate::base::same_type::<K, String>() {
            // Each table may fill the whole share, so neither can keep its room.
            drop((mem::replace(&mut self.keys, Folding::new()), mem::replace(&mut self.short_keys, Folding::new())));
        }
        Ok(())
    }
}
