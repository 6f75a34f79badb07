//! Actions that bring rows back to the program.

use std::collections::HashMap;

use super::concat;
use crate::base::{Data, Key, Result, Site};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::plan::Computed;
use crate::rdd::Rdd;
use crate::schedule::{Downstream, Job, Results, Rows, Task, pull};

impl<'a, T: 'a> Rdd<'a, T> {
    /// All rows, in order. They must fit in memory; [`with_iter`](Self::with_iter) streams them.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..3).collect()?, [0, 1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.to("collect").collect()
    }

    /// Streams all rows, in order, through `f` on this thread, and returns what it returns.
    ///
    /// The last stage computes one partition at a time, and stops when `f` returns. On a cluster,
    /// every process computes that stage for itself.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let mut text = String::new();
    /// cx.parallelize(['a', 'b']).with_iter(|rows| text.extend(rows))?;
    /// assert_eq!(text, "ab");
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "toLocalIterator")]
    pub fn with_iter<R>(&self, f: impl FnOnce(Rows<T>) -> R) -> Result<R>
    where
        T: Data,
    {
        let site = Site::caller("with_iter");
        Job::run_here(self.runtime(), site, |job| {
            let spec = job.on_pool(|| self.plan.ready(job, site, Computed::Everywhere))?;
            // This task takes no slot, since `f` may wait for another thread's action.
            let produce = |task: &Task, downstream: Downstream<'_, T>| {
                (0..spec.partitions).try_for_each(|partition| {
                    self.compute(task, partition, downstream).map_err(|error| error.in_partition(partition))
                })
            };
            job.task_here(&spec, |task| pull(task, &produce, |rows| Ok(f(rows.witnessed(job.recorder())))))
        })
    }
}

impl<K: Key, V: Data> Rdd<'_, (K, V)> {
    /// All pairs as a map, which keeps the last value of each key.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1), ('a', 2)]).collect_as_map()?[&'a'], 2);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "collectAsMap")]
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>> {
        self.to("collect_as_map").collect_as_map()
    }

    /// The values of `key`, in order. With a partitioner, only the key's partition is computed.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1), ('b', 2), ('a', 3)]).lookup(&'a')?, [1, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>>
    where
        K: Sync,
    {
        let site = Site::caller("lookup");
        Job::run(self.runtime(), site, |job| {
            let layout = self.plan.layout()?;
            let home = layout.placement.as_ref().map(|placement| placement.partition_of(key)).transpose()?;
            let found = self.plan.stage(job, site, &|task, partition| {
                let mut values = Vec::new();
                if home.is_none_or(|home| home == partition) {
                    self.each_row(task, partition, |row| {
                        values.extend((row.0 == *key).then_some(row.1));
                        Ok(())
                    })?;
                }
                Ok(values)
            })?;
            let values: Vec<V> = job.gather(found)?.into_iter().flatten().collect();
            job.record(&values).map(|()| values)
        })
    }
}

impl<T> Loop<'_, T, Collect<T>> {
    pub fn collect(self) -> Result<Vec<T>>
    where
        T: Data,
    {
        let add = |all: &mut Vec<T>, later| *all = concat(std::mem::take(all), later);
        self.action_into(Results::Returned, Vec::new(), || Collect(Vec::new()), |sink| sink.0, add, Ok)
    }
}

impl<K, V> Loop<'_, (K, V), Collect<(K, V)>> {
    pub fn collect_as_map(self) -> Result<HashMap<K, V>>
    where
        K: Key,
        V: Data,
    {
        self.action_into(Results::Returned, HashMap::new(), || Collect(Vec::new()), |sink| sink.0, HashMap::extend, Ok)
    }
}

pub struct Collect<T>(Vec<T>);

impl<T> Sink for Collect<T> {
    type Recording = Vec<T>;
}

impl<T: Send> Replay for Collect<T> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<Own, _>(self, rows)
    }
}

impl<Sh: Owns<R>, R> Push<Sh, R> for Collect<Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.0.push(Sh::own(row));
        Ok(())
    }

    fn record(rows: &mut Self::Recording, row: R) -> Result<()> {
        rows.push(Sh::own(row));
        Ok(())
    }
}
