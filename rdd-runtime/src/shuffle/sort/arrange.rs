//! The order of the rows of one range.

use super::order::{Order, Ranks};

/// What [`arrange`] needs for each key: its word, and half as much for the standard sort.
pub(super) const BYTES_PER_KEY: usize = size_of::<u64>() * 3 / 2;

/// The indexes of `keys`, in the stable order of the keys.
///
/// Each becomes a word of its rank and its index, since bare words sort several times as fast as
/// keys. Only keys whose ranks are equal, once cut to fit, are compared, and neighbours if the ranks are a guess.
pub(super) fn arrange<O: Order>(keys: &[O::Key<'_>]) -> impl Iterator<Item = usize> {
    let Ranks { numbers: mut words, is_guess } = O::ranks(keys);
    let (least, most) = words.iter().fold((u64::MAX, 0), |(least, most), &rank| (least.min(rank), most.max(rank)));
    let spare_bits = (most.saturating_sub(least) | 1).leading_zeros();
    let index_mask = keys.len().next_power_of_two() as u64 - 1;
    for (word, index) in words.iter_mut().zip(0..) {
        *word = (*word - least) << spare_bits & !index_mask | index;
    }
    words.sort_unstable();

    let index = move |word: u64| (word & index_mask) as usize;
    let is_tie = |a: &u64, b: &u64| a ^ b <= index_mask;
    let compare = |a: &u64, b: &u64| O::cmp(&keys[index(*a)], &keys[index(*b)]);
    for tied in words.chunk_by_mut(is_tie).filter(|tied| tied.len() > 1) {
        tied.sort_by(compare);
    }
    if is_guess && !words.is_sorted_by(|a, b| is_tie(a, b) || compare(a, b).is_lt()) {
        words.iter_mut().zip(0..).for_each(|(word, index)| *word = index);
        words.sort_by(compare);
    }
    words.into_iter().map(index)
}
