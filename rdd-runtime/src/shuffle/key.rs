//! Stand-ins for a key, which let a table be searched without making an owned key.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::hint::select_unpredictable;

use serde::{Serialize, Serializer};

use crate::base::{Equivalent, Key, Result, same_type};
use crate::codec::Decoder;

/// Stands for a key of type `K`, which must be `String`.
#[derive(Hash, Serialize)]
#[serde(transparent)]
pub(super) struct TextKey<'t>(pub &'t str);

impl<K: 'static> Equivalent<K> for TextKey<'_> {
    #[inline(always)]
    fn is(&self, key: &K) -> bool {
        (key as &dyn Any).downcast_ref::<String>().is_some_and(|key| key == self.0)
    }
}

/// A key in a block. A `String` stays there as bytes, which saves an allocation per row.
pub(super) struct EncodedKey<'b, K> {
    pub encoded: &'b [u8],
    form: Form<'b, K>,
}

enum Form<'b, K> {
    Text(&'b [u8]),
    Decoded(K),
}

impl<'b, K: Key> EncodedKey<'b, K> {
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

    /// Like [`into_key`](Self::into_key), in the memory of one of the `spare` keys if there is one.
    #[inline(always)]
    pub fn into_key_reusing(self, spare: &mut Vec<K>) -> Result<K> {
        if let Form::Text(_) = self.form
            && let Some(mut key) = spare.pop()
            && let Some(text) = (&mut key as &mut dyn Any).downcast_mut::<String>()
        {
            Decoder::new(self.encoded).read::<&str>()?.clone_into(text);
            return Ok(key);
        }
        self.into_key()
    }
}

impl<K: Hash> Hash for EncodedKey<'_, K> {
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
        let mut hasher = ShortKeyHasher(None);
        key.hash(&mut hasher);
        hasher.0
    }

    #[inline(always)]
    fn pack(text: &[u8]) -> Option<Self> {
        let len = text.len();
        if len > 15 {
            return None;
        }
        // Overlapping loads of three widths cover any length. One that is too wide for the text reads
        // zeros instead, since a branch on the length of a word cannot be predicted.
        let at_least =
            |least: usize, most: usize| select_unpredictable(len >= least, &text[..len.min(most)], &[0; 8][..least]);
        let (bytes, halves, words) = (at_least(1, 3), at_least(4, 8), at_least(8, 15));
        let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
        let half = |at: usize| Some(u64::from(u32::from_le_bytes(*halves[at..].first_chunk()?)) << (8 * at));
        let word = |at: usize| words[at..].first_chunk().copied().map(u64::from_le_bytes);
        let low =
            byte(0) | byte(bytes.len() / 2) | byte(bytes.len() - 1) | half(0)? | half(halves.len() - 4)? | word(0)?;
        let high = word(words.len() - 8)? >> 8 >> (8 * (15 - words.len()));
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

struct ShortKeyHasher(Option<Short>);

impl Hasher for ShortKeyHasher {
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
