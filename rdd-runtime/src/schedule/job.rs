//! One action from start to end.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::Serialize;
use tracing::subscriber::NoSubscriber;

use super::handover::Witness;
use super::stage::{Outline, Stage};
use super::{ActionId, Task};
use crate::cluster::{self, History, RowsHash, Team};
use crate::error::{Site, catch, is_catching};
use crate::store::{Anchor, Scratch, lock};
use crate::{Data, Error, RddContext, Result};

/// A result for each partition of a stage, apart from those that other processes have.
pub(crate) type Parts<R> = Vec<Option<R>>;

pub(crate) struct Job {
    pub cx: RddContext,
    pub id: ActionId,
    /// Set when the job has failed, was cancelled, or has all the rows that it wants.
    pub(super) stopped: Arc<AtomicBool>,
    pub(super) started: Instant,
    /// The stages that have run, until a barrier takes them as its own.
    pub(super) stages: Mutex<Vec<u64>>,
    at_end: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    team: Option<Team>,
}

impl Job {
    /// Runs the action at `site` on the pool. Any failure or panic in `action` comes back as one error.
    pub fn run<R: Send>(cx: &RddContext, site: Site, action: impl FnOnce(&Self) -> Result<R> + Send) -> Result<R> {
        Self::run_here(cx, site, |job| job.on_pool(|| action(job)))
    }

    /// The same on the calling thread, for an action whose closure cannot leave it. Its stages must be
    /// run [`on_pool`](Self::on_pool).
    pub fn run_here<R>(cx: &RddContext, site: Site, action: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let (mut action, mut value) = (Some(action), None);
        Self::run_once(cx, site, &mut |job| action.take().expect("called once")(job).map(|made| value = Some(made)))?;
        Ok(value.expect("the action has succeeded"))
    }

    fn run_once(cx: &RddContext, site: Site, action: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        if is_catching() {
            let message = "an action cannot run inside another action's closure; run it first, or use a join";
            return Err(Error::usage(message).at(site));
        }
        let _span = tracing::info_span!("job", action = site.operator, file = site.file, line = site.line).entered();
        let (stopped, started) = (cx.0.canceller.register(), Instant::now());
        let mut run = |team| {
            let (id, stopped) = (ActionId(NEXT_ID.fetch_add(1, Relaxed)), stopped.clone());
            let job =
                Self { cx: cx.clone(), id, stopped, started, stages: Mutex::default(), at_end: Mutex::default(), team };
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

    /// Runs `work` on a thread of the pool, so that closures never see what the caller's thread is in the
    /// middle of, such as an async runtime.
    pub fn on_pool<R: Send>(&self, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        let (mut work, mut value) = (Some(work), None);
        self.on_pool_once(&mut || work.take().expect("called once")().map(|made| value = Some(made)))?;
        Ok(value.expect("the work has succeeded"))
    }

    fn on_pool_once(&self, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        let (span, subscriber) = (tracing::Span::current(), tracing::dispatcher::get_default(Clone::clone));
        let mut outcome = Ok(());
        self.cx.0.pool.run(&mut || {
            // To set a subscriber that is none would hide a global one that comes meanwhile.
            let _subscriber = (!subscriber.is::<NoSubscriber>()).then(|| tracing::dispatcher::set_default(&subscriber));
            outcome = span.in_scope(|| catch(&mut *work));
            // The thread lives on, so it must not keep alive what was encoded outside any task.
            Anchor::take_from_task();
        })?;
        outcome
    }

    pub fn poll(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub(super) fn at_end(&self, clean_up: Box<dyn FnOnce() + Send>) {
        lock(&self.at_end).push(clean_up);
    }

    /// Runs a task for each of `partitions` that is this process's. `settle` gets each task's last outcome,
    /// and only an error of its own stops the job.
    pub fn settled_stage(
        &self,
        outline: &Outline,
        partitions: impl IntoIterator<Item = usize>,
        work: &(dyn Fn(&Task, usize) -> Result<()> + Sync),
        settle: &(dyn Fn(usize, Result<()>) -> Result<()> + Sync),
    ) -> Result<()> {
        let own = partitions.into_iter().filter(|&partition| self.owns(partition));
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

    /// A task outside any stage, for the job's own use of the store.
    pub fn bookkeeping_task(&self, site: Site) -> Task {
        Task::new(self, Scratch::new(&self.cx.0.store), site)
    }

    /// Whether this is the process that runs the task of `partition`.
    pub fn owns(&self, partition: usize) -> bool {
        self.team().is_none_or(|team| team.owns(partition))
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

    /// The value that each process has, by rank.
    pub fn gather_from_each<R: Data>(&self, own: R) -> Result<Vec<R>> {
        match self.team() {
            Some(team) => team.gather(own),
            None => Ok(vec![own]),
        }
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

    /// What the program has done so far, if a restart could use its checkpoints.
    pub fn history(&self) -> Option<&'static History> {
        self.team()?.cluster.history.as_ref()
    }

    /// Notes a part of what this action gives to the program.
    pub fn record<R: Serialize>(&self, result: &R) -> Result<()> {
        self.recorder().map_or(Ok(()), |mut record| record(result))
    }

    /// A function that does what [`record`](Self::record) does, unless there is no need.
    pub fn recorder<R: Serialize>(&self) -> Option<Witness<R>> {
        if !cluster::ENABLED {
            return None;
        }
        // The leader decides for all which checkpoints are read.
        let (history, mut rows) = (self.history().filter(|_| self.cx.is_leader())?, RowsHash::default());
        Some(Box::new(move |result| rows.add(result).map(|()| history.add_result(rows.finish()))))
    }

    pub fn mark(&self) -> usize {
        lock(&self.stages).len()
    }

    pub fn take_stages_since(&self, mark: usize) -> Vec<u64> {
        lock(&self.stages).split_off(mark)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        std::mem::take(&mut *lock(&self.at_end)).into_iter().for_each(|clean_up| clean_up());
    }
}
