//! Shuffles that fold each key's values, before the rows move and after.

use std::hash::Hash;
use std::sync::Arc;

use serde::Serialize;

use super::Rdd;
use super::aggregate::{Combine, Create, First, Fold, Largest, Ranked, Reduce, Zero};
use super::keyed::{Choice, DEFAULT, plan_shuffle};
use super::merged::Merged;
use super::stored::{Keys, Pairs, Stored, Values};
use crate::base::{Data, Key, Result};
use crate::fusion::shape::{Compares, Own, Owns, Shape, Shaped};
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::plan::Partitioning;
use crate::shuffle::{Aggregator, Combiner, Filtering, Partitioner, merge};

impl<'a, K: Key, V: Serialize + Send + 'a> Rdd<'a, (K, V)> {
    /// Merges the values of each key with `f`, which must be associative. It gets them in input order.
    ///
    /// Shuffles what is left after merging in each partition, unless the input already has a
    /// partitioner. Keys come out unsorted. Each merged value must fit in memory.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let sums = cx.parallelize([('a', 1), ('b', 2), ('a', 3)]).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.take_ordered(2)?, [('a', 4), ('b', 2)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "reduceByKey")]
    pub fn reduce_by_key(&self, f: impl Fn(V, V) -> V + Send + Sync + 'a) -> Self
    where
        V: Data,
    {
        self.pairs_to("reduce_by_key").reduce_by_key(DEFAULT, f).into_rdd()
    }

    /// [`reduce_by_key`](Self::reduce_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let sums = cx.parallelize([(1, 1), (0, 2), (1, 3)]).reduce_by_key_with(2, |a, b| a + b);
    /// assert_eq!(sums.collect()?, [(0, 2), (1, 4)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key_with(&self, by: impl Into<Partitioner<K>>, f: impl Fn(V, V) -> V + Send + Sync + 'a) -> Self
    where
        V: Data,
    {
        self.pairs_to("reduce_by_key").reduce_by_key(Some(by), f).into_rdd()
    }

    /// [`reduce_by_key`](Self::reduce_by_key) from `zero`, an identity of `f` that may be used any
    /// number of times.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 2), ('a', 3)]).fold_by_key(1, |a, b| a * b).collect()?, [('a', 6)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "foldByKey")]
    pub fn fold_by_key(&self, zero: V, f: impl Fn(V, V) -> V + Send + Sync + 'a) -> Self
    where
        V: Data + Clone + Sync,
    {
        self.pairs_to("fold_by_key").fold_by_key(DEFAULT, zero, f).into_rdd()
    }

    /// [`fold_by_key`](Self::fold_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 2)]).fold_by_key_with(3, 1, |a, b| a * b).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_by_key_with(
        &self,
        by: impl Into<Partitioner<K>>,
        zero: V,
        f: impl Fn(V, V) -> V + Send + Sync + 'a,
    ) -> Self
    where
        V: Data + Clone + Sync,
    {
        self.pairs_to("fold_by_key").fold_by_key(Some(by), zero, f).into_rdd()
    }

    /// Folds each key's values into an accumulator of another type, at the cost of
    /// [`reduce_by_key`](Self::reduce_by_key).
    ///
    /// An accumulator may start afresh from `zero` at any row, so `merge` must agree with `add`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([('a', 2), ('a', 4)]);
    /// let totals = pairs.aggregate_by_key((0, 0), |(sum, n), v| (sum + v, n + 1), |a, b| (a.0 + b.0, a.1 + b.1));
    /// assert_eq!(totals.collect()?, [('a', (6, 2))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "aggregateByKey")]
    pub fn aggregate_by_key<A: Data + Clone + Sync>(
        &self,
        zero: A,
        add: impl Fn(A, V) -> A + Send + Sync + 'a,
        merge: impl Fn(A, A) -> A + Send + Sync + 'a,
    ) -> Rdd<'a, (K, A)> {
        self.pairs_to("aggregate_by_key").aggregate_by_key(DEFAULT, zero, add, merge).into_rdd()
    }

    /// [`aggregate_by_key`](Self::aggregate_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let counts = cx.parallelize([('a', 'x')]).aggregate_by_key_with(3, 0, |n, _| n + 1, |a, b| a + b);
    /// assert_eq!(counts.num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_by_key_with<A: Data + Clone + Sync>(
        &self,
        by: impl Into<Partitioner<K>>,
        zero: A,
        add: impl Fn(A, V) -> A + Send + Sync + 'a,
        merge: impl Fn(A, A) -> A + Send + Sync + 'a,
    ) -> Rdd<'a, (K, A)> {
        self.pairs_to("aggregate_by_key").aggregate_by_key(Some(by), zero, add, merge).into_rdd()
    }

    /// [`aggregate_by_key`](Self::aggregate_by_key) with no zero: `start` makes an accumulator of a value.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.parallelize([(1, 'x'), (1, 'y')]);
    /// let text = pairs.combine_by_key(String::from, |text, c| format!("{text}{c}"), |a, b| a + &b);
    /// assert_eq!(text.collect()?, [(1, "xy".to_owned())]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "combineByKey")]
    pub fn combine_by_key<A: Data>(
        &self,
        start: impl Fn(V) -> A + Send + Sync + 'a,
        add: impl Fn(A, V) -> A + Send + Sync + 'a,
        merge: impl Fn(A, A) -> A + Send + Sync + 'a,
    ) -> Rdd<'a, (K, A)> {
        self.pairs_to("combine_by_key").combine_by_key(DEFAULT, start, add, merge).into_rdd()
    }

    /// [`combine_by_key`](Self::combine_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let counts = cx.parallelize([('a', 'x')]).combine_by_key_with(3, |_| 1, |n, _| n + 1, |a, b| a + b);
    /// assert_eq!(counts.num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn combine_by_key_with<A: Data>(
        &self,
        by: impl Into<Partitioner<K>>,
        start: impl Fn(V) -> A + Send + Sync + 'a,
        add: impl Fn(A, V) -> A + Send + Sync + 'a,
        merge: impl Fn(A, A) -> A + Send + Sync + 'a,
    ) -> Rdd<'a, (K, A)> {
        self.pairs_to("combine_by_key").combine_by_key(Some(by), start, add, merge).into_rdd()
    }

    /// The `n` largest values of each key, largest first. Only those are shuffled.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1), ('a', 3), ('a', 2)]).top_by_key(2).collect()?, [('a', vec![3, 2])]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "topByKey")]
    pub fn top_by_key(&self, n: usize) -> Rdd<'a, (K, Vec<V>)>
    where
        V: Data + Ord,
    {
        self.pairs_to("top_by_key").top_by_key(DEFAULT, n).into_rdd()
    }

    /// [`top_by_key`](Self::top_by_key) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1)]).top_by_key_with(3, 2).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn top_by_key_with(&self, by: impl Into<Partitioner<K>>, n: usize) -> Rdd<'a, (K, Vec<V>)>
    where
        V: Data + Ord,
    {
        self.pairs_to("top_by_key").top_by_key(Some(by), n).into_rdd()
    }
}

