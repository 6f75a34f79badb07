//! Summary statistics in one pass.

use serde::{Deserialize, Serialize};

use super::Number;
use super::fold::FoldSink;
use crate::base::Result;
use crate::fusion::Loop;
use crate::rdd::Rdd;
use crate::shuffle::Aggregator;

/// What [`Rdd::stats`] found. With no rows, as in Spark, the count, the sum and the mean are zero,
/// the extremes are infinite, and the variances are NaN. A NaN among the rows makes all but the count NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "StatCounter")]
pub struct Stats {
    /// The number of rows.
    pub count: u64,
    /// Their sum.
    pub sum: f64,
    /// Their mean.
    pub mean: f64,
    /// The smallest.
    pub min: f64,
    /// The largest.
    pub max: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Stats {
    const OF_NOTHING: Self =
        Self { count: 0, sum: 0.0, mean: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY, squares: f64::NAN };

    /// The variance of the rows as a population.
    pub fn variance(&self) -> f64 {
        self.squares / self.count as f64
    }

    /// The standard deviation of the rows as a population.
    pub fn stdev(&self) -> f64 {
        self.variance().sqrt()
    }

    /// The variance of the rows as a sample, which is NaN for one row.
    pub fn sample_variance(&self) -> f64 {
        self.squares / (self.count as f64 - 1.0)
    }

    /// The standard deviation of the rows as a sample, which is NaN for one row.
    pub fn sample_stdev(&self) -> f64 {
        self.sample_variance().sqrt()
    }
}

impl<T: Number> Rdd<'_, T> {
    /// The count, sum, mean, extremes and variance of the rows, as `f64`s.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let stats = cx.parallelize([1, 3]).stats()?;
    /// assert_eq!((stats.mean, stats.stdev(), stats.max), (2.0, 1.0, 3.0));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "mean", alias = "variance", alias = "stdev")]
    pub fn stats(&self) -> Result<Stats> {
        self.to("stats").stats()
    }
}

impl<T> Loop<'_, T, FoldSink<T, Summarise, Stats>> {
    pub fn stats(self) -> Result<Stats>
    where
        T: Number,
    {
        self.folded(Summarise, |_| Ok(Stats::OF_NOTHING))
    }
}

/// Chan's update of the mean and the squares, which loses no digits to a large mean.
pub struct Summarise;

impl<T: Number> Aggregator<T> for Summarise {
    type Acc = Stats;

    #[inline(always)]
    fn start(&self, row: T) -> Stats {
        let x = row.to_f64();
        Stats { count: 1, sum: x, mean: x, min: x, max: x, squares: if x.is_finite() { 0.0 } else { f64::NAN } }
    }

    #[inline(always)]
    fn add(&self, stats: Stats, row: T) -> Stats {
        Aggregator::<T>::merge(self, stats, self.start(row))
    }

    #[inline(always)]
    fn merge(&self, a: Stats, b: Stats) -> Stats {
        let (count, sum) = (a.count + b.count, a.sum + b.sum);
        let (gap, share) = (b.mean - a.mean, b.count as i64 as f64 / count as i64 as f64);
        Stats {
            count,
            sum,
            mean: if gap.is_finite() { a.mean + gap * share } else { sum / count as f64 },
            min: if b.min < a.min || b.min.is_nan() { b.min } else { a.min },
            max: if b.max > a.max || b.max.is_nan() { b.max } else { a.max },
            squares: a.squares + (b.squares + gap * gap * share * a.count as i64 as f64),
        }
    }
}
