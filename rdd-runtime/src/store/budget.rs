//! How the memory budget is divided, and how much of it is in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The fixed division of the budget. Every flush is decided against these numbers and never against
/// what is free at the moment, which is what makes results repeatable.
///
/// ```text
/// budget -+- half: finished runs at rest
///         +- half: task slots -+- half of a slot: the shuffle that the task reads
///                              +- half of a slot: the shuffle that it writes
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shares {
    /// Bytes of finished runs that may stay in memory.
    pub resting: usize,
    /// How many tasks may run at once, over all actions.
    pub slots: usize,
    /// Bytes for the table of a shuffle's reader.
    pub table: usize,
    /// Bytes for a map-side combiner.
    pub combiner: usize,
    /// The size of a full run in memory.
    pub slab: usize,
    /// Bytes that a writer gathers for one write to disk. It may hold two such batches.
    pub spill_batch: usize,
    /// How many buckets a writer should scatter into.
    pub buckets: usize,
}

impl Shares {
    pub fn new(budget: usize, threads: usize) -> Self {
        let for_tasks = budget / 2;
        // A task also has a stack and read buffers, so only the first few slots may be tiny.
        let slots = (for_tasks / (256 * KIB)).min(8).max(for_tasks / (2 * MIB)).clamp(1, threads);
        let half = for_tasks / slots / 2;
        let slab = (1 << (half / 16).ilog2()).clamp(64 * KIB, 2 * MIB);
        Self {
            resting: budget - for_tasks,
            slots,
            // A larger table would be slower than splitting its bucket, since it misses the cache.
            table: (half / 2).clamp(256 * KIB, 32 * MIB),
            combiner: (half / 2).min(512 * MIB),
            slab,
            spill_batch: (half / 5).min(64 * MIB),
            buckets: (slab / (2 * KIB)).min(256),
        }
    }
}

/// The bytes in use, as a sum of [`Reservation`]s.
pub(crate) struct Budget {
    resting_limit: usize,
    resting: AtomicUsize,
    working: AtomicUsize,
}

impl Budget {
    pub fn new(resting_limit: usize) -> Self {
        Self { resting_limit, resting: AtomicUsize::new(0), working: AtomicUsize::new(0) }
    }

    pub fn in_use(&self) -> usize {
        self.resting.load(Relaxed) + self.working.load(Relaxed)
    }

    /// How many more bytes may rest.
    pub fn room(&self) -> usize {
        self.resting_limit - self.resting.load(Relaxed)
    }

    /// Reserves room for a finished run, if there is any.
    pub fn try_rest(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let grown = |resting: usize| Some(resting + bytes).filter(|&total| total <= self.resting_limit);
        self.resting.fetch_update(Relaxed, Relaxed, grown).ok()?;
        Some(Reservation { budget: Arc::clone(self), pool: |budget| &budget.resting, bytes })
    }

    pub fn working(self: &Arc<Self>) -> Reservation {
        Reservation { budget: Arc::clone(self), pool: |budget| &budget.working, bytes: 0 }
    }
}

/// Bytes that count as in use until this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    pool: fn(&Budget) -> &AtomicUsize,
    bytes: usize,
}

impl Reservation {
    /// Returns whether the reservation grew.
    pub(super) fn grow_to(&mut self, bytes: usize) -> bool {
        let grows = bytes > self.bytes;
        if grows {
            (self.pool)(&self.budget).fetch_add(bytes - self.bytes, Relaxed);
            self.bytes = bytes;
        }
        grows
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        (self.pool)(&self.budget).fetch_sub(self.bytes, Relaxed);
    }
}
