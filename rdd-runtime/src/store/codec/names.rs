//! Two-byte ids for the names of fields and variants.
//!
//! The table belongs to the process rather than to a block, so an encoded value can be copied from
//! one block to another without being decoded. It is keyed by address, which is cheaper to hash
//! than text, and it only grows, so it needs no lock.

use std::sync::OnceLock;

const BITS: u32 = 14;
const MAX_PROBES: usize = 64;

static NAMES: [OnceLock<&'static str>; 1 << BITS] = [const { OnceLock::new() }; 1 << BITS];

/// The id of `name`, or `None` if the table has no room near its place.
#[inline]
pub fn id(name: &'static str) -> Option<u16> {
    let home = ((name.as_ptr().addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BITS)) as usize;
    let mut slots = (home..home + MAX_PROBES).map(|slot| slot % NAMES.len());
    slots.find(|&slot| std::ptr::eq(*NAMES[slot].get_or_init(|| name), name)).map(|slot| slot as u16)
}

#[inline]
pub fn name(id: u16) -> Option<&'static str> {
    NAMES.get(usize::from(id))?.get().copied()
}
