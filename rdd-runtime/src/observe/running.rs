//! A stage while it runs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::StageMetrics;
use crate::base::{Site, lock};
use crate::store::Usage;

/// What one attempt at a task has done so far. Only that task writes it.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct TaskProgress {
    pub rows: AtomicU64,
    pub bytes_shuffled: AtomicU64,
}

/// One attempt at a task.
#[derive(Clone, Copy)]
pub(crate) struct TaskRecord {
    pub worker: usize,
    pub partition: usize,
    pub started: Instant,
    pub took: Duration,
    pub failed: bool,
    pub rows: u64,
    bytes_shuffled: u64,
}

impl TaskRecord {
    pub fn new(worker: usize, partition: usize, started: Instant, failed: bool) -> Self {
        Self { worker, partition, started, took: started.elapsed(), failed, rows: 0, bytes_shuffled: 0 }
    }
}

pub(crate) struct RunningStage {
    pub id: u64,
    pub(super) site: Site,
    pub(super) tasks: usize,
    pub(super) started: Instant,
    pub(super) job_started: Instant,
    pub(super) usage: Arc<Usage>,
    pub(super) attempts: Mutex<Attempts>,
}

#[derive(Default)]
pub(super) struct Attempts {
    running: Vec<Arc<TaskProgress>>,
    pub ended: Vec<TaskRecord>,
}

impl RunningStage {
    pub fn task_began(&self, progress: &Arc<TaskProgress>) {
        lock(&self.attempts).running.push(progress.clone());
    }

    pub fn task_ended(&self, progress: &Arc<TaskProgress>, record: TaskRecord) {
        let mut attempts = lock(&self.attempts);
        attempts.running.retain(|running| !Arc::ptr_eq(running, progress));
        let (rows, bytes_shuffled) = (progress.rows.load(Relaxed), progress.bytes_shuffled.load(Relaxed));
        attempts.ended.push(TaskRecord { rows, bytes_shuffled, ..record });
    }

    /// How many tasks are done, and how many rows.
    pub(super) fn progress(&self) -> (usize, u64) {
        let Attempts { running, ended } = &*lock(&self.attempts);
        let done = || ended.iter().filter(|record| !record.failed);
        (
            done().count(),
            running.iter().map(|progress| progress.rows.load(Relaxed)).chain(done().map(|record| record.rows)).sum(),
        )
    }

    pub(super) fn metrics(&self) -> StageMetrics {
        let mut ended = lock(&self.attempts).ended.clone();
        ended.sort_by_key(|record| record.partition);
        let tasks = || ended.chunk_by(|a, b| a.partition == b.partition);
        let total =
            |of: fn(&TaskRecord) -> u64| tasks().filter_map(<[_]>::last).filter(|last| !last.failed).map(of).sum();
        StageMetrics {
            operator: self.site.operator,
            file: self.site.file,
            line: self.site.line,
            rows: total(|record| record.rows),
            bytes_shuffled: total(|record| record.bytes_shuffled),
            bytes_spilled: self.usage.bytes_spilled.load(Relaxed),
            peak_memory: self.usage.peak_memory.load(Relaxed),
            task_times: tasks().map(|attempts| attempts.iter().map(|record| record.took).sum()).collect(),
            retries: ended.len() - tasks().count(),
        }
    }
}
