//! Actions that fold all rows into one value with closures.

use std::marker::PhantomData;
use std::sync::Arc;

use super::no_rows;
use crate::base::{Data, Result};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::rdd::Rdd;
use crate::rdd::aggregate::{Combine, Fold, Reduce, Zero};
use crate::shuffle::Aggregator;

impl<'a, T: 'a> Rdd<'a, T> {
    /// Merges all rows, in order, with `f`, which must be associative. It is an error if there are none.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(1..5).reduce(|a, b| a * b)?, 24);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce(&self, f: impl Fn(T, T) -> T + Send + Sync) -> Result<T>
    where
        T: Data,
    {
        self.to("reduce").reduce(f)
    }

    /// [`reduce`](Self::reduce) from `zero`, an identity of `f` that may be used any number of times.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range(0..0).fold(1, |a, b| a * b)?, 1);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn fold(&self, zero: T, f: impl Fn(T, T) -> T + Send + Sync) -> Result<T>
    where
        T: Data + Clone + Sync,
    {
        self.to("fold").fold(zero, f)
    }

    /// Folds each partition into a clone of `zero` with `add`, and merges those in order.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (sum, count) = cx.range(1..4).aggregate((0, 0), |(s, c), n| (s + n, c + 1), |a, b| (a.0 + b.0, a.1 + b.1))?;
    /// assert_eq!((sum, count), (6, 3));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<A: Data + Clone + Sync>(
        &self,
        zero: A,
        add: impl Fn(A, T) -> A + Send + Sync,
        merge: impl Fn(A, A) -> A + Send + Sync,
    ) -> Result<A>
    where
        T: Send,
    {
        self.to("aggregate").aggregate(zero, add, merge)
    }
}

impl<T, F> Loop<'_, T, FoldSink<T, Reduce<F>, T>> {
    pub fn reduce(self, f: F) -> Result<T>
    where
        T: Data,
        F: Fn(T, T) -> T + Send + Sync,
    {
        self.folded(Reduce(f), |_| Err(no_rows()))
    }
}

impl<T, F> Loop<'_, T, FoldSink<T, Fold<T, F>, T>> {
    pub fn fold(self, zero: T, f: F) -> Result<T>
    where
        T: Data + Clone + Sync,
        F: Fn(T, T) -> T + Send + Sync,
    {
        self.folded(Fold { zero, f }, |fold| Ok(fold.zero.clone()))
    }
}

impl<T, A, F, G> Loop<'_, T, FoldSink<T, Combine<A, Zero<A>, F, G>, A>> {
    pub fn aggregate(self, zero: A, add: F, merge: G) -> Result<A>
    where
        T: Send,
        A: Data + Clone + Sync,
        F: Fn(A, T) -> A + Send + Sync,
        G: Fn(A, A) -> A + Send + Sync,
    {
        self.folded(Combine::new(Zero(zero), add, merge), |combine| Ok(combine.start.0.clone()))
    }
}

impl<T: Send, A: Data, G: Aggregator<T, Acc = A> + Send + Sync> Loop<'_, T, FoldSink<T, G, A>> {
    pub(super) fn folded(self, aggregator: G, of_nothing: impl FnOnce(&G) -> Result<A> + Send) -> Result<A> {
        let aggregator = Arc::new(aggregator);
        self.action(
            || FoldSink { aggregator: aggregator.clone(), accumulator: None, rows: PhantomData },
            |sink| sink.accumulator,
            |earlier, later| match (earlier, later) {
                (Some(earlier), Some(later)) => Some(aggregator.merge(earlier, later)),
                (earlier, later) => earlier.or(later),
            },
            |all| all.map_or_else(|| of_nothing(&aggregator), Ok),
        )
    }
}

pub struct FoldSink<T, G, A> {
    aggregator: Arc<G>,
    accumulator: Option<A>,
    rows: PhantomData<fn(T)>,
}

impl<T, G, A> Sink for FoldSink<T, G, A> {
    type Recording = Vec<T>;
}

impl<T: Send, G: Aggregator<T, Acc = A>, A> Replay for FoldSink<T, G, A> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<Own, _>(self, rows)
    }
}

impl<Sh: Owns<R>, R, G: Aggregator<Sh::Owned, Acc = A>, A> Push<Sh, R> for FoldSink<Sh::Owned, G, A> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        let row = Sh::own(row);
        self.accumulator = Some(match self.accumulator.take() {
            Some(accumulator) => self.aggregator.add(accumulator, row),
            None => self.aggregator.start(row),
        });
        Ok(())
    }

    fn record(rows: &mut Self::Recording, row: R) -> Result<()> {
        rows.push(Sh::own(row));
        Ok(())
    }
}
