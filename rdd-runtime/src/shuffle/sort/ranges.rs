//! Cutting the keys into ranges, and sending rows to theirs.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::order::Order;
use super::sample::{self, SortSample};
use crate::base::Result;
use crate::codec::Decoder;
use crate::store::{Blocks, Writer, append_row, prefetch};

/// How many rows are routed together.
const LANES: usize = 8;
/// Fewer are, once they have this size, since each one's key is decoded.
const LANES_BYTES: usize = 64 << 10;
const PREFETCH_BYTES: usize = 2 << 10;
/// A row of this size is worth a run of its own, which saves a copy of it.
const HUGE_ROW_BYTES: usize = 1 << 20;

pub(super) struct Ranges {
    /// For each range, whether all its keys are equal. Such a range needs no sorting.
    uniform: Vec<bool>,
    /// Partition `i` is the ranges `starts[i]..starts[i + 1]`.
    pub starts: Vec<usize>,
}

/// The keys between the ranges. Each ends a range, and a last range follows them all. Keys may be huge, so
/// these are kept only until the rows have been routed.
pub(super) struct Splitters {
    splitters: Vec<Splitter>,
    range_count: usize,
}

struct Splitter {
    key: Box<[u8]>,
    /// The range of the keys just below this one, and of this one. A common key has its own.
    ranges: [usize; 2],
}

impl Ranges {
    /// About `wanted` ranges, in `partitions` partitions whose bounds depend only on the sample.
    pub fn choose<O: Order>(sample: &SortSample, wanted: usize, partitions: usize) -> Result<(Self, Splitters)> {
        let mut sample = sample.take();
        // Each router decodes every splitter, so huge keys are split only at their median.
        let is_huge = sample.iter().map(|key| key.len()).sum::<usize>() > sample::MOST_BYTES;
        let wanted = if is_huge { wanted.min(2) } else { wanted };
        let read = |index: usize| Ok((O::read(&mut Decoder::new(&sample[index]))?, index));
        let mut keys = (0..sample.len()).map(read).collect::<Result<Vec<_>>>()?;
        keys.sort_by(|a, b| O::cmp(&a.0, &b.0));

        let mut ranges = Self { uniform: Vec::new(), starts: vec![0] };
        let (mut seen, mut chosen) = (0, Vec::new());
        for equal in keys.chunk_by(|a, b| O::cmp(&a.0, &b.0).is_eq()) {
            // How many of `parts` equal parts of the sample end among these keys.
            let cuts = |parts: usize| (seen + equal.len()) * parts / keys.len() - seen * parts / keys.len();
            let (bounds, splits) = (cuts(partitions).min(partitions - ranges.starts.len()), cuts(wanted));
            seen += equal.len();
            if bounds > 0 || splits > 0 && (seen < keys.len() || equal.len() > 1) {
                chosen.push((equal[0].1, ranges.end_at_a_key(equal.len() > 1 && splits > 0)));
                ranges.starts.extend(std::iter::repeat_n(ranges.len(), bounds));
            }
        }
        drop(keys);
        ranges.uniform.push(false);
        ranges.starts.resize(partitions + 1, ranges.len());

        let splitter = |(index, ranges): (usize, _)| Splitter { key: std::mem::take(&mut sample[index]), ranges };
        let splitters = Splitters { splitters: chosen.into_iter().map(splitter).collect(), range_count: ranges.len() };
        Ok((ranges, splitters))
    }

    /// Adds the ranges of one more [`Splitter`], and returns them.
    fn end_at_a_key(&mut self, is_common: bool) -> [usize; 2] {
        let below = self.len();
        self.uniform.push(false);
        self.uniform.extend(is_common.then_some(true));
        [below, self.len() - 1]
    }

    pub fn len(&self) -> usize {
        self.uniform.len()
    }

    pub fn is_uniform(&self, range: usize) -> bool {
        self.uniform[range]
    }

    pub fn of_partition(&self, partition: usize) -> Range<usize> {
        self.starts[partition]..self.starts[partition + 1]
    }
}

impl Splitters {
    /// `writer` needs a bucket for each range.
    pub fn router<O: Order>(&self, writer: Writer) -> Result<Router<'_, O>> {
        let keys = self.splitters.iter().map(|splitter| O::read(&mut Decoder::new(&splitter.key)));
        let (keys, counts) = (keys.collect::<Result<_>>()?, vec![0; self.range_count]);
        Ok(Router { splitters: &self.splitters, keys, writer, counts })
    }
}

/// Copies encoded rows into the buckets of their ranges.
pub(super) struct Router<'r, O: Order> {
    splitters: &'r [Splitter],
    keys: Vec<O::Key<'r>>,
    writer: Writer,
    counts: Vec<u64>,
}

impl<O: Order> Router<'_, O> {
    pub fn route(&mut self, rows: &[u8]) -> Result<()> {
        let (mut rows, mut keys, mut encoded) = (Decoder::new(rows), Vec::new(), [(&[][..], 0); LANES]);
        while !rows.is_empty() {
            keys.clear();
            let left_after_lanes = rows.rest().len().saturating_sub(LANES_BYTES);
            while keys.len() < LANES && rows.rest().len() > left_after_lanes {
                let start = rows;
                // Where a row starts is known only from the one before, so the processor cannot run ahead.
                let ahead = start.rest().as_ptr().wrapping_add(PREFETCH_BYTES);
                prefetch(ahead);
                prefetch(ahead.wrapping_add(64));
                keys.push(O::read(&mut rows)?);
                rows.skip()?;
                encoded[keys.len() - 1] = (start.rest(), rows.since(start).len());
            }
            // With their number known, the searches have no branches.
            let ranges = if keys.len() == LANES { self.ranges_of(&keys[..LANES]) } else { self.ranges_of(&keys) };
            for (range, &(rest, len)) in ranges.into_iter().zip(&encoded[..keys.len()]) {
                self.counts[range] += 1;
                if len > HUGE_ROW_BYTES {
                    self.writer.push_as_run(range, &rest[..len])?;
                    continue;
                }
                self.writer.push(range, |buffer| {
                    append_row(buffer, rest, len);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Binary searches in step, since each one alone would wait for its every load.
    #[inline(always)]
    fn ranges_of(&self, keys: &[O::Key<'_>]) -> [usize; LANES] {
        let (mut found, mut left) = ([0; LANES], self.keys.len() + 1);
        while left > 1 {
            let half = left / 2;
            for (first, key) in found.iter_mut().zip(keys) {
                let is_past = O::cmp(&self.keys[*first + half - 1], key).is_lt();
                *first = select_unpredictable(is_past, *first + half, *first);
            }
            left -= half;
        }
        for (index, key) in found.iter_mut().zip(keys) {
            *index = match self.splitters.get(*index) {
                Some(splitter) => splitter.ranges[usize::from(O::cmp(&self.keys[*index], key).is_eq())],
                None => self.counts.len() - 1,
            };
        }
        found
    }

    /// The blocks, and the number of rows in each range.
    pub fn finish(self) -> Result<(Blocks, Vec<u64>)> {
        Ok((self.writer.finish()?, self.counts))
    }
}
