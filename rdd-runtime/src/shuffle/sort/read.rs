//! Sorting the ranges of one partition.

use std::sync::Arc;

use super::arrange::{BYTES_PER_KEY, arrange};
use super::order::Order;
use super::ranges::Ranges;
use super::sample::{SortSample, SortSampler};
use super::{Sorted, Visit};
use crate::base::{Error, Result, unless_enough};
use crate::codec::Decoder;
use crate::schedule::Task;
use crate::shuffle::STRETCH_BYTES;
use crate::store::{Bucket, Window, Working, Writer, append_row};

const SUB_RANGES: usize = 64;
const KEYS_PER_SUB_RANGE: usize = 4;

pub(super) fn partition<O: Order>(task: &Task, sorted: &Sorted, partition: usize, visit: Visit<'_>) -> Result<()> {
    let mut reader = RangeSorter::new(task, visit);
    sorted.stored.buckets(partition).try_for_each(|range| {
        reader.read::<O>(Range(&[range]), sorted.ranges.is_uniform(range.index), sorted.counts[range.index])
    })
}

pub(super) fn buckets<O: Order>(task: &Task, buckets: &[Bucket<'_>], visit: Visit<'_>) -> Result<()> {
    let (mut reader, mut count) = (RangeSorter::new(task, visit), 0);
    reader.each_key(Range(buckets), |_| count += 1)?;
    reader.read::<O>(Range(buckets), false, count)
}

/// Rows that are sorted together.
#[derive(Clone, Copy)]
struct Range<'b>(&'b [Bucket<'b>]);

impl Range<'_> {
    fn read(self, window: &mut Window, visit: Visit<'_>) -> Result<()> {
        self.0.iter().try_for_each(|bucket| bucket.read(window, visit))
    }
}

struct RangeSorter<'r> {
    task: &'r Task,
    visit: Visit<'r>,
    memory: Working,
    window: Window,
    rows: Vec<u8>,
    stretch: Vec<u8>,
}

impl<'r> RangeSorter<'r> {
    fn new(task: &'r Task, visit: Visit<'r>) -> Self {
        let memory = task.scratch.working();
        Self { task, visit, memory, window: Window::default(), rows: Vec::new(), stretch: Vec::new() }
    }

    fn each_key(&mut self, range: Range<'_>, mut visit: impl FnMut(&[u8])) -> Result<()> {
        range.read(&mut self.window, &mut |rows| {
            let mut rows = Decoder::new(rows);
            while !rows.is_empty() {
                visit(rows.skip()?);
                rows.skip()?;
            }
            self.task.poll()
        })
    }

    /// Passes on the `count` rows of `range` in order. If it is uniform, all its keys are equal.
    fn read<O: Order>(&mut self, range: Range<'_>, is_uniform: bool, count: u64) -> Result<()> {
        self.task.poll()?;
        if count == 0 {
            Ok(())
        } else if count == 1 || is_uniform {
            range.read(&mut self.window, self.visit)
        } else if self.sort_in_memory::<O>(range, count)? {
            Ok(())
        } else {
            self.split::<O>(range, count)
        }
    }

    /// Returns false, having passed on nothing, if the range does not fit.
    fn sort_in_memory<O: Order>(&mut self, range: Range<'_>, count: u64) -> Result<bool> {
        let limit = self.task.scratch.shares().sort;
        let mut size = (count as usize).saturating_mul(size_of::<O::Key<'_>>() + size_of::<u32>() + BYTES_PER_KEY);
        self.rows.clear();
        unless_enough(range.read(&mut self.window, &mut |rows| {
            size = size.saturating_add(rows.len());
            if size > limit {
                return Err(Error::enough());
            }
            self.rows.extend_from_slice(rows);
            Ok(())
        }))?;
        if size > limit {
            return Ok(false);
        }

        let mut rows = Decoder::new(&self.rows);
        let (mut keys, mut offsets) = (Vec::with_capacity(count as usize), Vec::with_capacity(count as usize + 1));
        offsets.push(0);
        while !rows.is_empty() {
            let key = O::read(&mut rows)?;
            rows.skip()?;
            size += O::heap_bytes(&key);
            if size > limit {
                return Ok(false);
            }
            keys.push(key);
            offsets.push((self.rows.len() - rows.rest().len()) as u32);
        }
        self.memory.report_peak(size);
        self.stretch.clear();
        for index in arrange::<O>(&keys) {
            let (start, end) = (offsets[index], offsets[index + 1]);
            append_row(&mut self.stretch, &self.rows[start as usize..], (end - start) as usize);
            if self.stretch.len() >= STRETCH_BYTES {
                (self.visit)(&self.stretch)?;
                self.stretch.clear();
            }
        }
        (self.visit)(&self.stretch).map(|()| true)
    }

    #[cold]
    fn split<O: Order>(&mut self, range: Range<'_>, count: u64) -> Result<()> {
        // The table's memory goes to the sample and the writer.
        (self.rows, self.stretch) = (Vec::new(), Vec::new());
        let sample = Arc::new(SortSample::of_at_most(KEYS_PER_SUB_RANGE * SUB_RANGES));
        let mut sampler = SortSampler::new(sample.clone(), count as usize);
        self.each_key(range, |key| sampler.offer(key))?;
        let (ranges, splitters) = Ranges::choose::<O>(&sample, SUB_RANGES, 1)?;
        let mut router = splitters.router::<O>(Writer::small(&self.task.scratch, ranges.len()))?;
        range.read(&mut self.window, &mut |rows| self.task.poll().and_then(|()| router.route(rows)))?;
        let (blocks, counts) = router.finish()?;
        drop(splitters);

        for (index, &part) in counts.iter().enumerate() {
            if part == count && !ranges.is_uniform(index) {
                return Err(Error::usage("the keys' `Ord` is not a total order"));
            }
            self.read::<O>(Range(&[blocks.bucket(index)]), ranges.is_uniform(index), part)?;
        }
        Ok(())
    }
}
