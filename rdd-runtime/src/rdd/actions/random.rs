//! A sample of a fixed size.

use crate::base::{Data, Result, Site};
use crate::fusion::XorShift;
use crate::fusion::shape::Own;
use crate::plan::Partitioning::Lost;
use crate::rdd::Rdd;

impl<T: Data> Rdd<'_, T> {
    /// Exactly `n` rows, or all if there are fewer, chosen evenly at random and in random order.
    /// The input is computed once.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let chosen = cx.range(0..1000).take_sample(3, 7)?;
    /// assert_eq!(chosen.len(), 3);
    /// assert_eq!(chosen, cx.range(0..1000).take_sample(3, 7)?);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "takeSample")]
    pub fn take_sample(&self, n: usize, seed: u64) -> Result<Vec<T>> {
        let tickets = self.stateful(
            "take_sample",
            Lost,
            move |rows| XorShift::of_partition(seed, rows.partition),
            |random, row, out| out.push(Own, (random.step(), row)),
        );
        let winners = tickets.to_at(Site::caller("take_sample")).top_by(n, |(ticket, _)| *ticket)?;
        Ok(winners.into_iter().map(|(_, row)| row).collect())
    }
}
