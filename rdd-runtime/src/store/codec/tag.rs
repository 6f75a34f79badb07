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
/// A `u16` id from [`names`](super::names): a field's name, or a unit variant.
pub const NAME: u8 = 18;
/// A `u8` length, then UTF-8.
pub const SHORT_STR: u8 = 19;
/// A `u32` length, then UTF-8.
pub const STR: u8 = 20;
/// A `u32` length, then bytes.
pub const BYTES: u8 = 21;
/// One value.
pub const SOME: u8 = 22;
/// A name, then one value.
pub const VARIANT: u8 = 23;
/// A `u32` count of all values; the tag and the `u32` count of a leading run of like numbers,
/// which follow bare; then the other values.
pub const SEQ: u8 = 24;
/// A [size](LARGE), a `u8` count, then that many values.
pub const TUPLE: u8 = 25;
/// A [size](LARGE), then keys and values in turn, up to [`END`]. A struct is a map whose keys are names.
pub const MAP: u8 = 26;
pub const END: u8 = 27;

/// A size is the number of bytes after it, so that a row is skipped in one step, or else this.
pub const LARGE: u8 = u8::MAX;

/// How many bytes follow `tag`, if that is always the same.
#[inline(always)]
pub fn width(tag: u8) -> Option<usize> {
    const WIDTHS: [u8; NAME as usize + 1] = [0, 0, 1, 1, 1, 2, 2, 4, 4, 4, 4, 8, 8, 8, 16, 16, 4, 4, 2];
    WIDTHS.get(usize::from(tag)).map(|&width| width.into())
}
