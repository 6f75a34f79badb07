//! Sorts. All are stable, and none needs its input or any part of it to fit in memory.

use std::hash::Hash;

use serde::Serialize;

use super::Rdd;
use super::actions::Ordered;
use super::stored::{Decode, Decoded, Pairs, Values};
use crate::base::{Data, Key, Result};
use crate::codec::as_stored;
use crate::fusion::shape::{Compares, Own, Shape, Shaped};
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::plan::{Barrier, Layout, Plan, Purpose};
use crate::shuffle::{SortWriter, Sorter};

impl<'a, T: Data> Rdd<'a, T> {
    /// Sorts the rows by `key`, smallest first. Rows with equal keys keep their order, and share a
    /// partition.
    ///
    /// The input is computed once, and shuffled. In `pipeline!`, the key may borrow from the row.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([21, 12, 11]).sort_by(|n| n % 10).collect()?, [21, 11, 12]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "sortBy")]
    pub fn sort_by<K: Key + Ord>(&self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self {
        self.sorting("sort_by", key).sort_by(None).into_rdd()
    }

    /// [`sort_by`](Self::sort_by) into this many partitions.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([4, 3, 2, 1]).sort_by_with(2, |n| *n).glom().collect()?, [[1, 2], [3, 4]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_with<K: Key + Ord>(&self, partitions: usize, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self {
        self.sorting("sort_by", key).sort_by(Some(partitions)).into_rdd()
    }

    /// [`sort_by`](Self::sort_by), largest first. Rows with equal keys still keep their order.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([21, 12, 11]).sort_by_desc(|n| n % 10).collect()?, [12, 21, 11]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_desc<K: Key + Ord>(&self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self {
        self.sorting("sort_by_desc", key).sort_by_desc(None).into_rdd()
    }

    /// [`sort_by_desc`](Self::sort_by_desc) into this many partitions.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..4).sort_by_desc_with(2, |n| *n).glom().collect()?, [[3, 2], [1, 0]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_desc_with<K: Key + Ord>(&self, partitions: usize, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self {
        self.sorting("sort_by_desc", key).sort_by_desc(Some(partitions)).into_rdd()
    }

    #[track_caller]
    fn sorting<K: Key>(&self, operator: &'static str, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Sorting<'a, K, T> {
        self.through(operator, move |row, out| out.push((Own, Own), (key(&row), row)))
    }
}

impl<'a, K: Key + Ord, V: Data> Rdd<'a, (K, V)> {
    /// [`sort_by`](Self::sort_by) the key of each pair.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([(2, 'a'), (1, 'b')]).sort_by_key().collect()?, [(1, 'b'), (2, 'a')]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "sortByKey")]
    pub fn sort_by_key(&self) -> Self {
        self.pairs_to("sort_by_key").sort_by_key(None).into_rdd()
    }

    /// [`sort_by_key`](Self::sort_by_key) into this many partitions.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([(2, 'a'), (1, 'b')]).sort_by_key_with(2).glom().collect()?, [[(1, 'b')], [(2, 'a')]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_with(&self, partitions: usize) -> Self {
        self.pairs_to("sort_by_key").sort_by_key(Some(partitions)).into_rdd()
    }

    /// [`sort_by_key`](Self::sort_by_key), largest first.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([(1, 'a'), (2, 'b')]).sort_by_key_desc().collect()?, [(2, 'b'), (1, 'a')]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_desc(&self) -> Self {
        self.pairs_to("sort_by_key_desc").sort_by_key_desc(None).into_rdd()
    }

    /// [`sort_by_key_desc`](Self::sort_by_key_desc) into this many partitions.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([(1, 'a')]).sort_by_key_desc_with(3).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_desc_with(&self, partitions: usize) -> Self {
        self.pairs_to("sort_by_key_desc").sort_by_key_desc(Some(partitions)).into_rdd()
    }
}

type Sorting<'a, K, V> = Loop<'a, (K, V), SortWriter<K, V>>;

/// Defines the sorts on a loop: the direction, and what is decoded of each stored key and value.
macro_rules! sorts {
    ($($name:ident: $direction:ident, $decode:ident => $row:ty;)*) => {$(
        pub fn $name(self, partitions: Option<usize>) -> Decoded<'a, $row, $decode>
        where
            K: Key + Ordered,
            V: Data,
        {
            self.sorted(partitions, Sorter::$direction::<K>)
        }
    )*};
}

impl<'a, K: 'a, V: 'a> Sorting<'a, K, V> {
    sorts! {
        sort_by: ascending, Values => V;
        sort_by_desc: descending, Values => V;
        sort_by_key: ascending, Pairs => (K, V);
        sort_by_key_desc: descending, Pairs => (K, V);
    }

    fn sorted<T: 'a, D: Decode<T>>(self, partitions: Option<usize>, sorter: fn() -> Sorter) -> Decoded<'a, T, D>
    where
        K: Key,
        V: Data,
    {
        let (runtime, site) = (self.plan.runtime.clone(), self.site);
        let fewest = runtime.partitions;
        let sorted = Barrier::partitioned(Purpose::Shuffle, vec![self.plan.clone()], move |job, layout| {
            let sorter = sorter();
            let stored = self.stage(job, |task, partition| Ok(sorter.writer(task, partition)), SortWriter::finish)?;
            sorter.finish(job, site, stored, layout.partitions)
        });
        let rule = move |inputs: &[Layout]| Layout::new(partitions.unwrap_or(inputs[0].width.max(fewest)));
        let (plan, counted) = (Plan::new(&runtime, &[site], &[], rule).reading_from(&sorted), sorted.clone());
        Decoded::from_stretches(plan, move |task, partition, visit| sorted.get().read(task, partition, visit))
            .with_counts(move |partition| counted.get().count(partition))
    }
}

impl<K, V> Sink for SortWriter<K, V> {
    type Recording = Vec<(K, V)>;
}

impl<K: Key, V: Data> Replay for SortWriter<K, V> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<(Own, Own), _>(self, rows)
    }
}

impl<KS, KR, VS, VR, K, V> Push<(KS, VS), (KR, VR)> for SortWriter<K, V>
where
    KS: Shape<KR, Owned = K>,
    VS: Shape<VR, Owned = V>,
    K: Key,
    V: Data,
    KS: Compares<KR>,
    KR: Hash + Serialize,
    VR: Serialize,
{
    #[inline(always)]
    fn push(&mut self, (key, value): (KR, VR)) -> Result<()> {
        self.add(&Shaped::<KS, KR>::new(key), &value)
    }

    fn record(rows: &mut Self::Recording, (key, value): (KR, VR)) -> Result<()> {
        rows.push((KS::own(key), as_stored(&value)?));
        Ok(())
    }
}
