//! Waiting for something outside the job, such as an object store.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Job, Task};
use crate::store::Pulse;

/// What a wait needs of its task, for a reader or a writer that cannot borrow that. The default is never stopped.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "object-store"), expect(dead_code))]
pub(crate) struct Waiter {
    stopped: Arc<AtomicBool>,
    pulse: Arc<Pulse>,
}

#[cfg(feature = "object-store")]
impl Waiter {
    /// Shows that the task is not stuck, and fails if the job has stopped.
    pub fn poll(&self) -> crate::base::Result<()> {
        self.pulse.beat();
        if self.stopped.load(std::sync::atomic::Ordering::Relaxed) {
            Err(crate::base::Error::cancelled())
        } else {
            Ok(())
        }
    }
}

impl Task {
    pub(crate) fn waiter(&self) -> Waiter {
        Waiter { stopped: self.stopped.clone(), pulse: self.scratch.pulse.clone() }
    }
}

impl Job {
    pub fn waiter(&self) -> Waiter {
        Waiter { stopped: self.stopped.clone(), pulse: Arc::default() }
    }
}
