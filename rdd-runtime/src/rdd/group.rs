//! Shuffles that gather each key's values.

use std::marker::PhantomData;

use super::Rdd;
use super::grouped::{Gather, Grouped, SortedBy, Unsorted};
use super::keyed::{Choice, DEFAULT, Input, Needs, Scattered, Shuffled};
use super::stored::Stored;
use crate::base::{Data, Key, Site};
use crate::fusion::shape::Own;
use crate::plan::Partitioning;
use crate::shuffle::Partitioner;
use crate::store::Group;

type Cogrouped<'a, K, V, W> = Rdd<'a, (K, (Group<V>, Group<W>))>;
type Cogrouped3<'a, K, V, W, X> = Rdd<'a, (K, (Group<V>, Group<W>, Group<X>))>;

impl<'a, K: Key, V: Data> Rdd<'a, (K, V)> {
    /// Gathers the values of each key, in input order. A group may be larger than memory.
    ///
    /// Shuffles every value unless the input already has a partitioner, so prefer
    /// [`reduce_by_key`](Self::reduce_by_key) where it will do. Keys come out unsorted.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let groups = cx.parallelize([('a', 1), ('b', 2), ('a', 3)]).group_by_key();
    /// assert_eq!(groups.map_values(Group::into_vec).take_ordered(2)?, [('a', vec![1, 3]), ('b', vec![2])]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "groupByKey")]
    pub fn group_by_key(&self) -> Rdd<'a, (K, Group<V>)> {
        self.pairs_to("group_by_key").group_by_key(DEFAULT).into_rdd()
    }

    /// [`group_by_key`](Self::group_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([(1, 'a'), (0, 'b')]).group_by_key_with(2).keys().collect()?, [0, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_with(&self, by: impl Into<Partitioner<K>>) -> Rdd<'a, (K, Group<V>)> {
        self.pairs_to("group_by_key").group_by_key(Some(by)).into_rdd()
    }

    /// [`group_by_key`](Self::group_by_key) with each group in the order of `order`. The sort is
    /// stable, and a group may be larger than memory.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let groups = cx.parallelize([('a', 3), ('a', 1)]).group_by_key_sorted_by(|n| *n);
    /// assert_eq!(groups.first()?.1.into_vec(), [1, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_sorted_by<O: Key + Ord>(
        &self,
        order: impl Fn(&V) -> O + Send + Sync + 'a,
    ) -> Rdd<'a, (K, Group<V>)> {
        self.pairs_to("group_by_key_sorted_by").group_by_key_sorted_by(DEFAULT, order).into_rdd()
    }

    /// [`group_by_key_sorted_by`](Self::group_by_key_sorted_by) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 3)]).group_by_key_sorted_by_with(3, |n| *n).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_sorted_by_with<O: Key + Ord>(
        &self,
        by: impl Into<Partitioner<K>>,
        order: impl Fn(&V) -> O + Send + Sync + 'a,
    ) -> Rdd<'a, (K, Group<V>)> {
        self.pairs_to("group_by_key_sorted_by").group_by_key_sorted_by(Some(by), order).into_rdd()
    }

    /// For each key of either input, its values in both. Shuffles each input that lacks the partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (key, (left, right)) = cx.parallelize([(1, 'a')]).cogroup(&cx.empty::<(i32, bool)>()).first()?;
    /// assert_eq!((key, left.into_vec(), right.into_vec()), (1, vec!['a'], vec![]));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "groupWith")]
    pub fn cogroup<W: Data>(&self, other: &Rdd<'a, (K, W)>) -> Cogrouped<'a, K, V, W> {
        self.pairs_to("cogroup").cogroup(DEFAULT, other).into_rdd()
    }

    /// [`cogroup`](Self::cogroup) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.cogroup_with(3, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup_with<W: Data>(
        &self,
        by: impl Into<Partitioner<K>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Cogrouped<'a, K, V, W> {
        self.pairs_to("cogroup").cogroup(Some(by), other).into_rdd()
    }

    /// [`cogroup`](Self::cogroup) of three inputs.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// let (_, (a, b, c)) = pairs.cogroup3(&pairs, &pairs.union(&pairs)).first()?;
    /// assert_eq!((a.len(), b.len(), c.len()), (1, 1, 2));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup3<W: Data, X: Data>(
        &self,
        second: &Rdd<'a, (K, W)>,
        third: &Rdd<'a, (K, X)>,
    ) -> Cogrouped3<'a, K, V, W, X> {
        self.pairs_to("cogroup3").cogroup3(DEFAULT, second, third).into_rdd()
    }

    /// [`cogroup3`](Self::cogroup3) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.cogroup3_with(3, &pairs, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup3_with<W: Data, X: Data>(
        &self,
        by: impl Into<Partitioner<K>>,
        second: &Rdd<'a, (K, W)>,
        third: &Rdd<'a, (K, X)>,
    ) -> Cogrouped3<'a, K, V, W, X> {
        self.pairs_to("cogroup3").cogroup3(Some(by), second, third).into_rdd()
    }

    /// These pairs as an input of the shuffle at `site`.
    pub(super) fn input(&self, site: Site) -> Input<'a> {
        self.pairs_at(site).into()
    }
}

