//! Rows that a helper has made, on their way to the sink of the task that it helps.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::{Push, Sink};
use crate::base::{Result, lock};
use crate::schedule::Task;

/// Rows in a form that can move between threads, and that borrows nothing from their source.
pub trait Recording {
    const EXISTS: bool = true;

    /// One that is like this, and has no rows.
    fn empty(&self) -> Self;
}

impl<T> Recording for Vec<T> {
    fn empty(&self) -> Self {
        Self::new()
    }
}

/// A number of rows.
impl Recording for u64 {
    fn empty(&self) -> Self {
        0
    }
}

/// The recording of a sink whose task gets no helpers.
pub enum Unrecorded {}

impl Recording for Unrecorded {
    const EXISTS: bool = false;

    fn empty(&self) -> Self {
        match *self {}
    }
}

/// A sink that a stage can end in. Unless it is `Unrecorded`, it has both methods.
pub trait Replay: Sink<Recording: Send> {
    /// A recording without rows, if the sink can take recordings by now.
    fn blank(&self) -> Option<Self::Recording> {
        None
    }

    /// Takes the rows of `recording` as if each were pushed.
    fn replay(&mut self, _recording: Self::Recording) -> Result<()> {
        unreachable!("the sink has given no blank recording")
    }
}

/// Replays a recording of owned rows, which have the shape `Sh`.
pub(crate) fn push_each<Sh, T>(sink: &mut impl Push<Sh, T>, rows: Vec<T>) -> Result<()> {
    rows.into_iter().try_for_each(|row| sink.push(row))
}

/// The recordings of one helper.
pub(super) struct Recorder<R>(Mutex<Recordings<R>>);

struct Recordings<R> {
    blank: R,
    /// Each with the number of its rows, oldest first.
    waiting: VecDeque<(R, u64)>,
}

impl<R: Recording> Recorder<R> {
    pub fn new(blank: R) -> Self {
        Self(Mutex::new(Recordings { blank, waiting: VecDeque::new() }))
    }

    #[cold]
    #[inline(never)]
    pub fn record<S: Push<Sh, Row, Recording = R>, Sh, Row>(&self, task: &Task, row: Row) -> Result<()> {
        let is_new = task.turns.starts_recording(task)?;
        let Recordings { blank, waiting } = &mut *lock(&self.0);
        waiting.extend(is_new.then(|| (blank.empty(), 0)));
        let (recording, rows) = waiting.back_mut().expect("a recording has been started");
        *rows += 1;
        S::record(recording, row)
    }

    pub fn replay_oldest<S: Replay<Recording = R>>(&self, task: &Task, sink: &mut S) -> Result<()> {
        let (recording, rows) = lock(&self.0).waiting.pop_front().expect("a recording has been offered");
        task.count_rows(if S::ENDS_STAGE { rows } else { 0 });
        sink.replay(recording).and_then(|()| sink.pause())
    }
}
