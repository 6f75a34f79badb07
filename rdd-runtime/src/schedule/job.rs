//! One action from start to end.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tracing::subscriber::NoSubscriber;

use super::stage::{Stage, StageSpec};
use super::{ActionId, Runtime, Task, Team};
use crate::base::{Error, Result, Site, catch, is_catching, lock};
use crate::store::{Anchor, Scratch, Shares};

/// A result for each partition of a stage. It is `None` where another process owns the partition.
pub(crate) type PerPartition<R> = Vec<Option<R>>;

pub(crate) struct Job {
    pub runtime: Arc<Runtime>,
    pub id: ActionId,
    /// Set when the job has failed, was cancelled, or has all the rows that it wants.
    pub(super) stopped: Arc<AtomicBool>,
    pub(super) started: Instant,
    /// The stages that have run, until a barrier takes them as its own.
    pub(super) stages: Mutex<Vec<u64>>,
    at_end: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    /// `None` for a process that runs alone.
    pub(super) team: Option<Team>,
}

impl Job {
    /// Runs the action at `site` on the pool. Any failure or panic in `action` comes back as one error.
    pub fn run<R: Send>(
        runtime: &Arc<Runtime>,
        site: Site,
        action: impl FnOnce(&Self) -> Result<R> + Send,
    ) -> Result<R> {
        Self::run_here(runtime, site, |job| job.on_pool(|| action(job)))
    }

    /// Like [`run`](Self::run), on the calling thread, for an action whose closure cannot leave it. Its stages must be
    /// run [`on_pool`](Self::on_pool).
    pub fn run_here<R>(runtime: &Arc<Runtime>, site: Site, action: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let (mut action, mut value) = (Some(action), None);
        Self::run_once(runtime, site, &mut |job| {
            action.take().expect("called once")(job).map(|made| value = Some(made))
        })?;
        Ok(value.expect("the action has succeeded"))
    }

    /// The part of a job that is not generic, and so is compiled once.
    fn run_once(runtime: &Arc<Runtime>, site: Site, action: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        if is_catching() {
            let message = "an action cannot run inside another action's closure; run it first, or use a join";
            return Err(Error::usage(message).at(site));
        }
        let _span = tracing::info_span!("job", action = site.operator, file = site.file, line = site.line).entered();
        let (stopped, started) = (runtime.canceller.register(), Instant::now());
        let mut run = |team| {
            let job = Self {
                runtime: runtime.clone(),
                id: ActionId(NEXT_ID.fetch_add(1, Relaxed)),
                stopped: stopped.clone(),
                started,
                stages: Mutex::default(),
                at_end: Mutex::default(),
                team,
            };
            catch(|| action(&job)).map_err(|error| error.at(site))
        };
        let outcome = match runtime.member {
            Some(member) => Team::run(member, runtime, site, stopped.clone(), |team| run(Some(team))),
            None => run(None),
        };
        runtime.store.trim();
        runtime.observer.job_ended(site, started, outcome.as_ref().err());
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
        self.runtime.pool.run(&mut || {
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
        spec: &StageSpec,
        partitions: impl IntoIterator<Item = usize>,
        work: &(dyn Fn(&Task, usize) -> Result<()> + Sync),
        settle: &(dyn Fn(usize, Result<()>) -> Result<()> + Sync),
    ) -> Result<()> {
        let own = partitions.into_iter().filter(|&partition| self.owns(partition));
        Stage::new(self, spec, own.collect()).run(work, settle)
    }

    /// Runs a stage of one task on this thread, for work that cannot move to another or be retried.
    /// The task takes no slot.
    pub fn task_here<R>(&self, spec: &StageSpec, work: impl FnOnce(&Task) -> Result<R>) -> Result<R> {
        let (mut work, mut value) = (Some(work), None);
        Stage::new(self, spec, vec![0])
            .run_here(&mut |task| work.take().expect("called once")(task).map(|v| value = Some(v)))?;
        Ok(value.expect("the task has succeeded"))
    }

    /// A task outside any stage, for the job's own use of the store.
    pub fn bookkeeping_task(&self, site: Site) -> Task {
        Task::new(self, Scratch::new(&self.runtime.store), site)
    }

    /// How this process's memory budget is divided.
    pub fn shares(&self) -> &Shares {
        &self.runtime.store.shares
    }

    /// A mark for [`take_stages_since`](Self::take_stages_since).
    pub fn mark(&self) -> usize {
        lock(&self.stages).len()
    }

    /// Takes the ids of the stages that have ended since `mark`, for a report to draw its arrows from.
    pub fn take_stages_since(&self, mark: usize) -> Vec<u64> {
        lock(&self.stages).split_off(mark)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let clean_ups = std::mem::take(&mut *lock(&self.at_end));
        for clean_up in clean_ups {
            clean_up();
        }
    }
}
