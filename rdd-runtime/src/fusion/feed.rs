//! Putting a source, a body and a sink together.

use std::marker::PhantomData;
use std::sync::Arc;

use super::recording::Recorder;
use super::{Out, PartitionReader, Recording, Replay, Sink, Source, Steps};
use crate::base::{Data, Result, Site, catch};
use crate::observe::Ledger;
use crate::plan::{Computed, Plan};
use crate::schedule::{Division, Job, PerPartition, Results, Scope, Task, Work, with_helpers};

/// The start of a loop: a source of rows, with its plan.
pub struct Feed<'a, Src> {
    pub(crate) plan: Arc<Plan<'a>>,
    pub(crate) source: Src,
}

impl<'a, Src: Source + 'a> Feed<'a, Src> {
    /// A loop that ends in the shuffle or action at `site`.
    pub fn fuse<A: Send + Sync + 'a, T: 'a, S: Sink + 'a>(
        self,
        steps: Steps<'_, 'a, A>,
        site: Site,
        body: impl for<'t> Fn(&A, PartitionReader<'t, Src>, &mut Out<'t, T, S>) -> Result<()> + Send + Sync + 'a,
    ) -> Loop<'a, T, S> {
        let (plan, args) = steps.after(&self.plan);
        let run = move |task: &Task, partition, sink, recorder| {
            let mut out = Out::to(task, &site, sink, recorder);
            let reader = self.reader(task, partition)?;
            let outcome =
                if S::OUTLIVES_PANIC { catch(|| body(&args, reader, &mut out)) } else { body(&args, reader, &mut out) };
            task.count_rows(out.rows);
            Ok((out.sink, outcome))
        };
        Loop { plan, site, run: Box::new(run), ledger: Arc::default(), rows: PhantomData }
    }

    pub(crate) fn reader<'t>(&'t self, task: &'t Task, partition: usize) -> Result<PartitionReader<'t, Src>> {
        Ok(PartitionReader { source: &self.source, task, partition, partitions: self.plan.layout()?.partitions })
    }
}

/// Takes the sink by value, which lets it live in registers, and gives it back with the outcome. A helper has a
/// recorder instead.
type RunPartition<'a, S> =
    Box<dyn Fn(&Task, usize, Option<S>, Option<RecorderFor<S>>) -> Result<(Option<S>, Result<()>)> + Send + Sync + 'a>;

type RecorderFor<S> = Arc<Recorder<<S as Sink>::Recording>>;

/// A loop that pushes rows standing for `T`s into a sink of type `S`. Each shuffle and action is a
/// method on the loop with its sink, next to the plain method of the same name.
#[must_use]
pub struct Loop<'a, T, S: Sink> {
    pub(crate) plan: Arc<Plan<'a>>,
    /// The operator that the sink belongs to.
    pub(crate) site: Site,
    run: RunPartition<'a, S>,
    ledger: Arc<Ledger>,
    rows: PhantomData<fn() -> T>,
}

impl<T, S: Replay> Loop<'_, T, S> {
    /// Pushes one partition into `sink`, or as much as it wants, and then finishes it.
    pub(crate) fn run<R>(
        &self,
        task: &Task,
        partition: usize,
        sink: S,
        finish: impl FnOnce(S, Result<()>) -> Result<R>,
    ) -> Result<R> {
        let scope = Scope::enter(task, self.site);
        let division = Division::begin(task, sink.takes_recordings() && self.plan.is_divisible);
        let outcome = self.fill(task, partition, sink, &division).and_then(|(sink, outcome)| finish(sink, outcome));
        scope.settle(&self.ledger, partition, outcome.as_ref().err());
        if let (Some(tally), Ok(_)) = (task.turns.tally(), &outcome) {
            tally.settle();
        }
        outcome
    }

    /// Runs the loop alone, and with helpers for as long as its rows are slow.
    fn fill(&self, task: &Task, partition: usize, mut sink: S, division: &Division<'_>) -> Result<(S, Result<()>)> {
        loop {
            let (returned, outcome) = (self.run)(task, partition, Some(sink), None)?;
            sink = returned.expect("a loop gives back its sink");
            let Some(first_row) = division.handed_over(&outcome).filter(|_| S::Recording::EXISTS) else {
                return Ok((sink, outcome));
            };
            match self.fill_with_helpers(task, partition, first_row, &mut sink) {
                Ok(Some(first_left)) => division.resume(first_left),
                outcome => return Ok((sink, outcome.map(drop))),
            }
        }
    }

    /// Returns the first row that the helpers have left, if any.
    fn fill_with_helpers(&self, task: &Task, partition: usize, first_row: u64, sink: &mut S) -> Result<Option<u64>> {
        let Some(blank) = sink.blank() else { return Ok(Some(first_row)) };
        let recorders =
            Vec::from_iter((0..task.scratch.shares().slots).map(|_| Arc::new(Recorder::new(blank.empty()))));
        let record = |helper: &Task, index: usize| {
            let scope = Scope::enter(helper, self.site);
            let (_, outcome) = (self.run)(helper, partition, None, Some(recorders[index].clone()))?;
            scope.settle(&self.ledger, partition, outcome.as_ref().err());
            outcome
        };
        let mut replay = |index: usize| task.sink_guard(&self.site).over(|| recorders[index].replay_oldest(task, sink));
        with_helpers(task, first_row, Work { record: &record, replay: &mut replay })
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
