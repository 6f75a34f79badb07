//! Operators that keep or drop rows by whether another RDD has their key.

use super::Rdd;
use super::keyed::{Choice, DEFAULT, Input, Needs, Scattered, Shuffled};
use super::stored::{Decode, Decoded, Keys, Pairs};
use crate::base::{Data, Key, Site};
use crate::fusion::shape::Own;
use crate::plan::Partitioning::{self, Kept, Lost};
use crate::shuffle::{Partitioner, Wanted, filter_by_keys};

impl<'a, T: Key> Rdd<'a, T> {
    /// One of each row that is in both inputs, unsorted. Shuffles both.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1, 2, 2]).intersection(&cx.parallelize([2, 3])).collect()?, [2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn intersection(&self, other: &Self) -> Self {
        self.keys_to("intersection").intersection(DEFAULT, other).into_rdd()
    }

    /// [`intersection`](Self::intersection) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..5).intersection_with(2, &cx.range(3..9)).collect()?, [4, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn intersection_with(&self, by: impl Into<Partitioner<T>>, other: &Self) -> Self {
        self.keys_to("intersection").intersection(Some(by), other).into_rdd()
    }

    /// The rows that are not in `other`, duplicates included, unsorted. Shuffles both inputs.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1, 1, 2]).subtract(&cx.parallelize([2])).collect()?, [1, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract(&self, other: &Self) -> Self {
        self.keys_to("subtract").subtract(DEFAULT, other).into_rdd()
    }

    /// [`subtract`](Self::subtract) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(1..5).subtract_with(2, &cx.range(3..9)).collect()?, [2, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_with(&self, by: impl Into<Partitioner<T>>, other: &Self) -> Self {
        self.keys_to("subtract").subtract(Some(by), other).into_rdd()
    }

    fn as_keys(&self, site: Site) -> Input<'a> {
        self.through_at(site, Lost, |row, out| out.push((Own, Own), (row, ()))).into()
    }
}

impl<'a, K: Key, V: Data> Rdd<'a, (K, V)> {
    /// The pairs whose key is not in `other`, unsorted. Only the keys of `other` are shuffled.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a'), (2, 'b')]);
    /// assert_eq!(pairs.subtract_by_key(&cx.parallelize([(1, true)])).collect()?, [(2, 'b')]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "subtractByKey", alias = "anti_join")]
    pub fn subtract_by_key<W: 'a>(&self, other: &Rdd<'a, (K, W)>) -> Self {
        self.pairs_to("subtract_by_key").subtract_by_key(DEFAULT, other).into_rdd()
    }

    /// [`subtract_by_key`](Self::subtract_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.subtract_by_key_with(3, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_by_key_with<W: 'a>(&self, by: impl Into<Partitioner<K>>, other: &Rdd<'a, (K, W)>) -> Self {
        self.pairs_to("subtract_by_key").subtract_by_key(Some(by), other).into_rdd()
    }

    /// The pairs whose key is in `other`, each once, unsorted. Only the keys of `other` are shuffled.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a'), (2, 'b')]);
    /// assert_eq!(pairs.semi_join(&cx.parallelize([(1, true), (1, false)])).collect()?, [(1, 'a')]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn semi_join<W: 'a>(&self, other: &Rdd<'a, (K, W)>) -> Self {
        self.pairs_to("semi_join").semi_join(DEFAULT, other).into_rdd()
    }

    /// [`semi_join`](Self::semi_join) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.semi_join_with(3, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn semi_join_with<W: 'a>(&self, by: impl Into<Partitioner<K>>, other: &Rdd<'a, (K, W)>) -> Self {
        self.pairs_to("semi_join").semi_join(Some(by), other).into_rdd()
    }
}

impl<'a, T> Scattered<'a, T, ()> {
    pub fn intersection(self, by: Option<impl Into<Partitioner<T>>>, other: &Rdd<'a, T>) -> Decoded<'a, T, Keys>
    where
        T: Key,
    {
        let keys = other.as_keys(self.site);
        self.filtered(Choice::of(by), keys, Wanted::FirstMatched, Lost)
    }

    pub fn subtract(self, by: Option<impl Into<Partitioner<T>>>, other: &Rdd<'a, T>) -> Decoded<'a, T, Keys>
    where
        T: Key,
    {
        let keys = other.as_keys(self.site);
        self.filtered(Choice::of(by).or_first_input(), keys, Wanted::Unmatched, Lost)
    }
}

impl<'a, K, V> Scattered<'a, K, V> {
    pub fn subtract_by_key<W: 'a>(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Decoded<'a, (K, V), Pairs>
    where
        K: Key,
        V: Data,
    {
        let keys = other.keys_alone(self.site);
        self.filtered(Choice::of(by).or_first_input(), keys, Wanted::Unmatched, Kept)
    }

    pub fn semi_join<W: 'a>(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Decoded<'a, (K, V), Pairs>
    where
        K: Key,
        V: Data,
    {
        let keys = other.keys_alone(self.site);
        self.filtered(Choice::of(by), keys, Wanted::Matched, Kept)
    }

    fn filtered<T: 'a, D: Decode<T>>(
        self,
        choice: Choice,
        keys: Input<'a>,
        wanted: Wanted,
        partitioning: Partitioning,
    ) -> Decoded<'a, T, D>
    where
        K: Key,
        V: Data,
    {
        let needs = if matches!(wanted, Wanted::Unmatched) { Needs::AllRows } else { Needs::MatchedRows };
        let (plan, inputs) = Shuffled::new(self.site, choice, [self.into(), keys], needs, partitioning);
        Decoded::from_stretches(plan, move |task, partition, visit| {
            filter_by_keys::<K>(task, inputs.get(), partition, wanted, visit)
        })
    }
}

impl<'a, K: Key, W: 'a> Rdd<'a, (K, W)> {
    fn keys_alone(&self, site: Site) -> Input<'a> {
        self.through_at(site, Kept, |(key, _), out| out.push((Own, Own), (key, ()))).into()
    }
}
