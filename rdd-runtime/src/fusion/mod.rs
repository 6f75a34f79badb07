//! What a fused loop is made of. [`pipeline!`](crate::pipeline) writes only the body; plain methods
//! use the same parts with a body of one operator.
//!
//! Follow `cx.text_file(path).flat_map(words).map(pair).reduce_by_key(add)`:
//!
//! 1. The text file becomes a [`Feed`], whose [`Source`] lends each line as `&str`.
//! 2. [`Feed::fuse`] takes the body, a closure that loops over the words of a line and pushes
//!    `(word, 1)` into an [`Out`], along with the row's [`shape`]: lent key, own value.
//! 3. That gives a [`Loop`] whose sink type is still open. Calling `reduce_by_key` on it settles the
//!    sink as a combiner, so the compiler sees one function from the line to the hash table.
//!
//! A loop that feeds no shuffle or action ends in a [`Batcher`] instead, and is an `Rdd`.

mod batcher;
mod closures;
pub mod drops;
mod feed;
mod out;
mod random;
mod recording;
mod sample;
pub mod shape;
mod source;
mod steps;

pub use batcher::Batcher;
pub use closures::{attempt, call, call2, kept, numbered};
pub use feed::{Feed, Loop};
pub use out::{Out, Push, Sink};
pub(crate) use random::{JavaRandom, XorShift};
pub(crate) use recording::push_each;
pub use recording::{Recording, Replay, Unrecorded};
pub use sample::{KeySampler, Sampling};
pub use source::{PartitionReader, Source};
pub(crate) use source::{each_index, in_turn};
pub use steps::{Broadcasted, RowOrder, Steps};
