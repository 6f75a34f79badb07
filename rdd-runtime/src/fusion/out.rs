//! The end of a loop.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Recording;
use super::recording::Recorder;
use super::shape::Shape;
use crate::base::{Result, Site};
use crate::schedule::Task;

/// While one row expands into many, the loop pauses this often.
const ROWS_BETWEEN_PAUSES: usize = 4096;
/// The first of those pauses comes after most expansions have ended, but soon enough to stop slow rows.
const FIRST_PAUSE: usize = 32;

/// What one task does with the rows of a loop.
pub trait Sink {
    /// How rows wait for this sink, when other threads help its task with slow closures.
    type Recording: Recording;

    /// Whether the sink works on rows some time after it got them. If so, its failure is not blamed on the
    /// input line that is being read.
    const BUFFERS: bool = false;

    /// Whether a stage ends in the sink, so that the sink's rows count in the stage's metrics.
    const ENDS_STAGE: bool = true;

    /// Whether the rows in the sink are still of use after a later row panics, as they are for `take`.
    const OUTLIVES_PANIC: bool = false;

    /// Whether this sink can ever be given a recording.
    #[inline(always)]
    fn takes_recordings(&self) -> bool {
        Self::Recording::EXISTS
    }

    /// Called every so often, and well before 2³² rows. Rows that someone is waiting for must be
    /// passed on.
    #[inline(always)]
    fn pause(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A sink that takes rows of type `R` and shape `Sh`.
pub trait Push<Sh, R>: Sink {
    fn push(&mut self, row: R) -> Result<()>;

    fn record(_recording: &mut Self::Recording, _row: R) -> Result<()> {
        unreachable!("the sink has given no blank recording")
    }
}

/// Where a loop's body puts rows that stand for `T`s.
pub struct Out<'t, T, S: Sink> {
    pub(crate) task: &'t Task,
    site: &'t Site,
    /// A helper has a recorder in place of the sink. They are not one enum, so that the sink can stay in registers.
    pub(super) sink: Option<S>,
    recorder: Option<Arc<Recorder<S::Recording>>>,
    pub(super) rows: u64,
    owned: PhantomData<fn(T)>,
}

impl<'t, T, S: Sink> Out<'t, T, S> {
    #[inline(always)]
    pub(crate) fn new(task: &'t Task, site: &'t Site, sink: S) -> Self {
        Self::to(task, site, Some(sink), None)
    }

    #[inline(always)]
    pub(super) fn to(
        task: &'t Task,
        site: &'t Site,
        sink: Option<S>,
        recorder: Option<Arc<Recorder<S::Recording>>>,
    ) -> Self {
        Self { task, site, sink, recorder, rows: 0, owned: PhantomData }
    }

    #[inline(always)]
    pub fn push<Sh: Shape<R, Owned = T>, R>(&mut self, _shape: Sh, row: R) -> Result<()>
    where
        S: Push<Sh, R>,
    {
        self.give(row)
    }

    /// [`push`](Self::push) for a sink that only looks at its rows, which may so borrow in any way. `shorten` must be
    /// `|row| row`. It is never called, but makes `T` the type that the row stands for with `'static` lifetimes.
    #[inline(always)]
    pub fn show<Sh: Shape<R>, R>(&mut self, _shape: Sh, row: R, _shorten: impl FnOnce(T) -> Sh::Owned) -> Result<()>
    where
        S: Push<Sh, R>,
    {
        self.give(row)
    }

    #[inline(always)]
    fn give<Sh, R>(&mut self, row: R) -> Result<()>
    where
        S: Push<Sh, R>,
    {
        let guard = if S::BUFFERS { self.task.sink_guard(self.site) } else { self.task.guard(self.site) };
        match (&mut self.sink, &self.recorder) {
            (Some(sink), _) => sink.push(row)?,
            (None, Some(recorder)) if S::Recording::EXISTS => recorder.record::<S, Sh, R>(self.task, row)?,
            (None, _) => {}
        }
        guard.done();
        self.rows += u64::from(S::ENDS_STAGE);
        Ok(())
    }

    /// Stops the loop if the job has stopped, and lets the sink catch up. A call per row would keep
    /// the loop from being vectorised, so sources call this per chunk.
    #[inline(always)]
    pub fn pause(&mut self) -> Result<()> {
        if S::ENDS_STAGE {
            self.task.count_rows(std::mem::take(&mut self.rows));
        }
        self.task.poll()?;
        let guard = self.task.sink_guard(self.site);
        self.sink.as_mut().map_or(Ok(()), S::pause)?;
        guard.done();
        Ok(())
    }

    /// Called by a source after `rows` rows, whether they were its task's own or not.
    #[inline(always)]
    pub(crate) fn passed(&mut self, rows: u64) -> Result<()> {
        if self.task.turns.pass(rows) {
            self.pause()?;
            self.task.turns.next(self.task)?;
        }
        Ok(())
    }

    /// Called after each row that one row expands into, since there may be no end of them.
    #[inline(always)]
    pub fn expanded(&mut self, index: usize) -> Result<()> {
        let may_hold_up_take = !S::ENDS_STAGE && self.task.is_urgent;
        if index % ROWS_BETWEEN_PAUSES == FIRST_PAUSE || may_hold_up_take { self.pause() } else { Ok(()) }
    }
}
