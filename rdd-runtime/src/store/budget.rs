//! How the memory budget is divided, and how much of it is in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// A run of this size has a huge row, since a writer seals its other runs long before.
const HUGE_RUN_BYTES: usize = 4 * MIB;
/// A row is made, encoded, sealed and decoded, and the allocator keeps about as many freed copies again.
const COPIES_OF_A_ROW: usize = 8;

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
    /// All of it.
    pub budget: usize,
    /// Bytes of finished runs that may stay in memory.
    pub resting: usize,
    /// Bytes for the tables of all broadcast joins, from what the memory promise has to spare.
    pub broadcast: usize,
    /// Bytes of an action's results that may wait for an earlier partition's. Its tasks write no shuffle.
    pub backlog: usize,
    /// How many tasks may run at once, over all actions.
    pub slots: usize,
    /// Bytes for the table of a shuffle's reader.
    pub table: usize,
    /// Bytes for the rows that are sorted together. Unlike a table, they have no overflow beside them.
    pub sort: usize,
    /// Bytes for a map-side combiner.
    pub combiner: usize,
    /// Bytes that may be on their way from an object store, and as many to one.
    #[cfg(feature = "object-store")]
    pub transfer: usize,
    /// The size of a full run in memory.
    pub slab: usize,
    /// Bytes that a writer gathers for one write to disk. It may hold two such batches.
    pub spill_batch: usize,
    /// How many buckets a writer should scatter into.
    pub buckets: usize,
}

impl Shares {
    /// Enough for 600 MB a second from a store that takes 50 ms to answer.
    #[cfg(feature = "object-store")]
    pub const MOST_TRANSFER: usize = 32 * MIB;

    pub fn new(budget: usize, threads: usize) -> Self {
        let for_tasks = budget / 2;
        // A task also has a stack and read buffers, so only the first few slots may be tiny.
        let slots = (for_tasks / (256 * KIB)).min(8).max(for_tasks / (2 * MIB)).clamp(1, threads);
        let half = for_tasks / slots / 2;
        let slab = (1 << (half / 16).ilog2()).clamp(64 * KIB, 2 * MIB);
        Self {
            budget,
            resting: budget - for_tasks,
            broadcast: (budget / 4).max(8 * MIB),
            backlog: for_tasks / 4,
            slots,
            // A larger table would be slower than splitting its bucket, since it misses the cache.
            table: (half / 2).clamp(256 * KIB, 32 * MIB),
            sort: half.clamp(256 * KIB, 32 * MIB),
            combiner: (half / 2).min(512 * MIB),
            #[cfg(feature = "object-store")]
            transfer: half.clamp(512 * KIB, Self::MOST_TRANSFER),
            slab,
            spill_batch: (half / 5).min(64 * MIB),
            buckets: (slab / KIB).min((16 * slots).clamp(256, 1024)),
        }
    }
}

/// The bytes in use, as a sum of [`Reservation`]s.
pub(crate) struct Budget {
    pub resting: Arc<MemoryPool>,
    pub broadcast: Arc<MemoryPool>,
    /// Tasks keep themselves within their shares, so this one only counts.
    pub working: Arc<MemoryPool>,
    /// The size of the largest run with a huge row since an action last ended.
    largest_huge_run: AtomicUsize,
}

impl Budget {
    pub fn new(shares: &Shares) -> Self {
        let pool = |limit| Arc::new(MemoryPool { limit, used: AtomicUsize::new(0) });
        Self {
            resting: pool(shares.resting),
            broadcast: pool(shares.broadcast),
            working: pool(usize::MAX),
            largest_huge_run: AtomicUsize::new(0),
        }
    }

    /// Whether a run of `bytes` may rest in memory beside the copies of huge rows that tasks are working on.
    /// Those copies outgrow the tasks' half of the budget, so they get room in the resting half.
    pub(super) fn leaves_room_for_huge_rows(&self, shares: &Shares, bytes: usize) -> bool {
        if bytes >= HUGE_RUN_BYTES {
            self.largest_huge_run.fetch_max(bytes, Relaxed);
        }
        let copies = self.largest_huge_run.load(Relaxed).saturating_mul(COPIES_OF_A_ROW * shares.slots);
        bytes + copies.saturating_sub(shares.resting) <= self.resting.room()
    }

    /// Whether a running action has stored a row of several MiB.
    pub fn has_huge_rows(&self) -> bool {
        self.largest_huge_run.load(Relaxed) > 0
    }

    pub(super) fn forget_huge_rows(&self) {
        self.largest_huge_run.store(0, Relaxed);
    }

    pub fn in_use(&self) -> usize {
        [&self.resting, &self.broadcast, &self.working].iter().map(|pool| pool.used.load(Relaxed)).sum()
    }
}

pub(crate) struct MemoryPool {
    limit: usize,
    used: AtomicUsize,
}

impl MemoryPool {
    pub fn room(&self) -> usize {
        self.limit - self.used.load(Relaxed)
    }

    /// A reservation of no bytes yet.
    pub fn reserve(self: &Arc<Self>) -> Reservation {
        Reservation { pool: Arc::clone(self), bytes: 0 }
    }
}

/// Bytes that count as in use until this is dropped.
pub(crate) struct Reservation {
    pool: Arc<MemoryPool>,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds `bytes` if the pool has room, and returns whether it had.
    pub fn grow(&mut self, bytes: usize) -> bool {
        let grown = |used: usize| Some(used + bytes).filter(|&total| total <= self.pool.limit);
        let fits = self.pool.used.fetch_update(Relaxed, Relaxed, grown).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(self.bytes, Relaxed);
    }
}
