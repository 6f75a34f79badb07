//! The start of a text, as a number that sorts as the text does.

/// The first eight bytes, filled up with zeros.
#[inline(always)]
pub(super) fn head(text: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|index| text.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(text.first_chunk().copied().unwrap_or_else(padded))
}
