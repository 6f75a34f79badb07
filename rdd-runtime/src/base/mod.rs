//! What every other module may use: errors, the traits of rows, the known types, settings and a few helpers.

pub mod counts;
mod data;
mod error;
pub(crate) mod known;
mod panics;
pub(crate) mod settings;
mod site;
mod stack;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use data::{Data, Equivalent, IntoKey, Key};
pub(crate) use data::{Owned, same_type};
pub use error::{BoxError, Error, ErrorKind, Result};
pub(crate) use error::{RemoteError, unless_enough};
pub(crate) use panics::{CAN_UNWIND, catch, is_catching};
pub(crate) use site::Origin;
pub use site::Site;
pub(crate) use stack::{Deep, grow_stack};

/// The most levels of values inside values that a row may have. Each takes some of the stack.
pub(crate) const MAX_NESTING: u32 = 1024;

pub(crate) const MAX_PARTITIONS: usize = 1 << 16;

/// Cuts `len` items into `parts` even slices, and returns slice number `index`.
pub(crate) fn slice(len: u64, index: usize, parts: usize) -> Range<u64> {
    let bound = |index: usize| (u128::from(len) * index as u128 / parts as u128) as u64;
    bound(index)..bound(index + 1)
}

/// Locks a mutex whose data is whole at every point where a holder could panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    counts::LOCKS.add(1);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sixteen hexadecimal digits that no other call in any process gives, as far as chance can see to that.
#[cfg(feature = "object-store")]
pub(crate) fn unique_name() -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::RandomState::new().hash_one(()))
}
