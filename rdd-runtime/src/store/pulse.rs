//! Telling a task that is at work from one that is stuck in a closure.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::base::lock;

/// Long enough that a busy machine rarely keeps a task from running for that time.
const STUCK_AFTER: Duration = Duration::from_millis(100);

/// A task beats its pulse between rows, and while it waits for the disk. Only the task writes it often,
/// so it has a cache line of its own.
#[repr(align(128))]
pub(crate) struct Pulse {
    has_beaten: AtomicBool,
    last_noticed: Mutex<Instant>,
}

impl Default for Pulse {
    fn default() -> Self {
        Self { has_beaten: AtomicBool::new(false), last_noticed: Mutex::new(Instant::now()) }
    }
}

impl Pulse {
    #[inline(always)]
    pub fn beat(&self) {
        self.has_beaten.store(true, Relaxed);
    }

    /// Whether the task has been silent for long. Whoever waits for it asks again and again.
    pub fn is_stuck(&self) -> bool {
        let mut last_noticed = lock(&self.last_noticed);
        if self.has_beaten.swap(false, Relaxed) {
            *last_noticed = Instant::now();
        }
        last_noticed.elapsed() > STUCK_AFTER
    }
}
