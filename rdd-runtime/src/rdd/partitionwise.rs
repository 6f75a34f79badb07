//! Operators that see a whole partition of one input.

use std::sync::Arc;

use super::Rdd;
use crate::base::{BoxError, Error, Result, Site};
use crate::fusion::{Batcher, attempt};
use crate::plan::{Dependency, Layout, Partitioning};
use crate::schedule::{Rows, Task, pull};

impl<'a, T: 'a> Rdd<'a, T> {
    /// Turns each partition into any rows, with one call of `f`.
    ///
    /// The partition streams through `f` from a helper thread, and is never collected. If you only
    /// need state for each task, [`map_init`](Self::map_init) is faster.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let sums = cx.parallelize_with(2, 1..=5).map_partitions(|rows| [rows.sum::<i32>()]);
    /// assert_eq!(sums.collect()?, [3, 12]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "mapPartitions")]
    pub fn map_partitions<I>(&self, f: impl Fn(Rows<T>) -> I + Send + Sync + 'a) -> Rdd<'a, I::Item>
    where
        T: Send,
        I: IntoIterator<Item: 'a>,
    {
        self.pulled("map_partitions", move |_, rows| Ok(f(rows)))
    }

    /// [`map_partitions`](Self::map_partitions) that also gets the partition's index.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let tagged = cx.parallelize_with(2, 1..=3).map_partitions_with_index(|i, rows| rows.map(move |n| (i, n)));
    /// assert_eq!(tagged.collect()?, [(0, 1), (1, 2), (1, 3)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "mapPartitionsWithIndex")]
    pub fn map_partitions_with_index<I>(&self, f: impl Fn(usize, Rows<T>) -> I + Send + Sync + 'a) -> Rdd<'a, I::Item>
    where
        T: Send,
        I: IntoIterator<Item: 'a>,
    {
        self.pulled("map_partitions_with_index", move |index, rows| Ok(f(index, rows)))
    }

    /// [`map_partitions`](Self::map_partitions) whose error fails the job.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let shifted = cx.range(0..2).try_map_partitions(|rows| "5".parse::<u64>().map(|by| rows.map(move |n| n + by)));
    /// assert_eq!(shifted.collect()?, [5, 6]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_partitions<I, E>(&self, f: impl Fn(Rows<T>) -> Result<I, E> + Send + Sync + 'a) -> Rdd<'a, I::Item>
    where
        T: Send,
        I: IntoIterator<Item: 'a>,
        E: Into<BoxError>,
    {
        self.pulled("try_map_partitions", move |_, rows| attempt(f(rows)))
    }

    /// Merges neighbouring partitions until there are at most `partitions`, without a shuffle. The
    /// order of rows is kept.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range_with(4, 0..4).coalesce(2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        let plan =
            self.plan.then(&[Site::caller("coalesce")], move |parent| Layout::new(partitions.min(parent.partitions)));
        let (plan, parent) = (Arc::new(plan.depending(Dependency::Coalesce)), self.clone());
        Self::new(plan.clone(), move |task, partition, out| {
            for read in plan.parents_of(partition)? {
                parent.compute(task, read.partition, &mut |batch| out.forward(batch))?;
            }
            Ok(())
        })
    }

    /// Makes each partition one row. That row must fit in memory.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize_with(2, 1..=3).glom().collect()?, [vec![1], vec![2, 3]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn glom(&self) -> Rdd<'a, Vec<T>> {
        self.narrow("glom", |parent, task, partition, out| {
            let mut rows = Vec::new();
            parent.compute(task, partition, &mut |batch| task.poll().map(|()| rows.append(batch)))?;
            out.add(rows)
        })
    }

    /// Gathers each partition's rows in vectors of `size`, of which the last may be shorter.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range_with(1, 0..3).chunks(2).collect()?, [vec![0, 1], vec![2]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn chunks(&self, size: usize) -> Rdd<'a, Vec<T>> {
        let plan = self.plan.then(&[Site::caller("chunks")], move |parent| sized(size, parent));
        let parent = self.clone();
        Rdd::new(plan, move |task, partition, out| {
            let mut chunk = Vec::new();
            parent.each_row_into(task, partition, out, |row, out| {
                chunk.push(row);
                if chunk.len() < size {
                    return Ok(());
                }
                out.add_sized(std::mem::replace(&mut chunk, Vec::with_capacity(size)), size * size_of::<T>())
            })?;
            if chunk.is_empty() { Ok(()) } else { out.add(chunk) }
        })
    }

    /// An operator that makes each partition from the same one of this RDD.
    #[track_caller]
    pub(super) fn narrow<U: 'a>(
        &self,
        operator: &'static str,
        compute: impl Fn(&Self, &Task, usize, &mut Batcher<'_, U>) -> Result<()> + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        let plan = self.plan.then(&[Site::caller(operator)], |parent| Ok(parent.after(Partitioning::Lost)));
        let parent = self.clone();
        Rdd::new(plan, move |task, partition, out| compute(&parent, task, partition, out))
    }

    /// Lets `consume` pull the rows of `partition`.
    pub(super) fn pull<R>(&self, task: &Task, partition: usize, consume: impl FnOnce(Rows<T>) -> Result<R>) -> Result<R>
    where
        T: Send,
    {
        pull(task, &|task, downstream| self.compute(task, partition, downstream), consume)
    }

    #[track_caller]
    fn pulled<I: IntoIterator<Item: 'a>>(
        &self,
        operator: &'static str,
        f: impl Fn(usize, Rows<T>) -> Result<I> + Send + Sync + 'a,
    ) -> Rdd<'a, I::Item>
    where
        T: Send,
    {
        self.narrow(operator, move |parent, task, partition, out| {
            parent.pull(task, partition, |rows| out.add_all(f(partition, rows)?))
        })
    }
}

/// The layout after an operator that gathers `size` rows at a time.
pub(super) fn sized(size: usize, parent: &Layout) -> Result<Layout> {
    if size == 0 { Err(Error::usage("the size must be at least 1")) } else { Ok(parent.after(Partitioning::Lost)) }
}
