//! The memory that runs are made of.
//!
//! Large buffers come straight from the system, because an allocator may keep what is freed and so
//! break the memory promise. Those of the standard size are recycled, because the first touch of a
//! page costs more than filling it.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use memmap2::MmapMut;

use super::huge_pages::HUGE_PAGE;
use crate::base::{Error, ErrorKind, Result, lock};

const SMALLEST_MAP: usize = 32 << 10;
/// Spare slabs of up to this size in all are kept for the next action.
const IDLE_BYTES: usize = 128 << 20;

/// Spare buffers of the standard size. A new one is made only when there is no spare.
pub(super) struct Slabs {
    size: usize,
    spare: Mutex<Vec<MmapMut>>,
}

pub(super) enum Buffer {
    Small(Box<[u8]>),
    Mapped(MmapMut),
    /// The map is taken out only to be recycled.
    Slab(Option<MmapMut>, Arc<Slabs>),
}

impl Slabs {
    pub fn new(size: usize) -> Self {
        Self { size, spare: Mutex::default() }
    }

    /// A buffer of at least `len` bytes, with any content.
    pub fn buffer(self: &Arc<Self>, len: usize) -> Result<Buffer> {
        if len < SMALLEST_MAP {
            Ok(Buffer::Small(vec![0; len].into()))
        } else if len <= self.size / 2 || len > self.size {
            Ok(Buffer::Mapped(map(len)?))
        } else {
            let spare = lock(&self.spare).pop();
            Ok(Buffer::Slab(Some(spare.map_or_else(|| map(self.size), Ok)?), Arc::clone(self)))
        }
    }

    /// Frees spare slabs until at most `bytes` of them are left.
    pub fn keep_at_most(&self, bytes: usize) {
        lock(&self.spare).truncate(bytes / self.size);
    }

    pub fn trim(&self) {
        self.keep_at_most(IDLE_BYTES);
    }
}

fn map(len: usize) -> Result<MmapMut> {
    let refused = |error| {
        let message = format!("the system refused {len} bytes of memory ({error}); lower RDD_MEMORY");
        Error::new(ErrorKind::Setting, message)
    };
    let map = MmapMut::map_anon(len).map_err(refused)?;
    if len >= HUGE_PAGE {
        #[cfg(target_os = "linux")]
        let _only_a_hint = map.advise(memmap2::Advice::HugePage);
    }
    Ok(map)
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Small(bytes) => bytes,
            Self::Mapped(map) => map,
            Self::Slab(map, _) => map.as_deref().unwrap_or_default(),
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Small(bytes) => bytes,
            Self::Mapped(map) => map,
            Self::Slab(map, _) => map.as_deref_mut().unwrap_or_default(),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Self::Slab(map, slabs) = self {
            lock(&slabs.spare).extend(map.take());
        }
    }
}
