//! Making rows of the pairs that a join finds.

use std::marker::PhantomData;
use std::sync::Arc;

use super::encoded::{Encoded, Form};
use super::keyed::Shuffled;
use super::stored::Reader;
use crate::base::{Data, Key, Result};
use crate::codec::{Decoder, append_optional, start_pair};
use crate::schedule::Task;
use crate::shuffle::{STRETCH_BYTES, Side, join};

/// How a row has the value of one side, as a `T`.
pub trait Half<T>: 'static {
    /// Whether a row may lack this side, which is so if the other side is outer.
    const IS_OPTIONAL: bool;

    fn decode(value: &[u8]) -> Result<T>;

    fn append(value: &[u8], out: &mut Vec<u8>) {
        if Self::IS_OPTIONAL { append_optional(value, out) } else { out.extend_from_slice(value) }
    }
}

pub struct Required;
pub struct Optional;

impl<V: Data> Half<V> for Required {
    const IS_OPTIONAL: bool = false;

    #[inline(always)]
    fn decode(value: &[u8]) -> Result<V> {
        Decoder::new(value).read()
    }
}

impl<V: Data> Half<Option<V>> for Optional {
    const IS_OPTIONAL: bool = true;

    #[inline(always)]
    fn decode(value: &[u8]) -> Result<Option<V>> {
        if value.is_empty() { Ok(None) } else { Decoder::new(value).read().map(Some) }
    }
}

/// The reader of a join whose left and right values are the halves `L` and `R`.
pub struct Joined<'a, L, R>(pub(super) Shuffled<'a, 2>, pub(super) PhantomData<fn() -> (L, R)>);

impl<L, R> Joined<'_, L, R> {
    fn sides<V, W>(&self) -> [Side<'_>; 2]
    where
        L: Half<V>,
        R: Half<W>,
    {
        let [left, right] = self.0.get();
        [Side { rows: left, outer: R::IS_OPTIONAL }, Side { rows: right, outer: L::IS_OPTIONAL }]
    }
}

impl<'a, K: Key, V, W, L: Half<V>, R: Half<W>> Reader<'a, (K, (V, W))> for Joined<'a, L, R> {
    /// Each part is decoded afresh for each pair, so neither keys nor values need be `Clone`.
    #[inline(always)]
    fn each(
        &self,
        task: &Task,
        partition: usize,
        mut emit: impl FnMut((K, (V, W)), usize) -> Result<()>,
    ) -> Result<()> {
        join::<K>(task, self.sides(), partition, &mut |key, left, right| {
            let row = (Decoder::new(key).read()?, (L::decode(left)?, R::decode(right)?));
            emit(row, key.len() + left.len() + right.len())
        })
    }

    fn encoded(self: Arc<Self>) -> Option<Encoded<'a>> {
        Some(Encoded::new(Form::Pair, move |task, partition, visit| {
            let mut stretch = Vec::new();
            join::<K>(task, self.sides(), partition, &mut |key, left, right| {
                stretch.extend_from_slice(key);
                start_pair(&mut stretch);
                L::append(left, &mut stretch);
                R::append(right, &mut stretch);
                if stretch.len() < STRETCH_BYTES { Ok(()) } else { visit(&stretch).map(|()| stretch.clear()) }
            })?;
            visit(&stretch)
        }))
    }
}
