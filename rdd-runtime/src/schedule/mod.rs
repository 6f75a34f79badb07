//! Running tasks on threads: slots, retries, cancellation, and who is to blame for a failure.
//!
//! An action is a [`Job`], which runs on the context's [`Pool`] while its caller waits. A job runs stages one after another, and a stage runs a [`Task`] per
//! partition. Rows are pushed through a task, and every push returns a `Result`, so a failure, a
//! cancellation or a reader that has had enough unwinds the task by plain `?`.

mod canceller;
mod handover;
mod job;
mod per_action;
mod pool;
mod results;
mod scope;
mod slots;
mod stage;
mod task;

pub use canceller::Canceller;
pub use handover::Rows;
pub(crate) use handover::pull;
pub(crate) use job::{Job, Parts};
pub(crate) use per_action::{ActionId, PerAction};
pub(crate) use pool::Pool;
pub(crate) use results::Results;
pub(crate) use scope::Scope;
pub(crate) use slots::Slots;
pub(crate) use stage::Outline;
pub use task::Task;

/// Takes a batch of rows out of the vector, and leaves it empty for the next batch.
pub(crate) type Downstream<'d, T> = &'d mut dyn FnMut(&mut Vec<T>) -> crate::Result<()>;

/// How long a wait may last before it looks whether its job has stopped.
const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_millis(5);

/// Locks a mutex that may be held for the length of a task or a stage, unless `poll` fails first.
pub(crate) fn wait_for<'m, T>(
    mutex: &'m parking_lot::Mutex<T>,
    poll: &dyn Fn() -> crate::Result<()>,
) -> crate::Result<parking_lot::MutexGuard<'m, T>> {
    loop {
        if let Some(guard) = mutex.try_lock_for(POLL_INTERVAL) {
            return Ok(guard);
        }
        poll()?;
    }
}
