//! The first byte of each value, and what follows it. Numbers are little-endian.

use crate::base::known::Type;

pub const UNIT: u8 = 0;
pub const NONE: u8 = 1;
pub const BOOL: u8 = 2;
pub const U8: u8 = 3;
pub const I8: u8 = 4;
pub const U16: u8 = 5;
pub const I16: u8 = 6;
pub const U32: u8 = 7;
pub const I32: u8 = 8;
pub const F32: u8 = 9;
pub const CHAR: u8 = 10;
pub const U64: u8 = 11;
pub const I64: u8 = 12;
pub const F64: u8 = 13;
pub const U128: u8 = 14;
pub const I128: u8 = 15;
/// A `u64` that fits a `u32`, as most counts and ids do.
pub const SMALL_U64: u8 = 16;
/// An `i64` that fits an `i32`.
pub const SMALL_I64: u8 = 17;
/// Stands in the place of a field that `skip_serializing_if` has left out.
pub const ABSENT: u8 = 18;
/// The `u32` id of a [schema](super::schema), which names a variant.
pub const NAME: u8 = 19;
/// A decimal whose digits fit an `i32`.
pub const SMALL_DECIMAL: u8 = 20;
/// The tags from this one on are those of the [known types](super::known), in the order of their table.
pub const FIRST_KNOWN: u8 = 21;
/// A `u8` length, then UTF-8.
pub const SHORT_STR: u8 = 32;
/// A `u32` length, then UTF-8.
pub const STR: u8 = 33;
/// A `u32` length, then bytes.
pub const BYTES: u8 = 34;
/// One value.
pub const SOME: u8 = 35;
/// A name, then one value.
pub const VARIANT: u8 = 36;
/// A `u32` count of all values; the tag and the `u32` count of a leading run of like numbers,
/// which follow bare; then the other values.
pub const SEQ: u8 = 37;
/// As [`SEQ`], for a collection whose order may mean nothing, such as a `HashSet`.
pub const BAG: u8 = 38;
/// A [size](LARGE), a `u8` count, then that many values.
pub const TUPLE: u8 = 39;
/// A [size](LARGE), the `u32` id of a [schema](super::schema), then a value for each of its fields.
pub const STRUCT: u8 = 40;
/// As [`STRUCT`], with some fields [`ABSENT`].
pub const SPARSE_STRUCT: u8 = 41;
/// A [size](LARGE), then keys and values in turn, up to [`END`].
pub const MAP: u8 = 42;
pub const END: u8 = 43;

/// A size is the number of bytes after it, so that a row is skipped in one step, or else this.
pub const LARGE: u8 = u8::MAX;

/// How many bytes follow `tag`, if that is always the same.
#[inline(always)]
pub fn width(tag: u8) -> Option<usize> {
    const WIDTHS: [u8; SHORT_STR as usize] = {
        let plain = [0, 0, 1, 1, 1, 2, 2, 4, 4, 4, 4, 8, 8, 8, 16, 16, 4, 4, 0, 4, 5];
        let (mut widths, mut tag) = ([0; SHORT_STR as usize], 0);
        while tag < widths.len() {
            widths[tag] = match tag.checked_sub(FIRST_KNOWN as usize) {
                Some(known) => super::known::width(Type::ALL[known].kind()),
                None => plain[tag],
            };
            tag += 1;
        }
        assert!(FIRST_KNOWN as usize + Type::ALL.len() == widths.len());
        widths
    };
    WIDTHS.get(usize::from(tag)).map(|&width| width.into())
}
