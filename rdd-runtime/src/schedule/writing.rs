//! The stage that writes a shuffle.
//!
//! A writer has a buffer and an offset for each bucket, and each bucket is later read from every writer. With
//! 10,000 partitions on both sides, that would be 100 million of each, however few the rows. So where there are
//! very many, one task computes several partitions in a row into one writer. Buckets get the same rows in the
//! same order either way.

use super::{Job, PerPartition, StageSpec, Task};
use crate::base::{Result, catch, slice};

/// Writers times buckets, up to which each partition has a task of its own.
const MOST_CELLS: usize = 1 << 18;
/// Enough to keep threads busy when partitions are uneven.
const TASKS_PER_SLOT: usize = 32;

/// What a task does with its writer, of type `W`.
pub(crate) struct Writing<'w, W, R> {
    /// The number of a writer's buckets. `None` if each partition must have its own writer.
    pub buckets: Option<usize>,
    pub open: &'w (dyn Fn(&Task) -> W + Sync),
    /// Adds the rows of a partition.
    pub add: &'w (dyn Fn(&Task, usize, W) -> Result<W> + Sync),
    pub close: &'w (dyn Fn(&Task, W) -> Result<R> + Sync),
}

impl Job {
    /// Returns what each task has made, in the order of their partitions.
    pub fn writing_stage<W, R: Send>(&self, spec: StageSpec, writing: Writing<'_, W, R>) -> Result<PerPartition<R>> {
        let partitions = spec.partitions;
        // On a cluster, consecutive partitions are on different processes. And a retry must repeat only its own.
        let may_share = self.team().is_none() && self.runtime.settings.retries == 0;
        let tasks = match writing.buckets.filter(|_| may_share) {
            Some(buckets) => partitions.min((MOST_CELLS / buckets).max(TASKS_PER_SLOT * self.shares().slots)),
            None => partitions,
        };
        self.stage(StageSpec { partitions: tasks, ..spec }, &|task, index| {
            let own = slice(partitions as u64, index, tasks);
            let (first, last) = (own.start as usize, own.end as usize - 1);
            let mut writer = (writing.open)(task);
            for partition in first..=last {
                let added = catch(|| (writing.add)(task, partition, writer));
                writer = added.map_err(|error| error.in_partition(partition))?;
            }
            (writing.close)(task, writer).map_err(|error| error.in_partition(last))
        })
    }
}
