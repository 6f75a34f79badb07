//! Running the stage that ends in a plan: what it reads is made ready, on the processes that read it.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use super::barrier::Opened;
use super::{Pin, Plan};
use crate::base::{Result, Site, grow_stack};
use crate::codec::hash;
use crate::schedule::{Job, PartitionsByRank, PerPartition, StageSpec, Task, Team, Writing};

/// Who computes a stage's partitions on a cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Computed {
    /// Each partition by the process that owns it.
    ByOwner,
    /// All partitions by every process.
    Everywhere,
}

type HashRows<'a> = Box<dyn Fn() -> Result<u64> + Send + Sync + 'a>;

/// A hash of a source's rows, which must be the same on every process.
pub(super) struct Content<'a> {
    compute: HashRows<'a>,
    known: OnceLock<u64>,
    /// What to say of a process whose hash is another.
    differs: &'static str,
}

impl<'a> Content<'a> {
    pub fn new(compute: HashRows<'a>, differs: &'static str) -> Self {
        Self { compute, known: OnceLock::new(), differs }
    }

    pub fn hash(&self) -> Result<u64> {
        match self.known.get() {
            Some(&hash) => Ok(hash),
            None => (self.compute)().inspect(|&hash| _ = self.known.set(hash)),
        }
    }
}

impl Plan<'_> {
    /// Runs `work` for each partition, after all that it needs.
    pub(crate) fn stage<R: Send>(
        &self,
        job: &Job,
        site: Site,
        work: &(dyn Fn(&Task, usize) -> Result<R> + Sync),
    ) -> Result<PerPartition<R>> {
        job.stage(self.ready(job, site, Computed::ByOwner)?, work)
    }

    /// Like [`stage`](Self::stage), for a stage that writes a shuffle.
    pub(crate) fn writing_stage<W, R: Send>(
        &self,
        job: &Job,
        site: Site,
        writing: Writing<'_, W, R>,
    ) -> Result<PerPartition<R>> {
        job.writing_stage(self.ready(job, site, Computed::ByOwner)?, writing)
    }

    /// Does all that must come before the stage that ends in the operator at `site`.
    pub(crate) fn ready(&self, job: &Job, site: Site, computed: Computed) -> Result<StageSpec> {
        let mut spec = StageSpec::new(site, self.prepare(job)?.partitions);
        if job.runtime.observer.is_tracing() {
            self.each_in_stage(&mut HashSet::new(), &mut |plan| {
                spec.passed_over.extend(plan.passed_over.clone().map(|passed_over| (spec.steps.len(), passed_over)));
                spec.steps.push(plan.label());
                if let Some(opened) = plan.opened_barrier() {
                    spec.inputs.extend(opened.stages);
                }
            });
        }
        if let Some(team) = job.team() {
            self.check_same_everywhere(team, site).map_err(|error| error.at(site))?;
        }
        self.pin_stage(job, &mut HashSet::new())?;
        if let Some(team) = job.team() {
            let computed_by = |rank| {
                let is_computed =
                    |&partition: &usize| computed == Computed::Everywhere || team.owner(partition) == rank;
                (0..spec.partitions).filter(is_computed).collect()
            };
            self.fetch(job, team, &(0..team.cluster.size).map(computed_by).collect(), &mut HashSet::new())?;
        }
        Ok(spec)
    }

    pub(super) fn opened_barrier(&self) -> Option<Opened<'_>> {
        self.barrier.as_ref()?.opened()
    }

    /// Visits the plans that stream into this one, and then this one.
    pub(super) fn each_in_stage<'p>(&'p self, seen: &mut HashSet<usize>, visit: &mut dyn FnMut(&'p Self)) {
        if seen.insert(self.address()) {
            self.parents.iter().for_each(|parent| grow_stack(|| parent.each_in_stage(seen, visit)));
            visit(self);
        }
    }

    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// A hash of the operators of this plan alone, and of how its rows are divided.
    pub(super) fn outline(&self) -> Result<u64> {
        Ok(hash((&self.sites, self.layout()?.partitions, self.shuffled_by.get())))
    }

    fn check_same_everywhere(&self, team: &Team, site: Site) -> Result<()> {
        let (mut outlines, mut contents) = (Vec::new(), Vec::new());
        self.each_in_stage(&mut HashSet::new(), &mut |plan| {
            outlines.push(plan.outline().ok());
            contents.extend(&plan.content);
            team.share(&plan.ledger);
        });
        let mut hashes = vec![hash((site, outlines))];
        for content in &contents {
            hashes.push(content.hash()?);
        }
        let another_plan = "it has another plan; get what may differ between processes from `cx.once`";
        team.check_same(hashes, |index| index.checked_sub(1).map_or(another_plan, |index| contents[index].differs))
    }

    /// `wants` has the partitions of this plan that each process will compute. Brings each process the stored
    /// blocks that those partitions read.
    fn fetch(
        &self,
        job: &Job,
        team: &Team,
        wants: &PartitionsByRank,
        seen: &mut HashSet<(usize, PartitionsByRank)>,
    ) -> Result<()> {
        if !seen.insert((self.address(), wants.clone())) {
            return Ok(());
        }
        if let Some(Pin::Cache(store)) = &*self.pin {
            let generation = self.reusable.cache.pinned(job.id);
            if !generation.is_whole() {
                let mut by_owner = vec![BTreeSet::new(); wants.len()];
                for &partition in wants.iter().flatten() {
                    by_owner[team.owner(partition)].insert(partition);
                }
                grow_stack(|| self.parents[0].fetch(job, team, &by_owner, seen))?;
            }
            return generation.fetch(job, team, self.site(), wants, &**store);
        }
        for output in self.opened_barrier().into_iter().flat_map(|opened| opened.outputs) {
            output.fetch(team, wants).map_err(|error| error.at(self.site()))?;
        }

        let mut wants_of_parents = vec![vec![BTreeSet::new(); wants.len()]; self.parents.len()];
        for (rank, partitions) in wants.iter().enumerate() {
            for &partition in partitions {
                for read in self.parents_of(partition)? {
                    wants_of_parents[read.parent][rank].insert(read.partition);
                }
            }
        }
        for (parent, wants) in self.parents.iter().zip(&wants_of_parents) {
            grow_stack(|| parent.fetch(job, team, wants, seen))?;
        }
        Ok(())
    }
}
