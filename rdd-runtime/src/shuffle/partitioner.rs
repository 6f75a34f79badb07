//! Which partition a key belongs in.

use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;

use super::spark_hash::spark_hash;
use crate::base::{Key, Result};
use crate::codec::{Decoder, encode, hash};
use crate::plan::{Custom, Placement};

/// Decides which partition each key of type `K` goes to. A bare count converts to
/// [`Partitioner::hash`].
///
/// An RDD remembers its partitioner through operators that keep keys. If the next shuffle has an
/// equal one, the rows stay where they are.
///
/// # Examples
/// ```
/// # use rdd_runtime::prelude::*;
/// # let cx = RddContext::new()?;
/// let partitions = cx.parallelize([4, 5, 4]).distinct_with(Partitioner::hash(2)).glom().collect()?;
/// assert_eq!(partitions, [[4], [5]]);
/// # Ok::<(), rdd_runtime::Error>(())
/// ```
pub struct Partitioner<K> {
    pub(crate) placement: Placement,
    keys: PhantomData<fn(&K)>,
}

impl<K> Partitioner<K> {
    /// Puts integer, string, `bool` and `char` keys where Spark's `HashPartitioner` does.
    ///
    /// An integer goes to partition `key % partitions`, so keys with a common factor crowd
    /// together. Other keys get a well-mixed place.
    #[doc(alias = "HashPartitioner")]
    pub fn hash(partitions: usize) -> Self {
        Self::new(Placement::Spark(partitions))
    }

    /// Spreads any keys evenly. A shuffle that names no partitioner uses this one.
    pub fn fast_hash(partitions: usize) -> Self {
        Self::new(Placement::Fast(partitions))
    }

    /// Puts each key in the first partition whose bound is not below it, or else in one more.
    ///
    /// Those with the same bounds are equal. [`Rdd::range_partitioner`](crate::Rdd::range_partitioner)
    /// finds bounds that fit the data.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let keys = cx.parallelize([(25, ()), (10, ()), (11, ())]).partition_by(Partitioner::range([10, 20])).keys();
    /// assert_eq!(keys.glom().collect()?, [[10], [11], [25]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[doc(alias = "RangePartitioner")]
    pub fn range(bounds: impl IntoIterator<Item = K>) -> Self
    where
        K: Key + Ord + Sync,
    {
        let (mut bounds, mut identity) = (Vec::from_iter(bounds), Vec::new());
        bounds.sort();
        let identity = encode(&bounds, &mut identity).ok().map(|()| identity);
        Self::with(bounds.len() + 1, identity, move |key| bounds.partition_point(|bound| bound < key))
    }

    /// Puts each key where `place` says, which must be below `partitions` and the same for equal keys.
    ///
    /// It is equal only to its own clones.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let by_sign = Partitioner::custom(2, |key: &i32| usize::from(*key >= 0));
    /// let keys = cx.parallelize([(1, ()), (-1, ())]).partition_by(&by_sign).keys();
    /// assert_eq!(keys.glom().collect()?, [[-1], [1]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn custom(partitions: usize, place: impl Fn(&K) -> usize + Send + Sync + 'static) -> Self
    where
        K: Key,
    {
        Self::with(partitions, None, place)
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.placement.partitions()
    }

    pub(crate) fn new(placement: Placement) -> Self {
        Self { placement, keys: PhantomData }
    }

    fn with(partitions: usize, identity: Option<Vec<u8>>, place: impl Fn(&K) -> usize + Send + Sync + 'static) -> Self
    where
        K: Key,
    {
        let place = Box::new(move |key: &[u8]| Ok(place(&Decoder::new(key).read()?)));
        Self::new(Placement::Custom(Arc::new(Custom { partitions, identity, place })))
    }
}

impl<K> From<usize> for Partitioner<K> {
    fn from(partitions: usize) -> Self {
        Self::hash(partitions)
    }
}

impl<K> From<&Self> for Partitioner<K> {
    fn from(partitioner: &Self) -> Self {
        partitioner.clone()
    }
}

impl<K> Clone for Partitioner<K> {
    fn clone(&self) -> Self {
        Self::new(self.placement.clone())
    }
}

impl<K> PartialEq for Partitioner<K> {
    fn eq(&self, other: &Self) -> bool {
        self.placement == other.placement
    }
}

impl<K> Eq for Partitioner<K> {}

impl<K> fmt::Debug for Partitioner<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.placement.kind(), self.partitions())
    }
}

/// The hash that spreads keys over partitions and buckets.
#[inline(always)]
pub(super) fn fast_hash(key: &impl Hash) -> u64 {
    hash(key)
}

impl Placement {
    pub fn partition_of<K: Key>(&self, key: &K) -> Result<usize> {
        self.partition::<K>(key, fast_hash(key), &mut Vec::new())
    }

    /// The partition of `key`, which stands for a `K` and has the fast hash `hash`.
    #[inline(always)]
    pub fn partition<K: 'static>(
        &self,
        key: &(impl Hash + Serialize),
        hash: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<usize> {
        let by_hash = |partitions: usize| (((hash >> 32) * partitions as u64) >> 32) as usize;
        match *self {
            Self::Fast(partitions) => Ok(by_hash(partitions)),
            Self::Spark(partitions) => Ok(match spark_hash::<K>(key) {
                Some(code) => code.rem_euclid(partitions as i32) as usize,
                None => by_hash(partitions),
            }),
            Self::Custom(ref custom) => {
                buffer.clear();
                encode(key, buffer).and_then(|()| custom.partition(buffer))
            }
        }
    }
}
