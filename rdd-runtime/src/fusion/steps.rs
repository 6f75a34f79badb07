//! What the plan must know of a loop's operators.

use std::sync::Arc;

use crate::base::{Result, Site};
use crate::plan::{AnyBarrier, Layout, Partitioning, Plan};

/// The row-wise operators of a loop, apart from their code.
pub struct Steps<'s, 'a, A> {
    /// The operators, in order.
    pub sites: &'s [Site],
    /// `Kept` if every operator keeps the partitioner.
    pub partitioning: Partitioning,
    /// `Free` if it is for every operator.
    pub order: RowOrder,
    /// The operators' arguments other than closures, which are evaluated once.
    pub args: A,
    /// Refuses bad arguments before anything runs.
    pub check: fn(&A) -> Result<()>,
    /// The tables among the arguments, in order, each after the index of its operator.
    pub tables: fn(&A) -> Vec<(usize, Broadcasted<'a>)>,
}

/// Whether an operator must see a partition's rows one after another, on one thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowOrder {
    /// It has state, or is there for its side effects.
    Needed,
    /// It treats each row by itself.
    Free,
}

/// A table that must be built before a loop can run.
pub struct Broadcasted<'a>(pub(crate) Arc<dyn AnyBarrier + 'a>);

impl<'s> Steps<'s, '_, ()> {
    pub(crate) fn of(sites: &'s [Site], partitioning: Partitioning) -> Self {
        Self { sites, partitioning, order: RowOrder::Free, args: (), check: |()| Ok(()), tables: |()| Vec::new() }
    }
}

impl<'a, A: Send + Sync + 'a> Steps<'_, 'a, A> {
    /// The plan of the loop, and its arguments. A loop without operators has the plan of its source, and so
    /// can reuse the blocks that have been shuffled from that source before.
    pub(crate) fn after(self, source: &Arc<Plan<'a>>) -> (Arc<Plan<'a>>, Arc<A>) {
        let Self { sites, partitioning, order, args, check, tables } = self;
        let args = Arc::new(args);
        if sites.is_empty() {
            return (source.clone(), args);
        }
        let checked = args.clone();
        let rule = move |parent: &Layout| check(&checked).map(|()| parent.after(partitioning));
        (plan_steps(source, sites, order, tables(&args), Box::new(rule)), args)
    }
}

type Rule<'a> = Box<dyn Fn(&Layout) -> Result<Layout> + Send + Sync + 'a>;

/// A plan waits for one barrier, so a loop with several tables is a plan for each.
fn plan_steps<'a>(
    source: &Arc<Plan<'a>>,
    sites: &[Site],
    order: RowOrder,
    mut tables: Vec<(usize, Broadcasted<'a>)>,
    rule: Rule<'a>,
) -> Arc<Plan<'a>> {
    let is_divisible = source.is_divisible && order == RowOrder::Free;
    let (last_table, mut parent, mut start) = (tables.pop(), source.clone(), 0);
    for (index, Broadcasted(table)) in tables {
        parent = parent.then(&sites[start..=index], |layout| Ok(layout.clone())).reading_from_any(table).into();
        start = index + 1;
    }
    let plan = parent.then(&sites[start..], rule).divisible_if(is_divisible);
    Arc::new(match last_table {
        Some((_, Broadcasted(table))) => plan.reading_from_any(table),
        None => plan,
    })
}
