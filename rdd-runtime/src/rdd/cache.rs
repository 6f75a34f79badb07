//! Keeping rows, so that they are computed once.

use std::sync::Arc;

use super::stored::{read_partition, read_rows};
use crate::cluster::{RowsHash, Spread};
use crate::error::Site;
use crate::plan::{Barrier, Pin, Plan, Purpose, StorePartition};
use crate::schedule::{Job, Parts};
use crate::store::{Blocks, Window};
use crate::{Data, Rdd, Result};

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
        let parent = self.clone();
        let store: Arc<StorePartition<'a>> = Arc::new(move |task, partition| parent.store_partition(task, partition));
        let plan = self.plan.then(&[Site::caller("cache")], |parent| Ok(parent.clone()));
        let plan = plan.pinning(Pin::Cache(store.clone()));
        let kept = plan.kept.clone();
        let cached = Self::new(plan, move |task, partition, out| {
            let generation = kept.cache.pinned(task.action);
            read_rows(generation.get(task, partition, &*store)?.bucket(0), |row, size| out.add_sized(row, size))
        });
        Self { counts: self.counts.clone(), ..cached }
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
        self.plan.kept.clear();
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
        Job::run(self.context(), site, |job| {
            let parts = self.store(job, site)?;
            let content = record_rows(job, &parts)?;
            let stored = Arc::new(Spread::of_partitions(job, parts)?);
            let (layout, blocks, counted) = (self.plan.layout()?.clone(), stored.clone(), stored.clone());
            // Only a barrier can bring partitions to other processes.
            let barrier = Barrier::partitioned(Purpose::Store, Vec::new(), move |_, _| Ok(blocks.clone()));
            let plan = Plan::new(self.context(), &[site], &[], move |_| Ok(layout.clone())).behind(&barrier);
            let plan = plan.of_content("`materialize` has stored other rows there", move || Ok(content));
            plan.prepare(job)?;
            let rdd = Rdd::new(plan, move |_, partition, out| {
                read_partition(&stored, partition, |row, size| out.add_sized(row, size))
            });
            Ok(rdd.with_counts(move |partition| counted.writers[partition].rows))
        })
    }
}

/// Stands for stored rows and for when they were stored, if the job keeps a history.
fn record_rows(job: &Job, parts: &Parts<Blocks>) -> Result<u64> {
    let Some(history) = job.history() else { return Ok(0) };
    let hash_of = |blocks: &Blocks| {
        let mut rows = RowsHash::default();
        blocks.bucket(0).read(&mut Window::default(), &mut |encoded| rows.add_encoded(encoded)).map(|()| rows.finish())
    };
    let hashes = job.gather(parts.iter().map(|part| part.as_ref().map(hash_of).transpose()).collect::<Result<_>>()?)?;
    job.record(&hashes)?;
    job.once(|| Ok(crate::store::codec::hash((history.so_far(), hashes))))
}
