//! Scatters encoded rows into buckets, and seals them into runs.

use std::mem;

use serde::Serialize;

use super::run::Sealed;
use super::short_rows::ShortRows;
use super::spiller::Spilling;
use super::{Anchor, Blocks, Run, Scratch, Working, prefetch};
use crate::base::{Data, Equivalent, Key, Result};
use crate::codec::{SpotCheck, encode};

/// Each bucket gathers rows in a buffer that stays in the cache. When the buffers add up to a slab,
/// they are copied into one and start again.
pub(crate) struct Writer {
    buckets: Vec<Vec<u8>>,
    buffered: usize,
    run_size: usize,
    rows: u64,
    bytes: u64,
    runs: Vec<Run>,
    /// The batch being written, which comes after `runs`.
    spilling: Option<Spilling>,
    /// Runs that found no room, which come after `spilling`.
    batch: Vec<Sealed>,
    batch_limit: usize,
    scratch: Scratch,
    memory: Working,
}

impl Writer {
    pub fn new(scratch: &Scratch, buckets: usize) -> Self {
        let shares = scratch.shares();
        Self {
            buckets: vec![Vec::new(); buckets],
            buffered: 0,
            // Runs of many buckets are made larger, or they would be mostly offsets.
            run_size: shares.slab.max((buckets * 256).min(2 << 20)),
            rows: 0,
            bytes: 0,
            runs: Vec::new(),
            spilling: None,
            batch: Vec::new(),
            batch_limit: shares.spill_batch,
            scratch: scratch.clone(),
            memory: scratch.working(),
        }
    }

    /// A writer that shares its part of the budget with a table, and so spills in smaller batches.
    pub fn small(scratch: &Scratch, buckets: usize) -> Self {
        Self { batch_limit: scratch.shares().spill_batch / 4, ..Self::new(scratch, buckets) }
    }

    /// Adds to `bucket` the row that `encode` appends to its argument.
    #[inline(always)]
    pub fn push(&mut self, bucket: usize, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let buffer = &mut self.buckets[bucket];
        let start = buffer.len();
        prefetch(buffer.as_ptr().wrapping_add(start + 96));
        encode(buffer)?;
        self.buffered += buffer.len() - start;
        self.rows += 1;
        if self.buffered > self.run_size { self.seal_before(bucket, start) } else { Ok(()) }
    }

    /// Adds a row that is already encoded.
    #[inline(always)]
    pub fn push_raw(&mut self, bucket: usize, parts: &[&[u8]]) -> Result<()> {
        self.push(bucket, |buffer| {
            parts.iter().for_each(|part| buffer.extend_from_slice(part));
            Ok(())
        })
    }

    /// Adds an encoded row without gathering it in a buffer first.
    #[cold]
    pub fn push_as_run(&mut self, bucket: usize, row: &[u8]) -> Result<()> {
        self.seal()?;
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + row.len() as u64);
        let buckets = (0..self.buckets.len()).map(|index| if index == bucket { row } else { &[] });
        self.place(Sealed::copy_of(&self.scratch, buckets)?, 0)
    }

    pub fn finish(mut self) -> Result<Blocks> {
        self.seal()?;
        self.send_batch()?;
        self.collect_spilled()?;
        Ok(Blocks { runs: self.runs, rows: self.rows, bytes: self.bytes, anchor: Anchor::of_task() })
    }

    /// Seals all but the newest row, so that the run fits a slab. A huge row is a run by itself.
    #[cold]
    fn seal_before(&mut self, bucket: usize, start: usize) -> Result<()> {
        if self.buckets[bucket].len() - start > self.run_size / 2 {
            return self.seal();
        }
        let newest = self.buckets[bucket].split_off(start);
        self.buffered -= newest.len();
        self.seal()?;
        self.buffered = newest.len();
        self.buckets[bucket].extend(newest);
        Ok(())
    }

    fn seal(&mut self) -> Result<()> {
        if self.buffered == 0 {
            return Ok(());
        }
        self.bytes += mem::take(&mut self.buffered) as u64;
        let sealed = Sealed::copy_of(&self.scratch, self.buckets.iter().map(Vec::as_slice))?;
        let buffers = self.empty_buffers();
        self.place(sealed, buffers)
    }

    /// Lets `sealed` rest in memory, or adds it to the batch for the disk. `buffers` is what those still hold.
    fn place(&mut self, sealed: Sealed, buffers: usize) -> Result<()> {
        self.scratch.pulse.beat();
        let placed = if self.batch.is_empty() { sealed.try_rest(&self.scratch) } else { Err(sealed) };
        match placed {
            Ok(run) => {
                self.collect_spilled()?;
                self.runs.push(run);
            }
            Err(sealed) => self.batch.push(sealed),
        }
        let batched: usize = self.batch.iter().map(Sealed::memory).sum();
        self.memory.report_peak(buffers + batched * (1 + usize::from(self.spilling.is_some())));
        if batched + self.run_size > self.batch_limit {
            self.send_batch()?;
        }
        // A huge row makes a batch so large that there is no room for a second one beside it.
        if batched > self.batch_limit + self.run_size { self.collect_spilled() } else { Ok(()) }
    }

    /// Clears the buffers and returns their capacity. Spare room is kept only in proportion, or a
    /// hot key that moves from bucket to bucket would leave each as large as a run.
    fn empty_buffers(&mut self) -> usize {
        let fair = self.run_size / self.buckets.len();
        let empty = |buffer: &mut Vec<u8>| {
            let (used, capacity) = (buffer.len().min(self.run_size), buffer.capacity());
            if capacity > 2 * used.max(fair) + fair {
                *buffer = Vec::new();
            }
            buffer.clear();
            capacity
        };
        self.buckets.iter_mut().map(empty).sum()
    }

    fn send_batch(&mut self) -> Result<()> {
        if !self.batch.is_empty() {
            self.collect_spilled()?;
            self.spilling =
                Some(self.scratch.store.spiller.spill(mem::take(&mut self.batch), self.scratch.span.clone())?);
        }
        Ok(())
    }

    fn collect_spilled(&mut self) -> Result<()> {
        if let Some(spilling) = self.spilling.take() {
            let run = spilling.wait(&self.scratch.pulse)?;
            run.count_as_spilled(&self.scratch);
            self.runs.push(run);
        }
        Ok(())
    }
}

