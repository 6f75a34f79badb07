//! The tasks of one stage, on scoped threads.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam::thread::Scope;

use super::task::Tally;
use super::{Job, STACK_BYTES, Task};
use crate::error::Site;
use crate::store::{Scratch, lock};
use crate::{Error, ErrorKind, Result, StageMetrics};

pub(super) struct Stage<'s> {
    job: &'s Job,
    site: Site,
    work: &'s (dyn Fn(&Task, usize) -> Result<()> + Sync),
    settle: &'s (dyn Fn(usize, Result<()>) -> Result<()> + Sync),
    scratch: Scratch,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    waiting: Range<usize>,
    failure: Option<Error>,
    tally: Tally,
    times: Vec<(usize, Duration)>,
    retries: usize,
}

impl<'s> Stage<'s> {
    pub fn new(
        job: &'s Job,
        site: Site,
        partitions: Range<usize>,
        work: &'s (dyn Fn(&Task, usize) -> Result<()> + Sync),
        settle: &'s (dyn Fn(usize, Result<()>) -> Result<()> + Sync),
    ) -> Self {
        let scratch = Scratch { store: job.cx.0.store.clone(), usage: Default::default() };
        Self {
            job,
            site,
            work,
            settle,
            scratch,
            progress: Mutex::new(Progress { waiting: partitions, ..Default::default() }),
        }
    }

    pub fn run(self) -> Result<()> {
        let workers = self.scratch.shares().slots;
        crossbeam::scope(|scope| self.work_with(workers - 1, scope)).map_err(Error::from_panic)?;
        self.record().map_or_else(|| self.job.poll(), Err)
    }

    pub fn run_here<R>(self, work: impl FnOnce(&Task) -> Result<R>) -> Result<R> {
        let (task, started) = (Task::new(self.job.stopped.clone(), self.scratch.clone(), self.site), Instant::now());
        let outcome = task.run(work);
        *lock(&self.progress) =
            Progress { tally: task.tally(), times: vec![(0, started.elapsed())], ..Default::default() };
        self.record();
        outcome
    }

    /// Adds the stage to the metrics, and returns its failure.
    fn record(&self) -> Option<Error> {
        let Progress { failure, tally, mut times, retries, .. } = std::mem::take(&mut *lock(&self.progress));
        times.sort_unstable();
        self.job.cx.0.history.record(StageMetrics {
            operator: self.site.operator,
            file: self.site.file,
            line: self.site.line,
            rows: tally.rows,
            bytes_shuffled: tally.bytes_shuffled,
            bytes_spilled: self.scratch.usage.bytes_spilled.load(Relaxed),
            peak_memory: self.scratch.usage.peak_memory.load(Relaxed),
            task_times: times.into_iter().map(|(_, time)| time).collect(),
            retries,
        });
        failure
    }

    /// Runs tasks until none is left. The calling thread is the first worker, and each starts the
    /// next only if there is work for it, so a small stage starts few threads.
    fn work_with<'env>(&'env self, helpers: usize, scope: &Scope<'env>) {
        let mut next = self.next_task();
        if helpers > 0 && !lock(&self.progress).waiting.is_empty() {
            let thread = scope.builder().name("rdd-task".into()).stack_size(STACK_BYTES);
            // If the system refuses a thread, those that exist do its share.
            _ = thread.spawn(move |scope| self.work_with(helpers - 1, scope));
        }
        while let Some(partition) = next {
            if let Err(error) = (self.settle)(partition, self.run_task(partition)) {
                return self.fail(error);
            }
            next = self.next_task();
        }
    }

    fn next_task(&self) -> Option<usize> {
        lock(&self.progress).waiting.next()
    }

    fn run_task(&self, partition: usize) -> Result<()> {
        let _slot = self.job.slot()?;
        let started = Instant::now();
        let mut retries = 0;
        let outcome = loop {
            let task = Task::new(self.job.stopped.clone(), self.scratch.clone(), self.site);
            match task.run(|task| (self.work)(task, partition)) {
                Err(_) if retries < self.job.cx.0.settings.retries && self.job.poll().is_ok() => retries += 1,
                outcome => break outcome.map(|()| task.tally()),
            }
        };
        let mut progress = lock(&self.progress);
        progress.times.push((partition, started.elapsed()));
        progress.retries += retries;
        progress.tally += outcome.map_err(|error| error.at(self.site).in_partition(partition))?;
        Ok(())
    }

    /// Keeps the first failure. The cancellations that it causes in other tasks are not news.
    fn fail(&self, error: Error) {
        if error.kind() != ErrorKind::Cancelled {
            lock(&self.progress).failure.get_or_insert(error);
        }
        self.job.stopped.store(true, Relaxed);
    }
}
