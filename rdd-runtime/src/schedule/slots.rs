//! The task slots that all actions of a context share. Each stands for a share of the budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

use super::{Job, POLL_INTERVAL};
use crate::base::Result;
use crate::store::Pulse;

/// A counting semaphore that cannot deadlock.
///
/// A closure may wait for an action on another thread, whose tasks need slots too. So when every task
/// that has a slot is stuck in a closure, one more may start.
pub(crate) struct Slots {
    count: usize,
    holders: Mutex<Vec<Arc<Pulse>>>,
    freed: Condvar,
    waiters: AtomicUsize,
}

pub(crate) struct Slot<'s> {
    slots: &'s Slots,
    pub pulse: Arc<Pulse>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { count, holders: Mutex::default(), freed: Condvar::new(), waiters: AtomicUsize::new(0) }
    }

    pub(super) fn take(&self, job: &Job) -> Result<Slot<'_>> {
        let mut holders = self.holders.lock();
        loop {
            job.poll()?;
            // Every holder is asked, since each measures its silence from when it was last asked.
            if holders.len() < self.count || holders.iter().filter(|pulse| !pulse.is_stuck()).count() == 0 {
                return Ok(Slot { slots: self, pulse: holders.push_mut(Arc::default()).clone() });
            }
            self.waiters.fetch_add(1, Relaxed);
            self.freed.wait_for(&mut holders, POLL_INTERVAL);
            self.waiters.fetch_sub(1, Relaxed);
        }
    }

    /// Whether a task is waiting for a slot.
    pub(super) fn are_wanted(&self) -> bool {
        self.waiters.load(Relaxed) > 0
    }

    pub(super) fn has_free(&self) -> bool {
        self.holders.lock().len() < self.count
    }

    pub(super) fn try_take(&self) -> Option<Slot<'_>> {
        let mut holders = self.holders.lock();
        (holders.len() < self.count).then(|| Slot { slots: self, pulse: holders.push_mut(Arc::default()).clone() })
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.holders.lock().retain(|pulse| !Arc::ptr_eq(pulse, &self.pulse));
        self.slots.freed.notify_one();
    }
}
