//! Actions that bring rows back to the program.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::no_rows;
use crate::error::{Site, unless_enough};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Sink};
use crate::schedule::{Job, Task, pull};
use crate::store::lock;
use crate::{Data, Error, Key, Rdd, Result, Rows};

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

    /// Streams all rows, in order, through `f` on this thread, and returns what it returns.
    ///
    /// The last stage computes one partition at a time, and stops when `f` returns.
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
        Job::run(self.context(), site, |job| {
            let partitions = self.plan.prepare(job)?.partitions;
            let _slot = job.slot()?;
            let produce = |task: &Task, downstream: crate::schedule::Downstream<'_, T>| {
                (0..partitions).try_for_each(|partition| {
                    self.compute(task, partition, downstream).map_err(|error| error.in_partition(partition))
                })
            };
            job.task_here(site, |task| pull(task, &produce, |rows| Ok(f(rows))))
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
        Job::run(self.context(), site, |job| {
            let layout = self.plan.prepare(job)?;
            let home = layout.placement.as_ref().map(|placement| placement.partition_of(key)).transpose()?;
            let found = job.stage(site, layout.partitions, &|task, partition| {
                let mut values = Vec::new();
                if home.is_none_or(|home| home == partition) {
                    self.each_row(task, partition, |row| Ok(values.extend((row.0 == *key).then_some(row.1))))?;
                }
                Ok(values)
            })?;
            Ok(concat(found))
        })
    }
}

impl<T> Loop<'_, T, Collect<T>> {
    pub fn collect(self) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.action(|| Collect(Vec::new()), |sink| sink.0, |parts| Ok(concat(parts)))
    }
}

impl<K, V> Loop<'_, (K, V), Collect<(K, V)>> {
    pub fn collect_as_map(self) -> Result<HashMap<K, V>>
    where
        K: Key,
        V: Data,
    {
        self.action(|| Collect(Vec::new()), |sink| sink.0, |parts| Ok(parts.into_iter().flatten().collect()))
    }
}

fn concat<T>(parts: Vec<Vec<T>>) -> Vec<T> {
    let len: usize = parts.iter().map(Vec::len).sum();
    let mut parts = parts.into_iter();
    let mut all = parts.next().unwrap_or_default();
    all.reserve_exact(len - all.len());
    parts.for_each(|part| all.extend(part));
    all
}

impl<T> Loop<'_, T, Take<T>> {
    /// Tries the first partition alone, which is usually enough, and then the others together.
    pub fn take(self, n: usize) -> Result<Vec<T>>
    where
        T: Data,
    {
        Job::run(&self.plan.cx, self.site, |job| {
            if n == 0 {
                return self.plan.layout().map(|_| Vec::new());
            }
            let partitions = self.plan.prepare(job)?.partitions;
            let taken = Mutex::new(Taken { rows: Vec::new(), n, next: 0, waiting: BTreeMap::new() });
            let work = |task: &Task, partition| {
                let sink = Take { rows: Vec::new(), n: lock(&taken).missing() };
                self.run(task, partition, sink, |sink, outcome| {
                    lock(&taken).waiting.insert(partition, (sink.rows, None));
                    unless_enough(outcome)
                })
            };
            let settle = |partition, outcome| lock(&taken).settle(partition, outcome);
            let mut stages = [0..1, 1..partitions].into_iter().filter(|stage| !stage.is_empty());
            unless_enough(stages.try_for_each(|stage| job.settled_stage(self.site, stage, &work, &settle)))?;
            Ok(std::mem::take(&mut lock(&taken).rows))
        })
    }

    pub fn first(self) -> Result<T>
    where
        T: Data,
    {
        let site = self.site;
        self.take(1)?.pop().ok_or_else(|| no_rows().at(site))
    }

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

impl<T> Taken<T> {
    fn missing(&self) -> usize {
        self.n - self.rows.len()
    }

    fn settle(&mut self, partition: usize, outcome: Result<()>) -> Result<()> {
        self.waiting.entry(partition).or_default().1 = Some(outcome);
        while let Some((rows, outcome)) = self.waiting.get_mut(&self.next)
            && let Some(outcome) = outcome.take()
        {
            let missing = self.n - self.rows.len();
            self.rows.extend(std::mem::take(rows).into_iter().take(missing));
            if self.missing() == 0 {
                return Err(Error::enough());
            }
            outcome?;
            self.next += 1;
        }
        Ok(())
    }
}

pub struct Collect<T>(Vec<T>);

impl<T> Sink for Collect<T> {}

impl<Sh: Owns<R>, R> Push<Sh, R> for Collect<Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.0.push(Sh::own(row));
        Ok(())
    }
}

pub struct Take<T> {
    rows: Vec<T>,
    n: usize,
}

impl<T> Sink for Take<T> {}

impl<Sh: Owns<R>, R> Push<Sh, R> for Take<Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.rows.push(Sh::own(row));
        if self.rows.len() < self.n { Ok(()) } else { Err(Error::enough()) }
    }
}
