//! Moving rows between partitions, and bringing those of one key together, in bounded memory.
//!
//! Writers encode each row as a key followed by a value, and scatter it into a bucket: its
//! partition, then some bits of the key's hash. A reader takes one bucket at a time into a table
//! that fits the cache. When the table is full, rows with new keys overflow into sub-buckets for a
//! later pass, while keys already in it carry on. So every pass finishes some keys, a hot key is
//! never moved twice, and even a constant `Hash` ends. This module knows nothing of operators.

mod arena;
mod broadcast;
mod bypass;
mod combine;
mod folding;
mod group;
mod join;
mod key;
mod key_filter;
mod merge;
mod partitioner;
mod passes;
mod scatter;
mod sort;
mod spark_hash;
mod table;

pub use broadcast::BroadcastTable;
pub(crate) use broadcast::{SHARDS, shard_of};
pub use combine::{Aggregator, Combiner};
pub(crate) use group::cogroup;
pub(crate) use join::{Side, Wanted, filter_by_keys, join};
pub(crate) use key_filter::{Filtering, KeyHashes};
pub(crate) use merge::{Accumulators, merge};
pub use partitioner::Partitioner;
pub(crate) use scatter::Routing;
pub use scatter::Scatter;
pub use sort::SortWriter;
pub(crate) use sort::{Sorter, sort_buckets, sort_group};

/// Rows that a reader puts together are passed on in stretches of this size.
pub(crate) const STRETCH_BYTES: usize = 16 << 10;
