//! Actions that stop as soon as they have their rows.

use super::no_rows;
use crate::base::{Data, Error, Result, unless_enough};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Replay, Sink, Unrecorded};
use crate::plan::Computed;
use crate::rdd::Rdd;
use crate::schedule::{FirstRows, Job, StageSpec, Task};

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
        Job::run(&self.plan.runtime, self.site, |job| {
            if n == 0 {
                return self.plan.layout().map(|_| Vec::new());
            }
            let spec = StageSpec { is_urgent: true, ..self.plan.ready(job, self.site, Computed::ByOwner)? };
            let first_rows = FirstRows::new(n);
            let work = |task: &Task, partition| {
                let sink = Take { rows: Vec::new(), n: first_rows.wanted_from(partition) };
                if sink.n == 0 {
                    return Ok(());
                }
                self.run(task, partition, sink, |sink, outcome| {
                    first_rows.offer(partition, sink.rows);
                    unless_enough(outcome)
                })
            };
            let rows = first_rows.find(job, &spec, &work)?;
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

pub struct Take<T> {
    rows: Vec<T>,
    n: usize,
}

impl<T> Sink for Take<T> {
    type Recording = Unrecorded;

    const OUTLIVES_PANIC: bool = true;
}

impl<T> Replay for Take<T> {}

impl<Sh: Owns<R>, R> Push<Sh, R> for Take<Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.rows.push(Sh::own(row));
        if self.rows.len() < self.n { Ok(()) } else { Err(Error::enough()) }
    }
}
