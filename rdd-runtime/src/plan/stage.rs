//! Running the stage that ends in a plan: what it reads is made ready, on the processes that read it.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::{Pin, Plan, grow_stack, slice};
use crate::Result;
use crate::cluster::{Team, Wants};
use crate::error::Site;
use crate::schedule::{Job, Outline, Parts, Task};
use crate::store::codec::hash;

/// Which partitions of its parents a partition reads.
#[derive(Clone, Copy)]
pub(crate) enum Reads {
    /// The one with its own index.
    Same,
    /// An even slice of the parent's.
    Slice,
    /// One of them all, laid end to end, or the same of each if there are only as many.
    InTurn,
    /// One that some of its neighbours read too.
    Shared,
}

/// Who computes a stage's partitions on a cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Computed {
    ByOwner,
    Everywhere,
}

/// What a source has that must be the same on every process, and what to say if it is not.
pub(super) struct Content<'a> {
    pub hash: Box<dyn Fn() -> Result<u64> + Send + Sync + 'a>,
    pub differs: &'static str,
}

impl Plan<'_> {
    /// Runs `work` for each partition, after all that it needs.
    pub(crate) fn stage<R: Send>(
        &self,
        job: &Job,
        site: Site,
        work: &(dyn Fn(&Task, usize) -> Result<R> + Sync),
    ) -> Result<Parts<R>> {
        job.stage(self.ready(job, site, Computed::ByOwner)?, work)
    }

    /// Does all that must come before the stage that ends in the operator at `site`.
    pub(crate) fn ready(&self, job: &Job, site: Site, computed: Computed) -> Result<Outline> {
        let mut outline = Outline::new(site, self.prepare(job)?.partitions);
        if job.cx.0.observer.is_tracing() {
            self.each_in_stage(&mut HashSet::new(), &mut |plan| {
                outline.steps.push(plan.label());
                outline
                    .inputs
                    .extend(plan.barrier.iter().filter_map(|barrier| barrier.opened()).flat_map(|opened| opened.0));
            });
        }
        if let Some(team) = job.team() {
            self.check_same_everywhere(team, site).map_err(|error| error.at(site))?;
        }
        self.pin_stage(job, &mut HashSet::new())?;
        if let Some(team) = job.team() {
            let size = team.cluster.size;
            let wanted = |rank| {
                (0..outline.partitions).filter(move |&p| computed == Computed::Everywhere || team.owner(p) == rank)
            };
            self.fetch(job, team, &(0..size).map(|rank| wanted(rank).collect()).collect(), &mut HashSet::new())?;
        }
        Ok(outline)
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

    /// Stands for the operators of this plan alone, and for how its rows are divided.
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
            hashes.push((content.hash)()?);
        }
        let another_plan = "it has another plan; get what may differ between processes from `cx.once`";
        team.check_same(hashes, |index| index.checked_sub(1).map_or(another_plan, |index| contents[index].differs))
    }

    /// Brings what the wanted partitions read to the processes that want them.
    fn fetch(&self, job: &Job, team: &Team, wants: &Wants, seen: &mut HashSet<(usize, Wants)>) -> Result<()> {
        if !seen.insert((self.address(), wants.clone())) {
            return Ok(());
        }
        if let Some(Pin::Cache(store)) = &*self.pin {
            let generation = self.kept.cache.pinned(job.id);
            if !generation.is_whole() {
                let mut by_owner = vec![BTreeSet::new(); wants.len()];
                wants.iter().flatten().for_each(|&partition| _ = by_owner[team.owner(partition)].insert(partition));
                grow_stack(|| self.parents[0].fetch(job, team, &by_owner, seen))?;
            }
            return generation.fetch(job, team, self.site(), wants, &**store);
        }
        let spreads = self.barrier.iter().filter_map(|barrier| barrier.opened()).flat_map(|opened| opened.1);
        spreads.into_iter().try_for_each(|spread| spread.fetch(team, wants).map_err(|error| error.at(self.site())))?;

        let (own, mut before) = (self.layout()?.partitions, 0);
        for parent in self.parents.iter() {
            let theirs = parent.layout()?.partitions;
            let read = |&partition: &usize| -> Range<usize> {
                let one = |index: usize| index..(index + 1).min(theirs);
                match self.reads {
                    Reads::Slice => {
                        let Range { start, end } = slice(theirs as u64, partition, own);
                        start as usize..end as usize
                    }
                    Reads::InTurn if own != theirs => partition.checked_sub(before).map_or(0..0, one),
                    Reads::Shared => one(partition / (own / theirs)),
                    Reads::Same | Reads::InTurn => one(partition),
                }
            };
            let wants = wants.iter().map(|partitions| partitions.iter().flat_map(read).collect()).collect();
            grow_stack(|| parent.fetch(job, team, &wants, seen))?;
            before += theirs;
        }
        Ok(())
    }
}
