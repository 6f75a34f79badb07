//! Deciding when a combiner that did not pay should be tried again.

use hashbrown::HashTable;

/// One key in this many is remembered, by its hash.
const SAMPLED: usize = 256;
const ROWS_BETWEEN_LOOKS: usize = 4096;
/// A table that misses the cache is slower than the shuffle, unless each key saves the cost of this many searches.
const SEARCHES_PER_KEY: usize = 16;
const MOST_KEYS: usize = 4 << 20;

/// Estimates how many different keys have passed the table by.
pub(super) struct Bypass {
    rows: usize,
    sample: HashTable<u64>,
    /// With more keys than fit the table, the count starts again, in case the data changes.
    most_keys: usize,
    /// A table pays once there are this many rows to a key.
    rows_per_key: usize,
}

impl Bypass {
    /// Shuffling a row costs as much as `searches_per_row` searches of the table.
    pub fn new(keys_that_fit: usize, searches_per_row: usize) -> Self {
        let rows_per_key = (SEARCHES_PER_KEY / searches_per_row).max(2);
        Self { rows: 0, sample: HashTable::new(), most_keys: keys_that_fit.min(MOST_KEYS), rows_per_key }
    }

    /// Notes a row. Returns the size of a table that would have paid, if there is one.
    #[inline(always)]
    pub fn note(&mut self, hash: u64) -> Option<usize> {
        self.rows += 1;
        // Buckets and partitions use the lowest and the highest bits.
        if ((hash >> 20) as usize).is_multiple_of(SAMPLED) {
            self.remember(hash);
        }
        if self.rows.is_multiple_of(ROWS_BETWEEN_LOOKS) { self.look() } else { None }
    }

    #[inline(never)]
    fn remember(&mut self, hash: u64) {
        self.sample.entry(hash, |known| *known == hash, |known| *known).or_insert(hash);
    }

    #[cold]
    fn look(&mut self) -> Option<usize> {
        let keys = SAMPLED * (self.sample.len() + 1);
        if self.rows >= self.rows_per_key * keys {
            return Some(2 * keys);
        } else if keys > self.most_keys {
            self.rows = 0;
            self.sample.clear();
        }
        None
    }
}
