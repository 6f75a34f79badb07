//! One action from start to end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError, Weak};
use std::time::Duration;

use super::Task;
use super::slots::Slot;
use super::stage::Stage;
use crate::error::{Site, catch, is_catching};
use crate::store::lock;
use crate::{Error, RddContext, Result};

pub(crate) struct Job {
    pub cx: RddContext,
    /// Set when the job has failed, was cancelled, or has all the rows that it wants.
    pub(super) stopped: Arc<AtomicBool>,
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
        let job = Self { cx: cx.clone(), stopped: cx.0.canceller.register() };
        let outcome = catch(|| action(&job));
        cx.0.store.trim();
        outcome.map_err(|error| error.at(site))
    }

    pub fn poll(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Runs a task for each of `partitions`, and returns their results in order.
    pub fn stage<R: Send>(
        &self,
        site: Site,
        partitions: usize,
        work: &(dyn Fn(&Task, usize) -> Result<R> + Sync),
    ) -> Result<Vec<R>> {
        let results: Vec<Mutex<Option<R>>> = (0..partitions).map(|_| Mutex::new(None)).collect();
        let keep = |task: &Task, partition| work(task, partition).map(|r| *lock(&results[partition]) = Some(r));
        self.settled_stage(site, 0..partitions, &keep, &|_, outcome| outcome)?;
        Ok(results.iter().map(|result| lock(result).take().expect("every task has succeeded")).collect())
    }

    /// Like [`Job::stage`], but `settle` gets each task's last outcome, and only an error of its
    /// own stops the job.
    pub fn settled_stage(
        &self,
        site: Site,
        partitions: std::ops::Range<usize>,
        work: &(dyn Fn(&Task, usize) -> Result<()> + Sync),
        settle: &(dyn Fn(usize, Result<()>) -> Result<()> + Sync),
    ) -> Result<()> {
        Stage::new(self, site, partitions, work, settle).run()
    }

    /// Runs a stage of one task on this thread, for work that cannot move to another or be retried.
    /// It takes no slot.
    pub fn task_here<R>(&self, site: Site, work: impl FnOnce(&Task) -> Result<R>) -> Result<R> {
        Stage::new(self, site, 0..0, &|_, _| Ok(()), &|_, outcome| outcome).run_here(work)
    }

    /// Waits for a share of the budget.
    pub fn slot(&self) -> Result<Slot<'_>> {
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

/// Stops a context's actions from any thread. See [`RddContext::canceller`].
#[derive(Clone, Debug)]
pub struct Canceller {
    running: Arc<Mutex<Vec<Weak<AtomicBool>>>>,
}

impl Canceller {
    pub(crate) fn new() -> Self {
        Self { running: Arc::default() }
    }

    /// Makes the actions that are running now return an error, as soon as their closures have
    /// returned. Later actions run as usual.
    pub fn cancel(&self) {
        lock(&self.running).iter().filter_map(Weak::upgrade).for_each(|stopped| stopped.store(true, Relaxed));
    }

    fn register(&self) -> Arc<AtomicBool> {
        let stopped = Arc::default();
        let mut running = lock(&self.running);
        running.retain(|job| job.strong_count() > 0);
        running.push(Arc::downgrade(&stopped));
        stopped
    }
}
