//! A run: encoded rows, laid out bucket after bucket, in memory or on disk.

use std::io::IoSlice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::Mmap;

use super::disk::Extent;
use super::slab::Buffer;
use super::{Disk, Reservation, Scratch, prefetch};
use crate::base::Result;
use crate::base::counts::BYTES_STORED;

/// Below this, a read is cheaper than making and removing a map.
const SMALLEST_MAP: usize = 256 << 10;
const OFFSET_BYTES: usize = size_of::<u64>();

pub(crate) struct Run(Location);

enum Location {
    Memory {
        rows: Sealed,
        _charge: Reservation,
    },
    /// The offsets follow the rows in the file, so a spilled run costs almost no memory.
    Disk {
        extent: Extent,
        offsets_at: u64,
    },
}

/// Rows in memory that have yet to find a place to rest.
pub(super) struct Sealed {
    buffer: Buffer,
    /// Bucket `i` is `offsets[i]..offsets[i + 1]`.
    offsets: Box<[usize]>,
}

/// A reader's view of a spilled run. It holds one bucket of one run at a time.
#[derive(Default)]
pub(crate) struct Window {
    buffer: Vec<u8>,
    map: Option<Mmap>,
}

impl Sealed {
    pub fn copy_of<'b>(scratch: &Scratch, buckets: impl Iterator<Item = &'b [u8]> + Clone) -> Result<Self> {
        let mut buffer = scratch.store.slabs.buffer(buckets.clone().map(<[u8]>::len).sum())?;
        let (bytes, mut end) = (&mut *buffer, 0);
        let ends = buckets.map(|bucket| {
            bytes[end..][..bucket.len()].copy_from_slice(bucket);
            end += bucket.len();
            end
        });
        let offsets = std::iter::once(0).chain(ends).collect();
        BYTES_STORED.add(end);
        Ok(Self { buffer, offsets })
    }

    pub fn memory(&self) -> usize {
        self.buffer.len() + size_of_val(&*self.offsets) + size_of::<Run>()
    }

    /// Makes this a run in memory if the budget has room, and gives it back if not.
    pub fn try_rest(self, scratch: &Scratch) -> Result<Run, Self> {
        let store = &scratch.store;
        let mut charge = store.budget.resting.reserve();
        if !store.budget.leaves_room_for_huge_rows(&store.shares, self.memory()) || !charge.grow(self.memory()) {
            return Err(self);
        }
        if !matches!(self.buffer, Buffer::Slab(..)) {
            // Spare slabs stand in the room that this run has just taken.
            store.slabs.keep_at_most(store.budget.resting.room() + store.shares.slots * store.shares.spill_batch);
        }
        scratch.note_peak();
        Ok(Run(Location::Memory { rows: self, _charge: charge }))
    }

    fn bucket(&self, index: usize) -> &[u8] {
        &self.buffer[self.offsets[index]..self.offsets[index + 1]]
    }
}

impl Run {
    /// Stores `rows` as a run of one bucket.
    pub fn of(scratch: &Scratch, rows: &[u8]) -> Result<Self> {
        let sealed = Sealed::copy_of(scratch, std::iter::once(rows))?;
        sealed.try_rest(scratch).or_else(|sealed| {
            let run = Self::spill(&scratch.store.disk, &[sealed])?;
            run.count_as_spilled(scratch);
            Ok(run)
        })
    }

    /// Writes consecutive runs as one, so that each bucket can be read back in one piece.
    pub(super) fn spill(disk: &Arc<Disk>, batch: &[Sealed]) -> Result<Self> {
        let buckets = batch[0].offsets.len() - 1;
        let mut pieces = Vec::new();
        let mut offsets = vec![[0; OFFSET_BYTES]];
        let mut end = 0;
        for index in 0..buckets {
            for piece in batch.iter().map(|sealed| sealed.bucket(index)).filter(|piece| !piece.is_empty()) {
                end += piece.len() as u64;
                pieces.push(IoSlice::new(piece));
            }
            offsets.push(end.to_le_bytes());
        }
        pieces.push(IoSlice::new(offsets.as_flattened()));
        let _span = tracing::debug_span!("spill", bytes = end).entered();
        Ok(Self(Location::Disk { extent: disk.write(&mut pieces)?, offsets_at: end }))
    }

    pub(super) fn count_as_spilled(&self, scratch: &Scratch) {
        if let Location::Disk { extent, .. } = &self.0 {
            scratch.usage.bytes_spilled.fetch_add(extent.len(), Relaxed);
        }
    }

    /// Starts loading the first rows of a bucket. The processor foresees the rest.
    pub fn prefetch(&self, bucket: usize) {
        if let Location::Memory { rows, .. } = &self.0 {
            rows.bucket(bucket).chunks(64).take(16).for_each(|line| prefetch(line.as_ptr()));
        }
    }

    /// The rows of one bucket.
    pub fn read<'r>(&'r self, bucket: usize, window: &'r mut Window) -> Result<&'r [u8]> {
        let (extent, offsets_at) = match &self.0 {
            Location::Memory { rows, .. } => return Ok(rows.bucket(bucket)),
            Location::Disk { extent, offsets_at } => (extent, offsets_at),
        };
        let mut bounds = [[0; OFFSET_BYTES]; 2];
        extent.read(offsets_at + (bucket * OFFSET_BYTES) as u64, bounds.as_flattened_mut())?;
        let [start, end] = bounds.map(u64::from_le_bytes);
        let len = (end - start) as usize;
        window.map = None;
        if len >= SMALLEST_MAP {
            return Ok(window.map.insert(extent.map(start, len)?));
        }
        if window.buffer.len() < len {
            window.buffer.resize(len, 0);
        }
        extent.read(start, &mut window.buffer[..len])?;
        Ok(&window.buffer[..len])
    }
}