impl<'a, T: Data> Rdd<'a, T> {
    /// [`group_by_key`](Self::group_by_key) with a key computed from each row.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let sizes = cx.range(0..5).group_by(|n| n % 2).map_values(|group| group.len());
    /// assert_eq!(sizes.take_ordered(2)?, [(0, 3), (1, 2)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "groupBy")]
    pub fn group_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Rdd<'a, (K, Group<T>)> {
        self.through("group_by", move |row, out| out.push((Own, Own), (key(&row), row))).group_by(DEFAULT).into_rdd()
    }

    /// [`group_by`](Self::group_by) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..5).group_by_with(2, |n| n % 2).keys().collect()?, [0, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_with<K: Key>(
        &self,
        by: impl Into<Partitioner<K>>,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
    ) -> Rdd<'a, (K, Group<T>)> {
        self.through("group_by", move |row, out| out.push((Own, Own), (key(&row), row))).group_by(Some(by)).into_rdd()
    }
}

/// Each key with its `Groups`, which `G` makes of its values in `N` inputs.
type Gathered<'a, K, Groups, G, const N: usize> = Stored<'a, (K, Groups), Grouped<'a, G, N>>;

impl<'a, K, V> Scattered<'a, K, V> {
    pub fn group_by_key(self, by: Option<impl Into<Partitioner<K>>>) -> Gathered<'a, K, Group<V>, Unsorted, 1>
    where
        K: Key,
        V: Data,
    {
        grouped(self.site, Choice::of(by), [self.into()], Unsorted)
    }

    pub fn group_by(self, by: Option<impl Into<Partitioner<K>>>) -> Gathered<'a, K, Group<V>, Unsorted, 1>
    where
        K: Key,
        V: Data,
    {
        self.group_by_key(by)
    }

    pub fn group_by_key_sorted_by<O: Key + Ord, F: Fn(&V) -> O + Send + Sync + 'a>(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        order: F,
    ) -> Gathered<'a, K, Group<V>, SortedBy<F, O>, 1>
    where
        K: Key,
        V: Data,
    {
        grouped(self.site, Choice::of(by), [self.into()], SortedBy(order, PhantomData))
    }

    pub fn cogroup<W: Data>(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Gathered<'a, K, (Group<V>, Group<W>), Unsorted, 2>
    where
        K: Key,
        V: Data,
    {
        let site = self.site;
        grouped(site, Choice::of(by), [self.into(), other.input(site)], Unsorted)
    }

    pub fn cogroup3<W: Data, X: Data>(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        second: &Rdd<'a, (K, W)>,
        third: &Rdd<'a, (K, X)>,
    ) -> Gathered<'a, K, (Group<V>, Group<W>, Group<X>), Unsorted, 3>
    where
        K: Key,
        V: Data,
    {
        let site = self.site;
        grouped(site, Choice::of(by), [self.into(), second.input(site), third.input(site)], Unsorted)
    }
}

fn grouped<'a, K: Key, Groups: 'a, G: Gather<Groups, N>, const N: usize>(
    site: Site,
    choice: Choice,
    inputs: [Input<'a>; N],
    gather: G,
) -> Gathered<'a, K, Groups, G, N> {
    let (plan, inputs) = Shuffled::new(site, choice, inputs, Needs::AllRows, Partitioning::Kept);
    Stored::new(plan.divisible_if(!G::CALLS_CLOSURE), Grouped { inputs, gather })
}
