//! Checking, on a sample of rows, that a type reads back what it has written.
//!
//! A `deserialize_with` that scales a number would scale it again in every shuffle, and a key that loses
//! a part would no longer find its equals. Nothing else would notice.

use std::any::{TypeId, type_name};

use serde::{Deserialize, Serialize};

use super::fingerprint::{hash, same_apart_from_skipped};
use super::novelty::{Novelty, take_doubt};
use super::{Decoder, Error, Result, encode};
use crate::base::{Data, Equivalent, Key, Owned};

/// A task's first rows are all checked. Then the gaps grow with the number of rows, up to a prime, which
/// no regular pattern in the data is likely to share.
const FIRST_ROWS: u64 = 16;
const LONGEST_GAP: u64 = 1021;

/// Picks the rows of one task that are checked.
#[derive(Default)]
pub(crate) struct SpotCheck {
    /// How many rows go by before [`picks`](Self::picks) is asked again.
    rows_to_pass: u64,
    rows: u64,
    /// The number of the next row in the sample.
    next_sampled: u64,
    /// Set if the rows' type needs more than a sample. Then no row goes by unseen.
    novelty: Option<Novelty>,
}

impl SpotCheck {
    /// Takes the next row, which is the encoded `T` in `bytes` from `start` on.
    #[inline(always)]
    pub fn row<T: Data>(&mut self, bytes: &[u8], start: usize) -> crate::base::Result<()> {
        if !is_primitive::<T>() && self.is_due() { self.check_row::<T>(&bytes[start..]) } else { Ok(()) }
    }

    /// Like [`row`](Self::row), for an encoded `K` and then a `V`. `key` is what the `K` was encoded from.
    #[inline(always)]
    pub fn pair<K: Key, V: Data>(
        &mut self,
        bytes: &[u8],
        start: usize,
        key: &impl Equivalent<K>,
    ) -> crate::base::Result<()> {
        if is_primitive::<K>() && is_primitive::<V>() || !self.is_due() {
            return Ok(());
        }
        match self.check_pair::<K, V>(&bytes[start..])? {
            Some(decoded) => check_same_key(key, &decoded),
            None => Ok(()),
        }
    }

    /// Like [`row`](Self::row), for a key that has not been encoded.
    #[inline(always)]
    pub fn key<K: Key>(&mut self, key: &K) -> crate::base::Result<()> {
        if is_primitive::<K>() || !self.is_due() || !self.picks(type_name::<K>(), &[])? {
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

    /// Whether to check `row`, which is of the type `type_name`.
    #[cold]
    fn picks(&mut self, type_name: &str, row: &[u8]) -> Result<bool> {
        if self.rows == 0 && is_of_std(type_name) {
            self.rows_to_pass = u64::MAX;
            return Ok(false);
        }
        let is_sampled = self.rows >= self.next_sampled;
        if is_sampled {
            self.next_sampled = self.rows + (self.rows / FIRST_ROWS).clamp(1, LONGEST_GAP);
        }
        let is_new = match &mut self.novelty {
            Some(novelty) => novelty.is_new(row)?,
            None => false,
        };
        let next_seen = if self.novelty.is_some() { self.rows + 1 } else { self.next_sampled };
        (self.rows_to_pass, self.rows) = (next_seen - self.rows - 1, next_seen);
        take_doubt();
        Ok(is_sampled || is_new)
    }

    /// Called after a row has been checked.
    fn look_closer_if_in_doubt(&mut self) {
        if take_doubt() && self.novelty.is_none() {
            (self.novelty, self.rows, self.rows_to_pass) = (Some(Novelty::default()), self.rows - self.rows_to_pass, 0);
        }
    }

    #[cold]
    fn check_row<T: Data>(&mut self, row: &[u8]) -> crate::base::Result<()> {
        if self.picks(type_name::<T>(), row)? {
            check_value::<T>(row)?;
            self.look_closer_if_in_doubt();
        }
        Ok(())
    }

    /// Returns the decoded key, if the row is picked and the key's type needs a check.
    #[cold]
    fn check_pair<K: Key, V: Data>(&mut self, row: &[u8]) -> crate::base::Result<Option<K>> {
        if !self.picks(type_name::<(K, V)>(), row)? {
            return Ok(None);
        }
        let mut value = Decoder::new(row);
        let key = value.skip()?;
        check_value::<V>(value.rest())?;
        let key = if is_of_std(type_name::<K>()) { None } else { Some(read_back(key)?) };
        self.look_closer_if_in_doubt();
        Ok(key)
    }
}

#[inline(always)]
fn check_same_key<K: Key>(key: &impl Equivalent<K>, decoded: &K) -> crate::base::Result<()> {
    if key.is(decoded) && hash(key) == hash(decoded) { Ok(()) } else { Err(unequal_key(type_name::<K>()).into()) }
}

/// The `T` that `row` stands for, as it would come out of the store.
pub(crate) fn as_stored<T: Data>(row: &impl Serialize) -> crate::base::Result<T> {
    let mut encoded = Vec::new();
    encode(row, &mut encoded)?;
    if is_of_std(type_name::<T>()) { Decoder::new(&encoded).read() } else { Ok(read_back(&encoded)?) }
}

/// Fails unless `encoded`, which is one `T`, comes back as it is.
pub(crate) fn check_value<T: Data>(encoded: &[u8]) -> crate::base::Result<()> {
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
    super::encode::Encoder::new(&mut again).value(&value)?;
    Ok((value, again))
}

/// Whether `T` is one of the commonest types of std. Unlike [`is_of_std`], the optimiser can answer this, so
/// loops over such rows have no code for checks at all.
#[inline(always)]
pub(super) fn is_primitive<T>() -> bool {
    is_id_of_primitive(typeid::of::<T>())
}

#[inline(always)]
fn is_id_of_primitive(id: TypeId) -> bool {
    macro_rules! is_one_of {
        ($($type:ty),*) => { $(id == TypeId::of::<$type>())||* };
    }
    is_one_of!((), bool, u8, u16, u32, u64, usize, i32, i64, f32, f64, String)
}

/// Whether a type is made only of those of std, `serde_json` and this library, which read back all that they write.
pub(super) fn is_of_std(type_name: &str) -> bool {
    let mut paths = type_name.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':'));
    paths.all(|path| match path.split_once("::") {
        Some((krate, _)) => matches!(krate, "core" | "alloc" | "std" | "ordered_float" | "serde_json" | "rdd_runtime"),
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
