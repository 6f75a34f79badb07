//! Bringing the results of a stage's tasks together, in the order of their partitions.

use std::sync::Mutex;

use parking_lot::Condvar;

use super::stage::Stage;
use super::{Job, POLL_INTERVAL, PerPartition, StageOutput, StageSpec, Task};
use crate::base::{Data, Result, catch, lock};
use crate::cluster;
use crate::codec::{Decoder, check_value, encode, heap_bytes};
use crate::store::{Window, Writer};

/// What becomes of the tasks' results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Results {
    /// The action returns them all, so they are outside the budget.
    Returned,
    /// The results are merged, so they must not pile up while an earlier partition is slow.
    Merged,
}

type Work<'w, R> = &'w (dyn Fn(&Task, usize) -> Result<R> + Sync);

/// The results of the tasks that have ended.
struct Finished<R>(Mutex<PerPartition<R>>);

impl<R> Finished<R> {
    fn new(partitions: usize) -> Self {
        let mut results = Vec::new();
        results.resize_with(partitions, || None);
        Self(Mutex::new(results))
    }

    fn run(&self, work: Work<'_, R>, task: &Task, partition: usize) -> Result<()> {
        let result = work(task, partition)?;
        lock(&self.0)[partition] = Some(result);
        Ok(())
    }

    fn take(&self, partition: usize) -> R {
        lock(&self.0)[partition].take().expect("the task has succeeded")
    }

    fn into_inner(self) -> PerPartition<R> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Job {
    /// Runs a task for each partition that is this process's.
    pub fn stage<R: Send>(&self, spec: StageSpec, work: Work<'_, R>) -> Result<PerPartition<R>> {
        let results = Finished::new(spec.partitions);
        self.whole_stage(&spec, &|task, partition| results.run(work, task, partition))?;
        Ok(results.into_inner())
    }

    /// Runs a task for each partition, on every process.
    pub fn stage_everywhere<R: Send>(&self, spec: StageSpec, work: Work<'_, R>) -> Result<Vec<R>> {
        let results = Finished::new(spec.partitions);
        let stage = Stage::new(self, &spec, (0..spec.partitions).collect());
        stage.run(&|task, partition| results.run(work, task, partition), &|_, outcome| outcome)?;
        Ok(results.into_inner().into_iter().flatten().collect())
    }

    fn whole_stage(&self, spec: &StageSpec, work: Work<'_, ()>) -> Result<()> {
        self.settled_stage(spec, 0..spec.partitions, work, &|_, outcome| outcome)
    }

    /// Runs a stage, and gives the results of all its partitions to `take`, in order.
    pub fn drained_stage<R: Data>(
        &self,
        spec: StageSpec,
        results: Results,
        work: Work<'_, R>,
        take: &mut (dyn FnMut(R) -> Result<()> + Send),
    ) -> Result<()> {
        let may_pile_up = results == Results::Merged && std::mem::needs_drop::<R>();
        if cluster::ENABLED && self.team().is_some() {
            if may_pile_up {
                let encoded = |task: &Task, partition| {
                    let mut bytes = Vec::new();
                    encode(&work(task, partition)?, &mut bytes)?;
                    check_value::<R>(&bytes).map(|()| bytes)
                };
                return self.drain_through_store(spec, &encoded, &mut |bytes| take(Decoder::new(bytes).read()?));
            }
            return self.gather(self.stage(spec, work)?)?.into_iter().try_for_each(take);
        }

        let results = Finished::new(spec.partitions);
        let weigh = |partition: usize| if may_pile_up { heap_bytes(&lock(&results.0)[partition]) } else { 0 };
        let mut take = |partition| take(results.take(partition));
        self.drain_as_they_come(&spec, &|task, partition| results.run(work, task, partition), &weigh, &mut take)
    }

    /// Results are taken outside the tasks, whose retries could not bring back what a failure has used up.
    fn drain_as_they_come(
        &self,
        spec: &StageSpec,
        work: Work<'_, ()>,
        weigh: &(dyn Fn(usize) -> usize + Sync),
        take: &mut (dyn FnMut(usize) -> Result<()> + Send),
    ) -> Result<()> {
        let backlog = Backlog { take, next: 0, weights: vec![None; spec.partitions], bytes: 0 };
        let (backlog, shrunk) = (parking_lot::Mutex::new(backlog), Condvar::new());
        let settle = |partition, outcome: Result<()>| {
            outcome?;
            let mut backlog = backlog.lock();
            catch(|| backlog.add(partition, weigh))?;
            shrunk.notify_all();
            // Partitions start in order, so the one that holds up the others is running.
            while backlog.bytes > self.shares().backlog {
                self.poll()?;
                shrunk.wait_for(&mut backlog, POLL_INTERVAL);
            }
            Ok(())
        };
        self.settled_stage(spec, 0..spec.partitions, work, &settle)
    }

    /// Every process needs every result, so they wait in the store, where they can spill.
    fn drain_through_store(
        &self,
        spec: StageSpec,
        work: Work<'_, Vec<u8>>,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let stored = self.stage(spec, &|task, partition| {
            let (encoded, mut writer) = (work(task, partition)?, Writer::new(&task.scratch, 1));
            writer.push_as_run(0, &encoded)?;
            writer.finish()
        })?;
        let (stored, mut window) = (StageOutput::everywhere(self, stored, 1)?, Window::default());
        let mut buckets = (0..stored.writers.len()).flat_map(|partition| stored.buckets(partition));
        buckets.try_for_each(|bucket| bucket.read(&mut window, take))
    }
}

/// The results that wait for that of an earlier partition.
struct Backlog<'t> {
    take: &'t mut (dyn FnMut(usize) -> Result<()> + Send),
    /// The first partition that has not been taken.
    next: usize,
    /// The bytes of each waiting result, and of all.
    weights: Vec<Option<usize>>,
    bytes: usize,
}

impl Backlog<'_> {
    fn add(&mut self, partition: usize, weigh: &dyn Fn(usize) -> usize) -> Result<()> {
        let weight = if partition == self.next { 0 } else { weigh(partition) };
        self.weights[partition] = Some(weight);
        self.bytes += weight;
        while let Some(weight) = self.weights.get_mut(self.next).and_then(Option::take) {
            self.bytes -= weight;
            (self.take)(self.next)?;
            self.next += 1;
        }
        Ok(())
    }
}
