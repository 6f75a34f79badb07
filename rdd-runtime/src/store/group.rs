//! The values of one key, kept encoded so that there may be more of them than fit in memory.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer};
use serde::ser::{Serialize, Serializer};

use super::small_bytes::SmallBytes;
use super::{Anchor, Run, Window};
use crate::base::{Data, Result};
use crate::codec::{Decoder, SpotCheck, encode, is_codec};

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
pub struct RawGroup {
    len: usize,
    anchor: Option<Arc<Anchor>>,
    tail: SmallBytes,
}

impl RawGroup {
    #[inline]
    pub(crate) fn new(len: usize, anchor: Option<Arc<Anchor>>, tail: &[u8]) -> Self {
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
    pub(crate) fn rearranged(&self, runs: Vec<Run>, tail: &[u8]) -> Self {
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

    fn in_memory(values: impl IntoIterator<Item = V>) -> Result<Self> {
        let (mut len, mut encoded, mut check) = (0, Vec::new(), SpotCheck::default());
        for value in values {
            let start = encoded.len();
            encode(&value, &mut encoded)?;
            check.row::<V>(&encoded, start)?;
            len += 1;
        }
        // Values that are groups themselves may refer to stored runs.
        let anchor = Anchor::new(Vec::new(), Anchor::found_in(&encoded));
        Ok(RawGroup::new(len, anchor, &encoded).typed())
    }
}

/// Makes a group in memory, as a unit test of a function that takes one needs.
///
/// # Panics
/// If a value's `Serialize` fails.
///
/// # Examples
/// ```
/// # use rdd_runtime::prelude::*;
/// let group: Group<u32> = (1..=3).collect();
/// assert_eq!(group.iter().sum::<u32>(), 6);
/// ```
impl<V: Data> FromIterator<V> for Group<V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        or_unwind(Self::in_memory(values))
    }
}

impl<V> Default for Group<V> {
    fn default() -> Self {
        RawGroup::default().typed()
    }
}

/// The iterator over a [`Group`].
pub struct GroupIter<V> {
    /// The group's `len` counts the values that are still to come.
    group: Group<V>,
    /// The values in hand: one of the anchor's runs, or at last the tail.
    loaded: SmallBytes,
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

impl<V: Data> std::iter::FusedIterator for GroupIter<V> {}

impl<V> Clone for GroupIter<V> {
    fn clone(&self) -> Self {
        Self { group: self.group.clone(), loaded: self.loaded.clone(), ..*self }
    }
}

impl<V> fmt::Debug for GroupIter<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupIter").field("len", &self.group.len()).finish_non_exhaustive()
    }
}

impl<V: Data> IntoIterator for Group<V> {
    type Item = V;
    type IntoIter = GroupIter<V>;

    #[inline]
    fn into_iter(mut self) -> GroupIter<V> {
        let loaded = if self.raw.anchor.is_none() { std::mem::take(&mut self.raw.tail) } else { SmallBytes::default() };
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

impl<V: Data + Eq> Eq for Group<V> {}

impl<V: Data> Serialize for Group<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !is_codec::<S::Error>() {
            return serializer.collect_seq(self);
        }
        let RawGroup { len, anchor, tail } = &self.raw;
        // As bytes, since serde cannot buffer a `u128` for `flatten` and its kin.
        (len, anchor.as_ref().map(|anchor| SmallBytes::from(&anchor.encode()[..])), tail).serialize(serializer)
    }
}

impl<'de, V: Data> Deserialize<'de> for Group<V> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !is_codec::<D::Error>() {
            return Self::in_memory(Vec::<V>::deserialize(deserializer)?).map_err(de::Error::custom);
        }
        let (len, id, tail) = <(usize, Option<&[u8]>, &[u8])>::deserialize(deserializer)?;
        let anchor = id.map(|id| Anchor::decode(id).ok_or_else(|| de::Error::custom("a group's values are gone")));
        Ok(RawGroup::new(len, anchor.transpose()?, tail).typed())
    }
}
