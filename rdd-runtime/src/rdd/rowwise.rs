//! Operators that look at one row at a time. `pipeline!` has its own form of each.

use super::Rdd;
use crate::base::{BoxError, Result, Site};
use crate::fusion::shape::Own;
use crate::fusion::{Batcher, Out, PartitionReader, RowOrder, Steps, attempt};
use crate::plan::Partitioning::{self, Kept, Lost};

/// Where a plain operator puts its rows.
pub(super) type Next<'t, 'd, U> = Out<'t, U, &'t mut Batcher<'d, U>>;

impl<'a, T: 'a> Rdd<'a, T> {
    /// Turns each row into another.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1, 2]).map(|n| n * 2).collect()?, [2, 4]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: 'a>(&self, f: impl Fn(T) -> U + Send + Sync + 'a) -> Rdd<'a, U> {
        self.step("map", Lost, move |row, out| out.push(Own, f(row)))
    }

    /// Keeps the rows for which `keep` is true.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..5).filter(|n| n % 2 == 1).collect()?, [1, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'a) -> Self {
        self.step("filter", Kept, move |row, out| if keep(&row) { out.push(Own, row) } else { Ok(()) })
    }

    /// Turns each row into any number of rows, which are never held all at once.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(1..3).flat_map(|n| 0..n).collect()?, [0, 0, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "flatMap")]
    pub fn flat_map<I: IntoIterator<Item: 'a>>(&self, f: impl Fn(T) -> I + Send + Sync + 'a) -> Rdd<'a, I::Item> {
        self.step("flat_map", Lost, move |row, out| push_all(f(row), out))
    }

    /// Turns each row into one row or none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize(["1", "x"]).filter_map(|s| s.parse::<u8>().ok()).collect()?, [1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U: 'a>(&self, f: impl Fn(T) -> Option<U> + Send + Sync + 'a) -> Rdd<'a, U> {
        self.step("filter_map", Lost, move |row, out| push_all(f(row), out))
    }

    /// Replaces each row with its items.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([vec![1, 2], vec![3]]).flatten().collect()?, [1, 2, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn flatten(&self) -> Rdd<'a, T::Item>
    where
        T: IntoIterator,
    {
        self.step("flatten", Lost, push_all)
    }

    /// Shows each row to `look`, and passes it on.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let seen = cx.counter("seen");
    /// cx.range(0..3).inspect(|_| seen.add(1)).count()?;
    /// assert_eq!(seen.get(), 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn inspect(&self, look: impl Fn(&T) + Send + Sync + 'a) -> Self {
        self.stateful(
            "inspect",
            Kept,
            |_| (),
            move |(), row, out| {
                look(&row);
                out.push(Own, row)
            },
        )
    }

    /// Pairs each row with a key computed from it.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([12]).key_by(|n| n % 10).collect()?, [(2, 12)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "keyBy")]
    pub fn key_by<K: 'a>(&self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Rdd<'a, (K, T)> {
        self.step("key_by", Lost, move |row, out| out.push(Own, (key(&row), row)))
    }

    /// [`map`](Self::map) with state that `init` makes once per task: a buffer, say, or a connection.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// use std::fmt::Write;
    /// let digits = cx.parallelize([7, 123]).map_init(String::new, |buffer, n| {
    ///     buffer.clear();
    ///     write!(buffer, "{n}").unwrap();
    ///     buffer.len()
    /// });
    /// assert_eq!(digits.collect()?, [1, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn map_init<S, U: 'a>(
        &self,
        init: impl Fn() -> S + Send + Sync + 'a,
        f: impl Fn(&mut S, T) -> U + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        self.stateful("map_init", Lost, move |_| init(), move |state, row, out| out.push(Own, f(state, row)))
    }

    /// Pairs each row with an id that no other has, without the extra pass that
    /// [`zip_with_index`](Self::zip_with_index) may need. Row `j` of partition `i` of `n` gets `j * n + i`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let ids = cx.parallelize_with(2, ['a', 'b', 'c']).zip_with_unique_id();
    /// assert_eq!(ids.collect()?, [('a', 0), ('b', 1), ('c', 3)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "zipWithUniqueId")]
    pub fn zip_with_unique_id(&self) -> Rdd<'a, (T, u64)> {
        self.stateful("zip_with_unique_id", Lost, |rows| rows.unique_ids(), |id, row, out| out.push(Own, (row, id())))
    }

    /// [`map`](Self::map) whose error fails the job. [`downcast_ref`](crate::Error::downcast_ref) gives it back.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let error = cx.parallelize(["1", "x"]).try_map(|s| s.parse::<u8>()).collect().unwrap_err();
    /// assert!(error.to_string().ends_with("invalid digit found in string"));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map<U: 'a, E: Into<BoxError>>(&self, f: impl Fn(T) -> Result<U, E> + Send + Sync + 'a) -> Rdd<'a, U> {
        self.step("try_map", Lost, move |row, out| out.push(Own, attempt(f(row))?))
    }

    /// [`filter`](Self::filter) whose error fails the job.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let large = cx.parallelize(["1", "20"]).try_filter(|s| s.parse::<u8>().map(|n| n > 9));
    /// assert_eq!(large.count()?, 1);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn try_filter<E: Into<BoxError>>(&self, keep: impl Fn(&T) -> Result<bool, E> + Send + Sync + 'a) -> Self {
        self.step("try_filter", Kept, move |row, out| if attempt(keep(&row))? { out.push(Own, row) } else { Ok(()) })
    }

    /// [`flat_map`](Self::flat_map) whose error fails the job.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize(["2"]).try_flat_map(|s| s.parse::<u8>().map(|n| 0..n)).collect()?, [0, 1]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map<I: IntoIterator<Item: 'a>, E: Into<BoxError>>(
        &self,
        f: impl Fn(T) -> Result<I, E> + Send + Sync + 'a,
    ) -> Rdd<'a, I::Item> {
        self.step("try_flat_map", Lost, move |row, out| push_all(attempt(f(row))?, out))
    }

    /// A loop of one operator.
    #[track_caller]
    pub(super) fn step<U: 'a>(
        &self,
        operator: &'static str,
        partitioning: Partitioning,
        step: impl Fn(T, &mut Next<'_, '_, U>) -> Result<()> + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        self.one_step(operator, (partitioning, RowOrder::Free), |_| (), move |(), row, out| step(row, out))
    }

    /// A loop of one operator that has state in each task.
    #[track_caller]
    pub(super) fn stateful<S, U: 'a>(
        &self,
        operator: &'static str,
        partitioning: Partitioning,
        start: impl Fn(&PartitionReader<'_, Self>) -> S + Send + Sync + 'a,
        step: impl Fn(&mut S, T, &mut Next<'_, '_, U>) -> Result<()> + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        self.one_step(operator, (partitioning, RowOrder::Needed), start, step)
    }

    #[track_caller]
    fn one_step<S, U: 'a>(
        &self,
        operator: &'static str,
        (partitioning, order): (Partitioning, RowOrder),
        start: impl Fn(&PartitionReader<'_, Self>) -> S + Send + Sync + 'a,
        step: impl Fn(&mut S, T, &mut Next<'_, '_, U>) -> Result<()> + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        let site = Site::caller(operator);
        self.pipeline_source().rows(Steps { order, ..Steps::of(&[site], partitioning) }, move |(), rows, out| {
            let mut state = start(&rows);
            rows.each(out, |row, out| rows.task.guard(&site).over(|| step(&mut state, row, out)))
        })
    }
}

