//! The four joins that shuffle.

use std::marker::PhantomData;

use super::Rdd;
use super::joined::{self, Half, Optional, Required};
use super::keyed::{Choice, DEFAULT, Needs, Scattered, Shuffled};
use super::stored::Stored;
use crate::base::{Data, Key};
use crate::plan::Partitioning::Kept;
use crate::shuffle::Partitioner;

type Joined<'a, K, V, W> = Rdd<'a, (K, (V, W))>;

impl<'a, K: Key, V: Data> Rdd<'a, (K, V)> {
    /// A row for each pair of values that share a key, unsorted.
    ///
    /// Shuffles each input that lacks the partitioner. Neither side, nor any one key, need fit in
    /// memory. The shuffled rows live as long as the returned RDD. If an input is cached, or is a shuffle's
    /// output, later joins with it use them too.
    ///
    /// Make `other` the smaller side. If it has up to a million rows, or fewer under a budget of 128 MiB, most rows
    /// here that have no match are dropped before they are shuffled. That is not done if later joins could use them.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (names, ages) = (cx.parallelize([(1, 'a'), (2, 'b')]), cx.parallelize([(1, 30)]));
    /// assert_eq!(names.join(&ages).collect()?, [(1, ('a', 30))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn join<W: Data>(&self, other: &Rdd<'a, (K, W)>) -> Joined<'a, K, V, W> {
        self.pairs_to("join").join(DEFAULT, other).into_rdd()
    }

    /// [`join`](Self::join) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a'), (0, 'b')]);
    /// assert_eq!(pairs.join_with(2, &pairs).collect()?, [(0, ('b', 'b')), (1, ('a', 'a'))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn join_with<W: Data>(&self, by: impl Into<Partitioner<K>>, other: &Rdd<'a, (K, W)>) -> Joined<'a, K, V, W> {
        self.pairs_to("join").join(Some(by), other).into_rdd()
    }

    /// [`join`](Self::join) that also keeps the rows here whose key `other` lacks.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (names, ages) = (cx.parallelize([(1, 'a'), (2, 'b')]), cx.parallelize([(1, 30)]));
    /// assert_eq!(names.left_outer_join(&ages).take_ordered(9)?, [(1, ('a', Some(30))), (2, ('b', None))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "leftOuterJoin")]
    pub fn left_outer_join<W: Data>(&self, other: &Rdd<'a, (K, W)>) -> Joined<'a, K, V, Option<W>> {
        self.pairs_to("left_outer_join").left_outer_join(DEFAULT, other).into_rdd()
    }

    /// [`left_outer_join`](Self::left_outer_join) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.left_outer_join_with(3, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn left_outer_join_with<W: Data>(
        &self,
        by: impl Into<Partitioner<K>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Joined<'a, K, V, Option<W>> {
        self.pairs_to("left_outer_join").left_outer_join(Some(by), other).into_rdd()
    }

    /// [`join`](Self::join) that also keeps the rows of `other` whose key is not here.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (names, ages) = (cx.parallelize([(1, 'a')]), cx.parallelize([(2, 30)]));
    /// assert_eq!(names.right_outer_join(&ages).collect()?, [(2, (None, 30))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "rightOuterJoin")]
    pub fn right_outer_join<W: Data>(&self, other: &Rdd<'a, (K, W)>) -> Joined<'a, K, Option<V>, W> {
        self.pairs_to("right_outer_join").right_outer_join(DEFAULT, other).into_rdd()
    }

    /// [`right_outer_join`](Self::right_outer_join) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.right_outer_join_with(3, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn right_outer_join_with<W: Data>(
        &self,
        by: impl Into<Partitioner<K>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Joined<'a, K, Option<V>, W> {
        self.pairs_to("right_outer_join").right_outer_join(Some(by), other).into_rdd()
    }

    /// [`join`](Self::join) that keeps the unmatched rows of both inputs.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (names, ages) = (cx.parallelize([(1, 'a')]), cx.parallelize([(2, 30)]));
    /// assert_eq!(names.full_outer_join(&ages).take_ordered(9)?, [(1, (Some('a'), None)), (2, (None, Some(30)))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "fullOuterJoin")]
    pub fn full_outer_join<W: Data>(&self, other: &Rdd<'a, (K, W)>) -> Joined<'a, K, Option<V>, Option<W>> {
        self.pairs_to("full_outer_join").full_outer_join(DEFAULT, other).into_rdd()
    }

    /// [`full_outer_join`](Self::full_outer_join) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'a')]);
    /// assert_eq!(pairs.full_outer_join_with(3, &pairs).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn full_outer_join_with<W: Data>(
        &self,
        by: impl Into<Partitioner<K>>,
        other: &Rdd<'a, (K, W)>,
    ) -> Joined<'a, K, Option<V>, Option<W>> {
        self.pairs_to("full_outer_join").full_outer_join(Some(by), other).into_rdd()
    }
}

/// Defines the joins on a loop, by how a row has the value of each side.
macro_rules! joins {
    ($($name:ident: $left_half:ident $left:ty, $right_half:ident $right:ty;)*) => {$(
        pub fn $name<W: Data>(
            self,
            by: Option<impl Into<Partitioner<K>>>,
            other: &Rdd<'a, (K, W)>,
        ) -> Stored<'a, (K, ($left, $right)), joined::Joined<'a, $left_half, $right_half>>
        where
            K: Key,
            V: Data,
        {
            let (site, is_left_outer) = (self.site, <$right_half as Half<$right>>::IS_OPTIONAL);
            let needs = if is_left_outer { Needs::AllRows } else { Needs::MatchedRows };
            let (plan, sides) = Shuffled::new(site, Choice::of(by), [self.into(), other.input(site)], needs, Kept);
            Stored::new(plan.divisible_if(true), joined::Joined(sides, PhantomData))
        }
    )*};
}

impl<'a, K, V> Scattered<'a, K, V> {
    joins! {
        join: Required V, Required W;
        left_outer_join: Required V, Optional Option<W>;
        right_outer_join: Optional Option<V>, Required W;
        full_outer_join: Optional Option<V>, Optional Option<W>;
    }
}
