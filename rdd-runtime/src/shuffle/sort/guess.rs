//! Ranks for keys whose order is not known, such as tuples, structs and dates.
//!
//! A derived `Hash` shows a key's parts in the order in which a derived `Ord` compares them. So the parts, packed
//! into one word, are a good guess at its rank. They are only a guess, which whoever sorts by them must check.

use std::hash::{Hash, Hasher};

use super::head::head;

/// Later parts rarely find room in the word.
const MOST_PARTS: usize = 8;
/// How many keys are tried, before the ranks of all are worked out.
const TRIED_KEYS: usize = 16;

/// A number for each key. All are zero if the guess fails on the first few keys.
pub(super) fn guess_ranks<K: Hash + Ord>(keys: &[K]) -> Vec<u64> {
    let tried = &keys[..keys.len().min(TRIED_KEYS)];
    let ranks = pack(tried);
    let ranked = || ranks.iter().zip(tried);
    let is_right = ranked().all(|a| ranked().all(|b| a.0 >= b.0 || a.1 < b.1));
    if is_right { pack(keys) } else { vec![0; keys.len()] }
}

/// Gives each part only the bits in which it differs among `keys`.
fn pack<K: Hash>(keys: &[K]) -> Vec<u64> {
    let (mut spreads, mut usable) = ([Spread::EMPTY; MOST_PARTS], MOST_PARTS);
    for key in keys {
        let parts = Parts::of(key);
        usable = usable.min(parts.usable);
        spreads.iter_mut().zip(&parts.values[..parts.count]).for_each(|(spread, &value)| spread.add(value));
    }
    let (mut fields, mut room) = ([Field::NONE; MOST_PARTS], u64::BITS);
    for (field, spread) in fields.iter_mut().zip(&spreads[..usable]).filter(|(_, spread)| spread.least < spread.most) {
        let alike = (spread.any_bits ^ spread.all_bits).trailing_zeros();
        let needed = ((spread.most - spread.least) >> alike).ilog2() + 1;
        let width = needed.min(room);
        if width > 0 {
            room -= width;
            *field = Field { least: spread.least, dropped: alike + needed - width, factor: 1 << room };
        }
    }
    let rank = |key| {
        let parts = Parts::of(key);
        let bits = |(field, value): (&Field, &u64)| {
            (value.wrapping_sub(field.least) >> field.dropped).wrapping_mul(field.factor)
        };
        fields.iter().zip(&parts.values[..parts.count]).map(bits).fold(0, |rank, bits| rank | bits)
    };
    keys.iter().map(rank).collect()
}

/// The values that one part takes.
#[derive(Clone, Copy)]
struct Spread {
    least: u64,
    most: u64,
    /// The bits that are set in any value, and in all.
    any_bits: u64,
    all_bits: u64,
}

impl Spread {
    const EMPTY: Self = Self { least: u64::MAX, most: 0, any_bits: 0, all_bits: u64::MAX };

    #[inline(always)]
    fn add(&mut self, value: u64) {
        (self.least, self.most) = (self.least.min(value), self.most.max(value));
        (self.any_bits, self.all_bits) = (self.any_bits | value, self.all_bits & value);
    }
}

/// Where one part goes in a rank: less `least`, without its `dropped` lowest bits, and times `factor`.
#[derive(Clone, Copy)]
struct Field {
    least: u64,
    dropped: u32,
    factor: u64,
}

impl Field {
    const NONE: Self = Self { least: 0, dropped: 0, factor: 0 };
}

/// The first parts of one key, each as an unsigned number in the part's own order.
struct Parts {
    values: [u64; MOST_PARTS],
    count: usize,
    /// After a text that is longer than its number, no part says anything about the order.
    usable: usize,
}

impl Parts {
    #[inline(always)]
    fn of(key: &impl Hash) -> Self {
        let mut parts = Self { values: [0; MOST_PARTS], count: 0, usable: MOST_PARTS };
        key.hash(&mut parts);
        parts
    }
}

macro_rules! integers {
    ($($write:ident: $type:ty),*) => {$(
        #[inline(always)]
        fn $write(&mut self, number: $type) {
            self.write_u64(number.abs_diff(<$type>::MIN) as u64);
        }
    )*};
}

impl Hasher for Parts {
    integers!(write_u8: u8, write_u16: u16, write_u32: u32, write_usize: usize);
    integers!(write_i8: i8, write_i16: i16, write_i32: i32, write_i64: i64, write_isize: isize);

    #[inline(always)]
    fn write_u64(&mut self, number: u64) {
        if self.count < MOST_PARTS {
            self.values[self.count] = number;
            self.count += 1;
        }
    }

    #[inline(always)]
    fn write(&mut self, text: &[u8]) {
        self.write_u64(head(text));
        if text.len() > size_of::<u64>() {
            self.usable = self.usable.min(self.count);
        }
    }

    fn finish(&self) -> u64 {
        0
    }
}
