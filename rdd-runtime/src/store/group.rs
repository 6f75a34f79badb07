//! The values of one key, kept encoded so that there may be more of them than fit in memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer};
use serde::ser::{Serialize, Serializer};

use super::codec::{Decoder, SpotCheck, encode, is_codec};
use super::{Anchor, Run, Window};
use crate::{Data, Result};

/// The values of one key, in input order.
///
/// A group is a counted handle on encoded values, in memory or in a spill file. It can be cloned,
/// cached, joined or collected without being loaded, and it outlives its context. Iterating decodes
/// owned values, and can be done any number of times. Other serializers see a sequence.
///
/// # Panics
/// Iterating unwinds if a spill file cannot be read, so a group never just ends early. Inside an
/// action, that becomes the action's error.
///
/// # Examples
/// ```
/// # use rdd_runtime::prelude::*;
/// # let cx = RddContext::new()?;
/// let (_, group) = cx.parallelize([('a', 1), ('a', 2)]).group_by_key().first()?;
/// assert_eq!(group.len(), 2);
/// assert_eq!(group.iter().sum::<i32>(), 3);
/// assert_eq!(group.into_vec(), [1, 2]);
/// # Ok::<(), rdd_runtime::Error>(())
/// ```
pub struct Group<V> {
    raw: RawGroup,
    values: PhantomData<fn() -> V>,
}

/// The values are those in the anchor's runs, if any, and then those in `tail`.
#[derive(Clone, Default)]
pub(crate) struct RawGroup {
    len: usize,
    anchor: Option<Arc<Anchor>>,
    tail: Bytes,
}

impl RawGroup {
    #[inline]
    pub fn new(len: usize, anchor: Option<Arc<Anchor>>, tail: &[u8]) -> Self {
        Self { len, anchor, tail: tail.into() }
    }

    /// The caller knows that the values are encoded `V`s.
    #[inline]
    pub fn typed<V>(self) -> Group<V> {
        Group { raw: self, values: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The values, unless some are in runs.
    pub fn in_memory(&self) -> Option<&[u8]> {
        self.anchor.as_ref().is_none_or(|anchor| anchor.runs.is_empty()).then_some(&self.tail)
    }

    /// Calls `visit` with each stretch of the values.
    pub fn read(&self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut window = Window::default();
        self.anchor.iter().flat_map(|anchor| &anchor.runs).try_for_each(|run| visit(run.read(0, &mut window)?))?;
        visit(&self.tail)
    }

    /// The same values in another order.
    pub fn rearranged(&self, runs: Vec<Run>, tail: &[u8]) -> Self {
        let anchor = match &self.anchor {
            Some(anchor) if !anchor.runs.is_empty() => Anchor::new(runs, anchor.held.iter().cloned()),
            anchor => anchor.clone(),
        };
        Self::new(self.len, anchor, tail)
    }

    /// The bytes that this group holds in memory of its own.
    pub fn memory(&self) -> usize {
        self.tail.len()
    }
}

impl<V> Group<V> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.raw.len
    }

    /// Whether there are no values, as on a side of `cogroup` that lacks the key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<V: Data> Group<V> {
    /// Decodes the values one at a time.
    pub fn iter(&self) -> GroupIter<V> {
        self.clone().into_iter()
    }

    /// Loads all values into memory.
    pub fn into_vec(self) -> Vec<V> {
        let mut values = Vec::with_capacity(self.len());
        self.into_iter().for_each(|value| values.push(value));
        values
    }
}

/// The iterator over a [`Group`].
pub struct GroupIter<V> {
    /// Its `len` counts the values still to come.
    group: Group<V>,
    /// The values in hand: one of the anchor's runs, or at last the tail.
    loaded: Bytes,
    position: usize,
    next_run: usize,
}

impl<V: Data> GroupIter<V> {
    fn load_next(&mut self) -> Result<()> {
        let raw = &mut self.group.raw;
        self.loaded = match raw.anchor.as_ref().and_then(|anchor| anchor.runs.get(self.next_run)) {
            Some(run) => run.read(0, &mut Window::default())?.into(),
            None => std::mem::take(&mut raw.tail),
        };
        self.position = 0;
        self.next_run += 1;
        Ok(())
    }
}

