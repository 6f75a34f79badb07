//! Running only as many partitions as it takes to find the first few rows.
//!
//! Tasks run side by side and end in any order, but the result must be that of running them in turn. So a
//! task's rows, and its failure too, count only when all earlier partitions have been counted.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use super::{Job, StageSpec, Task};
use crate::base::{CAN_UNWIND, Data, Error, Result, lock, unless_enough};
use crate::cluster;

pub(crate) struct FirstRows<T>(Mutex<Found<T>>);

struct Found<T> {
    wanted: usize,
    /// The rows of the partitions before `next`.
    rows: Vec<T>,
    next: usize,
    /// Later partitions, which wait for `next`.
    waiting: BTreeMap<usize, Waiting<T>>,
}

struct Waiting<T> {
    rows: Vec<T>,
    /// `None` while the task may still be retried.
    outcome: Option<Result<()>>,
}

type Work<'w> = &'w (dyn Fn(&Task, usize) -> Result<()> + Sync);

impl<T: Data> FirstRows<T> {
    pub fn new(wanted: usize) -> Self {
        Self(Mutex::new(Found { wanted, rows: Vec::new(), next: 0, waiting: BTreeMap::new() }))
    }

    /// The most rows that `partition` can add, after those that earlier partitions have found.
    pub fn wanted_from(&self, partition: usize) -> usize {
        let found = lock(&self.0);
        let waiting: usize = found.waiting.range(..partition).map(|(_, earlier)| earlier.rows.len()).sum();
        (found.wanted - found.rows.len()).saturating_sub(waiting)
    }

    /// Takes the rows that a task has found, even if it then fails: they may be all that is wanted.
    pub fn offer(&self, partition: usize, rows: Vec<T>) {
        lock(&self.0).waiting.insert(partition, Waiting { rows, outcome: None });
    }

    /// Runs `work`, which must [`offer`](Self::offer) its rows, on one partition after another.
    pub fn find(&self, job: &Job, spec: &StageSpec, work: Work<'_>) -> Result<Vec<T>> {
        // The first partition runs alone, since it mostly has enough.
        let width = round_width(job, spec.partitions);
        let later = (1..spec.partitions).step_by(width).map(|start| start..spec.partitions.min(start + width));
        unless_enough(std::iter::once(0..1).chain(later).try_for_each(|round| self.run_round(job, spec, round, work)))?;
        Ok(std::mem::take(&mut lock(&self.0).rows))
    }

    fn run_round(&self, job: &Job, spec: &StageSpec, partitions: Range<usize>, work: Work<'_>) -> Result<()> {
        job.settled_stage(spec, partitions.clone(), work, &|partition, outcome| {
            let mut found = lock(&self.0);
            let waiting = found.waiting.entry(partition).or_insert(Waiting { rows: Vec::new(), outcome: None });
            waiting.outcome = Some(outcome);
            // All processes must stop at the same point, so only one that runs alone may stop in mid-round.
            if job.team().is_none() { found.count_in_order() } else { Ok(()) }
        })?;
        let mut found = lock(&self.0);
        if cluster::ENABLED && job.team().is_some() {
            found.share_waiting(job, partitions)?;
        }
        found.count_in_order()
    }
}

/// How many partitions run before the processes compare what they have found.
fn round_width(job: &Job, partitions: usize) -> usize {
    match job.team() {
        // Without unwinding, a task that is no longer needed could not be stopped, nor its failure ignored.
        _ if !CAN_UNWIND => 1,
        Some(team) => job.runtime.partitions.max(team.cluster.size),
        None => partitions,
    }
}

impl<T: Data> Found<T> {
    /// Gives every process the rows and the outcome of each of `partitions`, which have all ended.
    fn share_waiting(&mut self, job: &Job, partitions: Range<usize>) -> Result<()> {
        let (mut rows, mut outcomes) = (Vec::new(), Vec::new());
        for partition in partitions.clone() {
            let (found, outcome) = self.waiting.remove(&partition).map(|own| (own.rows, own.outcome)).unzip();
            rows.push(found);
            outcomes.push(outcome.flatten().and_then(Result::err).map(|error| error.to_remote()));
        }
        job.fill_in(&mut rows)?;
        job.fill_in(&mut outcomes)?;
        for ((partition, rows), failure) in partitions.zip(rows).zip(outcomes) {
            let outcome = failure.map_or(Ok(()), |failure| Err(Error::from_remote(failure)));
            self.waiting.insert(partition, Waiting { rows: rows.unwrap_or_default(), outcome: Some(outcome) });
        }
        Ok(())
    }

    /// Counts each partition whose turn has come. Fails with [`Error::enough`] when no more rows are wanted.
    fn count_in_order(&mut self) -> Result<()> {
        while let Some(waiting) = self.waiting.get_mut(&self.next)
            && let Some(outcome) = waiting.outcome.take()
        {
            self.rows.append(&mut waiting.rows);
            self.waiting.remove(&self.next);
            self.rows.truncate(self.wanted);
            if self.rows.len() == self.wanted {
                return Err(Error::enough());
            }
            outcome?;
            self.next += 1;
        }
        Ok(())
    }
}