/// A [`Writer`] of rows that the program has made, and that have never been encoded. It checks on a sample
/// that they will be read back as they are.
pub(crate) struct RowWriter {
    writer: Writer,
    check: SpotCheck,
    short_rows: ShortRows,
}

impl RowWriter {
    pub fn new(scratch: &Scratch, buckets: usize) -> Self {
        Writer::new(scratch, buckets).into()
    }

    /// Adds `row`, which stands for a `T`.
    #[inline(always)]
    pub fn push<T: Data>(&mut self, bucket: usize, row: &impl Serialize) -> Result<()> {
        self.writer.push(
            bucket,
            #[inline(always)]
            |bytes| {
                let start = bytes.len();
                encode(row, bytes)?;
                self.check.row::<T>(bytes, start)
            },
        )
    }

    /// Adds `key` and `value`, which stand for a `K` and a `V`. `see_key` is shown the encoded key.
    #[inline(always)]
    pub fn push_pair<K: Key, V: Data>(
        &mut self,
        bucket: usize,
        (key, value): (&(impl Equivalent<K> + Serialize), &impl Serialize),
        see_key: impl FnOnce(&[u8]),
    ) -> Result<()> {
        self.writer.push(
            bucket,
            #[inline(always)]
            |bytes| {
                let start = bytes.len();
                encode(key, bytes)?;
                see_key(&bytes[start..]);
                encode(value, bytes)?;
                self.check.pair::<K, V>(bytes, start, key)
            },
        )
    }

    /// Like [`push_pair`](Self::push_pair), for a writer of many buckets that gets only such pairs.
    #[inline(always)]
    pub fn scatter_pair<K: Key, V: Data>(
        &mut self,
        bucket: usize,
        (key, value): (&(impl Equivalent<K> + Serialize), &impl Serialize),
    ) -> Result<()> {
        if const { size_of::<(K, V)>() > 24 || mem::needs_drop::<(K, V)>() } {
            return self.push_pair::<K, V>(bucket, (key, value), |_| ());
        }
        let bytes = &mut self.short_rows.bytes;
        let start = bytes.len();
        encode(key, bytes)?;
        encode(value, bytes)?;
        self.check.pair::<K, V>(bytes, start, key)?;
        self.short_rows.end_row(bucket, &mut self.writer)
    }

    pub fn rows(&self) -> u64 {
        self.writer.rows
    }

    pub fn finish(mut self) -> Result<Blocks> {
        self.short_rows.move_to(&mut self.writer)?;
        self.writer.finish()
    }
}

impl From<Writer> for RowWriter {
    fn from(writer: Writer) -> Self {
        Self { writer, check: SpotCheck::default(), short_rows: ShortRows::default() }
    }
}
