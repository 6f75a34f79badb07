//! Shuffles that only move rows.

use serde::Serialize;

use super::Rdd;
use super::keyed::shuffled;
use super::keyed::{Choice, Scattered};
use super::sort::pair;
use super::stored::{each_decoded, read_partition};
use crate::base::{Data, Key, Result};
use crate::fusion::shape::Shape;
use crate::fusion::{JavaRandom, Loop, Push, Sink};
use crate::plan::{Barrier, Layout, Partitioning::Kept, Plan, Purpose};
use crate::schedule::{OutputLayout, StageOutput, Task};
use crate::shuffle::{Partitioner, sort_buckets};
use crate::store::{Blocks, RowWriter, Window};

impl<'a, T: Data> Rdd<'a, T> {
    /// Deals the rows evenly into `partitions`, as Spark does. To have fewer without a shuffle, use
    /// [`coalesce`](Self::coalesce).
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range_with(1, 0..6).repartition(3).glom().map(|rows| rows.len()).collect()?, [2, 2, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self {
        self.to("repartition").repartition(partitions)
    }
}

impl<'a, K: Key, V: Data> Rdd<'a, (K, V)> {
    /// Moves each pair to the partition of its key, and remembers the partitioner. Later shuffles
    /// with the same one move no data. A key's values keep their order.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a'), (2, 'b')]).partition_by(2);
    /// assert_eq!(pairs.glom().collect()?, [[(2, 'b')], [(1, 'a')]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "partitionBy")]
    pub fn partition_by(&self, by: impl Into<Partitioner<K>>) -> Self {
        self.pairs_to("partition_by").partition_by(by)
    }

    /// [`partition_by`](Self::partition_by), with each partition sorted by key. The sort is stable.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let keys = cx.parallelize([(3, ()), (2, ()), (1, ())]).repartition_and_sort_within_partitions(2).keys();
    /// assert_eq!(keys.glom().collect()?, [vec![2], vec![1, 3]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "repartitionAndSortWithinPartitions")]
    pub fn repartition_and_sort_within_partitions(&self, by: impl Into<Partitioner<K>>) -> Self
    where
        K: Ord,
    {
        self.pairs_to("repartition_and_sort_within_partitions").repartition_and_sort_within_partitions(by)
    }
}

impl<'a, K, V> Scattered<'a, K, V> {
    pub fn partition_by(self, by: impl Into<Partitioner<K>>) -> Rdd<'a, (K, V)>
    where
        K: Key,
        V: Data,
    {
        shuffled(self.site, Choice::of(Some(by)), [self.into()], Kept, |_, [pairs], partition, out| {
            let mut window = Window::default();
            let mut emit = |rows: &[u8]| each_decoded(rows, pair, |row, size| out.add_sized(row, size));
            pairs.stored.buckets(partition).try_for_each(|bucket| bucket.read(&mut window, &mut emit))
        })
    }

    pub fn repartition_and_sort_within_partitions(self, by: impl Into<Partitioner<K>>) -> Rdd<'a, (K, V)>
    where
        K: Key + Ord,
        V: Data,
    {
        shuffled(self.site, Choice::of(Some(by)), [self.into()], Kept, |task, [pairs], partition, out| {
            let mut emit = |rows: &[u8]| each_decoded(rows, pair, |row, size| out.add_sized(row, size));
            sort_buckets::<K>(task, &Vec::from_iter(pairs.stored.buckets(partition)), &mut emit)
        })
    }
}

impl<'a, T> Loop<'a, T, Dealer> {
    pub fn repartition(self, partitions: usize) -> Rdd<'a, T>
    where
        T: Data,
    {
        let (runtime, site) = (self.plan.runtime.clone(), self.site);
        let dealt = Barrier::partitioned(Purpose::Shuffle, vec![self.plan.clone()], move |job, _| {
            let start = |task: &Task, index| {
                Ok(Dealer {
                    writer: RowWriter::new(&task.scratch, partitions),
                    next: first(index, partitions),
                    partitions,
                })
            };
            let finish = |dealer: Dealer, task: &Task| {
                dealer.writer.finish().inspect(|blocks| task.count_shuffled(blocks.bytes))
            };
            StageOutput::new(job, self.stage(job, start, finish)?, OutputLayout::evenly(partitions, 1))
        });
        let plan = Plan::new(&runtime, &[site], &[], move |_| Layout::new(partitions)).reading_from(&dealt);
        let counted = dealt.clone();
        let rdd = Rdd::new(plan, move |_, index, out| {
            read_partition(dealt.get(), index, |row, size| out.add_sized(row, size))
        });
        rdd.with_counts(move |partition| {
            let from = |(index, blocks): (usize, &Blocks)| {
                let turn = (partition + partitions - first(index, partitions)) % partitions;
                blocks.rows.saturating_sub(turn as u64).div_ceil(partitions as u64)
            };
            counted.get().writers.iter().enumerate().map(from).sum()
        })
    }
}

/// Where the first row of input partition `index` goes.
fn first(index: usize, partitions: usize) -> usize {
    const MULTIPLIER: i32 = 0x9e37_75cd_u32 as i32;
    let seed = (index as i32).wrapping_mul(MULTIPLIER).swap_bytes().wrapping_mul(MULTIPLIER);
    (JavaRandom::new(i64::from(seed) as u64).next_below(partitions as i32) as usize + 1) % partitions
}

/// Gives one row to each partition in turn.
pub struct Dealer {
    writer: RowWriter,
    next: usize,
    partitions: usize,
}

impl Sink for Dealer {}

impl<Sh: Shape<R, Owned: Data>, R: Serialize> Push<Sh, R> for Dealer {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        let bucket = self.next;
        self.next = if bucket + 1 == self.partitions { 0 } else { bucket + 1 };
        self.writer.push::<Sh::Owned>(bucket, &row)
    }
}
