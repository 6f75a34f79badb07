//! The bytes that a group holds in memory.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// Shared bytes. A few need no allocation, which matters when most keys have one value.
#[derive(Clone)]
pub(super) enum SmallBytes {
    Inline(u8, [u8; SmallBytes::INLINE]),
    Shared(Arc<[u8]>),
}

impl SmallBytes {
    /// With its length and the tag, an inline value is as large as three words.
    const INLINE: usize = 22;
}

impl Default for SmallBytes {
    #[inline]
    fn default() -> Self {
        Self::Inline(0, [0; Self::INLINE])
    }
}

impl From<&[u8]> for SmallBytes {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        let mut inline = [0; Self::INLINE];
        let Some(start) = inline.get_mut(..bytes.len()) else { return Self::Shared(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Inline(bytes.len() as u8, inline)
    }
}

impl Deref for SmallBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Shared(bytes) => bytes,
        }
    }
}

impl Serialize for SmallBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}
