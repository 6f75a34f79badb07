//! Running tasks on threads: slots, retries, cancellation, and who is to blame for a failure.
//!
//! An action is a [`Job`]. A job runs stages one after another, and a stage runs a [`Task`] per
//! partition. Rows are pushed through a task, and every push returns a `Result`, so a failure, a
//! cancellation or a reader that has had enough unwinds the task by plain `?`.

mod canceller;
mod handover;
mod job;
mod scope;
mod slots;
mod stage;
mod task;

pub use canceller::Canceller;
pub use handover::Rows;
pub(crate) use handover::pull;
pub(crate) use job::{Job, Parts};
pub(crate) use scope::Scope;
pub(crate) use slots::Slots;
pub(crate) use stage::Outline;
pub use task::Task;

/// Takes a batch of rows out of the vector, and leaves it empty for the next batch.
pub(crate) type Downstream<'d, T> = &'d mut dyn FnMut(&mut Vec<T>) -> crate::Result<()>;

/// The stack of a thread that runs closures, which should not have less than `main` has.
const STACK_BYTES: usize = 8 << 20;
