//! The task slots that all actions of a context share. Each stands for a share of the budget.

use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};

use super::Job;
use crate::Result;

/// A counting semaphore: a slot is a place in a bounded channel.
pub(crate) struct Slots {
    take: Sender<()>,
    free: Receiver<()>,
}

pub(crate) struct Slot<'s>(&'s Slots);

impl Slots {
    pub fn new(slots: usize) -> Self {
        let (take, free) = bounded(slots);
        Self { take, free }
    }

    pub(super) fn take(&self, job: &Job) -> Result<Slot<'_>> {
        loop {
            job.poll()?;
            if self.take.send_timeout((), Duration::from_millis(5)).is_ok() {
                return Ok(Slot(self));
            }
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        _ = self.0.free.recv();
    }
}
