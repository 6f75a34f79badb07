//! Unions, which users often fold over thousands of RDDs.

use std::sync::Arc;

use super::Rdd;
use crate::base::{Deep, Result, Site};
use crate::fusion::Batcher;
use crate::plan::{Dependency, Plan};
use crate::schedule::Task;

impl<'a, T: 'a> Rdd<'a, T> {
    /// The rows of both, duplicates included, without a shuffle.
    ///
    /// The partitions of `other` follow these. If both have the same partitioner, they are merged
    /// pairwise instead, and it is remembered. A later shuffle that names no count takes it from the input
    /// that has more partitions, and not from their sum.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..2).union(&cx.range(1..3)).collect()?, [0, 1, 1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        let parents = [&self.plan, &other.plan];
        let plan = Plan::new(self.runtime(), &[Site::caller("union")], &parents, |inputs| inputs[0].union(&inputs[1]));
        let plan = plan.depending(Dependency::Union).divisible_if(self.plan.is_divisible && other.plan.is_divisible);
        let plan = Arc::new(plan);
        let sides = Deep::new([Side::new(self, LEFT), Side::new(other, RIGHT)]);
        let union = Arc::new(Union { plan: plan.clone(), sides });
        let computed = union.clone();
        Self {
            union: Some(union),
            ..Self::new(plan, move |task, partition, out| computed.compute(task, partition, out))
        }
    }
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// A node of a tree of unions. The root finds the leaf that has a partition, so rows do not pass through each level.
pub(super) struct Union<'a, T> {
    plan: Arc<Plan<'a>>,
    sides: Deep<[Side<'a, T>; 2]>,
}

struct Side<'a, T> {
    input: Rdd<'a, T>,
    /// The length of the chain of unions that runs down this side, from this one.
    depth: usize,
    /// The union in that chain whose depth is this one's without its lowest bit, as in a Fenwick tree.
    shortcut: Option<Arc<Union<'a, T>>>,
}

impl<'a, T> Side<'a, T> {
    fn new(input: &Rdd<'a, T>, side: usize) -> Self {
        let depth = 1 + input.union.as_ref().map_or(0, |below| below.sides[side].depth);
        let mut shortcut = &input.union;
        while let Some(below) = shortcut
            && below.sides[side].depth > depth & (depth - 1)
        {
            shortcut = &below.sides[side].shortcut;
        }
        Self { input: input.clone(), depth, shortcut: shortcut.clone() }
    }
}

impl<'a, T: 'a> Union<'a, T> {
    fn compute(&self, task: &Task, mut partition: usize, out: &mut Batcher<'_, T>) -> Result<()> {
        let mut forward = |batch: &mut Vec<T>| out.forward(batch);
        let mut union = self;
        while !union.is_pairwise()? {
            let count = union.plan.layout()?.partitions;
            let on_left = union.sides[LEFT].input.plan.layout()?.partitions;
            let is_on_left = partition < on_left;
            let Side { input, shortcut, .. } = &union.sides[if is_on_left { LEFT } else { RIGHT }];
            // A union down the left side has the first partitions, and one down the right side the last.
            let held_by = |below: &Plan<'_>| -> Result<_> {
                let held = below.layout()?.partitions;
                Ok(if is_on_left { 0..held } else { count - held..count })
            };
            if let Some(below) = shortcut
                && !below.is_pairwise()?
                && let held = held_by(&below.plan)?
                && held.contains(&partition)
            {
                (union, partition) = (below, partition - held.start);
                continue;
            }
            partition -= held_by(&input.plan)?.start;
            match &input.union {
                Some(below) => union = below,
                None => return input.compute(task, partition, &mut forward),
            }
        }
        // All unions below a pairwise one are pairwise too.
        let mut waiting = Vec::from_iter(union.sides.iter().rev());
        while let Some(Side { input, .. }) = waiting.pop() {
            match &input.union {
                Some(below) => waiting.extend(below.sides.iter().rev()),
                None => input.compute(task, partition, &mut forward)?,
            }
        }
        Ok(())
    }

    /// If this is false, it is false of all unions above, too.
    fn is_pairwise(&self) -> Result<bool> {
        Ok(self.plan.layout()?.placement.is_some())
    }
}
