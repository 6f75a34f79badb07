//! RDDs from what the program has in memory.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::Rdd;
use crate::base::{Result, Site, slice};
use crate::codec::{RowsHash, hash};
use crate::context::RddContext;
use crate::fusion::{Feed, Out, Sink, Source, each_index};
use crate::plan::{Layout, Plan};

impl RddContext {
    /// An RDD of `rows`, in order. They are collected now, and cloned by each action.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([3, 1, 2]).collect()?, [3, 1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "makeRDD")]
    pub fn parallelize<'a, T>(&self, rows: impl IntoIterator<Item = T>) -> Rdd<'a, T>
    where
        T: Clone + Serialize + Send + Sync + 'a,
    {
        self.parallelize_with(self.partitions(), rows)
    }

    /// [`parallelize`](Self::parallelize) into this many even slices.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize_with(2, 1..=5).glom().collect()?, [vec![1, 2], vec![3, 4, 5]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn parallelize_with<'a, T>(&self, partitions: usize, rows: impl IntoIterator<Item = T>) -> Rdd<'a, T>
    where
        T: Clone + Serialize + Send + Sync + 'a,
    {
        self.pipeline_sources().parallelize(Some(partitions), rows).into_plain_rows()
    }

    /// The numbers in `range`, which are never stored.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(2..5).collect()?, [2, 3, 4]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn range<'a>(&self, range: Range<u64>) -> Rdd<'a, u64> {
        self.range_with(self.partitions(), range)
    }

    /// [`range`](Self::range) in this many even slices.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range_with(2, 0..4).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn range_with<'a>(&self, partitions: usize, range: Range<u64>) -> Rdd<'a, u64> {
        self.pipeline_sources().range(Some(partitions), range).into_plain_rows()
    }

    /// An RDD whose partition `index` is `rows(index)`, computed by its task.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let rows = cx.generate(2, |index| [index * 10, index * 10 + 1]);
    /// assert_eq!(rows.collect()?, [0, 1, 10, 11]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn generate<'a, I>(&self, partitions: usize, rows: impl Fn(usize) -> I + Send + Sync + 'a) -> Rdd<'a, I::Item>
    where
        I: IntoIterator<Item: 'a>,
    {
        Rdd::new(self.source("generate", partitions), move |_, index, out| out.add_all(rows(index)))
    }

    /// An RDD with one partition and no rows.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.empty::<String>().count()?, 0);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "emptyRDD")]
    pub fn empty<'a, T: 'a>(&self) -> Rdd<'a, T> {
        Rdd::new(self.source("empty", 1), |_, _, _| Ok(()))
    }

    /// The sources above in the form that `pipeline!` fuses into its loop.
    #[doc(hidden)]
    pub fn pipeline_sources(&self) -> Sources<'_> {
        Sources(self)
    }

    #[track_caller]
    pub(super) fn source<'a>(&self, operator: &'static str, partitions: usize) -> Plan<'a> {
        Plan::new(&self.runtime, &[Site::caller(operator)], &[], move |_| Layout::new(partitions))
    }
}

pub struct Sources<'c>(&'c RddContext);

impl Sources<'_> {
    #[track_caller]
    pub fn parallelize<'a, T>(self, partitions: Option<usize>, rows: impl IntoIterator<Item = T>) -> Feed<'a, Slices<T>>
    where
        T: Clone + Serialize + Send + Sync + 'a,
    {
        let partitions = partitions.unwrap_or(self.0.partitions());
        let rows = Arc::new(Vec::from_iter(rows));
        let hashed = rows.clone();
        let hash_of_rows = move || {
            let mut hash = RowsHash::default();
            hashed.iter().try_for_each(|row| hash.add(row))?;
            Ok(hash.finish())
        };
        let differs = "`parallelize` has other rows there; get them from `cx.once`";
        let plan = self.0.source("parallelize", partitions).of_content(differs, hash_of_rows);
        Feed { plan: plan.divisible_if(true).into(), source: Slices { rows, partitions } }
    }

    #[track_caller]
    pub fn range<'a>(self, partitions: Option<usize>, range: Range<u64>) -> Feed<'a, Numbers> {
        let partitions = partitions.unwrap_or(self.0.partitions());
        let source = Numbers { first: range.start, len: range.end.saturating_sub(range.start), partitions };
        let bounds = move || Ok(hash((range.start, range.end)));
        let plan = self
            .0
            .source("range", partitions)
            .of_content("`range` has other bounds there; get them from `cx.once`", bounds);
        Feed { plan: plan.divisible_if(true).into(), source }
    }
}

pub struct Slices<T> {
    rows: Arc<Vec<T>>,
    partitions: usize,
}

impl<T: Clone + Send + Sync> Source for Slices<T> {
    type Row<'r> = T;

    fn slices(&self) -> Option<(u64, usize)> {
        Some((self.rows.len() as u64, self.partitions))
    }

    #[inline(always)]
    fn each<'t, U, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, U, S>,
        mut body: impl FnMut(T, &mut Out<'t, U, S>) -> Result<()>,
    ) -> Result<()> {
        each_index(
            slice(self.rows.len() as u64, partition, self.partitions),
            out,
            #[inline(always)]
            |chunk, out| {
                for row in &self.rows[chunk.start as usize..chunk.end as usize] {
                    body(row.clone(), out)?;
                }
                Ok(())
            },
        )
    }
}

pub struct Numbers {
    first: u64,
    len: u64,
    partitions: usize,
}

impl Source for Numbers {
    type Row<'r> = u64;

    fn slices(&self) -> Option<(u64, usize)> {
        Some((self.len, self.partitions))
    }

    #[inline(always)]
    fn each<'t, U, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, U, S>,
        mut body: impl FnMut(u64, &mut Out<'t, U, S>) -> Result<()>,
    ) -> Result<()> {
        let Range { start, end } = slice(self.len, partition, self.partitions);
        each_index(
            self.first + start..self.first + end,
            out,
            #[inline(always)]
            |chunk, out| {
                // A `for` would end on `<`, which keeps a second counter and measured 1.4 times as slow.
                let mut number = chunk.start;
                while number != chunk.end {
                    body(number, out)?;
                    number += 1;
                }
                Ok(())
            },
        )
    }
}
