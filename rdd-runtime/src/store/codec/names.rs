//! Two-byte ids for the names of fields and variants.
//!
//! The table belongs to the process rather than to a block, so an encoded value can be copied from
//! one block to another without being decoded. It is keyed by address, which is cheaper to hash
//! than text, and it only grows, so it needs no lock.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const BITS: u32 = 14;
const MAX_PROBES: usize = 64;

static NAMES: [OnceLock<&'static str>; 1 << BITS] = [const { OnceLock::new() }; 1 << BITS];

static SPELLED_OUT: AtomicBool = AtomicBool::new(false);

/// Stops the use of ids, which another process could not read.
pub(crate) fn spell_out_names() {
    SPELLED_OUT.store(true, Relaxed);
}

/// The id of `name`, or `None` if ids are not in use or the table has no room near its place.
#[inline]
pub fn id(name: &'static str) -> Option<u16> {
    if cfg!(feature = "cluster") && SPELLED_OUT.load(Relaxed) {
        return None;
    }
    let home = ((name.as_ptr().addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BITS)) as usize;
    let mut slots = (home..home + MAX_PROBES).map(|slot| slot % NAMES.len());
    slots.find(|&slot| std::ptr::eq(*NAMES[slot].get_or_init(|| name), name)).map(|slot| slot as u16)
}

#[inline]
pub fn name(id: u16) -> Option<&'static str> {
    NAMES.get(usize::from(id))?.get().copied()
}