impl<'a, K: 'a, V: 'a> Rdd<'a, (K, V)> {
    /// The key of each pair.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1), ('b', 2)]).keys().collect()?, ['a', 'b']);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn keys(&self) -> Rdd<'a, K> {
        self.step("keys", Lost, |(key, value), out| {
            drop(value);
            out.push(Own, key)
        })
    }

    /// The value of each pair.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1), ('b', 2)]).values().collect()?, [1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn values(&self) -> Rdd<'a, V> {
        self.step("values", Lost, |(key, value), out| {
            drop(key);
            out.push(Own, value)
        })
    }

    /// Turns each value into another. Unlike [`map`](Self::map), this remembers the partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 1)]).map_values(|n| n + 1).collect()?, [('a', 2)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "mapValues")]
    pub fn map_values<W: 'a>(&self, f: impl Fn(V) -> W + Send + Sync + 'a) -> Rdd<'a, (K, W)> {
        self.step("map_values", Kept, move |(key, value), out| out.push(Own, (key, f(value))))
    }

    /// [`map_values`](Self::map_values) that can see the key.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([(10, 1)]).map_values_with_key(|key, n| key + n).collect()?, [(10, 11)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn map_values_with_key<W: 'a>(&self, f: impl Fn(&K, V) -> W + Send + Sync + 'a) -> Rdd<'a, (K, W)> {
        self.step("map_values_with_key", Kept, move |(key, value), out| {
            let value = f(&key, value);
            out.push(Own, (key, value))
        })
    }

    /// [`map_values`](Self::map_values) whose error fails the job.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', "1")]).try_map_values(|s| s.parse::<u8>()).collect()?, [('a', 1)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_values<W: 'a, E: Into<BoxError>>(
        &self,
        f: impl Fn(V) -> Result<W, E> + Send + Sync + 'a,
    ) -> Rdd<'a, (K, W)> {
        self.step("try_map_values", Kept, move |(key, value), out| out.push(Own, (key, attempt(f(value))?)))
    }

    /// Turns each value into any number of values, each with a clone of the key. This remembers the
    /// partitioner.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 2)]).flat_map_values(|n| 0..n).collect()?, [('a', 0), ('a', 1)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "flatMapValues")]
    pub fn flat_map_values<I: IntoIterator<Item: 'a>>(
        &self,
        f: impl Fn(V) -> I + Send + Sync + 'a,
    ) -> Rdd<'a, (K, I::Item)>
    where
        K: Clone,
    {
        self.step("flat_map_values", Kept, move |(key, value), out| {
            push_all(f(value).into_iter().map(|value| (key.clone(), value)), out)
        })
    }
}

#[inline(always)]
pub(super) fn push_all<I: IntoIterator>(rows: I, out: &mut Next<'_, '_, I::Item>) -> Result<()> {
    for (index, row) in rows.into_iter().enumerate() {
        out.push(Own, row)?;
        out.expanded(index)?;
    }
    Ok(())
}
