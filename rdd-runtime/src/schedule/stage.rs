//! The tasks of one stage, on the workers of the pool.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Job, Task};
use crate::base::{Error, ErrorKind, Result, Site, lock};
use crate::observe::{PassedOver, RunningStage, TaskRecord};
use crate::store::{Pulse, Scratch};

/// A description of a stage: everything but the code of its tasks.
pub(crate) struct StageSpec {
    /// The operator that the stage ends in.
    pub site: Site,
    pub partitions: usize,
    /// For a report: the names of the stage's loops.
    pub steps: Vec<String>,
    /// For a report: what the sources pass over, each after the index of its step.
    pub passed_over: Vec<(usize, Arc<PassedOver>)>,
    /// For a report: the ids of the stages whose blocks this one reads.
    pub inputs: Vec<u64>,
    /// Set under `take`. Any row may be the last that the action wants, so rows must not wait in batches.
    pub is_urgent: bool,
}

impl StageSpec {
    pub fn new(site: Site, partitions: usize) -> Self {
        Self { site, partitions, steps: Vec::new(), passed_over: Vec::new(), inputs: Vec::new(), is_urgent: false }
    }
}

type Work<'w> = &'w (dyn Fn(&Task, usize) -> Result<()> + Sync);
type Settle<'s> = &'s (dyn Fn(usize, Result<()>) -> Result<()> + Sync);

pub(super) struct Stage<'s> {
    job: &'s Job,
    spec: &'s StageSpec,
    scratch: Scratch,
    running: Arc<RunningStage>,
    waiting: Mutex<VecDeque<usize>>,
    failure: Mutex<Option<Error>>,
}

impl<'s> Stage<'s> {
    pub fn new(job: &'s Job, spec: &'s StageSpec, partitions: Vec<usize>) -> Self {
        let Site { operator, file, line } = spec.site;
        let span = tracing::info_span!("stage", operator, file, line, tasks = partitions.len());
        let scratch = Scratch { span, ..Scratch::new(&job.runtime.store) };
        let running = job.runtime.observer.stage_began(spec.site, partitions.len(), job.started, scratch.usage.clone());
        Self { job, spec, scratch, running, waiting: Mutex::new(partitions.into()), failure: Mutex::default() }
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
            _ = self.job.runtime.pool.beside(&mut || self.work_as(worker + 1, work, settle), &mut run_tasks);
        }
        run_tasks();
    }

    fn run_task(&self, worker: usize, partition: usize, work: Work<'_>) -> Result<()> {
        let slot = self.job.runtime.slots.take(self.job)?;
        let mut retries = self.job.runtime.settings.retries;
        loop {
            match self.attempt(worker, partition, slot.pulse.clone(), &mut |task| work(task, partition)) {
                Err(_) if retries > 0 && self.job.poll().is_ok() => retries -= 1,
                outcome => return outcome.map_err(|error| error.at(self.spec.site).in_partition(partition)),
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
        let mut task = Task::new(self.job, Scratch { pulse, ..self.scratch.clone() }, self.spec.site);
        task.is_urgent = self.spec.is_urgent;
        self.running.task_began(&task.progress);
        let outcome = task.run(work);
        let failed =
            outcome.as_ref().is_err_and(|error| !matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Enough));
        self.running.task_ended(&task.progress, TaskRecord::new(worker, partition, started, failed));
        outcome
    }

    /// Keeps the first failure. The cancellations that it causes in other tasks are not reported.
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
        let mut steps = self.spec.steps.clone();
        self.spec.passed_over.iter().for_each(|(step, passed_over)| steps[*step] += &format!(" {passed_over}"));
        self.job.runtime.observer.stage_ended(&self.running, &steps, &self.spec.inputs);
    }
}