impl<'a, T: 'a> Rdd<'a, T> {
    /// One of each row, unsorted. Shuffles what is left after each partition has dropped its repeats.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([2, 1, 2]).distinct().take_ordered(9)?, [1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct(&self) -> Self
    where
        T: Key,
    {
        self.keys_to("distinct").distinct(DEFAULT).into_rdd()
    }

    /// [`distinct`](Self::distinct) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1, 2, 1]).distinct_with(2).collect()?, [2, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct_with(&self, by: impl Into<Partitioner<T>>) -> Self
    where
        T: Key,
    {
        self.keys_to("distinct").distinct(Some(by)).into_rdd()
    }

    /// The first row with each key, unsorted.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([11, 21, 12]).distinct_by(|n| n % 10).take_ordered(9)?, [11, 12]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self
    where
        T: Data,
    {
        self.through("distinct_by", move |row, out| out.push((Own, Own), (key(&row), row)))
            .distinct_by(DEFAULT)
            .into_rdd()
    }

    /// [`distinct_by`](Self::distinct_by) with a number of partitions or a partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([11, 21, 12]).distinct_by_with(2, |n| n % 10).collect()?, [12, 11]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct_by_with<K: Key>(
        &self,
        by: impl Into<Partitioner<K>>,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
    ) -> Self
    where
        T: Data,
    {
        self.through("distinct_by", move |row, out| out.push((Own, Own), (key(&row), row)))
            .distinct_by(Some(by))
            .into_rdd()
    }

    /// A loop that makes each row a key, for the sink of `operator`.
    #[track_caller]
    pub(super) fn keys_to<S: Push<(Own, Own), (T, ())> + 'a>(&self, operator: &'static str) -> Loop<'a, (T, ()), S> {
        self.through(operator, |row, out| out.push((Own, Own), (row, ())))
    }
}

/// A loop whose pairs are folded by `G`.
pub(super) type Combined<'a, K, V, G, A> = Loop<'a, (K, V), Combiner<K, V, G, A>>;

/// The output of such a loop, with rows of type `T`.
pub(super) type Folded<'a, T, K, A, F = Pairs> = Stored<'a, T, Merged<'a, K, A, F>>;

impl<'a, K, V, F> Combined<'a, K, V, Reduce<F>, V> {
    pub fn reduce_by_key(self, by: Option<impl Into<Partitioner<K>>>, f: F) -> Folded<'a, (K, V), K, V>
    where
        K: Key,
        V: Data,
        F: Fn(V, V) -> V + Send + Sync + 'a,
    {
        self.combine(Choice::of(by), Reduce(f))
    }
}

impl<'a, K, V, F> Combined<'a, K, V, Fold<V, F>, V> {
    pub fn fold_by_key(self, by: Option<impl Into<Partitioner<K>>>, zero: V, f: F) -> Folded<'a, (K, V), K, V>
    where
        K: Key,
        V: Data + Clone + Sync,
        F: Fn(V, V) -> V + Send + Sync + 'a,
    {
        self.combine(Choice::of(by), Fold { zero, f })
    }
}

