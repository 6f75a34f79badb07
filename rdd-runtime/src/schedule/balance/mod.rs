//! Letting idle threads help a task whose rows are slow.
//!
//! A task starts alone, and its [`Watch`](watch::Watch) times its rows. If they are slow, their source is quick and a
//! slot is free, the task stops its source and *hands over* the rest:
//!
//! ```text
//! source -> closures -> recording -+        each helper reads all of the source, and skips the rows of the others
//! source -> closures -> recording -+-> the task's own sink, in the order of the rows
//! ```
//!
//! Helpers *claim* a few rows at a time. The sink gets the same rows in the same order as without them, so timing
//! cannot change a result. Reading the source again costs little beside slow rows, and works where nothing could be
//! split, as in a gzip file. If the rows turn quick, the task goes on alone.

mod claims;
mod helpers;
mod pace;
mod turns;
mod watch;

pub(crate) use helpers::{Work, with_helpers};
pub(crate) use turns::{Division, Turns};
