//! Shuffles that only move rows.

use std::marker::PhantomData;

use serde::Serialize;

use super::Rdd;
use super::keyed::Needs::AllRows;
use super::keyed::{Choice, Scattered, Shuffled};
use super::stored::{Decoded, Pairs, Whole};
use crate::base::{Data, Key, Result};
use crate::codec::as_stored;
use crate::fusion::shape::{Own, Shape};
use crate::fusion::{JavaRandom, Loop, Push, Replay, Sink, push_each};
use crate::plan::{Barrier, Layout, Partitioned, Partitioning::Kept, Plan, Purpose};
use crate::schedule::{Job, OutputLayout, PerPartition, StageOutput, Writing};
use crate::shuffle::{Partitioner, sort_buckets};
use crate::store::{Blocks, RowWriter};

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
        self.to("repartition").repartition(partitions).into_rdd()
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
        self.pairs_to("partition_by").partition_by(by).into_rdd()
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
        self.pairs_to("repartition_and_sort_within_partitions").repartition_and_sort_within_partitions(by).into_rdd()
    }
}

impl<'a, K, V> Scattered<'a, K, V> {
    pub fn partition_by(self, by: impl Into<Partitioner<K>>) -> Decoded<'a, (K, V), Pairs>
    where
        K: Key,
        V: Data,
    {
        let (plan, pairs) = Shuffled::new(self.site, Choice::of(Some(by)), [self.into()], AllRows, Kept);
        Decoded::from_stretches(plan, move |_, partition, visit| pairs.get()[0].stored.read(partition, visit))
    }

    pub fn repartition_and_sort_within_partitions(self, by: impl Into<Partitioner<K>>) -> Decoded<'a, (K, V), Pairs>
    where
        K: Key + Ord,
        V: Data,
    {
        let (plan, pairs) = Shuffled::new(self.site, Choice::of(Some(by)), [self.into()], AllRows, Kept);
        Decoded::from_stretches(plan, move |task, partition, visit| {
            sort_buckets::<K>(task, &Vec::from_iter(pairs.get()[0].stored.buckets(partition)), visit)
        })
    }
}

impl<'a, T> Loop<'a, T, Dealer<T>> {
    pub fn repartition(self, partitions: usize) -> Decoded<'a, T, Whole>
    where
        T: Data,
    {
        let (runtime, site) = (self.plan.runtime.clone(), self.site);
        let dealt =
            Barrier::partitioned(Purpose::Shuffle, vec![self.plan.clone()], move |job, _| self.deal(job, partitions));
        let plan = Plan::new(&runtime, &[site], &[], move |_| Layout::new(partitions)).reading_from(&dealt);
        let counted = dealt.clone();
        Decoded::from_stretches(plan, move |_, partition, visit| dealt.get().stored.read(partition, visit))
            .with_counts(move |partition| counted.get().counts[partition])
    }

    fn deal(&self, job: &Job, partitions: usize) -> Result<Dealt>
    where
        T: Data,
    {
        let writing = Writing {
            buckets: Some(partitions),
            open: &|task| (RowWriter::new(&task.scratch, partitions), Vec::new()),
            add: &|task, index, (writer, mut sizes): (RowWriter, Vec<u64>)| {
                let (before, dealer) =
                    (writer.rows(), Dealer { writer, next: first(index, partitions), partitions, rows: PhantomData });
                let writer = self.run(task, index, dealer, |dealer, outcome| outcome.map(|()| dealer.writer))?;
                sizes.push(writer.rows() - before);
                Ok((writer, sizes))
            },
            close: &|task, (writer, sizes)| {
                Ok((writer.finish().inspect(|blocks| task.count_shuffled(blocks.bytes))?, sizes))
            },
        };
        Dealt::new(job, self.plan.writing_stage(job, self.site, writing)?, partitions)
    }
}

struct Dealt {
    stored: StageOutput,
    /// The number of rows in each new partition.
    counts: Vec<u64>,
}

impl Dealt {
    /// `written` has each task's blocks, and the number of rows in each partition that it has dealt.
    fn new(job: &Job, written: PerPartition<(Blocks, Vec<u64>)>, partitions: usize) -> Result<Self> {
        let (blocks, sizes): (PerPartition<_>, PerPartition<_>) = written.into_iter().map(Option::unzip).unzip();
        let sizes = job.gather(sizes)?.concat();
        let mut counts = vec![sizes.iter().map(|size| size / partitions as u64).sum(); partitions];
        for (index, size) in sizes.iter().enumerate() {
            let (first, left_over) = (first(index, partitions), (size % partitions as u64) as usize);
            (first..first + left_over).for_each(|turn| counts[turn % partitions] += 1);
        }
        Ok(Self { stored: StageOutput::new(job, blocks, OutputLayout::evenly(partitions, 1))?, counts })
    }
}

impl Partitioned for Dealt {
    fn outputs(&self) -> Vec<&StageOutput> {
        vec![&self.stored]
    }
}

/// Where the first row of input partition `index` goes.
fn first(index: usize, partitions: usize) -> usize {
    const MULTIPLIER: i32 = 0x9e37_75cd_u32 as i32;
    let seed = (index as i32).wrapping_mul(MULTIPLIER).swap_bytes().wrapping_mul(MULTIPLIER);
    (JavaRandom::new(i64::from(seed) as u64).next_below(partitions as i32) as usize + 1) % partitions
}

/// Gives one row to each partition in turn.
pub struct Dealer<T> {
    writer: RowWriter,
    next: usize,
    partitions: usize,
    rows: PhantomData<fn(&T)>,
}

impl<T> Sink for Dealer<T> {
    type Recording = Vec<T>;
}

impl<T: Data> Replay for Dealer<T> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<Own, _>(self, rows)
    }
}

impl<Sh: Shape<R, Owned: Data>, R: Serialize> Push<Sh, R> for Dealer<Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        let bucket = self.next;
        self.next = if bucket + 1 == self.partitions { 0 } else { bucket + 1 };
        self.writer.push::<Sh::Owned>(bucket, &row)
    }

    fn record(rows: &mut Self::Recording, row: R) -> Result<()> {
        rows.push(as_stored(&row)?);
        Ok(())
    }
}
