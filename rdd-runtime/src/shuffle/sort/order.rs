//! How the keys of a sort are read and compared.

use std::any::Any;
use std::cmp::Ordering;
use std::marker::PhantomData;

use super::guess::guess_ranks;
use super::head::head;
use crate::base::{Key, Result};
use crate::codec::{Decoder, heap_bytes};

pub(super) trait Order: 'static {
    /// A key, which may borrow from its block.
    type Key<'b>;

    fn read<'b>(rows: &mut Decoder<'b>) -> Result<Self::Key<'b>>;

    fn cmp(a: &Self::Key<'_>, b: &Self::Key<'_>) -> Ordering;

    fn ranks(keys: &[Self::Key<'_>]) -> Ranks;

    fn heap_bytes(key: &Self::Key<'_>) -> usize;
}

/// A number for each key. A greater key never has a smaller one, and equal keys have the same, unless they are a guess.
pub(super) struct Ranks {
    pub numbers: Vec<u64>,
    pub is_guess: bool,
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

    fn ranks(keys: &[K]) -> Ranks {
        if keys.first().and_then(rank_of_integer).is_some() {
            Ranks { numbers: keys.iter().map(|key| rank_of_integer(key).unwrap_or(0)).collect(), is_guess: false }
        } else {
            Ranks { numbers: guess_ranks(keys), is_guess: true }
        }
    }

    #[inline(always)]
    fn heap_bytes(key: &K) -> usize {
        heap_bytes(key)
    }
}

/// `None` for any other type, whose order is not known.
#[inline(always)]
fn rank_of_integer(key: &impl Any) -> Option<u64> {
    macro_rules! integers {
        ($($type:ty),*) => {$(
            if let Some(number) = (key as &dyn Any).downcast_ref::<$type>() {
                return Some(number.abs_diff(<$type>::MIN) as u64);
            }
        )*};
    }
    integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
    None
}

/// Keys are `String`s, which stay in their block. Their first eight bytes settle most comparisons.
pub(super) struct StringOrder;

impl Order for StringOrder {
    type Key<'b> = (u64, &'b [u8]);

    #[inline(always)]
    fn read<'b>(rows: &mut Decoder<'b>) -> Result<Self::Key<'b>> {
        let text = rows.read_text()?;
        Ok((head(text), text))
    }

    #[inline(always)]
    fn cmp(a: &Self::Key<'_>, b: &Self::Key<'_>) -> Ordering {
        if a.0 == b.0 { a.1.cmp(b.1) } else { a.0.cmp(&b.0) }
    }

    /// Neighbours in a sort start alike, as dates and addresses do, so ranks begin where they differ.
    fn ranks(keys: &[Self::Key<'_>]) -> Ranks {
        let shared = keys.iter().map(|key| key.1).reduce(|shared, text| match text.starts_with(shared) {
            true => shared,
            false => &shared[..shared.iter().zip(text).take_while(|(a, b)| a == b).count()],
        });
        let skipped = shared.unwrap_or_default().len();
        Ranks { numbers: keys.iter().map(|(_, text)| head(&text[skipped..])).collect(), is_guess: false }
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

    fn ranks(keys: &[Self::Key<'_>]) -> Ranks {
        let Ranks { numbers, is_guess } = O::ranks(keys);
        Ranks { numbers: numbers.into_iter().map(|rank| !rank).collect(), is_guess }
    }

    #[inline(always)]
    fn heap_bytes(key: &Self::Key<'_>) -> usize {
        O::heap_bytes(key)
    }
}
