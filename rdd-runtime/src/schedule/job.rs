//! One action from start to end.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use super::Task;
use super::slots::Slot;
use super::stage::{Outline, Stage};
use crate::cluster::{self, Team};
use crate::error::{Site, catch, is_catching};
use crate::store::lock;
use crate::{Data, Error, RddContext, Result};

/// A result for each partition of a stage, apart from those that other processes have.
pub(crate) type Parts<R> = Vec<Option<R>>;

/// The same, while tasks are filling them in.
type Results<R> = [Mutex<Option<R>>];

pub(crate) struct Job {
    pub cx: RddContext,
    /// Set when the job has failed, was cancelled, or has all the rows that it wants.
    pub(super) stopped: Arc<AtomicBool>,
    pub(super) started: Instant,
    /// The stages that have run, until a barrier takes them as its own.
    pub(super) stages: Mutex<Vec<u64>>,
    team: Option<Team>,
}

impl Job {
    /// Runs the action at `site`. Any failure or panic in `action` comes back as one error.
    pub fn run<R>(cx: &RddContext, site: Site, action: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let (mut action, mut value) = (Some(action), None);
        Self::run_once(cx, site, &mut |job| action.take().expect("called once")(job).map(|made| value = Some(made)))?;
        Ok(value.expect("the action has succeeded"))
    }

    fn run_once(cx: &RddContext, site: Site, action: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        if is_catching() {
            // Its tasks would wait for slots that the outer action's tasks hold.
            let message = "an action cannot run inside another action's closure; run it first, or use a join";
            return Err(Error::usage(message).at(site));
        }
        let _span = tracing::info_span!("job", action = site.operator, file = site.file, line = site.line).entered();
        let (stopped, started) = (cx.0.canceller.register(), Instant::now());
        let mut run = |team| {
            let job = Self { cx: cx.clone(), stopped: stopped.clone(), started, stages: Mutex::default(), team };
            catch(|| action(&job)).map_err(|error| error.at(site))
        };
        let outcome = match cx.0.cluster {
            Some(cluster) => Team::run(cluster, cx, site, stopped.clone(), |team| run(Some(team))),
            None => run(None),
        };
        cx.0.store.trim();
        cx.0.observer.job_ended(site, started, outcome.as_ref().err());
        outcome
    }

    pub fn poll(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Runs a task for each partition that is this process's.
    pub fn stage<R: Send>(
        &self,
        outline: Outline,
        work: &(dyn Fn(&Task, usize) -> Result<R> + Sync),
    ) -> Result<Parts<R>> {
        self.watched_stage(outline, work, &|_| ())
    }

    /// Runs a stage, and gives its results to `take` in order. On one machine that starts as soon as the
    /// first are there, so that large ones do not pile up.
    pub fn drained_stage<R: Data>(
        &self,
        outline: Outline,
        work: &(dyn Fn(&Task, usize) -> Result<R> + Sync),
        take: &mut (dyn FnMut(R) + Send),
    ) -> Result<()> {
        if cluster::ENABLED && self.team.is_some() {
            return self.gather(self.stage(outline, work)?).map(|results| results.into_iter().for_each(take));
        }
        let taker = Mutex::new((take, 0));
        let drain = |results: &Results<R>| {
            let (take, taken) = &mut *lock(&taker);
            while let Some(result) = results.get(*taken).and_then(|result| lock(result).take()) {
                take(result);
                *taken += 1;
            }
        };
        self.watched_stage(outline, work, &drain).map(drop)
    }

    /// Shows the results so far to `watch` after each task, and returns those that it has left. That is
    /// outside the task, whose retry could not bring back what a failed `watch` has taken.
    fn watched_stage<R: Send>(
        &self,
        outline: Outline,
        work: &(dyn Fn(&Task, usize) -> Result<R> + Sync),
        watch: &(dyn Fn(&Results<R>) + Sync),
    ) -> Result<Parts<R>> {
        let results = Vec::from_iter((0..outline.partitions).map(|_| Mutex::new(None)));
        let keep = |task: &Task, partition| work(task, partition).map(|r| *lock(&results[partition]) = Some(r));
        let settle = |_, outcome: Result<()>| catch(|| outcome.map(|()| watch(&results)));
        self.settled_stage(&outline, 0..outline.partitions, &keep, &settle)?;
        Ok(results.iter().map(|result| lock(result).take()).collect())
    }

    /// Like [`Job::stage`], but `settle` gets each task's last outcome, and only an error of its
    /// own stops the job.
    pub fn settled_stage(
        &self,
        outline: &Outline,
        partitions: Range<usize>,
        work: &(dyn Fn(&Task, usize) -> Result<()> + Sync),
        settle: &(dyn Fn(usize, Result<()>) -> Result<()> + Sync),
    ) -> Result<()> {
        let own = partitions.filter(|&partition| self.team().is_none_or(|team| team.owns(partition)));
        Stage::new(self, outline, own.collect()).run(work, settle)
    }

    /// Runs a stage of one task on this thread, for work that cannot move to another or be retried.
    /// It takes no slot.
    pub fn task_here<R>(&self, outline: &Outline, work: impl FnOnce(&Task) -> Result<R>) -> Result<R> {
        let (mut work, mut value) = (Some(work), None);
        Stage::new(self, outline, vec![0])
            .run_here(&mut |task| work.take().expect("called once")(task).map(|v| value = Some(v)))?;
        Ok(value.expect("the task has succeeded"))
    }

    /// The results of all partitions, from whichever processes have them.
    pub fn gather<R: Data>(&self, mut parts: Parts<R>) -> Result<Vec<R>> {
        if cluster::ENABLED
            && let Some(team) = self.team()
        {
            let own =
                Vec::from_iter(parts.iter_mut().enumerate().filter_map(|(index, part)| Some((index, part.take()?))));
            team.gather(own)?.into_iter().flatten().for_each(|(index, part)| parts[index] = Some(part));
        }
        Ok(parts.into_iter().flatten().collect())
    }

    /// What `make` returns on the leader, which is the only process to call it.
    pub fn once<R: Data>(&self, make: impl FnOnce() -> Result<R>) -> Result<R> {
        let made = if self.cx.is_leader() { Some(make()?) } else { None };
        Ok(self.gather(vec![made])?.remove(0))
    }

    /// Must come before anything is kept for later actions. See [`Team::agree`].
    pub fn agree(&self) -> Result<()> {
        self.team().map_or(Ok(()), Team::agree)
    }

    pub fn team(&self) -> Option<&Team> {
        self.team.as_ref()
    }

    pub fn mark(&self) -> usize {
        lock(&self.stages).len()
    }

    pub fn take_stages_since(&self, mark: usize) -> Vec<u64> {
        lock(&self.stages).split_off(mark)
    }

    /// Waits for a share of the budget.
    pub(super) fn slot(&self) -> Result<Slot<'_>> {
        self.cx.0.slots.take(self)
    }

    /// Locks a mutex that another action may hold for the length of a stage.
    pub fn wait_for<'m, T>(&self, mutex: &'m Mutex<T>) -> Result<MutexGuard<'m, T>> {
        loop {
            match mutex.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
            self.poll()?;
        }
    }
}
