//! The bytes that a group holds in memory.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};

const INLINE_BYTES: usize = 64;

/// Shared bytes. A few need no allocation, which matters when most keys have a few values.
///
/// An enum would be smaller, but it is moved in pieces of odd sizes, for which the processor then waits.
#[derive(Clone)]
pub(super) struct SmallBytes {
    len: usize,
    inline: [u8; INLINE_BYTES],
    shared: Option<Arc<[u8]>>,
}

impl Default for SmallBytes {
    #[inline]
    fn default() -> Self {
        Self { len: 0, inline: [0; INLINE_BYTES], shared: None }
    }
}

impl From<&[u8]> for SmallBytes {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        let mut small = Self { len: bytes.len(), ..Self::default() };
        match small.inline.get_mut(..bytes.len()) {
            Some(start) => start.copy_from_slice(bytes),
            None => small.shared = Some(bytes.into()),
        }
        small
    }
}

impl Deref for SmallBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.shared.as_deref().unwrap_or_else(|| &self.inline[..self.len])
    }
}

impl Serialize for SmallBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}
