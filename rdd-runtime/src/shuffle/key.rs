//! Stand-ins for a key, which let a table be searched without making an owned key.

use std::any::Any;
use std::hash::{Hash, Hasher};

use serde::{Serialize, Serializer};

use crate::data::same_type;
use crate::store::codec::Decoder;
use crate::{Key, Result};

/// Stands for a key of type `K`. It must hash exactly as that key does.
pub trait Probe<K>: Hash {
    fn is(&self, key: &K) -> bool;

    fn into_key(self) -> K;
}

/// A key in a block. A `String` stays there as bytes, which saves an allocation per row.
pub(super) struct Stored<'b, K> {
    pub encoded: &'b [u8],
    form: Form<'b, K>,
}

enum Form<'b, K> {
    Text(&'b [u8]),
    Decoded(K),
}

impl<'b, K: Key> Stored<'b, K> {
    #[inline(always)]
    pub fn read(rows: &mut Decoder<'b>) -> Result<Self> {
        let start = *rows;
        let form = if same_type::<K, String>() { Form::Text(rows.read_text()?) } else { Form::Decoded(rows.read()?) };
        Ok(Self { encoded: rows.since(start), form })
    }

    #[inline(always)]
    pub fn is(&self, key: &K) -> bool {
        match &self.form {
            Form::Text(text) => (key as &dyn Any).downcast_ref::<String>().is_some_and(|key| key.as_bytes() == *text),
            Form::Decoded(own) => own == key,
        }
    }

    #[inline(always)]
    pub fn into_key(self) -> Result<K> {
        match self.form {
            Form::Text(_) => Decoder::new(self.encoded).read(),
            Form::Decoded(key) => Ok(key),
        }
    }
}

impl<K: Hash> Hash for Stored<'_, K> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.form {
            Form::Text(text) => hash_as_str(text, state),
            Form::Decoded(key) => key.hash(state),
        }
    }
}

/// What `str`'s `Hash` does. A test holds std to it.
#[inline(always)]
fn hash_as_str(text: &[u8], state: &mut impl Hasher) {
    state.write(text);
    state.write_u8(0xff);
}

/// A string of under 16 bytes, held in a table's entry so that comparing it touches no other
/// memory: the bytes, then zeros, then the length.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Short(u64, u64);

impl Short {
    /// Packs `key` if `K` is `String` and the key is short. No other type's `Eq` is known to be
    /// that of its bytes.
    #[inline(always)]
    pub fn of<K: 'static>(key: &impl Hash) -> Option<Self> {
        if !same_type::<K, String>() {
            return None;
        }
        // Whatever stands for a `String` shows its bytes to a hasher.
        let mut packer = Packer(None);
        key.hash(&mut packer);
        packer.0
    }

    #[inline(always)]
    fn pack(text: &[u8]) -> Option<Self> {
        // Two overlapping loads cover any length, with no loop and no call.
        let len = text.len();
        let (low, high) = if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
            if len > 15 {
                return None;
            }
            (u64::from_le_bytes(*first), u64::from_le_bytes(*last) >> 8 >> (8 * (15 - len)))
        } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
            (u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4)), 0)
        } else if len > 0 {
            let byte = |index: usize| u64::from(text[index]) << (8 * index);
            (byte(0) | byte(len / 2) | byte(len - 1), 0)
        } else {
            (0, 0)
        };
        Some(Self(low, high | (len as u64) << 56))
    }

    pub fn with_text<R>(self, visit: impl FnOnce(&str) -> R) -> R {
        let bytes = [self.0.to_le_bytes(), self.1.to_le_bytes()];
        visit(str::from_utf8(&bytes.as_flattened()[..(self.1 >> 56) as usize]).expect("packed from a string"))
    }
}

/// Only so that a table can weigh it like any key.
impl Serialize for Short {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| text.serialize(serializer))
    }
}

struct Packer(Option<Short>);

impl Hasher for Packer {
    #[inline(always)]
    fn write(&mut self, text: &[u8]) {
        self.0 = Short::pack(text);
    }

    #[inline(always)]
    fn write_u8(&mut self, _terminator: u8) {}

    fn finish(&self) -> u64 {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default, Debug, PartialEq)]
    struct Writes(Vec<Vec<u8>>);

    impl Hasher for Writes {
        fn write(&mut self, bytes: &[u8]) {
            self.0.push(bytes.to_vec());
        }

        fn finish(&self) -> u64 {
            0
        }
    }

    #[test]
    fn std_hashes_a_string_as_its_bytes_and_a_terminator() {
        let (mut std, mut ours) = (Writes::default(), Writes::default());
        "héllo".hash(&mut std);
        hash_as_str("héllo".as_bytes(), &mut ours);
        assert_eq!(std, ours);
    }

    #[test]
    fn strings_under_16_bytes_come_back_from_their_packed_form() {
        let text = "a\0cdefghijklmn\0pq";
        for len in 0..=text.len() {
            let unpacked = Short::of::<String>(&&text[..len]).map(|short| short.with_text(str::to_owned));
            assert_eq!(unpacked.as_deref(), (len < 16).then_some(&text[..len]));
        }
    }
}
