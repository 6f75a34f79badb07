//! Rows in the block store, as they are.

use super::Rdd;
use crate::base::{Data, Result, Site};
use crate::codec::Decoder;
use crate::schedule::{Job, PerPartition, StageOutput, Task};
use crate::store::{Blocks, Bucket, RowWriter, Window};

impl<T: Data> Rdd<'_, T> {
    /// Stores one partition, in one bucket.
    pub(super) fn store_partition(&self, task: &Task, partition: usize) -> Result<Blocks> {
        let mut writer = RowWriter::new(&task.scratch, 1);
        self.each_row(task, partition, |row| writer.push::<T>(0, &row))?;
        writer.finish()
    }

    /// Stores every partition.
    pub(super) fn store(&self, job: &Job, site: Site) -> Result<PerPartition<Blocks>> {
        self.plan.stage(job, site, &|task, partition| {
            self.store_partition(task, partition).inspect(|blocks| task.count_rows(blocks.rows))
        })
    }
}

/// Calls `visit` with each row of a partition and its encoded size.
pub(super) fn read_partition<T: Data>(
    stored: &StageOutput,
    partition: usize,
    mut visit: impl FnMut(T, usize) -> Result<()>,
) -> Result<()> {
    stored.buckets(partition).try_for_each(|bucket| read_rows(bucket, &mut visit))
}

/// Calls `visit` with each row of `bucket` and its encoded size.
pub(super) fn read_rows<T: Data>(bucket: Bucket<'_>, mut visit: impl FnMut(T, usize) -> Result<()>) -> Result<()> {
    bucket.read(&mut Window::default(), &mut |rows| each_decoded(rows, Decoder::read, &mut visit))
}

/// Calls `visit` with each row that `decode` makes of `rows`, and its encoded size.
#[inline(always)]
pub(super) fn each_decoded<'b, T>(
    rows: &'b [u8],
    decode: impl Fn(&mut Decoder<'b>) -> Result<T>,
    mut visit: impl FnMut(T, usize) -> Result<()>,
) -> Result<()> {
    let mut rows = Decoder::new(rows);
    while !rows.is_empty() {
        let start = rows;
        let row = decode(&mut rows)?;
        visit(row, rows.since(start).len())?;
    }
    Ok(())
}
