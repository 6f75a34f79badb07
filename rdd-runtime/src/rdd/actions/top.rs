//! The largest or smallest few rows, without a sort. Among equal rows, the earliest wins.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{concat, no_rows};
use crate::base::{Data, Result};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::rdd::Rdd;

impl<T: Data> Rdd<'_, T> {
    /// The `n` largest rows, largest first.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([2, 3, 1]).top(2)?, [3, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn top(&self, n: usize) -> Result<Vec<T>>
    where
        T: Ord,
    {
        self.to("top").top(n)
    }

    /// The `n` rows with the largest keys, largest first. Equal ones keep their order.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([19, 21, 35]).top_by(2, |n| n % 10)?, [19, 35]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn top_by<K: Ord>(&self, n: usize, key: impl Fn(&T) -> K + Send + Sync) -> Result<Vec<T>> {
        self.to("top_by").top_by(n, key)
    }

    /// The `n` smallest rows, smallest first.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([2, 3, 1]).take_ordered(2)?, [1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "takeOrdered")]
    pub fn take_ordered(&self, n: usize) -> Result<Vec<T>>
    where
        T: Ord,
    {
        self.to("take_ordered").take_ordered(n)
    }

    /// The `n` rows with the smallest keys, smallest first. Equal ones keep their order.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([19, 21, 35]).take_ordered_by(2, |n| n % 10)?, [21, 35]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn take_ordered_by<K: Ord>(&self, n: usize, key: impl Fn(&T) -> K + Send + Sync) -> Result<Vec<T>> {
        self.to("take_ordered_by").take_ordered_by(n, key)
    }

    /// The largest row. It is an error if there is none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([2, 3, 1]).max()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn max(&self) -> Result<T>
    where
        T: Ord,
    {
        self.to("max").max()
    }

    /// The first row with the largest key. It is an error if there is none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([-3.0, 2.0]).max_by(|x: &f64| OrderedFloat(x.abs()))?, -3.0);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn max_by<K: Ord>(&self, key: impl Fn(&T) -> K + Send + Sync) -> Result<T> {
        self.to("max_by").max_by(key)
    }

    /// The smallest row. It is an error if there is none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([2, 3, 1]).min()?, 1);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn min(&self) -> Result<T>
    where
        T: Ord,
    {
        self.to("min").min()
    }

    /// The first row with the smallest key. It is an error if there is none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([19, 21]).min_by(|n| n % 10)?, 21);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn min_by<K: Ord>(&self, key: impl Fn(&T) -> K + Send + Sync) -> Result<T> {
        self.to("min_by").min_by(key)
    }
}

/// `Ord`, with a better message.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no total order, so it cannot be ranked",
    label = "needs `Ord`",
    note = "wrap a float in `OrderedFloat`; for a type of your own, derive `Ord`, or rank by a key with the `_by` form"
)]
pub trait Ordered: Ord {}

#[diagnostic::do_not_recommend]
impl<T: Ord> Ordered for T {}

/// Defines the four actions of one direction on a loop.
macro_rules! rankings {
    ($($largest:literal: $few:ident, $few_by:ident, $one:ident, $one_by:ident;)*) => {$(
        impl<T> Loop<'_, T, Best<T, Whole, (), $largest>> {
            pub fn $few(self, n: usize) -> Result<Vec<T>>
            where
                T: Data + Ordered,
            {
                self.best(n, Whole)
            }

            pub fn $one(self) -> Result<T>
            where
                T: Data + Ordered,
            {
                self.very_best(Whole)
            }
        }

        impl<T, F, K> Loop<'_, T, Best<T, By<F>, K, $largest>> {
            pub fn $few_by(self, n: usize, key: F) -> Result<Vec<T>>
            where
                T: Data,
                F: Fn(&T) -> K + Send + Sync,
                K: Ordered,
            {
                self.best(n, By(key))
            }

            pub fn $one_by(self, key: F) -> Result<T>
            where
                T: Data,
                F: Fn(&T) -> K + Send + Sync,
                K: Ordered,
            {
                self.very_best(By(key))
            }
        }
    )*};
}

rankings! {
    true: top, top_by, max, max_by;
    false: take_ordered, take_ordered_by, min, min_by;
}

