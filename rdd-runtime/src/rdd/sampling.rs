//! Random subsets. The same seed and partitions give the same rows as in Spark 2.4.

use std::iter::repeat_n;
use std::sync::{Arc, OnceLock};

use super::Rdd;
use super::rowwise::{Next, push_all};
use crate::base::{Error, ErrorKind, Result, Site};
use crate::fusion::shape::Own;
use crate::fusion::{KeySampler, RowOrder, Sampling, Steps, XorShift};
use crate::plan::Partitioning::Kept;
use crate::plan::Pin;

impl<'a, T: 'a> Rdd<'a, T> {
    /// Keeps each row with the chance `fraction`, from 0 to 1. That is an expectation, not a size.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let kept = cx.range(0..10_000).sample(0.1, 7).count()?;
    /// assert!((900..1100).contains(&kept));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sample(&self, fraction: f64, seed: u64) -> Self {
        self.sampled(
            "sample",
            Sampling::once(fraction, seed),
            |row, copies, out| {
                if copies > 0 { out.push(Own, row) } else { Ok(()) }
            },
        )
    }

    /// Repeats each row a random number of times, `fraction` on average.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let rows = cx.parallelize_with(2, 1..=30).sample_with_replacement(0.4, 2);
    /// assert_eq!(rows.take(5)?, [1, 2, 2, 6, 6]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_with_replacement(&self, fraction: f64, seed: u64) -> Self
    where
        T: Clone,
    {
        let sampling = Sampling::with_replacement(fraction, seed);
        self.sampled("sample_with_replacement", sampling, |row, copies, out| push_all(repeat_n(row, copies), out))
    }

    /// Deals the rows at random into one RDD per weight. Each row is in exactly one of them.
    ///
    /// Weights must not be negative, and their sum must be positive. Each part computes the input
    /// again, so [`cache`](Self::cache) an input that is costly or random. It is an error if its files
    /// change between two parts' actions.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let parts = cx.range(0..1000).random_split(&[0.8, 0.2], 7);
    /// assert_eq!(parts[0].count()? + parts[1].count()?, 1000);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "randomSplit")]
    pub fn random_split(&self, weights: &[f64], seed: u64) -> Vec<Self> {
        let site = Site::caller("random_split");
        let total: f64 = weights.iter().sum();
        let last_used = weights.iter().rposition(|&weight| weight > 0.0);
        let (mut end, first_version) = (0.0, Arc::new(OnceLock::new()));
        let part = |(index, weight): (usize, &f64)| {
            // The shares may add up to a little under one, and no row may fall in that gap.
            let draws = end..if Some(index) == last_used { 1.0 } else { end + weight / total };
            end = draws.end;
            let (weights, first_version) = (weights.to_vec(), first_version.clone());
            let plan = self.plan.then(&[site], move |parent| check_weights(&weights).map(|()| parent.clone()));
            let plan = plan.pinning(Pin::Check(Box::new(move |version| check_same_files(&first_version, version))));
            let parent = self.clone();
            Self::new(plan, move |task, partition, out| {
                let mut random = XorShift::of_partition(seed, partition);
                parent.each_row_into(task, partition, out, |row, out| {
                    if draws.contains(&random.unit()) { out.add(row) } else { Ok(()) }
                })
            })
        };
        // With no weights there is still one part, whose actions report the mistake.
        if weights.is_empty() { &[0.0] } else { weights }.iter().enumerate().map(part).collect()
    }

    #[track_caller]
    fn sampled(
        &self,
        operator: &'static str,
        sampling: Sampling,
        push: impl Fn(T, usize, &mut Next<'_, '_, T>) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        let site = Site::caller(operator);
        let check = |(sampling, site): &(Sampling, Site)| sampling.check(*site);
        let (args, order) = ((sampling, site), RowOrder::Needed);
        let steps = Steps { sites: &[site], partitioning: Kept, order, args, check, tables: |_| Vec::new() };
        self.pipeline_source().rows(steps, move |_, rows, out| {
            let mut sampler = sampling.start(rows.partition);
            rows.each(out, |row, out| push(row, sampler.copies(), out))
        })
    }
}

impl<'a, K: 'a, V: 'a> Rdd<'a, (K, V)> {
    /// Keeps each pair with the chance that `fraction` gives for its key, from 0 to 1.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.range(0..100).key_by(|n| n % 2 == 0);
    /// assert_eq!(pairs.sample_by_key(|&even| if even { 1.0 } else { 0.0 }, 7).count()?, 50);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "sampleByKey")]
    pub fn sample_by_key(&self, fraction: impl Fn(&K) -> f64 + Send + Sync + 'a, seed: u64) -> Self {
        self.stateful(
            "sample_by_key",
            Kept,
            move |rows| KeySampler::new(seed, rows.partition),
            move |sampler, row, out| if sampler.takes(fraction(&row.0))? { out.push(Own, row) } else { Ok(()) },
        )
    }
}

fn check_weights(weights: &[f64]) -> Result<()> {
    let total: f64 = weights.iter().sum();
    if weights.iter().all(|&weight| weight >= 0.0) && total > 0.0 && total.is_finite() {
        return Ok(());
    }
    Err(Error::usage(format!("weights must not be negative and must have a positive sum, but are {weights:?}")))
}

/// The parts of a split would overlap if they were drawn from different versions of the input.
fn check_same_files(first_version: &OnceLock<u64>, version: u64) -> Result<()> {
    if *first_version.get_or_init(|| version) == version {
        return Ok(());
    }
    let message = "the input's files have changed since another action drew from this split; `cache` the input";
    Err(Error::new(ErrorKind::Input, message))
}
