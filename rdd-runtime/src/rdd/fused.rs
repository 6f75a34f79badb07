//! Where RDDs and fused loops meet: an RDD can start a loop, and a loop can end in an RDD.

use super::Rdd;
use crate::base::{Result, Site, slice};
use crate::fusion::shape::Own;
use crate::fusion::{Batcher, Feed, Loop, Out, PartitionReader, Push, Sink, Source, Steps};
use crate::plan::Partitioning;

impl<'a, Src: Source + 'a> Feed<'a, Src> {
    /// A loop whose rows are made owned, as an RDD.
    pub fn rows<A: Send + Sync + 'a, T: 'a>(
        self,
        steps: Steps<'_, 'a, A>,
        body: impl for<'t, 'd> Fn(&A, PartitionReader<'t, Src>, &mut Out<'t, T, &'t mut Batcher<'d, T>>) -> Result<()>
        + Send
        + Sync
        + 'a,
    ) -> Rdd<'a, T> {
        let slices = self.source.slices().filter(|_| steps.sites.is_empty());
        let (plan, args) = steps.after(&self.plan);
        let site = plan.site();
        let rdd = Rdd::new(plan, move |task, partition, batcher| {
            body(&args, self.reader(task, partition)?, &mut Out::new(task, &site, batcher))
        });
        let Some((len, partitions)) = slices else { return rdd };
        rdd.with_counts(move |partition| {
            let rows = slice(len, partition, partitions);
            rows.end - rows.start
        })
    }

    /// The source's own rows, as an RDD.
    pub(super) fn into_plain_rows<T: 'a>(self) -> Rdd<'a, T>
    where
        Src: for<'r> Source<Row<'r> = T>,
    {
        self.rows(Steps::of(&[], Partitioning::Kept), |(), rows, out| rows.each(out, |row, out| out.push(Own, row)))
    }
}

impl<'a, T: 'a> Rdd<'a, T> {
    /// Where a loop that is written in `pipeline!` starts.
    #[doc(hidden)]
    pub fn pipeline_source(&self) -> Feed<'a, Self> {
        Feed { plan: self.plan.clone(), source: self.clone() }
    }

    /// A loop that pushes the rows, as they are, into the sink of `operator`.
    #[track_caller]
    pub(super) fn to<S: Push<Own, T> + 'a>(&self, operator: &'static str) -> Loop<'a, T, S> {
        self.to_at(Site::caller(operator))
    }

    pub(super) fn to_at<S: Push<Own, T> + 'a>(&self, site: Site) -> Loop<'a, T, S> {
        self.pipeline_source().fuse(Steps::of(&[], Partitioning::Kept), site, |(), rows, out| {
            rows.each(out, |row, out| out.push(Own, row))
        })
    }

    /// A loop in which `step` reshapes each row for the sink of `operator`.
    #[track_caller]
    pub(super) fn through<U: 'a, S: Sink + 'a>(
        &self,
        operator: &'static str,
        step: impl Fn(T, &mut Out<'_, U, S>) -> Result<()> + Send + Sync + 'a,
    ) -> Loop<'a, U, S> {
        self.through_at(Site::caller(operator), Partitioning::Lost, step)
    }

    pub(super) fn through_at<U: 'a, S: Sink + 'a>(
        &self,
        site: Site,
        partitioning: Partitioning,
        step: impl Fn(T, &mut Out<'_, U, S>) -> Result<()> + Send + Sync + 'a,
    ) -> Loop<'a, U, S> {
        let steps = Steps::of(std::slice::from_ref(&site), partitioning);
        self.pipeline_source().fuse(steps, site, move |(), rows, out| rows.each(out, |row, out| step(row, out)))
    }
}

impl<'a, T: 'a> Source for Rdd<'a, T> {
    type Row<'r> = T;

    #[inline(always)]
    fn each<'t, U, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, U, S>,
        mut body: impl FnMut(T, &mut Out<'t, U, S>) -> Result<()>,
    ) -> Result<()> {
        /// A function of its own, so that the compiler knows that its arguments do not overlap.
        #[inline(never)]
        fn each_in<'t, T, U, S: Sink>(
            batch: &mut Vec<T>,
            out: &mut Out<'t, U, S>,
            body: &mut impl FnMut(T, &mut Out<'t, U, S>) -> Result<()>,
        ) -> Result<()> {
            let task = out.task;
            for row in batch.drain(..) {
                task.poll_job()?;
                body(row, out)?;
            }
            out.pause()
        }
        self.compute(out.task, partition, &mut |batch| each_in(batch, out, &mut body))
    }
}
