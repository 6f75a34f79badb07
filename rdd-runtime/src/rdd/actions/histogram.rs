//! Counting numbers by bucket.

use super::{Number, no_rows};
use crate::base::{Error, Result, Site};
use crate::rdd::Rdd;

const MOST_BUCKETS: usize = 1 << 20;

impl<T: Number> Rdd<'_, T> {
    /// Cuts the span of the rows into `buckets` even parts, and returns their edges and counts.
    ///
    /// A bucket includes its lower edge, and the last one its upper edge too. If all rows are equal,
    /// there is one bucket. It is an error if there are no rows, if one is infinite or NaN, or if
    /// `buckets` is not from 1 to 2²⁰. The input is computed twice.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (edges, counts) = cx.parallelize([0, 1, 4]).histogram(2)?;
    /// assert_eq!((edges, counts), (vec![0.0, 2.0, 4.0], vec![2, 1]));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram(&self, buckets: usize) -> Result<(Vec<f64>, Vec<u64>)> {
        let site = Site::caller("histogram");
        if !(1..=MOST_BUCKETS).contains(&buckets) {
            let message = format!("the number of buckets must be from 1 to {MOST_BUCKETS}, but is {buckets}");
            return Err(Error::usage(message).at(site));
        }
        let stats = self.to_at(site).stats()?;
        let (min, max) = (stats.min, stats.max);
        if stats.count == 0 {
            return Err(no_rows().at(site));
        } else if !((max - min) * buckets as f64).is_finite() {
            return Err(Error::usage(format!("rows from {min} to {max} cannot be cut into even buckets")).at(site));
        }
        let buckets = if min == max { 1 } else { buckets };
        let edges = (0..buckets).map(|index| min + index as f64 * (max - min) / buckets as f64);
        let edges: Vec<f64> = edges.chain([max]).collect();
        let counts = self.count_between(site, &edges)?;
        if counts.iter().sum::<u64>() != stats.count {
            return Err(crate::rdd::windows::other_rows().at(site));
        }
        Ok((edges, counts))
    }

    /// Counts the rows between each two neighbouring `edges`, which must be sorted. Rows outside
    /// them, and NaNs, are left out.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([0, 1, 4, 9]).histogram_between(&[0.0, 1.0, 4.0])?, [1, 2]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram_between(&self, edges: &[f64]) -> Result<Vec<u64>> {
        let site = Site::caller("histogram_between");
        if edges.len() < 2 || !edges.is_sorted() {
            return Err(
                Error::usage(format!("there must be two or more edges, in order, but they are {edges:?}")).at(site)
            );
        }
        self.count_between(site, edges)
    }

    fn count_between(&self, site: Site, edges: &[f64]) -> Result<Vec<u64>> {
        let last = edges.len() - 1;
        let add = |mut counts: Vec<u64>, row: T| {
            let x = row.to_f64();
            if (edges[0]..=edges[last]).contains(&x) {
                counts[edges[1..last].partition_point(|&edge| edge <= x)] += 1;
            }
            counts
        };
        let merge = |a: Vec<u64>, b: Vec<u64>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
        self.to_at(site).aggregate(vec![0; last], add, merge)
    }
}
