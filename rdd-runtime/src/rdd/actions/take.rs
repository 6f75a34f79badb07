//! Actions that stop as soon as they have their rows.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::{concat, no_rows};
use crate::cluster::{self, Team};
use crate::error::{CAN_UNWIND, unless_enough};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Sink};
use crate::plan::Computed;
use crate::schedule::{Job, Outline, Task};
use crate::store::lock;
use crate::{Data, Error, Rdd, Result};

impl<'a, T: 'a> Rdd<'a, T> {
    /// The first `n` rows, or all if there are fewer. The job stops as soon as it has them.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..u64::MAX).take(2)?, [0, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn take(&self, n: usize) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.to("take").take(n)
    }

    /// The first row. It is an error if there is none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(5..9).first()?, 5);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn first(&self) -> Result<T>
    where
        T: Data,
    {
        self.to("first").first()
    }

    /// Whether there are no rows. The job stops at the first.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert!(cx.range(0..9).filter(|n| *n > 9).is_empty()?);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "isEmpty")]
    pub fn is_empty(&self) -> Result<bool> {
        self.through("is_empty", |_, out| out.push(Own, ())).is_empty()
    }
}

impl<T> Loop<'_, T, Take<T>> {
    pub fn take(self, n: usize) -> Result<Vec<T>>
    where
        T: Data,
    {
        Job::run(&self.plan.cx, self.site, |job| {
            if n == 0 {
                return self.plan.layout().map(|_| Vec::new());
            }
            let outline = Outline { is_urgent: true, ..self.plan.ready(job, self.site, Computed::ByOwner)? };
            let taken = Mutex::new(Taken { rows: Vec::new(), n, next: 0, waiting: BTreeMap::new() });
            let work = |task: &Task, partition| {
                let sink = Take { rows: Vec::new(), n: lock(&taken).missing_at(partition) };
                if sink.n == 0 {
                    return Ok(());
                }
                self.run(task, partition, sink, |sink, outcome| {
                    lock(&taken).waiting.insert(partition, (sink.rows, None));
                    unless_enough(outcome)
                })
            };
            unless_enough(Taken::fill(&taken, job, &outline, &work))?;
            let rows = std::mem::take(&mut lock(&taken).rows);
            job.record(&rows).map(|()| rows)
        })
    }

    pub fn first(self) -> Result<T>
    where
        T: Data,
    {
        let site = self.site;
        self.take(1)?.pop().ok_or_else(|| no_rows().at(site))
    }

    #[expect(clippy::wrong_self_convention, reason = "a loop runs once")]
    pub fn is_empty(self) -> Result<bool>
    where
        T: Data,
    {
        Ok(self.take(1)?.is_empty())
    }
}

/// The rows of `take` so far. Partitions count in order, so a failure past the rows that are wanted
/// is no failure, however the tasks are timed.
struct Taken<T> {
    rows: Vec<T>,
    n: usize,
    next: usize,
    /// The rows of later partitions, with their task's outcome once it has one.
    waiting: BTreeMap<usize, (Vec<T>, Option<Result<()>>)>,
}

impl<T: Data> Taken<T> {
    /// Tries the first partition alone, which is usually enough, and then the others together.
    fn fill(
        taken: &Mutex<Self>,
        job: &Job,
        outline: &Outline,
        work: &(dyn Fn(&Task, usize) -> Result<()> + Sync),
    ) -> Result<()> {
        // Processes learn of each other's rows only between stages, so they go a few partitions at a time.
        let width = job.team().map_or(outline.partitions, |team| job.cx.partitions().max(team.cluster.size));
        // Without unwinding, a task that is no longer needed could not be stopped, nor its failure ignored.
        let width = if CAN_UNWIND { width } else { 1 };
        let later = (1..outline.partitions).step_by(width).map(|start| start..outline.partitions.min(start + width));
        for partitions in std::iter::once(0..1).chain(later) {
            if cluster::ENABLED
                && let Some(team) = job.team()
            {
                let note = |partition, outcome| {
                    lock(taken).waiting.entry(partition).or_default().1 = Some(outcome);
                    Ok(())
                };
                job.settled_stage(outline, partitions, work, &note)?;
                lock(taken).settle_with(team)?;
            } else {
                job.settled_stage(outline, partitions, work, &|partition, outcome| {
                    lock(taken).settle(partition, outcome)
                })?;
            }
        }
        Ok(())
    }

    /// Settles the partitions that all processes have waiting.
    fn settle_with(&mut self, team: &Team) -> Result<()> {
        let own = std::mem::take(&mut self.waiting).into_iter();
        let own =
            own.map(|(partition, (rows, outcome))| (partition, rows, outcome.and_then(Result::err).map(|e| e.told())));
        team.gather(Vec::from_iter(own))?.into_iter().flatten().try_for_each(|(partition, rows, failure)| {
            self.waiting.insert(partition, (rows, None));
            self.settle(partition, failure.map_or(Ok(()), |told| Err(Error::retold(told))))
        })
    }

    fn missing(&self) -> usize {
        self.n - self.rows.len()
    }

    /// How many rows `partition` can add at most, after those that earlier ones have waiting.
    fn missing_at(&self, partition: usize) -> usize {
        self.missing().saturating_sub(self.waiting.range(..partition).map(|(_, (rows, _))| rows.len()).sum())
    }

    fn settle(&mut self, partition: usize, outcome: Result<()>) -> Result<()> {
        self.waiting.entry(partition).or_default().1 = Some(outcome);
        while let Some((rows, outcome)) = self.waiting.get_mut(&self.next)
            && let Some(outcome) = outcome.take()
        {
            self.rows = concat(std::mem::take(&mut self.rows), std::mem::take(rows));
            self.waiting.remove(&self.next);
            self.rows.truncate(self.n);
            if self.missing() == 0 {
                return Err(Error::enough());
            }
            outcome?;
            self.next += 1;
        }
        Ok(())
    }
}

pub struct Take<T> {
    rows: Vec<T>,
    n: usize,
}

impl<T> Sink for Take<T> {
    const OUTLIVES_PANIC: bool = true;
}

impl<Sh: Owns<R>, R> Push<Sh, R> for Take<Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.rows.push(Sh::own(row));
        if self.rows.len() < self.n { Ok(()) } else { Err(Error::enough()) }
    }
}
