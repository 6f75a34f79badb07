//! The tasks of one stage, on the workers of the pool.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Job, Task};
use crate::error::Site;
use crate::observe::{RunningStage, TaskRecord};
use crate::store::{Pulse, Scratch, lock};
use crate::{Error, ErrorKind, Result};

/// What a stage is, apart from its code.
pub(crate) struct Outline {
    /// The operator that it ends in.
    pub site: Site,
    pub partitions: usize,
    /// For a report: its loops, and the stages whose blocks it reads.
    pub steps: Vec<String>,
    pub inputs: Vec<u64>,
    /// Any row may be the last that the action wants, so none must wait for others.
    pub is_urgent: bool,
}

impl Outline {
    pub fn new(site: Site, partitions: usize) -> Self {
        Self { site, partitions, steps: Vec::new(), inputs: Vec::new(), is_urgent: false }
    }
}

type Work<'w> = &'w (dyn Fn(&Task, usize) -> Result<()> + Sync);
type Settle<'s> = &'s (dyn Fn(usize, Result<()>) -> Result<()> + Sync);

pub(super) struct Stage<'s> {
    job: &'s Job,
    outline: &'s Outline,
    scratch: Scratch,
    running: Arc<RunningStage>,
    waiting: Mutex<VecDeque<usize>>,
    failure: Mutex<Option<Error>>,
}

impl<'s> Stage<'s> {
    pub fn new(job: &'s Job, outline: &'s Outline, partitions: Vec<usize>) -> Self {
        let Site { operator, file, line } = outline.site;
        let span = tracing::info_span!("stage", operator, file, line, tasks = partitions.len());
        let scratch = Scratch { span, ..Scratch::new(&job.cx.0.store) };
        let running = job.cx.0.observer.stage_began(outline.site, partitions.len(), job.started, scratch.usage.clone());
        Self { job, outline, scratch, running, waiting: Mutex::new(partitions.into()), failure: Mutex::default() }
    }

    pub fn run(self, work: Work<'_>, settle: Settle<'_>) -> Result<()> {
        self.work_as(0, work, settle);
        lock(&self.failure).take().map_or_else(|| self.job.poll(), Err)
    }

    pub fn run_here(self, work: &mut dyn FnMut(&Task) -> Result<()>) -> Result<()> {
        self.attempt(0, 0, Arc::default(), work)
    }

    /// Runs tasks until none is left. The job's thread is the first worker, and each calls in the next only
    /// if there is work for it, so a small stage wakes few threads.
    fn work_as(&self, worker: usize, work: Work<'_>, settle: Settle<'_>) {
        let next_task = || lock(&self.waiting).pop_front();
        let mut next = next_task();
        let mut run_tasks = || {
            while let Some(partition) = next.take() {
                match settle(partition, self.run_task(worker, partition, work)) {
                    Ok(()) => next = next_task(),
                    Err(error) => self.fail(error),
                }
            }
        };
        if worker + 1 < self.scratch.shares().slots && !lock(&self.waiting).is_empty() {
            // If the system refuses a thread, those that exist do its share.
            _ = self.job.cx.0.pool.beside(&mut || self.work_as(worker + 1, work, settle), &mut run_tasks);
        }
        run_tasks();
    }

    fn run_task(&self, worker: usize, partition: usize, work: Work<'_>) -> Result<()> {
        let slot = self.job.cx.0.slots.take(self.job)?;
        let mut retries = self.job.cx.0.settings.retries;
        loop {
            match self.attempt(worker, partition, slot.pulse.clone(), &mut |task| work(task, partition)) {
                Err(_) if retries > 0 && self.job.poll().is_ok() => retries -= 1,
                outcome => return outcome.map_err(|error| error.at(self.outline.site).in_partition(partition)),
            }
        }
    }

    fn attempt(
        &self,
        worker: usize,
        partition: usize,
        pulse: Arc<Pulse>,
        work: &mut dyn FnMut(&Task) -> Result<()>,
    ) -> Result<()> {
        let (_span, started) = (self.scratch.span.enter(), Instant::now());
        let mut task = Task::new(self.job, Scratch { pulse, ..self.scratch.clone() }, self.outline.site);
        task.is_urgent = self.outline.is_urgent;
        self.running.task_began(&task.tally);
        let outcome = task.run(work);
        let failed =
            outcome.as_ref().is_err_and(|error| !matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Enough));
        self.running.task_ended(&task.tally, TaskRecord::new(worker, partition, started, failed));
        outcome
    }

    /// Keeps the first failure. The cancellations that it causes in other tasks are not news.
    fn fail(&self, error: Error) {
        if error.kind() != ErrorKind::Cancelled {
            lock(&self.failure).get_or_insert(error);
        }
        self.job.stopped.store(true, Relaxed);
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        lock(&self.job.stages).push(self.running.id);
        self.job.cx.0.observer.stage_ended(&self.running, &self.outline.steps, &self.outline.inputs);
    }
}
