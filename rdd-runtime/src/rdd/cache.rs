//! Keeping rows, so that they are computed once.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Rdd;
use super::stored::{Decoded, Whole};
use crate::base::{Data, Result, Site};
use crate::fusion::shape::Own;
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::plan::{Barrier, Pin, Plan, Purpose, StorePartition};
use crate::schedule::{Job, PerPartition, StageOutput, Task};
use crate::store::{Blocks, RowWriter, Window};

impl<'a, T: 'a> Rdd<'a, T> {
    /// The same rows, which the returned RDD keeps once an action has computed them.
    ///
    /// Each partition is computed once, however many tasks or processes read it. If an action such as `take`
    /// has computed only some, and the input's files then change, the next action starts afresh.
    ///
    /// The rows are kept encoded, inside the memory budget, and spill when they must. They are freed by
    /// [`unpersist`](Self::unpersist), or when nothing refers to the returned RDD any more.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// let calls = AtomicU32::new(0);
    /// let cached = cx.range(0..5).map(|_| calls.fetch_add(1, Relaxed)).cache();
    /// assert_eq!((cached.count()?, cached.count()?), (5, 5));
    /// assert_eq!(calls.load(Relaxed), 5);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "persist")]
    pub fn cache(&self) -> Self
    where
        T: Data,
    {
        let storing = self.to("cache");
        let store: Arc<StorePartition<'a>> = Arc::new(move |task, partition| storing.store_partition(task, partition));
        let plan = self.plan.then(&[Site::caller("cache")], |parent| Ok(parent.clone()));
        let plan = plan.pinning(Pin::Cache(store.clone()));
        let reusable = plan.reusable.clone();
        let cached = Decoded::<T, Whole>::from_stretches(plan, move |task, partition, visit| {
            let generation = reusable.cache.pinned(task.action);
            generation.get(task, partition, &*store)?.bucket(0).read(&mut Window::default(), visit)
        });
        Self { counts: self.counts.clone(), ..cached.into_rdd() }
    }

    /// Frees the rows that this RDD keeps as a [`cache`](Self::cache), and the blocks that it keeps
    /// for later joins. The next action that needs them computes and keeps them again.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let cached = cx.range(0..1000).cache();
    /// cached.count()?;
    /// cached.unpersist();
    /// assert_eq!(cx.metrics().memory_in_use, 0);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn unpersist(&self) {
        self.plan.reusable.clear();
    }

    /// Computes and stores the rows now. The result has no lineage, so it borrows nothing.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let shifted = {
    ///     let by = 10;
    ///     cx.range(0..2).map(|n| n + by).materialize()?
    /// };
    /// assert_eq!(shifted.collect()?, [10, 11]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "localCheckpoint")]
    pub fn materialize(&self) -> Result<Rdd<'static, T>>
    where
        T: Data,
    {
        let site = Site::caller("materialize");
        Job::run(self.runtime(), site, |job| {
            let parts = self.to_at(site).store(job)?;
            let content = job.record_stored(&parts)?;
            let stored = Arc::new(StageOutput::of_partitions(job, parts)?);
            let (layout, blocks, counted) = (self.plan.layout()?.clone(), stored.clone(), stored.clone());
            // A stage fetches stored partitions from its plans' barriers, so the blocks go behind one.
            let barrier = Barrier::partitioned(Purpose::Store, Vec::new(), move |_, _| Ok(blocks.clone()));
            let plan = Plan::new(self.runtime(), &[site], &[], move |_| Ok(layout.clone())).reading_from(&barrier);
            let plan = plan.of_content("`materialize` has stored other rows there", move || Ok(content));
            plan.prepare(job)?;
            let rows =
                Decoded::<T, Whole>::from_stretches(plan, move |_, partition, visit| stored.read(partition, visit));
            Ok(rows.with_counts(move |partition| counted.writers[partition].rows).into_rdd())
        })
    }
}

impl<T: Data> Loop<'_, T, Storing<T>> {
    /// Stores every partition.
    pub(super) fn store(&self, job: &Job) -> Result<PerPartition<Blocks>> {
        self.plan.stage(job, self.site, &|task, partition| {
            self.store_partition(task, partition).inspect(|blocks| task.count_rows(blocks.rows))
        })
    }

    fn store_partition(&self, task: &Task, partition: usize) -> Result<Blocks> {
        let sink = Storing(RowWriter::new(&task.scratch, 1), PhantomData);
        self.run(task, partition, sink, |sink, outcome| outcome.and_then(|()| sink.0.finish()))
    }
}

/// Stores a partition in one bucket.
pub(super) struct Storing<T>(RowWriter, PhantomData<fn(&T)>);

impl<T> Sink for Storing<T> {
    type Recording = Vec<T>;

    const ENDS_STAGE: bool = false;
}

impl<T: Data> Replay for Storing<T> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<Own, _>(self, rows)
    }
}

impl<T: Data> Push<Own, T> for Storing<T> {
    #[inline(always)]
    fn push(&mut self, row: T) -> Result<()> {
        self.0.push::<T>(0, &row)
    }

    fn record(rows: &mut Self::Recording, row: T) -> Result<()> {
        rows.push(row);
        Ok(())
    }
}
