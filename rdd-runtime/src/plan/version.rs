//! Which version of its inputs an action sees.
//!
//! Files change, so each action lists a source's files anew, once, and *pins* that listing: its tasks
//! read those files as they were, or fail. What has been learnt from an earlier listing is used again
//! only if the listing is the same.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Plan;
use serde::{Deserialize, Serialize};

use super::cache::{Generation, StorePartition};
use crate::base::{Error, ErrorKind, Result, grow_stack, lock};
use crate::codec::hash;
use crate::schedule::{ActionId, Job, PerAction};

/// What a plan must settle for each action, before its partitions can be computed.
pub(crate) enum Pin<'a> {
    /// Lists a source's files, and returns their version.
    Files(Box<dyn Fn(&Job) -> Result<FilesVersion> + Send + Sync + 'a>),
    /// Makes a [`Summary`] of the parent, given the parent's version.
    Summary(Box<dyn Fn(&Job, Version) -> Result<()> + Send + Sync + 'a>),
    /// May refuse the version of the parent's inputs.
    Check(Box<dyn Fn(u64) -> Result<()> + Send + Sync + 'a>),
    /// Picks the generation of the plan's cache.
    Cache(Arc<StorePartition<'a>>),
}

/// What tells one computation of a plan's rows from another.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Version {
    /// Changes whenever the files under the plan do.
    ///
    /// If the job keeps a history, this must tell the plan from any other of any run. So then it also stands
    /// for the operators, the rows in memory, and all that lies behind barriers.
    inputs: u64,
    /// Changes whenever a cache under the plan is cleared, since it may get other rows from the same inputs.
    caches: u64,
}

impl Version {
    fn and(self, other: Self) -> Self {
        Self { inputs: hash((self.inputs, other.inputs)), caches: hash((self.caches, other.caches)) }
    }
}

/// What tells one listing of a source's files from another.
#[derive(Clone, Default)]
pub(crate) struct FilesVersion {
    /// A hash of the files' names, sizes and times.
    pub portable: u64,
    /// A hash of their inodes. Hosts may give one shared file different inodes.
    pub inodes: u64,
    /// An input that is a pipe or the like, and so is not the same for any two readers.
    pub stream: Option<PathBuf>,
}

impl FilesVersion {
    /// The version as one number, which is the same on all processes.
    fn for_job(&self, job: &Job) -> Result<u64> {
        let Some(team) = job.team() else { return Ok(hash((self.portable, self.inodes))) };
        if let Some(path) = &self.stream {
            let problem = "on a cluster, inputs must be files that all processes share";
            return Err(Error::new(ErrorKind::Input, format!("cannot read {}: {problem}", path.display())));
        }
        team.check_same(vec![self.portable], |_| {
            "it lists other input files, or other sizes or times; inputs must be on storage that all processes \
             share, and must not change meanwhile"
        })?;
        Ok(self.portable)
    }
}

/// What each partition must know of the others, such as the index of its first row. It takes a pass over
/// the input, so later actions use it again, unless the input's files have changed.
pub(crate) struct Summary<S> {
    latest: Mutex<Option<(Version, Arc<S>)>>,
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

    fn pin(&self, job: &Job, version: Version, make: &dyn Fn(&Job) -> Result<S>) -> Result<()> {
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
type Versions = HashMap<usize, Version>;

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
            Some(Pin::Files(list)) => list(job).and_then(|files| files.for_job(job)).map(drop),
            Some(Pin::Summary(make)) => self.parents[0].version(job).and_then(|version| make(job, version)),
            Some(Pin::Check(check)) => self.parents[0].version(job).and_then(|version| check(version.inputs)),
            Some(Pin::Cache(_)) | None => Ok(()),
        };
        pinned.map_err(|error| error.at(self.site()))
    }

    pub(super) fn version(&self, job: &Job) -> Result<Version> {
        self.version_among(job, &mut Versions::new())
    }

    /// Notes the version of what is behind the barrier, which lets go of its inputs when it opens.
    pub(super) fn note_barrier_version(&self, job: &Job) -> Result<()> {
        if job.history().is_some() {
            *lock(&self.barrier_version) = self.version_behind_barrier(job, &mut Versions::new())?;
        }
        Ok(())
    }

    fn version_among(&self, job: &Job, known: &mut Versions) -> Result<Version> {
        if !self.has_pins && job.history().is_none() {
            return Ok(Version::default());
        }
        if let Some(&version) = known.get(&self.address()) {
            return Ok(version);
        }
        let mut version = match &*self.pin {
            Some(Pin::Files(list)) => {
                let files = list(job).and_then(|files| files.for_job(job));
                Version { inputs: files.map_err(|error| error.at(self.site()))?, caches: 0 }
            }
            Some(Pin::Cache(_)) => {
                let generation = self.generation(job, known)?;
                generation.input_version.and(Version { inputs: 0, caches: generation.number })
            }
            Some(Pin::Summary(_) | Pin::Check(_)) | None => versions_of(&self.parents, job, known)?,
        };
        if job.history().is_some() {
            // A source behind a barrier knows its rows only once it has read them.
            let content = self.content.as_ref().map(|content| self.prepare(job).and_then(|_| content.hash()));
            let own = Version { inputs: hash((self.outline()?, content.transpose()?)), caches: 0 };
            version = version.and(own).and(self.version_behind_barrier(job, known)?);
        }
        known.insert(self.address(), version);
        Ok(version)
    }

    fn version_behind_barrier(&self, job: &Job, known: &mut Versions) -> Result<Version> {
        let mut version = Ok(*lock(&self.barrier_version));
        if let Some(barrier) = self.barrier.as_ref().filter(|barrier| barrier.opened().is_none()) {
            barrier.with_inputs(&mut |inputs| version = versions_of(inputs, job, known));
        }
        version
    }

    fn generation(&self, job: &Job, known: &mut Versions) -> Result<Arc<Generation>> {
        self.reusable.cache.pin(job, self.layout()?.partitions, &mut || versions_of(&self.parents, job, known))
    }
}

fn versions_of(plans: &[Arc<Plan<'_>>], job: &Job, known: &mut Versions) -> Result<Version> {
    let mut all = Version::default();
    for plan in plans {
        all = all.and(grow_stack(|| plan.version_among(job, known))?);
    }
    Ok(all)
}
