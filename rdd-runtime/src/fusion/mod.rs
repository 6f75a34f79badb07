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
mod feed;
mod out;
mod random;
mod sample;
pub mod shape;
mod source;

pub use batcher::Batcher;
pub use feed::{Feed, Loop, Steps};
pub use out::{Out, Push, Sink};
pub(crate) use random::{JavaRandom, XorShift};
pub use sample::{KeySampler, Sampling};
pub(crate) use source::each_index;
pub use source::{Reader, Source};

use crate::{BoxError, Error, Result};

/// Calls a closure where it is written. The row comes first, so that its type is known inside.
#[inline(always)]
pub fn call<A, R>(row: A, closure: impl Fn(A) -> R) -> R {
    closure(row)
}

/// [`call`] for a closure of two parameters.
#[inline(always)]
pub fn call2<A, B, R>(first: A, second: B, closure: impl Fn(A, B) -> R) -> R {
    closure(first, second)
}

/// Has the compiler check that `filter_map`'s closure returns an `Option`.
#[inline(always)]
pub fn kept<R>(row: Option<R>) -> Option<R> {
    row
}

/// The rows that one row expands into, for [`Out::expanded`].
#[inline(always)]
pub fn numbered<I: IntoIterator>(rows: I) -> std::iter::Enumerate<I::IntoIter> {
    rows.into_iter().enumerate()
}

/// Makes the error of a `try_` operator's closure the job's.
#[inline(always)]
pub fn attempt<U, E: Into<BoxError>>(outcome: Result<U, E>) -> Result<U> {
    outcome.map_err(Error::from_closure)
}
