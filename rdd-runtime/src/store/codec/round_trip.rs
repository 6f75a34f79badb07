//! Checking, on a sample of rows, that a type reads back what it has written.
//!
//! A `deserialize_with` that scales a number would scale it again in every shuffle, and a key that loses
//! a part would no longer find its equals. Nothing else would notice.

use std::any::type_name;

use serde::{Deserialize, Serialize};

use super::fingerprint::{hash, same_apart_from_skipped};
use super::{Decoder, Error, Result, encode};
use crate::data::{Owned, Probe};
use crate::{Data, Key};

/// A task's first rows are all checked. Then the gaps grow with the number of rows, up to a prime, which
/// no regular pattern in the data is likely to share.
const FIRST_ROWS: u64 = 16;
const LONGEST_GAP: u64 = 1021;

/// Picks the rows of one task that are checked.
#[derive(Default)]
pub(crate) struct SpotCheck {
    rows_to_pass: u64,
    rows: u64,
}

impl SpotCheck {
    /// Takes the next row, which is the encoded `T` in `bytes` from `start` on.
    #[inline(always)]
    pub fn row<T: Data>(&mut self, bytes: &[u8], start: usize) -> crate::Result<()> {
        if !is_primitive::<T>() && self.is_due() { self.check_row::<T>(&bytes[start..]) } else { Ok(()) }
    }

    /// The same for a row that is an encoded `K` and then a `V`. `key` is what the `K` was encoded from.
    #[inline(always)]
    pub fn pair<K: Key, V: Data>(&mut self, bytes: &[u8], start: usize, key: &impl Probe<K>) -> crate::Result<()> {
        if is_primitive::<K>() && is_primitive::<V>() || !self.is_due() || !self.go_on(type_name::<(K, V)>()) {
            return Ok(());
        }
        match check_pair::<K, V>(&bytes[start..])? {
            Some(decoded) => check_same_key(key, &decoded),
            None => Ok(()),
        }
    }

    /// The same for a key that has not been encoded.
    #[inline(always)]
    pub fn key<K: Key>(&mut self, key: &K) -> crate::Result<()> {
        if is_primitive::<K>() || !self.is_due() || !self.go_on(type_name::<K>()) {
            return Ok(());
        }
        let mut encoded = Vec::new();
        encode(key, &mut encoded)?;
        check_same_key(&Owned(key), &read_back::<K>(&encoded)?)
    }

    #[inline(always)]
    fn is_due(&mut self) -> bool {
        let is_due = self.rows_to_pass == 0;
        self.rows_to_pass = self.rows_to_pass.wrapping_sub(1);
        is_due
    }

    /// Picks the next row to check, and returns whether rows of this type need it at all.
    #[cold]
    fn go_on(&mut self, type_name: &str) -> bool {
        if self.rows == 0 && is_of_std(type_name) {
            self.rows_to_pass = u64::MAX;
            return false;
        }
        let gap = (self.rows / FIRST_ROWS).clamp(1, LONGEST_GAP);
        (self.rows, self.rows_to_pass) = (self.rows + gap, gap - 1);
        true
    }

    #[cold]
    fn check_row<T: Data>(&mut self, row: &[u8]) -> crate::Result<()> {
        if self.go_on(type_name::<T>()) { check_value::<T>(row) } else { Ok(()) }
    }
}

/// Returns the decoded key, unless its type needs no check.
#[cold]
fn check_pair<K: Key, V: Data>(row: &[u8]) -> crate::Result<Option<K>> {
    let mut value = Decoder::new(row);
    let key = value.skip()?;
    check_value::<V>(value.rest())?;
    Ok(if is_of_std(type_name::<K>()) { None } else { Some(read_back(key)?) })
}

#[inline(always)]
fn check_same_key<K: Key>(key: &impl Probe<K>, decoded: &K) -> crate::Result<()> {
    if key.is(decoded) && hash(key) == hash(decoded) { Ok(()) } else { Err(unequal_key(type_name::<K>()).into()) }
}

/// Fails unless `encoded`, which is one `T`, comes back as it is.
pub(crate) fn check_value<T: Data>(encoded: &[u8]) -> crate::Result<()> {
    if !is_of_std(type_name::<T>()) {
        read_back::<T>(encoded)?;
    }
    Ok(())
}

fn read_back<T: Data>(encoded: &[u8]) -> Result<T> {
    match decode_and_encode::<T>(encoded) {
        Ok((value, again)) if same_apart_from_skipped(encoded, &again)? => Ok(value),
        Ok(_) => Err(changed(type_name::<T>())),
        Err(_) => Decoder::new(encoded).read_in_doubt().map(|(value, _)| value),
    }
}

/// One function serves all the rare paths, since each is compiled for every type of row.
#[inline(never)]
pub(super) fn decode_and_encode<'b, T: Serialize + Deserialize<'b>>(encoded: &'b [u8]) -> Result<(T, Vec<u8>)> {
    let (value, mut again) = (Decoder::new(encoded).read_as_bound::<T>()?, Vec::new());
    value.serialize(super::encode::Encoder::new(&mut again))?;
    Ok((value, again))
}

/// Whether `T` is one of the commonest types of std. Unlike [`is_of_std`], the optimiser can answer this, so
/// loops over such rows have no code for checks at all.
#[inline(always)]
pub(super) fn is_primitive<T>() -> bool {
    macro_rules! is_one_of {
        ($($type:ty),*) => { $(typeid::of::<T>() == typeid::of::<$type>())||* };
    }
    is_one_of!((), bool, u8, u16, u32, u64, usize, i32, i64, f32, f64, String)
}

/// Whether a type is made only of those of std and of this library, which read back all that they write.
pub(super) fn is_of_std(type_name: &str) -> bool {
    let mut paths = type_name.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':'));
    paths.all(|path| match path.split_once("::") {
        Some((krate, _)) => matches!(krate, "core" | "alloc" | "std" | "ordered_float" | "rdd_runtime"),
        None => true,
    })
}

#[cold]
pub(super) fn changed(type_name: &str) -> Error {
    Error::new(format_args!(
        "a `{type_name}` changes when it is serialized and deserialized, as stored rows are; give each \
         `deserialize_with` a matching `serialize_with`, make a one-way `rename` or `skip` under `flatten` or \
         `untagged` two-way, or `map` the rows to a type without those"
    ))
}

#[cold]
fn unequal_key(type_name: &str) -> Error {
    Error::new(format_args!(
        "a key of type `{type_name}` is another key once it is serialized and deserialized; serde must keep all \
         that its `Hash` and `Eq` look at, so skip or round no such field"
    ))
}
