//! Putting a source, a body and a sink together.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Out, PartitionReader, Sink, Source};
use crate::base::{Data, Result, Site, catch};
use crate::observe::Ledger;
use crate::plan::{Computed, Partitioning, Plan};
use crate::schedule::{Job, PerPartition, Results, Scope, Task};

/// The start of a loop: a source of rows, with its plan.
pub struct Feed<'a, Src> {
    pub(crate) plan: Arc<Plan<'a>>,
    pub(crate) source: Src,
}

/// The row-wise operators of a loop, apart from their code.
pub struct Steps<'s, A> {
    /// The operators, in order.
    pub sites: &'s [Site],
    /// `Kept` if every operator keeps the partitioner.
    pub partitioning: Partitioning,
    /// The operators' arguments other than closures, which are evaluated once.
    pub args: A,
    /// Refuses bad arguments before anything runs.
    pub check: fn(&A) -> Result<()>,
}

impl<'s> Steps<'s, ()> {
    pub(crate) fn of(sites: &'s [Site], partitioning: Partitioning) -> Self {
        Self { sites, partitioning, args: (), check: |()| Ok(()) }
    }
}

impl<'a, A: Send + Sync + 'a> Steps<'_, A> {
    /// The plan of the loop, and its arguments. A loop without operators has the plan of its source, and so
    /// can reuse the blocks that have been shuffled from that source before.
    pub(crate) fn after(self, source: &Arc<Plan<'a>>) -> (Arc<Plan<'a>>, Arc<A>) {
        let Self { sites, partitioning, args, check } = self;
        let args = Arc::new(args);
        if sites.is_empty() {
            return (source.clone(), args);
        }
        let checked = args.clone();
        (source.then(sites, move |parent| check(&checked).map(|()| parent.after(partitioning))).into(), args)
    }
}

impl<'a, Src: Source + 'a> Feed<'a, Src> {
    /// A loop that ends in the shuffle or action at `site`.
    pub fn fuse<A: Send + Sync + 'a, T: 'a, S: Sink + 'a>(
        self,
        steps: Steps<'_, A>,
        site: Site,
        body: impl for<'t> Fn(&A, PartitionReader<'t, Src>, &mut Out<'t, T, S>) -> Result<()> + Send + Sync + 'a,
    ) -> Loop<'a, T, S> {
        let (plan, args) = steps.after(&self.plan);
        let run = move |task: &Task, partition, sink| {
            let mut out = Out::new(task, &site, sink);
            let reader = self.reader(task, partition)?;
            let outcome =
                if S::OUTLIVES_PANIC { catch(|| body(&args, reader, &mut out)) } else { body(&args, reader, &mut out) };
            task.count_rows(out.rows);
            Ok((out.sink, outcome))
        };
        Loop { plan, site, run: Box::new(run), ledger: Ledger::default(), rows: PhantomData }
    }

    pub(crate) fn reader<'t>(&'t self, task: &'t Task, partition: usize) -> Result<PartitionReader<'t, Src>> {
        Ok(PartitionReader { source: &self.source, task, partition, partitions: self.plan.layout()?.partitions })
    }
}

/// Takes the sink by value, which lets it live in registers, and gives it back with the outcome.
type RunPartition<'a, S> = Box<dyn Fn(&Task, usize, S) -> Result<(S, Result<()>)> + Send + Sync + 'a>;

/// A loop that pushes rows standing for `T`s into a sink of type `S`. Each shuffle and action is a
/// method on the loop with its sink, next to the plain method of the same name.
#[must_use]
pub struct Loop<'a, T, S> {
    pub(crate) plan: Arc<Plan<'a>>,
    /// The operator that the sink belongs to.
    pub(crate) site: Site,
    run: RunPartition<'a, S>,
    ledger: Ledger,
    rows: PhantomData<fn() -> T>,
}

impl<T, S> Loop<'_, T, S> {
    /// Pushes one partition into `sink`, or as much as it wants, and then finishes it.
    pub(crate) fn run<R>(
        &self,
        task: &Task,
        partition: usize,
        sink: S,
        finish: impl FnOnce(S, Result<()>) -> Result<R>,
    ) -> Result<R> {
        let scope = Scope::enter(task, self.site);
        let outcome = (self.run)(task, partition, sink).and_then(|(sink, outcome)| finish(sink, outcome));
        scope.settle(&self.ledger, partition, outcome.as_ref().err());
        outcome
    }

    /// Runs the stage that ends in this loop, after all that it needs.
    pub(crate) fn stage<R: Send>(
        &self,
        job: &Job,
        start: impl Fn(&Task, usize) -> Result<S> + Sync,
        finish: impl Fn(S, &Task) -> Result<R> + Sync,
    ) -> Result<PerPartition<R>> {
        self.plan.stage(job, self.site, &|task, partition| {
            self.run(task, partition, start(task, partition)?, |sink, outcome| {
                outcome.and_then(|()| finish(sink, task))
            })
        })
    }

    /// Runs an action: a sink per partition, `merge` over their results in order, and `end` on that.
    pub(crate) fn action<P: Data, R: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        finish: impl Fn(S) -> P + Sync,
        merge: impl Fn(P, P) -> P + Sync,
        end: impl FnOnce(P) -> Result<R> + Send,
    ) -> Result<R> {
        let add = |all: &mut Option<P>, later| {
            *all = Some(match all.take() {
                Some(earlier) => merge(earlier, later),
                None => later,
            });
        };
        self.action_into(Results::Merged, None, start, finish, add, |all| end(all.expect("a stage has a partition")))
    }

    /// Like [`action`](Self::action), for results that are cheaper to add to a `total` than to merge with each other.
    pub(crate) fn action_into<A: Send, P: Data, R: Send>(
        &self,
        results: Results,
        mut total: A,
        start: impl Fn() -> S + Sync,
        finish: impl Fn(S) -> P + Sync,
        add: impl Fn(&mut A, P) + Sync,
        end: impl FnOnce(A) -> Result<R> + Send,
    ) -> Result<R> {
        let work =
            |task: &Task, partition| self.run(task, partition, start(), |sink, outcome| outcome.map(|()| finish(sink)));
        Job::run(&self.plan.runtime, self.site, |job| {
            let spec = self.plan.ready(job, self.site, Computed::ByOwner)?;
            job.drained_stage(spec, results, &work, &mut |result| {
                job.record(&result).map(|()| add(&mut total, result))
            })?;
            end(total)
        })
    }
}
