//! A hash table that knows its size. Its order depends only on what was put in it.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::Serialize;

use crate::codec::heap_bytes;
use crate::store::{HugePages, prefetch};

pub(super) struct Table<K, A> {
    entries: HashTable<(K, A), HugePages>,
    hasher: FixedState,
    key_heap: usize,
    /// The address of the entry with the index zero, for prefetching.
    first_entry: usize,
}

impl<K: Hash + Serialize, A> Table<K, A> {
    pub fn new() -> Self {
        Self { entries: HashTable::default(), hasher: FixedState::with_seed(1), key_heap: 0, first_entry: 0 }
    }

    /// Changes the hash of an empty table. With the old one, all keys of an overflow bucket would
    /// land in one bucket again.
    pub fn salt(&mut self, depth: u64) {
        self.hasher = FixedState::with_seed((depth + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    }

    #[inline(always)]
    pub fn hash(&self, key: &impl Hash) -> u64 {
        self.hasher.hash_one(key)
    }

    #[inline(always)]
    pub fn find(&mut self, hash: u64, is: impl Fn(&K) -> bool) -> Option<&mut A> {
        self.entries.find_mut(hash, |(key, _)| is(key)).map(|(_, value)| value)
    }

    #[inline(always)]
    pub fn has(&mut self, key: &impl Hash, is: impl Fn(&K) -> bool) -> bool {
        self.find(self.hash(key), is).is_some()
    }

    /// Starts loading the two entries where a key with `hash` most likely is.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        // hashbrown keeps entries in falling order of address, and starts a search at the low bits of
        // the hash. If that changes, this is slower but no less right.
        let home =
            self.first_entry.wrapping_sub(size_of::<(K, A)>() * (hash as usize & (self.entries.num_buckets() - 1)));
        prefetch(std::ptr::without_provenance::<u8>(home.wrapping_add(size_of::<(K, A)>() - 1)));
        prefetch(std::ptr::without_provenance::<u8>(home.wrapping_sub(size_of::<(K, A)>())));
    }

    /// Adds a key that is not in the table.
    #[inline]
    pub fn insert(&mut self, hash: u64, key: K, value: A) -> &mut A {
        self.key_heap += heap_bytes(&key);
        let entry = self.entries.insert_unique(hash, (key, value), |(key, _)| self.hasher.hash_one(key));
        self.first_entry = std::ptr::from_ref(entry.get()).wrapping_add(entry.bucket_index()).addr();
        &mut entry.into_mut().1
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The most that the entries and keys can take, which is while the table doubles.
    #[inline]
    pub fn memory(&self) -> usize {
        self.entries.len() * (size_of::<(K, A)>() + 1) * 7 / 2 + self.key_heap
    }

    pub fn values(&self) -> impl Iterator<Item = &A> {
        self.entries.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut A> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    /// Takes out, with their hashes, the entries for which `keep` is false. It gets each value and
    /// the memory of its entry.
    pub fn evict(&mut self, mut keep: impl FnMut(&mut A, usize) -> bool) -> impl Iterator<Item = (u64, K, A)> {
        let Self { entries, hasher, key_heap, .. } = self;
        let leaves = move |(key, value): &mut (K, A)| {
            let heap = heap_bytes(key);
            let stays = keep(value, size_of::<(K, A)>() * 4 + heap);
            *key_heap = key_heap.saturating_sub(if stays { 0 } else { heap });
            !stays
        };
        entries.extract_if(leaves).map(|(key, value)| (hasher.hash_one(&key), key, value))
    }
}

impl<K, A> Table<K, A> {
    /// Empties the table and keeps its room.
    pub fn drain(&mut self) -> impl Iterator<Item = (K, A)> {
        self.key_heap = 0;
        self.entries.drain()
    }
}
