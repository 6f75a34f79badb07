//! Running tasks: on which process and thread, with retries and cancellation, and who is to blame for a failure.
//!
//! An action is a [`Job`], which runs on the [`Runtime`]'s [`WorkerPool`] while its caller waits. A job runs
//! stages one after another, and a stage runs a [`Task`] per partition. Rows are pushed through a task, and
//! every push returns a `Result`. So a failure, a cancellation or a reader that has had enough ends the task
//! by plain `?`.
//!
//! On a cluster, every process runs `main`, so closures never travel. Each process runs the tasks of the
//! partitions that it *owns*. A process that runs alone owns them all, so the modules above this one and
//! `plan` write one algorithm, with steps such as [`Job::gather`] that cost a lone process nothing.

mod balance;
mod canceller;
mod collective;
mod ending;
mod first_rows;
mod handover;
mod history;
mod job;
mod output;
mod per_action;
mod pool;
mod results;
mod runtime;
mod scope;
mod slots;
mod stage;
mod task;
mod team;
mod waiter;
mod writing;

pub(crate) use balance::{Division, Work, with_helpers};
pub use canceller::Canceller;
pub(crate) use first_rows::FirstRows;
pub use handover::Rows;
pub(crate) use handover::pull;
pub(crate) use history::History;
pub(crate) use job::{Job, PerPartition};
pub(crate) use output::{OutputLayout, PartitionsByRank, StageOutput};
pub(crate) use per_action::{ActionId, PerAction};
use pool::WorkerPool;
pub(crate) use results::Results;
pub(crate) use runtime::Runtime;
pub(crate) use scope::Scope;
use slots::Slots;
pub(crate) use stage::StageSpec;
pub use task::Task;
pub(crate) use team::Team;
pub(crate) use waiter::Waiter;
pub(crate) use writing::Writing;

use crate::base::Result;

/// Takes a batch of rows out of the vector, and leaves it empty for the next batch.
pub(crate) type Downstream<'d, T> = &'d mut dyn FnMut(&mut Vec<T>) -> Result<()>;

/// How long a wait may last before it looks whether its job has stopped.
pub(crate) const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_millis(5);

/// Locks a mutex that may be held for the length of a task or a stage, unless `poll` fails first.
pub(crate) fn wait_for<'m, T>(
    mutex: &'m parking_lot::Mutex<T>,
    poll: &dyn Fn() -> Result<()>,
) -> Result<parking_lot::MutexGuard<'m, T>> {
    loop {
        if let Some(guard) = mutex.try_lock_for(POLL_INTERVAL) {
            return Ok(guard);
        }
        poll()?;
    }
}
