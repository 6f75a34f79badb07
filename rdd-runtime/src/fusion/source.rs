//! The start of a loop.

use std::ops::Range;
use std::time::{Duration, Instant};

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

    /// Must call [`Out::pause`] often, and before anything that may take long.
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

/// Runs `body` for each index, in chunks that the compiler can vectorise. They grow while they are
/// quick, so a loop of slow rows still stops promptly.
#[inline(always)]
pub(crate) fn each_index<'t, T, S: Sink>(
    mut indexes: Range<u64>,
    out: &mut Out<'t, T, S>,
    mut body: impl FnMut(Range<u64>, &mut Out<'t, T, S>) -> Result<()>,
) -> Result<()> {
    let mut pace = Pace { rows: 1, since: Instant::now() };
    while !indexes.is_empty() {
        let end = indexes.start + pace.rows.min(indexes.end - indexes.start);
        body(indexes.start..end, out)?;
        indexes.start = end;
        out.pause()?;
        pace.adjust();
    }
    Ok(())
}

/// The size of the next chunk, which doubles or halves until a chunk takes about `CHUNK_TIME`.
struct Pace {
    rows: u64,
    since: Instant,
}

impl Pace {
    const MOST_ROWS: u64 = 8192;
    const CHUNK_TIME: Duration = Duration::from_millis(1);

    fn adjust(&mut self) {
        let now = Instant::now();
        let quick = now - self.since < Self::CHUNK_TIME;
        let rows = if quick { self.rows * 2 } else { self.rows / 2 };
        *self = Self { rows: rows.clamp(1, Self::MOST_ROWS), since: now };
    }
}
