//! Actions that count rows.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use datasketches::hll::{HllSketch, HllType, HllUnion};

use crate::base::{Error, Key, Result, Site};
use crate::fusion::shape::Own;
use crate::fusion::{Loop, Push, Replay, Sink};
use crate::plan::Partitioning::Kept;
use crate::rdd::Rdd;
use crate::rdd::aggregate::CountValues;
use crate::rdd::combine::Combined;
use crate::rdd::keyed::Choice;
use crate::schedule::Results;

impl<'a, T: 'a> Rdd<'a, T> {
    /// The number of rows.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize(["a", "b"]).count()?, 2);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        self.to("count").count()
    }

    /// How often each row occurs. This shuffles, and the result must fit in memory.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize(['a', 'b', 'a']).count_by_value()?[&'a'], 2);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "countByValue")]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>>
    where
        T: Key,
    {
        self.keys_to("count_by_value").count_by_value()
    }

    /// Estimates the number of different rows with a HyperLogLog sketch, and no shuffle.
    ///
    /// `relative_error` is the standard deviation wanted, as a share of the true count: from 0.001
    /// to 1. The sketch of each partition takes about `1 / relative_error²` bytes.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let estimate = cx.range(0..100_000).map(|n| n / 10).count_approx_distinct(0.01)?;
    /// assert!((9_500..10_500).contains(&estimate));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "countApproxDistinct")]
    pub fn count_approx_distinct(&self, relative_error: f64) -> Result<u64>
    where
        T: Hash,
    {
        self.to("count_approx_distinct").count_approx_distinct(relative_error)
    }
}

impl<'a, K: Key, V: 'a> Rdd<'a, (K, V)> {
    /// The number of pairs with each key. This shuffles, and the result must fit in memory.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([('a', 5), ('a', 6)]).count_by_key()?[&'a'], 2);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "countByKey")]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>> {
        let site = Site::caller("count_by_key");
        self.through_at(site, Kept, |(key, _), out| out.push((Own, Own), (key, ()))).count_by_key()
    }
}

impl<T> Loop<'_, T, Count> {
    pub fn count(self) -> Result<u64> {
        self.action(|| Count(0), |sink| sink.0, |earlier, later| earlier + later, Ok)
    }
}

impl<K> Combined<'_, K, (), CountValues, u64> {
    pub fn count_by_key(self) -> Result<HashMap<K, u64>>
    where
        K: Key,
    {
        let site = self.site;
        self.combine(Choice::Default, CountValues).into_rdd().to_at(site).collect_as_map()
    }

    pub fn count_by_value(self) -> Result<HashMap<K, u64>>
    where
        K: Key,
    {
        self.count_by_key()
    }
}

impl<T> Loop<'_, T, Sketch> {
    pub fn count_approx_distinct(self, relative_error: f64) -> Result<u64> {
        if !(0.001..=1.0).contains(&relative_error) {
            let message = format!("the relative error must be from 0.001 to 1, but is {relative_error}");
            return Err(Error::usage(message).at(self.site));
        }
        let log_size = ((2.0 * (1.054 / relative_error).log2()).ceil() as u8).max(4);
        let start = || Sketch(HllSketch::new(log_size, HllType::Hll8).expect("the size is in range"));
        let add = |all: &mut HllUnion, bytes: Vec<u8>| {
            all.update(&HllSketch::deserialize(&bytes).expect("a sketch reads its own bytes"));
        };
        let all = HllUnion::new(log_size).expect("the size is in range");
        self.action_into(
            Results::Merged,
            all,
            start,
            |sink| sink.0.serialize(),
            add,
            |all| Ok(all.estimate().round() as u64),
        )
    }
}

pub struct Count(u64);

impl Sink for Count {
    type Recording = u64;
}

impl Replay for Count {
    fn blank(&self) -> Option<u64> {
        Some(0)
    }

    fn replay(&mut self, rows: u64) -> Result<()> {
        self.0 += rows;
        Ok(())
    }
}

impl<Sh, R> Push<Sh, R> for Count {
    #[inline(always)]
    fn push(&mut self, _: R) -> Result<()> {
        self.0 += 1;
        Ok(())
    }

    fn record(rows: &mut u64, _: R) -> Result<()> {
        *rows += 1;
        Ok(())
    }
}

pub struct Sketch(HllSketch);

impl Sink for Sketch {
    /// The rows' hashes.
    type Recording = Vec<u64>;
}

impl Replay for Sketch {
    fn blank(&self) -> Option<Vec<u64>> {
        Some(Vec::new())
    }

    fn replay(&mut self, hashes: Vec<u64>) -> Result<()> {
        hashes.into_iter().for_each(|hash| self.0.update(hash));
        Ok(())
    }
}

impl<Sh, R: Hash> Push<Sh, R> for Sketch {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.0.update(as_number(row));
        Ok(())
    }

    fn record(hashes: &mut Vec<u64>, row: R) -> Result<()> {
        hashes.push(as_number(row));
        Ok(())
    }
}

/// The sketch's own hash is slow on anything but a number.
#[inline(always)]
fn as_number(row: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(row)
}
