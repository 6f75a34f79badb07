//! Bringing the results of a stage's tasks together, in the order of their partitions.

use std::sync::Mutex;

use parking_lot::Condvar;

use super::{Job, Outline, POLL_INTERVAL, Parts, Task};
use crate::cluster::{self, Spread};
use crate::error::catch;
use crate::store::codec::{Decoder, check_value, encode, heap_bytes};
use crate::store::{Window, Writer, lock};
use crate::{Data, Result};

/// What becomes of the tasks' results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Results {
    /// The action returns them all, so they are outside the budget.
    Returned,
    /// They are merged, so they must not pile up while an earlier partition is slow.
    Merged,
}

type Work<'w, R> = &'w (dyn Fn(&Task, usize) -> Result<R> + Sync);

impl Job {
    /// Runs a task for each partition that is this process's.
    pub fn stage<R: Send>(&self, outline: Outline, work: Work<'_, R>) -> Result<Parts<R>> {
        let results = Vec::from_iter((0..outline.partitions).map(|_| Mutex::new(None)));
        let keep = |task: &Task, partition| work(task, partition).map(|r| *lock(&results[partition]) = Some(r));
        self.settled_stage(&outline, 0..outline.partitions, &keep, &|_, outcome| outcome)?;
        Ok(results.iter().map(|result| lock(result).take()).collect())
    }

    /// Runs a stage, and gives the results of all its partitions to `take`, in order.
    pub fn drained_stage<R: Data>(
        &self,
        outline: Outline,
        results: Results,
        work: Work<'_, R>,
        take: &mut (dyn FnMut(R) -> Result<()> + Send),
    ) -> Result<()> {
        let may_pile_up = results == Results::Merged && std::mem::needs_drop::<R>();
        if cluster::ENABLED && self.team().is_some() {
            if may_pile_up {
                return self.drain_through_store(outline, work, take);
            }
            return self.gather(self.stage(outline, work)?)?.into_iter().try_for_each(take);
        }

        let results = Vec::from_iter((0..outline.partitions).map(|_| Mutex::new(None)));
        let keep = |task: &Task, partition| work(task, partition).map(|r| *lock(&results[partition]) = Some(r));
        let weigh = |partition: usize| if may_pile_up { heap_bytes(&*lock(&results[partition])) } else { 0 };
        let mut take = |partition: usize| take(lock(&results[partition]).take().expect("the task has succeeded"));
        self.drain_as_they_come(&outline, &keep, &weigh, &mut take)
    }

    /// Results are taken outside the tasks, whose retries could not bring back what a failure has used up.
    fn drain_as_they_come(
        &self,
        outline: &Outline,
        work: Work<'_, ()>,
        weigh: &(dyn Fn(usize) -> usize + Sync),
        take: &mut (dyn FnMut(usize) -> Result<()> + Send),
    ) -> Result<()> {
        let backlog = Backlog { take, next: 0, weights: vec![None; outline.partitions], bytes: 0 };
        let (backlog, shrunk) = (parking_lot::Mutex::new(backlog), Condvar::new());
        let settle = |partition, outcome: Result<()>| {
            outcome?;
            let mut backlog = backlog.lock();
            catch(|| backlog.add(partition, weigh))?;
            shrunk.notify_all();
            // Partitions start in order, so the one that holds up the others is running.
            while backlog.bytes > self.cx.0.store.shares.backlog {
                self.poll()?;
                shrunk.wait_for(&mut backlog, POLL_INTERVAL);
            }
            Ok(())
        };
        self.settled_stage(outline, 0..outline.partitions, work, &settle)
    }

    /// Every process needs every result, so they wait in the store, where they can spill.
    fn drain_through_store<R: Data>(
        &self,
        outline: Outline,
        work: Work<'_, R>,
        take: &mut (dyn FnMut(R) -> Result<()> + Send),
    ) -> Result<()> {
        let stored = self.stage(outline, &|task, partition| {
            let (result, mut writer) = (work(task, partition)?, Writer::new(&task.scratch, 1));
            writer.push(0, |bytes| encode(&result, bytes).and_then(|()| check_value::<R>(bytes)))?;
            writer.finish()
        })?;
        let (stored, mut window) = (Spread::everywhere(self, stored)?, Window::default());
        let mut buckets = (0..stored.writers.len()).flat_map(|partition| stored.buckets(partition));
        buckets.try_for_each(|bucket| bucket.read(&mut window, &mut |result| take(Decoder::new(result).read()?)))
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
