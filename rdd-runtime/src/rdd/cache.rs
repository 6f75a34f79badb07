//! Keeping rows, so that they are computed once.

use std::sync::Arc;

use super::stored::{read_partition, read_rows};
use crate::cluster::Spread;
use crate::error::Site;
use crate::plan::{Barrier, Plan, Purpose};
use crate::schedule::Job;
use crate::store::lock;
use crate::{Data, Rdd, Result};

impl<'a, T: 'a> Rdd<'a, T> {
    /// The same rows, which the returned RDD keeps once an action has computed them.
    ///
    /// They are kept encoded, inside the memory budget, and spill when they must. They are freed by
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
        let plan = Arc::new(self.plan.then(&[Site::caller("cache")], |parent| Ok(parent.clone())));
        let parent = self.clone();
        let cached = Self::new(plan.clone(), move |task, partition, out| {
            let known = lock(&plan.kept.cached).get(&partition).cloned();
            let blocks = known.map_or_else(|| parent.store_partition(task, partition).map(Arc::new), Ok)?;
            lock(&plan.kept.cached).insert(partition, blocks.clone());
            read_rows(blocks.bucket(0), |row, size| out.add_sized(row, size))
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
        lock(&self.plan.kept.cached).clear();
        lock(&self.plan.kept.exchanges).clear();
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
            let stored = Arc::new(Spread::of_partitions(job, self.store(job, site)?)?);
            let (layout, blocks, counted) = (self.plan.layout()?.clone(), stored.clone(), stored.clone());
            // Only a barrier can bring partitions to other processes.
            let barrier = Barrier::partitioned(Purpose::Store, Vec::new(), move |_, _| Ok(blocks.clone()));
            let plan = Plan::new(self.context(), &[site], &[], move |_| Ok(layout.clone())).behind(&barrier);
            plan.prepare(job)?;
            let rdd = Rdd::new(plan, move |_, partition, out| {
                read_partition(&stored, partition, |row, size| out.add_sized(row, size))
            });
            Ok(rdd.with_counts(move |partition| counted.writers[partition].rows))
        })
    }
}
