//! The start of a loop.

use std::ops::Range;

use super::{Out, Sink};
use crate::base::Result;
use crate::schedule::Task;

/// Pushes the rows of a partition through a loop's body.
pub trait Source: Send + Sync {
    /// A row, which may be lent for just one call of the body.
    type Row<'r>;

    /// The number of rows and of partitions, if the partitions are even slices.
    fn slices(&self) -> Option<(u64, usize)> {
        None
    }

    /// Must call [`Out::pause`] often, and before anything that may take long. If its plan is divisible, it must give
    /// its rows through [`in_turn`] or [`each_index`].
    fn each<'t, T, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, T, S>,
        body: impl FnMut(Self::Row<'_>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()>;
}

/// One partition of a source, as the code of a loop sees it.
pub struct PartitionReader<'t, Src> {
    pub(super) source: &'t Src,
    pub task: &'t Task,
    pub partition: usize,
    pub partitions: usize,
}

impl<Src: Source> PartitionReader<'_, Src> {
    #[inline(always)]
    pub fn each<'t, T, S: Sink>(
        &self,
        out: &mut Out<'t, T, S>,
        body: impl FnMut(Src::Row<'_>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        self.source.each(self.partition, out, body)
    }

    /// Ids that no other partition has: Spark's for `zipWithUniqueId`.
    #[inline(always)]
    pub fn unique_ids(&self) -> impl FnMut() -> u64 + use<Src> {
        let (mut next, step) = (self.partition as u64, self.partitions as u64);
        move || {
            next += step;
            next - step
        }
    }
}

/// Runs `body` with `row`, unless that row is for another thread.
#[inline(always)]
pub(crate) fn in_turn<'t, R, T, S: Sink>(
    row: R,
    out: &mut Out<'t, T, S>,
    body: &mut impl FnMut(R, &mut Out<'t, T, S>) -> Result<()>,
) -> Result<()> {
    if out.task.turns.are_own() {
        body(row, out)?;
    }
    out.passed(1)
}

/// Runs `body` for each index, a turn at a time, so that the compiler can vectorise it. Turns are short while rows
/// are slow, so such a loop still stops promptly.
#[inline(always)]
pub(crate) fn each_index<'t, T, S: Sink>(
    mut indexes: Range<u64>,
    out: &mut Out<'t, T, S>,
    mut body: impl FnMut(Range<u64>, &mut Out<'t, T, S>) -> Result<()>,
) -> Result<()> {
    while !indexes.is_empty() {
        let len = out.task.turns.left().min(indexes.end - indexes.start);
        if out.task.turns.are_own() {
            body(indexes.start..indexes.start + len, out)?;
        }
        indexes.start += len;
        out.passed(len)?;
    }
    Ok(())
}
