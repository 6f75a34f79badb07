//! The distinct values of a column's chunk, which its pages refer to by number.

use hashbrown::HashTable;

use crate::codec::hash;

/// What a value takes in the table, at worst.
const TABLE_BYTES_PER_VALUE: usize = 32;
/// A dictionary is given up once this share of a chunk's values is distinct.
const MOST_DISTINCT_PERCENT: usize = 75;
/// So is that of a short first page, as in a partitioned table, once this many of its first values are all distinct.
/// If they repeat in a longer cycle, the codec sees that.
const DISTINCT_START: usize = 512;
const SHORT_PAGE_BYTES: usize = 128 << 10;

/// Values in the plain encoding: each of a fixed width, or after its length.
#[derive(Clone, Copy)]
pub(super) struct Plain<'v> {
    pub bytes: &'v [u8],
    pub width: Option<usize>,
}

impl<'v> Iterator for Plain<'v> {
    /// With its length, if it has one.
    type Item = &'v [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'v [u8]> {
        let len = match self.width {
            Some(width) => width,
            None => size_of::<u32>() + u32::from_le_bytes(*self.bytes.first_chunk()?) as usize,
        };
        self.bytes.split_off(..len)
    }
}

#[derive(Default)]
pub(super) struct Dictionary {
    /// In the plain encoding.
    pub values: Vec<u8>,
    pub len: usize,
    table: HashTable<Known>,
    values_seen: usize,
}

struct Known {
    /// The value itself if it is short, and otherwise its hash.
    key: u64,
    offset: u32,
    number: u16,
    is_short: bool,
}

impl Dictionary {
    /// Sets `numbers` to those of a page's values. Returns `false` if the dictionary would take more than
    /// `most_bytes`, or does not pay. It then has only the values of earlier pages, and can take no more.
    pub fn look_up(&mut self, page: Plain<'_>, most_bytes: usize, numbers: &mut Vec<u16>) -> bool {
        let before = (self.values.len(), self.len);
        numbers.clear();
        // The common widths get loops of their own.
        let fits = match page.width {
            Some(4) => self.add_all(Plain { width: Some(4), ..page }, most_bytes, numbers),
            Some(8) => self.add_all(Plain { width: Some(8), ..page }, most_bytes, numbers),
            _ => self.add_all(page, most_bytes, numbers),
        };
        self.values_seen += numbers.len();
        if fits && self.len * 100 <= self.values_seen * MOST_DISTINCT_PERCENT {
            return true;
        }
        self.values.truncate(before.0);
        self.values.shrink_to_fit();
        (self.len, self.table) = (before.1, HashTable::new());
        false
    }

    #[inline(always)]
    fn add_all(&mut self, page: Plain<'_>, most_bytes: usize, numbers: &mut Vec<u16>) -> bool {
        let is_short_first_page = self.values_seen == 0 && page.bytes.len() <= SHORT_PAGE_BYTES;
        for value in page {
            if is_short_first_page && numbers.len() == DISTINCT_START && self.len == DISTINCT_START {
                return false;
            }
            let short = short_key(value);
            let key = short.unwrap_or_else(|| hash(value));
            let is_same = |known: &Known| {
                let is_exact = short.is_some() && (page.width.is_some() || known.is_short);
                known.key == key && (is_exact || self.values[known.offset as usize..].starts_with(value))
            };
            match self
                .table
                .find(spread(key), is_same)
                .map(|known| known.number)
                .or_else(|| self.add(key, value, most_bytes))
            {
                Some(number) => numbers.push(number),
                None => return false,
            }
        }
        true
    }

    #[inline(never)]
    fn add(&mut self, key: u64, value: &[u8], most_bytes: usize) -> Option<u16> {
        let bytes = self.values.len() + value.len() + self.len * TABLE_BYTES_PER_VALUE;
        let number = u16::try_from(self.len).ok().filter(|_| bytes <= most_bytes)?;
        self.table.insert_unique(
            spread(key),
            Known { key, offset: self.values.len() as u32, number, is_short: short_key(value).is_some() },
            |known| spread(known.key),
        );
        self.values.extend_from_slice(value);
        self.len += 1;
        Some(number)
    }
}

/// A value of up to eight bytes as a number. Each has at least four.
#[inline(always)]
fn short_key(value: &[u8]) -> Option<u64> {
    let (first, last) = (u32::from_le_bytes(*value.first_chunk()?), u32::from_le_bytes(*value.last_chunk()?));
    (value.len() <= size_of::<u64>()).then_some(u64::from(first) | u64::from(last) << 32)
}

#[inline(always)]
fn spread(key: u64) -> u64 {
    let product = u128::from(key) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}
