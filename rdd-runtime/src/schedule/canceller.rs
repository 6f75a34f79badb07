//! Stopping actions from outside.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use crate::base::lock;

/// Stops a context's actions from any thread. See [`RddContext::canceller`](crate::RddContext::canceller).
#[derive(Clone, Debug)]
pub struct Canceller {
    running: Arc<Mutex<Vec<Weak<AtomicBool>>>>,
}

impl Canceller {
    pub(crate) fn new() -> Self {
        Self { running: Arc::default() }
    }

    /// Makes the actions that are running now return an error, as soon as their closures have
    /// returned. Later actions run as usual.
    pub fn cancel(&self) {
        lock(&self.running).iter().filter_map(Weak::upgrade).for_each(|stopped| stopped.store(true, Relaxed));
    }

    /// The flag of a new action.
    pub(super) fn register(&self) -> Arc<AtomicBool> {
        let stopped = Arc::default();
        let mut running = lock(&self.running);
        running.retain(|job| job.strong_count() > 0);
        running.push(Arc::downgrade(&stopped));
        stopped
    }
}
