//! Which version of its inputs an action sees.
//!
//! Files change, so each action lists a source's files anew, once, and *pins* that listing: its tasks
//! read those files as they were, or fail. What has been learnt from an earlier listing is used again
//! only if the listing is the same.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::cache::{Generation, StorePartition};
use super::{Plan, grow_stack};
use crate::Result;
use crate::schedule::{ActionId, Job, PerAction};
use crate::store::codec::hash;
use crate::store::lock;

/// What a plan must settle for each action, before its partitions can be computed.
pub(crate) enum Pin<'a> {
    /// Lists a source's files, and returns their version.
    Files(Box<dyn Fn(&Job) -> Result<u64> + Send + Sync + 'a>),
    /// Makes a [`Summary`] of the parent, given the parent's version.
    Summary(Box<dyn Fn(&Job, u64) -> Result<()> + Send + Sync + 'a>),
    /// May refuse the parent's version.
    Check(Box<dyn Fn(u64) -> Result<()> + Send + Sync + 'a>),
    /// Picks the generation of the plan's cache.
    Cache(Arc<StorePartition<'a>>),
}

/// What each partition must know of the others, such as the index of its first row. It takes a pass over
/// the input, so later actions use it again, unless the input's files have changed.
pub(crate) struct Summary<S> {
    latest: Mutex<Option<(u64, Arc<S>)>>,
    pinned: PerAction<Arc<S>>,
}

impl<S: Send + Sync + 'static> Summary<S> {
    /// A summary that `make` computes, and the pin for the plan that reads it.
    pub fn new<'a>(make: impl Fn(&Job) -> Result<S> + Send + Sync + 'a) -> (Arc<Self>, Pin<'a>) {
        let summary = Arc::new(Self { latest: Mutex::default(), pinned: PerAction::default() });
        let pinned = summary.clone();
        (summary, Pin::Summary(Box::new(move |job, version| pinned.pin(job, version, &make))))
    }

    pub fn pinned(&self, action: ActionId) -> Arc<S> {
        self.pinned.get(action).expect("a stage pins its summaries before it runs")
    }

    fn pin(&self, job: &Job, version: u64, make: &dyn Fn(&Job) -> Result<S>) -> Result<()> {
        if self.pinned.get(job.id).is_some() {
            return Ok(());
        }
        let latest = lock(&self.latest).clone();
        let summary = match latest {
            Some((known, summary)) if known == version => summary,
            _ => {
                let summary = Arc::new(make(job)?);
                job.agree()?;
                lock(&self.latest).insert((version, summary)).1.clone()
            }
        };
        self.pinned.set(job, summary);
        Ok(())
    }
}

/// The versions of the plans that one walk has visited, by address.
type Versions = HashMap<usize, u64>;

impl Plan<'_> {
    /// Pins all that streams into this plan. Nothing above a whole cache is needed, so its files may be gone.
    pub(super) fn pin_stage(&self, job: &Job, seen: &mut HashSet<usize>) -> Result<()> {
        if !self.has_pins || !seen.insert(self.address()) {
            return Ok(());
        }
        if matches!(*self.pin, Some(Pin::Cache(_))) && self.generation(job, &mut Versions::new())?.is_whole() {
            return Ok(());
        }
        self.parents.iter().try_for_each(|parent| grow_stack(|| parent.pin_stage(job, seen)))?;
        let pinned = match &*self.pin {
            Some(Pin::Files(list)) => list(job).map(drop),
            Some(Pin::Summary(make)) => self.parents[0].version(job).and_then(|version| make(job, version)),
            Some(Pin::Check(check)) => self.parents[0].version(job).and_then(check),
            Some(Pin::Cache(_)) | None => Ok(()),
        };
        pinned.map_err(|error| error.at(self.site()))
    }

    /// A number that changes whenever the files under this plan do.
    ///
    /// If the job keeps a history, the number must tell this plan from any other of any run. So then it
    /// also stands for the operators, the rows in memory, and all that lies behind barriers.
    pub(crate) fn version(&self, job: &Job) -> Result<u64> {
        self.version_among(job, &mut Versions::new())
    }

    /// Notes the version of what is behind the barrier, which lets go of its inputs when it opens.
    pub(super) fn note_barrier_version(&self, job: &Job) -> Result<()> {
        if job.history().is_some() {
            *lock(&self.barrier_version) = self.version_behind_barrier(job, &mut Versions::new())?;
        }
        Ok(())
    }

    fn version_among(&self, job: &Job, known: &mut Versions) -> Result<u64> {
        if !self.has_pins && job.history().is_none() {
            return Ok(0);
        }
        if let Some(&version) = known.get(&self.address()) {
            return Ok(version);
        }
        let mut version = match &*self.pin {
            Some(Pin::Files(list)) => list(job).map_err(|error| error.at(self.site()))?,
            Some(Pin::Cache(_)) => self.generation(job, known)?.version,
            Some(Pin::Summary(_) | Pin::Check(_)) | None => versions_of(&self.parents, job, known)?,
        };
        if job.history().is_some() {
            // A source behind a barrier knows its rows only once it has read them.
            let content = self.content.as_ref().map(|content| self.prepare(job).and_then(|_| (content.hash)()));
            version = hash((version, self.outline()?, content.transpose()?, self.version_behind_barrier(job, known)?));
        }
        known.insert(self.address(), version);
        Ok(version)
    }

    fn version_behind_barrier(&self, job: &Job, known: &mut Versions) -> Result<u64> {
        let mut version = Ok(*lock(&self.barrier_version));
        if let Some(barrier) = self.barrier.as_ref().filter(|barrier| barrier.opened().is_none()) {
            barrier.with_inputs(&mut |inputs| version = versions_of(inputs, job, known));
        }
        version
    }

    fn generation(&self, job: &Job, known: &mut Versions) -> Result<Arc<Generation>> {
        self.kept.cache.pin(job, self.layout()?.partitions, &mut || versions_of(&self.parents, job, known))
    }
}

fn versions_of(plans: &[Arc<Plan<'_>>], job: &Job, known: &mut Versions) -> Result<u64> {
    plans.iter().try_fold(0, |all, plan| Ok(hash((all, grow_stack(|| plan.version_among(job, known))?))))
}
