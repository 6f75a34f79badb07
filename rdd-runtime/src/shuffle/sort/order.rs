//! How the keys of a sort are read and compared.

use std::cmp::Ordering;
use std::marker::PhantomData;

use crate::store::codec::{Decoder, heap_bytes};
use crate::{Key, Result};

pub(super) trait Order: 'static {
    /// A key, which may borrow from its block.
    type Key<'b>;

    fn read<'b>(rows: &mut Decoder<'b>) -> Result<Self::Key<'b>>;

    fn cmp(a: &Self::Key<'_>, b: &Self::Key<'_>) -> Ordering;

    fn heap_bytes(key: &Self::Key<'_>) -> usize;
}

/// Keys are decoded, and compared by their own `Ord`.
pub(super) struct Natural<K>(PhantomData<K>);

impl<K: Key + Ord> Order for Natural<K> {
    type Key<'b> = K;

    #[inline(always)]
    fn read(rows: &mut Decoder<'_>) -> Result<K> {
        rows.read()
    }

    #[inline(always)]
    fn cmp(a: &K, b: &K) -> Ordering {
        a.cmp(b)
    }

    #[inline(always)]
    fn heap_bytes(key: &K) -> usize {
        heap_bytes(key)
    }
}

/// Keys are `String`s, which stay in their block. Their first eight bytes settle most comparisons.
pub(super) struct Text;

impl Order for Text {
    type Key<'b> = (u64, &'b [u8]);

    #[inline(always)]
    fn read<'b>(rows: &mut Decoder<'b>) -> Result<Self::Key<'b>> {
        let text = rows.read_text()?;
        let head = text.first_chunk().copied();
        let padded = || std::array::from_fn(|index| text.get(index).copied().unwrap_or(0));
        Ok((u64::from_be_bytes(head.unwrap_or_else(padded)), text))
    }

    #[inline(always)]
    fn cmp(a: &Self::Key<'_>, b: &Self::Key<'_>) -> Ordering {
        if a.0 == b.0 { a.1.cmp(b.1) } else { a.0.cmp(&b.0) }
    }

    fn heap_bytes(_: &Self::Key<'_>) -> usize {
        0
    }
}

pub(super) struct Descending<O>(PhantomData<O>);

impl<O: Order> Order for Descending<O> {
    type Key<'b> = O::Key<'b>;

    #[inline(always)]
    fn read<'b>(rows: &mut Decoder<'b>) -> Result<Self::Key<'b>> {
        O::read(rows)
    }

    #[inline(always)]
    fn cmp(a: &Self::Key<'_>, b: &Self::Key<'_>) -> Ordering {
        O::cmp(b, a)
    }

    #[inline(always)]
    fn heap_bytes(key: &Self::Key<'_>) -> usize {
        O::heap_bytes(key)
    }
}
