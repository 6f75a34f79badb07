//! Operators that put two RDDs together without regard to keys.

use std::sync::Arc;

use super::Rdd;
use super::stored::{Whole, each_decoded};
use crate::base::{Data, Error, Result, Site};
use crate::fusion::Batcher;
use crate::plan::{Barrier, Dependency, Layout, Plan};
use crate::schedule::{Rows, StageOutput, Task};

impl<'a, T: 'a> Rdd<'a, T> {
    /// Pairs the rows by position. Both inputs must have as many partitions, and as many rows in each.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let letters = cx.parallelize(['a', 'b']);
    /// assert_eq!(letters.zip(&cx.range(0..2)).collect()?, [('a', 0), ('b', 1)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn zip<U: Send + 'a>(&self, other: &Rdd<'a, U>) -> Rdd<'a, (T, U)> {
        self.zipped("zip", other, |left, mut right, task, partition, out| {
            let unequal =
                |longer| Error::usage(format!("the inputs must have as many rows, but the {longer} has more"));
            left.each_row_into(task, partition, out, |row, out| {
                out.add((row, right.try_next()?.ok_or_else(|| unequal("first"))?))
            })?;
            right.try_next()?.map_or(Ok(()), |_| Err(unequal("second")))
        })
    }

    /// [`map_partitions`](Self::map_partitions) over two inputs with as many partitions.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (left, right) = (cx.range_with(2, 0..4), cx.range_with(2, 0..10));
    /// assert_eq!(left.zip_partitions(&right, |a, b| [a.count() + b.count()]).collect()?, [7, 7]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "zipPartitions")]
    pub fn zip_partitions<U: Send + 'a, I: IntoIterator<Item: 'a>>(
        &self,
        other: &Rdd<'a, U>,
        f: impl Fn(Rows<T>, Rows<U>) -> I + Send + Sync + 'a,
    ) -> Rdd<'a, I::Item>
    where
        T: Send,
    {
        self.zipped("zip_partitions", other, move |left, right, task, partition, out| {
            left.pull(task, partition, |left| out.add_all(f(left, right)))
        })
    }

    /// Every row paired with every row of `other`, in a partition for each pair of partitions.
    ///
    /// `other` is stored, and read again for each row here, so it should be the smaller. As in Spark,
    /// there is a partition for each pair of partitions, and rows come in the order of those pairs.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.range_with(1, 0..2).cartesian(&cx.parallelize_with(1, ['a', 'b']));
    /// assert_eq!(pairs.collect()?, [(0, 'a'), (0, 'b'), (1, 'a'), (1, 'b')]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn cartesian<U: Data>(&self, other: &Rdd<'a, U>) -> Rdd<'a, (T, U)>
    where
        T: Clone,
    {
        let site = Site::caller("cartesian");
        let right = other.to_at(site);
        let stored =
            Barrier::shared(vec![other.plan.clone()], move |job, _| StageOutput::everywhere(job, right.store(job)?, 1));
        let rule = |inputs: &[Layout]| Layout::new(inputs[0].partitions.saturating_mul(inputs[1].partitions));
        let plan = Plan::new(self.runtime(), &[site], &[&self.plan], rule).reading_from(&stored);
        let (plan, left) = (Arc::new(plan.depending(Dependency::Repeat)), self.clone());
        Rdd::new(plan.clone(), move |task, partition, out| {
            let (right, width) = (stored.get(), stored.get().writers.len());
            left.each_row_into(task, plan.parents_of(partition)?[0].partition, out, |row, out| {
                let mut add = |other, size| out.add_sized((row.clone(), other), size);
                right.read(partition % width, &mut |rows| each_decoded::<U, Whole>(rows, &mut add))
            })
        })
    }

    #[track_caller]
    fn zipped<U: Send + 'a, R: 'a>(
        &self,
        operator: &'static str,
        other: &Rdd<'a, U>,
        compute: impl Fn(&Self, Rows<U>, &Task, usize, &mut Batcher<'_, R>) -> Result<()> + Send + Sync + 'a,
    ) -> Rdd<'a, R> {
        let plan = Plan::new(self.runtime(), &[Site::caller(operator)], &[&self.plan, &other.plan], |inputs| {
            match (inputs[0].partitions, inputs[1].partitions) {
                (left, right) if left == right => Layout::new(left),
                (left, right) => {
                    Err(Error::usage(format!("the inputs must have as many partitions, but have {left} and {right}")))
                }
            }
        });
        let (left, right) = (self.clone(), other.clone());
        Rdd::new(plan, move |task, partition, out| {
            right.pull(task, partition, |right| compute(&left, right, task, partition, out))
        })
    }
}
