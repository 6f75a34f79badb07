//! Which partitions of its parents a partition reads: Spark's `NarrowDependency.getParents`.
//!
//! An operator states this once. Its tasks compute those partitions, and on a cluster the same answer says
//! which stored blocks each process must fetch first. Only a union finds its partitions by itself, to skip the
//! levels of a long fold, and so `rdd/union.rs` must agree with this.

use super::Plan;
use crate::base::{Result, slice};

#[derive(Clone, Copy)]
pub(crate) enum Dependency {
    /// The partition with the same index, of each parent.
    OneToOne,
    /// An even slice of the parent's partitions.
    Coalesce,
    /// One of all the parents' partitions, laid end to end. Where the parents have one partitioner, the
    /// union has only as many partitions as each of them, and it is one to one.
    Union,
    /// The parent's partitions in order, each for an equal number of partitions in a row.
    Repeat,
}

/// One partition of one parent.
#[derive(Clone, Copy)]
pub(crate) struct ParentPartition {
    pub parent: usize,
    pub partition: usize,
}

impl Plan<'_> {
    /// What `partition` reads, in order.
    pub(crate) fn parents_of(&self, partition: usize) -> Result<Vec<ParentPartition>> {
        let own_count = self.layout()?.partitions;
        let (mut found, mut in_earlier_parents) = (Vec::new(), 0);
        for (parent, plan) in self.parents.iter().enumerate() {
            let count = plan.layout()?.partitions;
            let mut add = |partition| found.push(ParentPartition { parent, partition });
            match self.dependency {
                Dependency::OneToOne => add(partition),
                Dependency::Coalesce => slice(count as u64, partition, own_count).for_each(|index| add(index as usize)),
                Dependency::Union if count == own_count => add(partition),
                Dependency::Union => {
                    if (in_earlier_parents..in_earlier_parents + count).contains(&partition) {
                        add(partition - in_earlier_parents);
                    }
                }
                Dependency::Repeat => add(partition / (own_count / count)),
            }
            in_earlier_parents += count;
        }
        Ok(found)
    }
}
