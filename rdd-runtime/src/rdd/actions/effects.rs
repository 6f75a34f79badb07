//! Actions that are run for what their closures do.

use std::sync::Arc;

use crate::base::{BoxError, Result, Site};
use crate::fusion::shape::Owns;
use crate::fusion::{Loop, Push, Replay, Sink, Unrecorded, attempt};
use crate::observe::Ledger;
use crate::rdd::Rdd;
use crate::schedule::{Job, Rows, Scope, Task};

impl<'a, T: 'a> Rdd<'a, T> {
    /// Calls `f` with each row. Partitions run at the same time.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let total = std::sync::Mutex::new(0);
    /// cx.range(0..4).for_each(|n| *total.lock().unwrap() += n)?;
    /// assert_eq!(*total.lock().unwrap(), 6);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "foreach")]
    pub fn for_each(&self, f: impl Fn(T) + Send + Sync) -> Result<()> {
        self.to("for_each").for_each(f)
    }

    /// Calls `f` once for each partition, which suits a database connection.
    ///
    /// If an operator above fails, [`Rows`] unwinds out of `f`. So a commit after the last row is
    /// never reached with half a partition.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let calls = cx.counter("calls");
    /// cx.range_with(3, 0..9).for_each_partition(|_rows| calls.add(1))?;
    /// assert_eq!(calls.get(), 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "foreachPartition")]
    pub fn for_each_partition(&self, f: impl Fn(Rows<T>) + Send + Sync) -> Result<()>
    where
        T: Send,
    {
        self.each_partition(Site::caller("for_each_partition"), |rows| {
            f(rows);
            Ok(())
        })
    }

    /// [`for_each_partition`](Self::for_each_partition) whose error fails the job.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// use std::io::Write;
    /// cx.range(0..3).try_for_each_partition(|mut rows| rows.try_for_each(|n| writeln!(std::io::sink(), "{n}")))?;
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each_partition<E: Into<BoxError>>(
        &self,
        f: impl Fn(Rows<T>) -> Result<(), E> + Send + Sync,
    ) -> Result<()>
    where
        T: Send,
    {
        self.each_partition(Site::caller("try_for_each_partition"), |rows| attempt(f(rows)))
    }

    fn each_partition(&self, site: Site, f: impl Fn(Rows<T>) -> Result<()> + Sync) -> Result<()>
    where
        T: Send,
    {
        let ledger = Arc::<Ledger>::default();
        Job::run(self.runtime(), site, |job| {
            let work = |task: &Task, partition| {
                let scope = Scope::enter(task, site);
                self.pull(task, partition, &f).inspect(|()| scope.settle(&ledger, partition, None))
            };
            self.plan.stage(job, site, &work).map(drop)
        })
    }
}

impl<T, F> Loop<'_, T, ForEach<F>> {
    pub fn for_each(self, f: F) -> Result<()>
    where
        F: Fn(T) + Send + Sync,
    {
        let f = Arc::new(f);
        self.action(|| ForEach(f.clone()), drop, |(), ()| (), Ok)
    }
}

pub struct ForEach<F>(Arc<F>);

impl<F> Sink for ForEach<F> {
    /// The rows need not be `Send`.
    type Recording = Unrecorded;
}

impl<F> Replay for ForEach<F> {}

impl<Sh: Owns<R>, R, F: Fn(Sh::Owned)> Push<Sh, R> for ForEach<F> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.0(Sh::own(row));
        Ok(())
    }
}
