//! The tasks of one stage, on scoped threads.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crossbeam::thread::Scope;

use super::{Job, STACK_BYTES, Task};
use crate::error::Site;
use crate::observe::{RunningStage, TaskRecord};
use crate::store::{Scratch, lock};
use crate::{Error, ErrorKind, Result};

/// What a stage is, apart from its code.
pub(crate) struct Outline {
    /// The operator that it ends in.
    pub site: Site,
    pub partitions: usize,
    /// For a report: its loops, and the stages whose blocks it reads.
    pub steps: Vec<String>,
    pub inputs: Vec<u64>,
}

impl Outline {
    pub fn new(site: Site, partitions: usize) -> Self {
        Self { site, partitions, steps: Vec::new(), inputs: Vec::new() }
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
        crossbeam::scope(|scope| self.work_as(0, work, settle, scope)).map_err(Error::from_panic)?;
        lock(&self.failure).take().map_or_else(|| self.job.poll(), Err)
    }

    pub fn run_here(self, work: &mut dyn FnMut(&Task) -> Result<()>) -> Result<()> {
        self.attempt(0, 0, work)
    }

    /// Runs tasks until none is left. The calling thread is the first worker, and each starts the
    /// next only if there is work for it, so a small stage starts few threads.
    fn work_as<'env>(&'env self, worker: usize, work: Work<'env>, settle: Settle<'env>, scope: &Scope<'env>) {
        let next_task = || lock(&self.waiting).pop_front();
        let mut next = next_task();
        if worker + 1 < self.scratch.shares().slots && !lock(&self.waiting).is_empty() {
            let thread = scope.builder().name("rdd-task".into()).stack_size(STACK_BYTES);
            // If the system refuses a thread, those that exist do its share.
            _ = thread.spawn(move |scope| self.work_as(worker + 1, work, settle, scope));
        }
        while let Some(partition) = next {
            if let Err(error) = settle(partition, self.run_task(worker, partition, work)) {
                return self.fail(error);
            }
            next = next_task();
        }
    }

    fn run_task(&self, worker: usize, partition: usize, work: Work<'_>) -> Result<()> {
        let _slot = self.job.slot()?;
        let mut retries = self.job.cx.0.settings.retries;
        loop {
            match self.attempt(worker, partition, &mut |task| work(task, partition)) {
                Err(_) if retries > 0 && self.job.poll().is_ok() => retries -= 1,
                outcome => return outcome.map_err(|error| error.at(self.outline.site).in_partition(partition)),
            }
        }
    }

    fn attempt(&self, worker: usize, partition: usize, work: &mut dyn FnMut(&Task) -> Result<()>) -> Result<()> {
        let _span = self.scratch.span.enter();
        let (task, started) =
            (Task::new(self.job.stopped.clone(), self.scratch.clone(), self.outline.site), Instant::now());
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
