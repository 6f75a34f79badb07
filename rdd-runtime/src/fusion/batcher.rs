//! Rows on their way from one RDD to the next.

use std::mem::needs_drop;

use super::shape::Owns;
use super::{Push, Sink, Unrecorded};
use crate::base::Result;
use crate::schedule::{Downstream, Scope};

/// A batch of rows without heap memory stays in the processor's first cache.
const BATCH_BYTES: usize = 4096;
const MOST_PLAIN_ROWS: usize = 256;
/// Rows that own heap memory could be of any size, so only a few of them wait.
const MOST_ROWS_WITH_HEAP: usize = 7;
/// Where the rows' heap memory is known, a batch is passed on at this size.
const MOST_HEAP_BYTES: usize = 64 << 10;
/// See [`Batcher::add_all`].
const ROWS_SENT_ALONE: usize = 1024;

/// Gathers rows, so that the `dyn` call to whoever reads them is made once for many.
pub struct Batcher<'d, T> {
    rows: Vec<T>,
    heap_bytes: usize,
    downstream: Downstream<'d, T>,
    scope: &'d Scope<'d>,
}

impl<'d, T> Batcher<'d, T> {
    const MOST_ROWS: usize = if needs_drop::<T>() {
        MOST_ROWS_WITH_HEAP
    } else if size_of::<T>() <= BATCH_BYTES / MOST_PLAIN_ROWS {
        MOST_PLAIN_ROWS
    } else {
        BATCH_BYTES.div_ceil(size_of::<T>())
    };

    pub(crate) fn new(downstream: Downstream<'d, T>, scope: &'d Scope<'d>) -> Self {
        Self { rows: Vec::new(), heap_bytes: 0, downstream, scope }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, row: T) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() >= Self::MOST_ROWS { self.flush() } else { Ok(()) }
    }

    /// Adds a row that owns about `heap_bytes`.
    #[inline(always)]
    pub(crate) fn add_sized(&mut self, row: T, heap_bytes: usize) -> Result<()> {
        self.add(row)?;
        if needs_drop::<T>() {
            self.heap_bytes += heap_bytes;
            if self.heap_bytes > MOST_HEAP_BYTES {
                return self.flush();
            }
        }
        Ok(())
    }

    /// Adds the rows of a user's iterator. The iterator may search for its next row for ever, so its first
    /// rows are passed on one by one. Under `take`, all of its rows are.
    pub(crate) fn add_all(&mut self, rows: impl IntoIterator<Item = T>) -> Result<()> {
        rows.into_iter().enumerate().try_for_each(|(index, row)| {
            self.add(row)?;
            if index < ROWS_SENT_ALONE || self.scope.task.is_urgent { self.flush() } else { Ok(()) }
        })
    }

    /// Passes on a whole batch.
    pub(crate) fn forward(&mut self, batch: &mut Vec<T>) -> Result<()> {
        self.flush()?;
        std::mem::swap(&mut self.rows, batch);
        self.flush()
    }

    #[inline(never)]
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.heap_bytes = 0;
        if self.rows.is_empty() {
            return Ok(());
        }
        let outcome = self.scope.run_reader(&mut || (self.downstream)(&mut self.rows));
        self.rows.clear();
        outcome
    }
}

impl<T> Sink for &mut Batcher<'_, T> {
    type Recording = Unrecorded;

    const BUFFERS: bool = true;
    const ENDS_STAGE: bool = false;

    #[inline(always)]
    fn pause(&mut self) -> Result<()> {
        self.flush()
    }
}

impl<Sh: Owns<R>, R> Push<Sh, R> for &mut Batcher<'_, Sh::Owned> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.add(Sh::own(row))
    }
}
