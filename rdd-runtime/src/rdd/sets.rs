//! Operators that keep or drop rows by whether another RDD has their key.

use super::Rdd;
use super::keyed::Needs::{AllRows, MatchedRows};
use super::keyed::{Choice, DEFAULT, Input, Scattered, shuffled};
use crate::base::{Data, Key, Site};
use crate::fusion::shape::Own;
use crate::plan::Partitioning::{Kept, Lost};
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
        self.keys_to("intersection").intersection(DEFAULT, other)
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
        self.keys_to("intersection").intersection(Some(by), other)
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
        self.keys_to("subtract").subtract(DEFAULT, other)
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
        self.keys_to("subtract").subtract(Some(by), other)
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
        self.pairs_to("subtract_by_key").subtract_by_key(DEFAULT, other)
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
        self.pairs_to("subtract_by_key").subtract_by_key(Some(by), other)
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
        self.pairs_to("semi_join").semi_join(DEFAULT, other)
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
        self.pairs_to("semi_join").semi_join(Some(by), other)
    }
}

impl<'a, T> Scattered<'a, T, ()> {
    pub fn intersection(self, by: Option<impl Into<Partitioner<T>>>, other: &Rdd<'a, T>) -> Rdd<'a, T>
    where
        T: Key,
    {
        let site = self.site;
        shuffled(
            site,
            Choice::of(by),
            [self.into(), other.as_keys(site)],
            MatchedRows,
            Lost,
            |task, stored, partition, out| {
                filter_by_keys(task, stored, partition, Wanted::FirstMatched, |row, (), size| out.add_sized(row, size))
            },
        )
    }

    pub fn subtract(self, by: Option<impl Into<Partitioner<T>>>, other: &Rdd<'a, T>) -> Rdd<'a, T>
    where
        T: Key,
    {
        let (site, choice) = (self.site, Choice::of(by).or_first_input());
        shuffled(site, choice, [self.into(), other.as_keys(site)], AllRows, Lost, |task, stored, partition, out| {
            filter_by_keys(task, stored, partition, Wanted::Unmatched, |row, (), size| out.add_sized(row, size))
        })
    }
}

impl<'a, K, V> Scattered<'a, K, V> {
    pub fn subtract_by_key<W: 'a>(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Rdd<'a, (K, V)>
    where
        K: Key,
        V: Data,
    {
        self.filtered(Choice::of(by).or_first_input(), other, Wanted::Unmatched)
    }

    pub fn semi_join<W: 'a>(self, by: Option<impl Into<Partitioner<K>>>, other: &Rdd<'a, (K, W)>) -> Rdd<'a, (K, V)>
    where
        K: Key,
        V: Data,
    {
        self.filtered(Choice::of(by), other, Wanted::Matched)
    }

    fn filtered<W: 'a>(self, choice: Choice, other: &Rdd<'a, (K, W)>, wanted: Wanted) -> Rdd<'a, (K, V)>
    where
        K: Key,
        V: Data,
    {
        let site = self.site;
        let keys: Scattered<'a, K, ()> = other.through_at(site, Kept, |(key, _), out| out.push((Own, Own), (key, ())));
        let needs = if matches!(wanted, Wanted::Unmatched) { AllRows } else { MatchedRows };
        shuffled(site, choice, [self.into(), keys.into()], needs, Kept, move |task, stored, partition, out| {
            filter_by_keys(task, stored, partition, wanted, |key, value, size| out.add_sized((key, value), size))
        })
    }
}
