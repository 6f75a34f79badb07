//! The JVM's `hashCode` of a key, recovered from the calls that its `Hash` makes.

use std::hash::{Hash, Hasher};

use crate::base::same_type;

/// The hash that Spark gives `key`, if it is one integer, string, `bool` or `char`.
#[inline]
pub(super) fn spark_hash<K: 'static>(key: &impl Hash) -> Option<i32> {
    let mut seen = Seen::Nothing;
    key.hash(&mut seen);
    match seen {
        // `bool` hashes as a `u8`, so only its type tells them apart.
        Seen::Whole(code) if same_type::<K, bool>() => Some(if code == 1 { 1231 } else { 1237 }),
        Seen::Whole(code) => Some(code),
        _ => None,
    }
}

enum Seen {
    Nothing,
    /// Bytes that are a string if `0xff` follows.
    Text(i32),
    Whole(i32),
    Compound,
}

impl Seen {
    #[inline]
    fn first(&mut self, value: impl FnOnce() -> Self) {
        *self = if matches!(self, Self::Nothing) { value() } else { Self::Compound };
    }
}

fn string_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

macro_rules! ints {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(&mut self, value: $type) {
            self.first(|| Self::Whole(value as i32));
        }
    )*};
}

impl Hasher for Seen {
    // A `char` is written as a `u32`. The methods for `i64` and `isize` end in those below.
    ints! { write_i8(i8) write_i16(i16) write_u16(u16) write_u32(u32) }

    #[inline]
    fn write_u8(&mut self, value: u8) {
        match *self {
            Self::Text(code) if value == 0xff => *self = Self::Whole(code),
            _ => self.first(|| Self::Whole(value.into())),
        }
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.first(|| Self::Whole((value ^ value >> 32) as i32));
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    #[inline]
    fn write_u128(&mut self, _: u128) {
        *self = Self::Compound;
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.first(|| str::from_utf8(bytes).map_or(Self::Compound, |text| Self::Text(string_hash(text))));
    }

    fn finish(&self) -> u64 {
        0
    }
}
