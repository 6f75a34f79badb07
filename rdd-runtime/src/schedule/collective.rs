//! Steps that all processes of a job take together, as MPI's collectives are. Every process must call the
//! same ones in the same order. For a process that runs alone, each is trivial.

use super::{Job, PerPartition, Team};
use crate::base::{Data, Result};
use crate::cluster;

impl Job {
    /// The other processes, if there are any.
    #[inline]
    pub fn team(&self) -> Option<&Team> {
        self.team.as_ref()
    }

    /// Whether this is the process that runs the task of `partition`.
    pub fn owns(&self, partition: usize) -> bool {
        self.team().is_none_or(|team| team.owns(partition))
    }

    /// Gives every process each of `values` that any process has.
    pub(super) fn fill_in<R: Data>(&self, values: &mut [Option<R>]) -> Result<()> {
        if cluster::ENABLED
            && let Some(team) = self.team()
        {
            team.fill_in(values)?;
        }
        Ok(())
    }

    /// The results of all partitions, from whichever processes have them.
    pub fn gather<R: Data>(&self, mut results: PerPartition<R>) -> Result<Vec<R>> {
        self.fill_in(&mut results)?;
        Ok(results.into_iter().flatten().collect())
    }

    /// The value that each process has, by rank.
    pub fn gather_from_each<R: Data>(&self, own: R) -> Result<Vec<R>> {
        if cluster::ENABLED
            && let Some(team) = self.team()
        {
            return team.gather(own);
        }
        Ok(vec![own])
    }

    /// What `make` returns on the leader, which is the only process to call it.
    pub fn once<R: Data>(&self, make: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut made = [if self.runtime.is_leader() { Some(make()?) } else { None }];
        self.fill_in(&mut made)?;
        Ok(made[0].take().expect("the leader has made it"))
    }

    /// Must come before anything is kept for later actions. See [`Team::agree`].
    pub fn agree(&self) -> Result<()> {
        self.team().map_or(Ok(()), Team::agree)
    }

    /// Fails unless every process has the same `values`. See [`Team::check_same`].
    pub fn check_same(&self, values: Vec<u64>, differs: impl Fn(usize) -> &'static str) -> Result<()> {
        self.team().map_or(Ok(()), |team| team.check_same(values, differs))
    }

    /// Shares out the pieces of a stage's partitions among the tasks of a next stage, keeping their order.
    ///
    /// A piece stays with the process that has it. So only a process that has all partitions can share them
    /// evenly among `tasks` tasks. Otherwise, each partition's pieces make one task.
    pub fn deal<T>(&self, pieces: Vec<Vec<T>>, tasks: usize) -> Vec<Vec<T>> {
        if self.team().is_some() {
            return pieces;
        }
        let mut pieces = Vec::from_iter(pieces.into_iter().flatten()).into_iter();
        let mut dealt = Vec::new();
        for tasks_left in (1..=tasks.min(pieces.len())).rev() {
            let share = pieces.len() / tasks_left;
            dealt.push(pieces.by_ref().take(share).collect());
        }
        dealt
    }
}
