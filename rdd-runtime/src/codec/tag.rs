//! The first byte of each value, and what follows it. Numbers are little-endian.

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
/// A `u8` length, then UTF-8.
pub const SHORT_STR: u8 = 20;
/// A `u32` length, then UTF-8.
pub const STR: u8 = 21;
/// A `u32` length, then bytes.
pub const BYTES: u8 = 22;
/// One value.
pub const SOME: u8 = 23;
/// A name, then one value.
pub const VARIANT: u8 = 24;
/// A `u32` count of all values; the tag and the `u32` count of a leading run of like numbers,
/// which follow bare; then the other values.
pub const SEQ: u8 = 25;
/// As [`SEQ`], for a collection whose order may mean nothing, such as a `HashSet`.
pub const BAG: u8 = 26;
/// A [size](LARGE), a `u8` count, then that many values.
pub const TUPLE: u8 = 27;
/// A [size](LARGE), the `u32` id of a [schema](super::schema), then a value for each of its fields.
pub const STRUCT: u8 = 28;
/// As [`STRUCT`], with some fields [`ABSENT`].
pub const SPARSE_STRUCT: u8 = 29;
/// A [size](LARGE), then keys and values in turn, up to [`END`].
pub const MAP: u8 = 30;
pub const END: u8 = 31;

/// A size is the number of bytes after it, so that a row is skipped in one step, or else this.
pub const LARGE: u8 = u8::MAX;

/// How many bytes follow `tag`, if that is always the same.
#[inline(always)]
pub fn width(tag: u8) -> Option<usize> {
    const WIDTHS: [u8; NAME as usize + 1] = [0, 0, 1, 1, 1, 2, 2, 4, 4, 4, 4, 8, 8, 8, 16, 16, 4, 4, 0, 4];
    WIDTHS.get(usize::from(tag)).map(|&width| width.into())
}