#[inline(always)]
fn or_unwind<T>(outcome: Result<T>) -> T {
    match outcome {
        Ok(value) => value,
        Err(error) => error.unwind_or_panic(),
    }
}

impl<V: Data> Iterator for GroupIter<V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.group.raw.len = self.group.raw.len.checked_sub(1)?;
        if self.position == self.loaded.len() {
            or_unwind(self.load_next());
        }
        let mut values = Decoder::new(&self.loaded[self.position..]);
        let value = or_unwind(values.read());
        self.position = self.loaded.len() - values.rest().len();
        Some(value)
    }

    #[inline]
    fn fold<B, F: FnMut(B, V) -> B>(mut self, mut folded: B, mut fold: F) -> B {
        loop {
            let mut values = Decoder::new(&self.loaded[self.position..]);
            while !values.is_empty() {
                folded = fold(folded, or_unwind(values.read()));
                self.group.raw.len -= 1;
            }
            if self.group.is_empty() {
                return folded;
            }
            or_unwind(self.load_next());
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.group.len(), Some(self.group.len()))
    }
}

impl<V: Data> ExactSizeIterator for GroupIter<V> {}

impl<V: Data> IntoIterator for Group<V> {
    type Item = V;
    type IntoIter = GroupIter<V>;

    #[inline]
    fn into_iter(mut self) -> GroupIter<V> {
        let loaded = if self.raw.anchor.is_none() { std::mem::take(&mut self.raw.tail) } else { Bytes::default() };
        GroupIter { group: self, loaded, position: 0, next_run: 0 }
    }
}

impl<V: Data> IntoIterator for &Group<V> {
    type Item = V;
    type IntoIter = GroupIter<V>;

    fn into_iter(self) -> GroupIter<V> {
        self.iter()
    }
}

impl<V> Clone for Group<V> {
    fn clone(&self) -> Self {
        self.raw.clone().typed()
    }
}

impl<V: Data + fmt::Debug> fmt::Debug for Group<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<V: Data + PartialEq> PartialEq for Group<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl<V: Data> Serialize for Group<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !is_codec::<S::Error>() {
            return serializer.collect_seq(self);
        }
        let RawGroup { len, anchor, tail } = &self.raw;
        // As bytes, since serde cannot buffer a `u128` for `flatten` and its kin.
        (len, anchor.as_ref().map(|anchor| Bytes::from(&anchor.encode()[..])), tail).serialize(serializer)
    }
}

impl<'de, V: Data> Deserialize<'de> for Group<V> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !is_codec::<D::Error>() {
            let (values, mut tail) = (Vec::<V>::deserialize(deserializer)?, Vec::new());
            let mut check = SpotCheck::default();
            for value in &values {
                let start = tail.len();
                encode(value, &mut tail).and_then(|()| check.row::<V>(&tail, start)).map_err(de::Error::custom)?;
            }
            return Ok(RawGroup::new(values.len(), None, &tail).typed());
        }
        let (len, id, tail) = <(usize, Option<&[u8]>, &[u8])>::deserialize(deserializer)?;
        let anchor = id.map(|id| Anchor::decode(id).ok_or_else(|| de::Error::custom("a group's values are gone")));
        Ok(RawGroup::new(len, anchor.transpose()?, tail).typed())
    }
}

/// Shared bytes. A few need no allocation, which matters when most keys have one value.
#[derive(Clone)]
enum Bytes {
    Inline(u8, [u8; Bytes::INLINE]),
    Shared(Arc<[u8]>),
}

impl Bytes {
    const INLINE: usize = 22;
}

impl Default for Bytes {
    #[inline]
    fn default() -> Self {
        Self::Inline(0, [0; Self::INLINE])
    }
}

impl From<&[u8]> for Bytes {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        let mut inline = [0; Self::INLINE];
        let Some(start) = inline.get_mut(..bytes.len()) else { return Self::Shared(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Inline(bytes.len() as u8, inline)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Shared(bytes) => bytes,
        }
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}