impl<T: Data, R: Ranking<T, Key = K> + Send + Sync, K, const LARGEST: bool> Loop<'_, T, Best<T, R, K, LARGEST>> {
    fn best(&self, n: usize, ranking: R) -> Result<Vec<T>> {
        let ranking = Arc::new(ranking);
        let start =
            || Best::<T, R, K, LARGEST> { ranking: ranking.clone(), n, rows: Vec::new(), full: n == 0, loser: None };
        let rank = |rows: Vec<T>| {
            let mut best = start();
            rows.into_iter().for_each(|row| drop(best.offer(row)));
            best.into_rows()
        };
        // Ranking after each of many small partitions would cost `n` every time.
        let merge = |earlier, later| {
            let both = concat(earlier, later);
            if both.len() / 2 >= n { rank(both) } else { both }
        };
        self.action(start, Best::into_rows, merge, |rows| Ok(rank(rows)))
    }

    fn very_best(&self, ranking: R) -> Result<T> {
        self.best(1, ranking)?.pop().ok_or_else(|| no_rows().at(self.site))
    }
}

pub trait Ranking<T> {
    type Key;

    fn key(&self, row: &T) -> Self::Key;

    fn cmp(a: &(Self::Key, T), b: &(Self::Key, T)) -> Ordering;
}

/// Ranks rows by their own order.
pub struct Whole;

impl<T: Ord> Ranking<T> for Whole {
    type Key = ();

    #[inline(always)]
    fn key(&self, _: &T) {}

    #[inline(always)]
    fn cmp(a: &((), T), b: &((), T)) -> Ordering {
        a.1.cmp(&b.1)
    }
}

/// Ranks rows by what a closure makes of them.
pub struct By<F>(F);

impl<T, K: Ord, F: Fn(&T) -> K> Ranking<T> for By<F> {
    type Key = K;

    #[inline(always)]
    fn key(&self, row: &T) -> K {
        self.0(row)
    }

    #[inline(always)]
    fn cmp(a: &(K, T), b: &(K, T)) -> Ordering {
        a.0.cmp(&b.0)
    }
}

/// Gathers up to twice `n` rows, and then keeps the better half.
pub struct Best<T, R, K, const LARGEST: bool> {
    ranking: Arc<R>,
    n: usize,
    rows: Vec<(K, T)>,
    /// The first `n` rows are sorted, so the last of them is the one to beat.
    full: bool,
    /// The last lent row that has lost. The next is copied into its memory.
    loser: Option<T>,
}

impl<T, R: Ranking<T, Key = K>, K, const LARGEST: bool> Best<T, R, K, LARGEST> {
    #[inline(always)]
    fn order(a: &(K, T), b: &(K, T)) -> Ordering {
        if LARGEST { R::cmp(b, a) } else { R::cmp(a, b) }
    }

    /// Returns a row that has lost, if there is one.
    #[inline(always)]
    fn offer(&mut self, row: T) -> Option<T> {
        let entry = (self.ranking.key(&row), row);
        if self.full {
            match self.rows.get_mut(self.n.wrapping_sub(1)) {
                Some(worst) if Self::order(&entry, worst).is_ge() => return Some(entry.1),
                Some(only) if self.n == 1 => return Some(std::mem::replace(only, entry).1),
                Some(_) => {}
                None => return Some(entry.1),
            }
        }
        self.rows.push(entry);
        if self.rows.len() / 2 >= self.n {
            self.trim();
        }
        None
    }

    fn trim(&mut self) {
        self.rows.sort_by(Self::order);
        self.rows.truncate(self.n);
        self.full = true;
    }

    fn into_rows(mut self) -> Vec<T> {
        self.trim();
        self.rows.into_iter().map(|(_, row)| row).collect()
    }
}

impl<T, R, K, const LARGEST: bool> Sink for Best<T, R, K, LARGEST> {
    type Recording = Vec<T>;
}

impl<T: Send, R: Ranking<T, Key = K>, K, const LARGEST: bool> Replay for Best<T, R, K, LARGEST> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<Own, _>(self, rows)
    }
}

impl<Sh: Owns<Row>, Row, R, K, const LARGEST: bool> Push<Sh, Row> for Best<Sh::Owned, R, K, LARGEST>
where
    R: Ranking<Sh::Owned, Key = K>,
{
    #[inline(always)]
    fn push(&mut self, row: Row) -> Result<()> {
        if !Sh::LENDS {
            self.offer(Sh::own(row));
            return Ok(());
        }
        let owned = match self.loser.take() {
            Some(mut loser) => {
                Sh::own_into(row, &mut loser);
                loser
            }
            None => Sh::own(row),
        };
        self.loser = self.offer(owned);
        Ok(())
    }

    fn record(rows: &mut Self::Recording, row: Row) -> Result<()> {
        rows.push(Sh::own(row));
        Ok(())
    }
}
