//! What `benches/scaling.rs` counts in place of timing many cores. Without the feature for tests, it is nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A count for the whole process.
pub struct Count(AtomicU64);

/// The mutexes that have been locked.
pub static LOCKS: Count = Count(AtomicU64::new(0));
/// The bytes that have been put into runs, in memory or not.
pub static BYTES_STORED: Count = Count(AtomicU64::new(0));

impl Count {
    #[inline(always)]
    pub(crate) fn add(&self, amount: usize) {
        if cfg!(feature = "fault-injection") {
            self.0.fetch_add(amount as u64, Relaxed);
        }
    }

    /// Returns the count, and sets it to zero.
    #[cfg(feature = "fault-injection")]
    pub fn take(&self) -> u64 {
        self.0.swap(0, Relaxed)
    }
}
