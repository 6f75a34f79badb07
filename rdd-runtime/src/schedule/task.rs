//! One attempt at one partition.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::balance::Turns;
use super::{ActionId, Job, Slots, WorkerPool};
use crate::base::{CAN_UNWIND, Error, Origin, Result, Site, catch};
use crate::observe::TaskProgress;
use crate::store::{Anchor, Scratch};

/// One attempt at one partition: its memory, its flags and where it has failed. A task stays on one thread.
pub struct Task {
    pub(crate) scratch: Scratch,
    pub(crate) action: ActionId,
    /// See [`StageSpec::is_urgent`](super::StageSpec::is_urgent).
    pub(crate) is_urgent: bool,
    pub(crate) turns: Turns,
    pub(super) pool: Arc<WorkerPool>,
    pub(super) slots: Arc<Slots>,
    pub(super) stopped: Arc<AtomicBool>,
    /// For a helper task, a flag for each task that its rows pass through. One is set when that task wants no more.
    abandoned: Vec<Arc<AtomicBool>>,
    /// The innermost operator that has begun on this task.
    pub(super) operator: Cell<Site>,
    blame: RefCell<Blame>,
    pub(super) progress: Arc<TaskProgress>,
}

/// Where a failing task was. Guards fill it in as the task unwinds, innermost first.
#[derive(Default)]
struct Blame {
    site: Option<Site>,
    origin: Option<Origin>,
    /// The failure is in code after a buffer of rows, so the input line being read is not to blame.
    past_buffer: bool,
}

impl Task {
    pub(super) fn new(job: &Job, scratch: Scratch, operator: Site) -> Self {
        Self {
            scratch,
            action: job.id,
            is_urgent: false,
            turns: Turns::alone(),
            pool: job.runtime.pool.clone(),
            slots: job.runtime.slots.clone(),
            stopped: job.stopped.clone(),
            abandoned: Vec::new(),
            operator: Cell::new(operator),
            blame: RefCell::default(),
            progress: Arc::default(),
        }
    }

    /// A task that computes rows for this one on another thread, until `abandoned` is set.
    ///
    /// To stop a closure in mid-partition, its rows must unwind. In a program that cannot, the helper
    /// goes on until that closure has finished with them.
    pub(super) fn helper(&self, abandoned: Arc<AtomicBool>) -> Self {
        let (stopped, mut all_abandoned) =
            if CAN_UNWIND { (self.stopped.clone(), self.abandoned.clone()) } else { Default::default() };
        all_abandoned.push(abandoned);
        Self {
            scratch: self.scratch.clone(),
            turns: Turns::alone(),
            pool: self.pool.clone(),
            slots: self.slots.clone(),
            stopped,
            abandoned: all_abandoned,
            operator: self.operator.clone(),
            blame: RefCell::default(),
            progress: Arc::default(),
            ..*self
        }
    }

    /// Runs `work`, and gives its error or panic the place that the guards noted.
    pub(super) fn run<R>(&self, work: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        self.pool.watch(&self.scratch.pulse);
        let outcome = catch(|| work(self));
        Anchor::take_from_task();
        let Blame { site, origin, .. } = self.blame.take();
        outcome.map_err(|error| match site {
            Some(site) => error.reading(origin).at(site),
            None => error.reading(origin),
        })
    }

    /// Shows that the task is at work, and fails if the job has stopped. Cheap enough for every row.
    #[inline(always)]
    pub(crate) fn poll_job(&self) -> Result<()> {
        self.scratch.pulse.beat();
        if self.stopped.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Like [`poll_job`](Self::poll_job), and also fails if nobody wants this task's rows any more.
    #[inline]
    pub(crate) fn poll(&self) -> Result<()> {
        self.scratch.pulse.beat();
        self.poll_while_waiting()
    }

    /// Like [`poll`](Self::poll), for a task that waits for something that may be stuck in a closure.
    #[inline]
    pub(crate) fn poll_while_waiting(&self) -> Result<()> {
        if self.stopped.load(Relaxed) {
            return Err(Error::cancelled());
        }
        if self.abandoned.iter().any(|abandoned| abandoned.load(Relaxed)) { Err(Error::enough()) } else { Ok(()) }
    }

    /// Blames the operator at `site` if the guard is dropped before it is [`done`](Guard::done).
    #[inline(always)]
    pub fn guard<'t>(&'t self, site: &'t Site) -> Guard<'t> {
        Guard { task: self, site, past_buffer: false }
    }

    /// A [`guard`](Self::guard) for a sink, which may be working on rows from earlier input lines.
    #[inline(always)]
    pub(crate) fn sink_guard<'t>(&'t self, site: &'t Site) -> Guard<'t> {
        Guard { task: self, site, past_buffer: true }
    }

    /// Called by a source as a failure passes it. Asks for the line only if that line is to blame.
    #[cold]
    pub(crate) fn blame_input(&self, origin: impl FnOnce() -> Option<Origin>) {
        let mut blame = self.blame.borrow_mut();
        if blame.site.is_some() && !blame.past_buffer {
            blame.origin = origin();
        }
    }

    /// Called when the task goes on after it has stopped its source on purpose.
    pub(super) fn forget_blame(&self) {
        self.blame.take();
    }

    #[cold]
    fn blame(&self, site: Site, past_buffer: bool) {
        let mut blame = self.blame.borrow_mut();
        blame.site.get_or_insert(site);
        blame.past_buffer |= past_buffer;
    }

    #[inline]
    pub(crate) fn count_rows(&self, rows: u64) {
        self.progress.rows.store(self.progress.rows.load(Relaxed) + rows, Relaxed);
    }

    pub(crate) fn count_shuffled(&self, bytes: u64) {
        self.progress.bytes_shuffled.fetch_add(bytes, Relaxed);
    }
}

/// Names the operator that is running, at no cost unless it fails.
#[must_use]
pub struct Guard<'t> {
    task: &'t Task,
    site: &'t Site,
    past_buffer: bool,
}

impl Guard<'_> {
    #[inline(always)]
    pub fn done(self) {
        std::mem::forget(self);
    }

    /// Runs `body` under this guard.
    #[inline(always)]
    pub(crate) fn over<R>(self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let value = body()?;
        self.done();
        Ok(value)
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.task.blame(*self.site, self.past_buffer);
    }
}
