//! A sample of encoded keys, chosen by their rows' positions.
//!
//! Each position has a fixed ticket, and the sample is the lowest tickets that fit. So it is the
//! same whatever the budget, the timing of tasks or their retries.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::quality::FixedState;

use crate::base::{Result, lock};
use crate::schedule::Job;

const MOST_KEYS: usize = 8192;
pub(super) const MOST_BYTES: usize = 2 << 20;
/// Kept however large they are, so that there is a median.
const FEWEST_KEYS: usize = 3;

pub(super) struct SortSample {
    /// Tickets from here up have no chance.
    cutoff: AtomicU64,
    keys: Mutex<Keys>,
    most_keys: usize,
}

#[derive(Default)]
struct Keys {
    by_ticket: BTreeMap<u64, Box<[u8]>>,
    bytes: usize,
}

impl Default for SortSample {
    fn default() -> Self {
        Self::of_at_most(MOST_KEYS)
    }
}

impl SortSample {
    pub fn of_at_most(most_keys: usize) -> Self {
        Self { cutoff: AtomicU64::new(u64::MAX), keys: Mutex::default(), most_keys }
    }

    /// Empties the sample.
    pub fn take(&self) -> Vec<Box<[u8]>> {
        std::mem::take(&mut *lock(&self.keys)).by_ticket.into_values().collect()
    }

    /// Makes this the sample of all processes' keys.
    pub fn merge_with_other_processes(&self, job: &Job) -> Result<()> {
        let mut keys = lock(&self.keys);
        let all = job.gather_from_each((self.cutoff.load(Relaxed), std::mem::take(&mut keys.by_ticket)))?;
        for (cutoff, mut by_ticket) in all {
            self.cutoff.fetch_min(cutoff, Relaxed);
            keys.by_ticket.append(&mut by_ticket);
        }
        keys.by_ticket.split_off(&self.cutoff.load(Relaxed));
        keys.bytes = keys.by_ticket.values().map(|key| key.len()).sum();
        self.trim(&mut keys);
        Ok(())
    }

    #[cold]
    fn add(&self, ticket: u64, key: &[u8]) {
        let mut keys = lock(&self.keys);
        if ticket < self.cutoff.load(Relaxed) && keys.by_ticket.insert(ticket, key.into()).is_none() {
            keys.bytes += key.len();
        }
        self.trim(&mut keys);
    }

    /// Drops the highest tickets until the rest fit.
    fn trim(&self, keys: &mut Keys) {
        while (keys.by_ticket.len() > self.most_keys || keys.by_ticket.len() > FEWEST_KEYS && keys.bytes > MOST_BYTES)
            && let Some((ticket, key)) = keys.by_ticket.pop_last()
        {
            keys.bytes -= key.len();
            self.cutoff.store(ticket, Relaxed);
        }
    }
}

/// Offers one task's keys to a shared sample.
pub(super) struct SortSampler {
    sample: Arc<SortSample>,
    /// Starts far from that of any other stream.
    position: u64,
}

impl SortSampler {
    pub fn new(sample: Arc<SortSample>, stream: usize) -> Self {
        Self { sample, position: FixedState::default().hash_one(stream as u64) }
    }

    #[inline(always)]
    pub fn offer(&mut self, key: &[u8]) {
        // Tickets in even steps would pick only like keys from an input that has the same steps.
        self.position = self.position.wrapping_add(1);
        let ticket = FixedState::default().hash_one(self.position);
        if ticket < self.sample.cutoff.load(Relaxed) {
            self.sample.add(ticket, key);
        }
    }
}
