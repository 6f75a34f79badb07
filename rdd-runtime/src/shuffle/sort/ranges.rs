//! Cutting the keys into ranges, and sending rows to theirs.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::append_row;
use super::order::Order;
use super::sample::Sample;
use crate::Result;
use crate::store::codec::Decoder;
use crate::store::{Blocks, Writer};

/// How many rows are routed together.
const LANES: usize = 8;

/// Each splitter ends a range, and a last range follows them all.
pub(super) struct Ranges {
    splitters: Vec<Splitter>,
    /// For each range, whether all its keys are equal. Such a range needs no sorting.
    uniform: Vec<bool>,
    /// Partition `i` is the ranges `starts[i]..starts[i + 1]`.
    pub starts: Vec<usize>,
}

struct Splitter {
    key: Box<[u8]>,
    /// The range of the keys just below this one, and of this one. A common key has its own.
    ranges: [usize; 2],
}

impl Ranges {
    /// About `wanted` ranges, in `partitions` partitions whose bounds depend only on the sample.
    pub fn choose<O: Order>(sample: &Sample, wanted: usize, partitions: usize) -> Result<Self> {
        let sample = sample.take();
        let read = |encoded| Ok((O::read(&mut Decoder::new(encoded))?, encoded));
        let mut keys = sample.iter().map(|key| read(key)).collect::<Result<Vec<_>>>()?;
        keys.sort_by(|a, b| O::cmp(&a.0, &b.0));

        let mut ranges = Self { splitters: Vec::new(), uniform: Vec::new(), starts: vec![0] };
        let mut seen = 0;
        for equal in keys.chunk_by(|a, b| O::cmp(&a.0, &b.0).is_eq()) {
            // How many of `parts` equal parts of the sample end among these keys.
            let cuts = |parts: usize| (seen + equal.len()) * parts / keys.len() - seen * parts / keys.len();
            let (bounds, splits) = (cuts(partitions).min(partitions - ranges.starts.len()), cuts(wanted));
            seen += equal.len();
            if bounds > 0 || splits > 0 && (seen < keys.len() || equal.len() > 1) {
                ranges.split_at(equal[0].1, equal.len() > 1 && splits > 0);
                ranges.starts.extend(std::iter::repeat_n(ranges.len(), bounds));
            }
        }
        ranges.uniform.push(false);
        ranges.starts.resize(partitions + 1, ranges.len());
        Ok(ranges)
    }

    fn split_at(&mut self, key: &[u8], is_common: bool) {
        let below = self.len();
        self.uniform.push(false);
        self.uniform.extend(is_common.then_some(true));
        self.splitters.push(Splitter { key: key.into(), ranges: [below, self.len() - 1] });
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

    /// `writer` needs a bucket for each range.
    pub fn router<O: Order>(&self, writer: Writer) -> Result<Router<'_, O>> {
        let keys = self.splitters.iter().map(|splitter| O::read(&mut Decoder::new(&splitter.key)));
        Ok(Router { ranges: self, keys: keys.collect::<Result<_>>()?, writer, counts: vec![0; self.len()] })
    }
}

/// Copies encoded rows into the buckets of their ranges.
pub(super) struct Router<'r, O: Order> {
    ranges: &'r Ranges,
    keys: Vec<O::Key<'r>>,
    writer: Writer,
    counts: Vec<u64>,
}

impl<O: Order> Router<'_, O> {
    pub fn route(&mut self, rows: &[u8]) -> Result<()> {
        let (mut rows, mut keys, mut encoded) = (Decoder::new(rows), Vec::new(), [(&[][..], 0); LANES]);
        while !rows.is_empty() {
            keys.clear();
            while keys.len() < LANES && !rows.is_empty() {
                let start = rows;
                keys.push(O::read(&mut rows)?);
                rows.skip()?;
                encoded[keys.len() - 1] = (start.rest(), rows.since(start).len());
            }
            // With their number known, the searches have no branches.
            let ranges = if keys.len() == LANES { self.ranges_of(&keys[..LANES]) } else { self.ranges_of(&keys) };
            for (range, &(rest, len)) in ranges.into_iter().zip(&encoded[..keys.len()]) {
                self.counts[range] += 1;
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
            *index = match self.ranges.splitters.get(*index) {
                Some(splitter) => splitter.ranges[usize::from(O::cmp(&self.keys[*index], key).is_eq())],
                None => self.ranges.len() - 1,
            };
        }
        found
    }

    /// The blocks, and the number of rows in each range.
    pub fn finish(self) -> Result<(Blocks, Vec<u64>)> {
        Ok((self.writer.finish()?, self.counts))
    }
}