impl<'a, K, V, A, F, G> Combined<'a, K, V, Combine<A, Zero<A>, F, G>, A> {
    pub fn aggregate_by_key(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        zero: A,
        add: F,
        merge: G,
    ) -> Folded<'a, (K, A), K, A>
    where
        K: Key,
        V: Serialize + Send + 'a,
        A: Data + Clone + Sync,
        F: Fn(A, V) -> A + Send + Sync + 'a,
        G: Fn(A, A) -> A + Send + Sync + 'a,
    {
        self.combine(Choice::of(by), Combine::new(Zero(zero), add, merge))
    }
}

impl<'a, K, V, A, C, F, G> Combined<'a, K, V, Combine<A, Create<C>, F, G>, A> {
    pub fn combine_by_key(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        start: C,
        add: F,
        merge: G,
    ) -> Folded<'a, (K, A), K, A>
    where
        K: Key,
        V: Serialize + Send + 'a,
        A: Data,
        C: Fn(V) -> A + Send + Sync + 'a,
        F: Fn(A, V) -> A + Send + Sync + 'a,
        G: Fn(A, A) -> A + Send + Sync + 'a,
    {
        self.combine(Choice::of(by), Combine::new(Create(start), add, merge))
    }
}

impl<'a, K, V> Combined<'a, K, V, Largest, Ranked<V>> {
    pub fn top_by_key(
        self,
        by: Option<impl Into<Partitioner<K>>>,
        n: usize,
    ) -> Folded<'a, (K, Vec<V>), K, Ranked<V>, Largest>
    where
        K: Key,
        V: Data + Ord,
    {
        self.combine_into(Choice::of(by), Largest(n), Partitioning::Kept, Largest(n))
    }
}

impl<'a, K, V> Combined<'a, K, V, First, V> {
    pub fn distinct(self, by: Option<impl Into<Partitioner<K>>>) -> Folded<'a, K, K, V, Keys>
    where
        K: Key,
        V: Data,
    {
        self.combine_into(Choice::of(by), First, Partitioning::Lost, Keys)
    }

    pub fn distinct_by(self, by: Option<impl Into<Partitioner<K>>>) -> Folded<'a, V, K, V, Values>
    where
        K: Key,
        V: Data,
    {
        self.combine_into(Choice::of(by), First, Partitioning::Lost, Values)
    }
}

impl<'a, K: Key, V: Serialize + Send + 'a, A: Data, G> Combined<'a, K, V, G, A>
where
    G: Aggregator<V, Acc = A> + Send + Sync + 'a,
{
    pub(super) fn combine(self, choice: Choice, aggregator: G) -> Folded<'a, (K, A), K, A> {
        self.combine_into(choice, aggregator, Partitioning::Kept, Pairs)
    }

    /// The rows are what `finish` makes of each key and its accumulator.
    fn combine_into<T: 'a, F>(
        self,
        choice: Choice,
        aggregator: G,
        partitioning: Partitioning,
        finish: F,
    ) -> Folded<'a, T, K, A, F> {
        let aggregator = Arc::new(aggregator);
        let shared = aggregator.clone();
        let (plan, stored) =
            plan_shuffle(self.site, vec![self.plan.clone()], choice, partitioning, move |job, placement| {
                let start = |task: &_, scatter| Combiner::new(task, scatter, shared.clone());
                self.shuffle(job, placement, Filtering::None, start, Combiner::finish)
            });
        let merged = Merged {
            merge: Box::new(move |task, partition, take| {
                merge(task, stored.get(), partition, |earlier, later| aggregator.merge(earlier, later), take)
            }),
            finish,
        };
        Stored::new(plan, merged)
    }
}

impl<K, V, G, A> Sink for Combiner<K, V, G, A> {
    type Recording = Vec<(K, V)>;

    const BUFFERS: bool = true;
}

impl<K: Key, V: Serialize + Send, G: Aggregator<V, Acc = A>, A: Data> Replay for Combiner<K, V, G, A> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<(Own, Own), _>(self, rows)
    }
}

impl<KS, KR, VS, VR, K, V, G, A> Push<(KS, VS), (KR, VR)> for Combiner<K, V, G, A>
where
    KS: Shape<KR, Owned = K>,
    K: Key,
    KS: Compares<KR>,
    VS: Owns<VR, Owned = V>,
    KR: Hash + Serialize,
    V: Serialize,
    G: Aggregator<V, Acc = A>,
    A: Data,
{
    #[inline(always)]
    fn push(&mut self, (key, value): (KR, VR)) -> Result<()> {
        let key = Shaped::<KS, KR>::new(key);
        if G::KEEPS_FIRST && VS::LENDS && self.ignores(&key) {
            return Ok(());
        }
        self.add(key, VS::own(value))
    }

    fn record(rows: &mut Self::Recording, (key, value): (KR, VR)) -> Result<()> {
        rows.push((KS::own(key), VS::own(value)));
        Ok(())
    }
}
