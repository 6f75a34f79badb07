//! Ways to fold values into an accumulator, by key or over a whole RDD.

use std::marker::PhantomData;

use crate::base::Data;
use crate::shuffle::Aggregator;

/// Merges values with a closure.
pub struct Reduce<F>(pub(super) F);

impl<V: Data, F: Fn(V, V) -> V> Aggregator<V> for Reduce<F> {
    type Acc = V;

    #[inline(always)]
    fn start(&self, value: V) -> V {
        value
    }

    #[inline(always)]
    fn add(&self, accumulator: V, value: V) -> V {
        self.0(accumulator, value)
    }

    #[inline(always)]
    fn merge(&self, earlier: V, later: V) -> V {
        self.0(earlier, later)
    }
}

/// Merges values with a closure, starting from a clone of `zero`.
pub struct Fold<V, F> {
    pub(super) zero: V,
    pub(super) f: F,
}

impl<V: Data + Clone, F: Fn(V, V) -> V> Aggregator<V> for Fold<V, F> {
    type Acc = V;

    #[inline(always)]
    fn start(&self, value: V) -> V {
        (self.f)(self.zero.clone(), value)
    }

    #[inline(always)]
    fn add(&self, accumulator: V, value: V) -> V {
        (self.f)(accumulator, value)
    }

    #[inline(always)]
    fn merge(&self, earlier: V, later: V) -> V {
        (self.f)(earlier, later)
    }
}

/// How [`Combine`] makes an accumulator from a first value.
pub trait Start<V, A> {
    fn start(&self, value: V, add: impl Fn(A, V) -> A) -> A;
}

/// Adds the value to a clone of this.
pub struct Zero<A>(pub(super) A);

impl<V, A: Clone> Start<V, A> for Zero<A> {
    #[inline(always)]
    fn start(&self, value: V, add: impl Fn(A, V) -> A) -> A {
        add(self.0.clone(), value)
    }
}

/// Gives the value to this closure.
pub struct Create<F>(pub(super) F);

impl<V, A, F: Fn(V) -> A> Start<V, A> for Create<F> {
    #[inline(always)]
    fn start(&self, value: V, _: impl Fn(A, V) -> A) -> A {
        self.0(value)
    }
}

/// Folds values into an accumulator of another type, `A`.
pub struct Combine<A, S, F, G> {
    pub(super) start: S,
    add: F,
    merge: G,
    accumulators: PhantomData<fn() -> A>,
}

impl<A, S, F, G> Combine<A, S, F, G> {
    pub(super) fn new(start: S, add: F, merge: G) -> Self {
        Self { start, add, merge, accumulators: PhantomData }
    }
}

impl<V, A: Data, S: Start<V, A>, F: Fn(A, V) -> A, G: Fn(A, A) -> A> Aggregator<V> for Combine<A, S, F, G> {
    type Acc = A;

    #[inline(always)]
    fn start(&self, value: V) -> A {
        self.start.start(value, &self.add)
    }

    #[inline(always)]
    fn add(&self, accumulator: A, value: V) -> A {
        (self.add)(accumulator, value)
    }

    #[inline(always)]
    fn merge(&self, earlier: A, later: A) -> A {
        (self.merge)(earlier, later)
    }
}

/// Keeps the first value.
pub struct First;

impl<V: Data> Aggregator<V> for First {
    type Acc = V;

    const KEEPS_FIRST: bool = true;

    #[inline(always)]
    fn start(&self, value: V) -> V {
        value
    }

    #[inline(always)]
    fn add(&self, first: V, _: V) -> V {
        first
    }

    #[inline(always)]
    fn merge(&self, first: V, _: V) -> V {
        first
    }
}

/// Counts values.
pub struct CountValues;

impl Aggregator<()> for CountValues {
    type Acc = u64;

    #[inline(always)]
    fn start(&self, (): ()) -> u64 {
        1
    }

    #[inline(always)]
    fn add(&self, count: u64, (): ()) -> u64 {
        count + 1
    }

    #[inline(always)]
    fn merge(&self, earlier: u64, later: u64) -> u64 {
        earlier + later
    }
}

/// Keeps this many of the largest values, largest first, and the earliest among equals.
pub struct Largest(pub(super) usize);

impl<V: Data + Ord> Aggregator<V> for Largest {
    type Acc = Ranked<V>;

    #[inline(always)]
    fn start(&self, value: V) -> Ranked<V> {
        (None, value)
    }

    #[inline(always)]
    fn add(&self, (others, mut least): Ranked<V>, mut value: V) -> Ranked<V> {
        let n = self.0;
        if value <= least {
            if 1 + others.as_ref().map_or(0, Vec::len) >= n {
                return (others, least);
            }
            std::mem::swap(&mut value, &mut least);
        } else if n <= 1 {
            return (None, value);
        }
        // The vector has room for one more value, since `least` is added to it in the end.
        let mut others = others.unwrap_or_else(|| Vec::with_capacity(n.min(4)));
        others.push(value);
        // Sorting after every value would cost `n` each time.
        if others.len() >= n.saturating_add(n / 4) {
            others.sort_by(|a, b| b.cmp(a));
            others.truncate(n);
            least = others.pop().expect("`n` is over 1");
        }
        (Some(others), least)
    }

    #[inline(always)]
    fn merge(&self, mut best: Ranked<V>, (others, least): Ranked<V>) -> Ranked<V> {
        if let Some(others) = others {
            best = others.into_iter().fold(best, |best, value| self.add(best, value));
        }
        self.add(best, least)
    }
}

impl Largest {
    /// The `n` largest values, largest first.
    pub(super) fn in_order<V: Ord>(&self, (others, least): Ranked<V>) -> Vec<V> {
        let mut values = others.unwrap_or_default();
        values.sort_by(|a, b| b.cmp(a));
        values.push(least);
        values.truncate(self.0);
        values
    }
}

/// The values that may be among the largest, in which equal ones keep their order, and apart from them the last of
/// the least. Most new values are compared with that one alone, and a key with one value needs no vector.
pub(super) type Ranked<V> = (Option<Vec<V>>, V);
