//! How an RDD's rows are divided into partitions.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::base::{Error, MAX_PARTITIONS, Result};

/// How an RDD's rows are divided.
#[derive(Clone)]
pub(crate) struct Layout {
    pub partitions: usize,
    /// How many partitions these rows need in a shuffle that names no count. A union has as many partitions as
    /// its inputs together, but only the width of the wider. Otherwise a loop would double the count in each round.
    pub width: usize,
    /// Set if the rows are pairs, and each is in the partition where this places its key.
    pub placement: Option<Placement>,
}

/// Whether an operator leaves each row's key, and so its place, as it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partitioning {
    /// The partitioner is remembered.
    Kept,
    /// The partitioner is forgotten.
    Lost,
}

impl Layout {
    pub fn new(partitions: usize) -> Result<Self> {
        if partitions == 0 || partitions > MAX_PARTITIONS {
            let message = format!("the number of partitions must be from 1 to {MAX_PARTITIONS}, but is {partitions}");
            return Err(Error::usage(message));
        }
        Ok(Self { partitions, width: partitions, placement: None })
    }

    pub fn placed(placement: Placement) -> Result<Self> {
        let unplaced = Self::new(placement.partitions())?;
        Ok(Self { placement: Some(placement), ..unplaced })
    }

    /// The partitions of `other` follow these. If both have one placement, they are merged pairwise instead.
    pub fn union(&self, other: &Self) -> Result<Self> {
        if self.placement.is_some() && self.placement == other.placement {
            return Ok(self.clone());
        }
        Ok(Self { width: self.width.max(other.width), ..Self::new(self.partitions + other.partitions)? })
    }

    pub fn after(&self, partitioning: Partitioning) -> Self {
        let placement = self.placement.clone().filter(|_| partitioning == Partitioning::Kept);
        Self { placement, ..*self }
    }
}

/// A partitioner apart from its key's type. Equal placements put every key in the same partition.
#[derive(Clone, PartialEq, Hash)]
pub(crate) enum Placement {
    /// By a well-mixed hash, into this many partitions.
    Fast(usize),
    /// By Spark's hash, for keys that have one.
    Spark(usize),
    Custom(Arc<Custom>),
}

pub(crate) struct Custom {
    pub partitions: usize,
    /// A range partitioner's encoded bounds.
    pub identity: Option<Vec<u8>>,
    /// Takes an encoded key, since a fused loop may have only a borrowed form of it.
    pub place: Box<PartitionOfKey>,
}

type PartitionOfKey = dyn Fn(&[u8]) -> Result<usize> + Send + Sync;

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.identity.is_some() && self.identity == other.identity
    }
}

impl Hash for Custom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.partitions, &self.identity).hash(state);
    }
}

impl Custom {
    #[inline(never)]
    pub fn partition(&self, key: &[u8]) -> Result<usize> {
        match (self.place)(key)? {
            partition if partition < self.partitions => Ok(partition),
            partition => Err(Error::usage(format!(
                "the partitioner has {} partitions, but gave a key the index {partition}",
                self.partitions
            ))),
        }
    }
}

impl Placement {
    pub fn partitions(&self) -> usize {
        match self {
            Self::Fast(partitions) | Self::Spark(partitions) => *partitions,
            Self::Custom(custom) => custom.partitions,
        }
    }

    /// The name of the constructor.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Fast(_) => "fast_hash",
            Self::Spark(_) => "hash",
            Self::Custom(custom) if custom.identity.is_some() => "range",
            Self::Custom(_) => "custom",
        }
    }
}
