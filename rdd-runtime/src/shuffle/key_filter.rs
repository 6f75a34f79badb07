//! A Bloom filter of the keys of one side of a join. Most rows of the other side that have no match are dropped
//! against it, before they are encoded.

use std::mem;
use std::sync::{Arc, Mutex};

use crate::base::{Result, lock};
use crate::schedule::Job;

/// A larger filter would miss the cache, and so cost as much as the shuffle that it saves.
const MOST_KEYS: usize = 1 << 20;
/// With four bits set for each key, about one row in 200 passes without a match.
const KEYS_PER_WORD: usize = 4;
const HASHES_PER_CHUNK: usize = 4096;
/// A task asks about this many rows, and then decides whether that pays.
const TRIAL_ROWS: u32 = 1024;
/// If it did not pay, this many rows pass unasked.
const UNASKED_ROWS: u32 = 32 * TRIAL_ROWS;

/// What the tasks of one input of a shuffle have to do with a filter.
#[derive(Clone)]
pub(crate) enum Filtering {
    None,
    /// They add their keys to these.
    Noting(Arc<KeyHashes>),
    /// They may drop a row whose key this lacks.
    Asking(Arc<KeyFilter>),
}

/// The hashes of an input's keys, while it is shuffled. Only when they are all known can a filter be given a size.
pub(crate) struct KeyHashes {
    most: usize,
    noted: Mutex<Noted>,
}

#[derive(Default)]
struct Noted {
    count: usize,
    /// Emptied once `count` is over the limit.
    chunks: Vec<Vec<u32>>,
}

impl KeyHashes {
    pub fn new(job: &Job) -> Self {
        Self { most: MOST_KEYS.min(job.shares().broadcast / 32), noted: Mutex::default() }
    }

    /// Returns whether more are wanted.
    fn add(&self, chunk: Vec<u32>) -> bool {
        let mut noted = lock(&self.noted);
        noted.count += chunk.len();
        noted.chunks.push(chunk);
        if noted.count > self.most {
            noted.chunks.clear();
        }
        noted.count <= self.most
    }

    /// The filter for an input of so many `rows`. There is none if they are too many, or were not all noted
    /// because they had been shuffled before.
    pub fn to_filter(&self, job: &Job, rows: u64) -> Result<Option<KeyFilter>> {
        let Noted { count, chunks } = mem::take(&mut *lock(&self.noted));
        if rows > MOST_KEYS as u64 {
            return Ok(None);
        }
        let own = (count <= self.most && rows <= self.most as u64).then_some(chunks);
        let Some(all): Option<Vec<_>> = job.gather_from_each(own)?.into_iter().collect() else { return Ok(None) };
        let chunks = || all.iter().flatten();
        if chunks().map(Vec::len).sum::<usize>() < rows as usize {
            return Ok(None);
        }
        let mut filter = KeyFilter { words: vec![0; rows as usize / KEYS_PER_WORD + 1] };
        for &hash in chunks().flatten() {
            let (index, bits) = filter.place(hash);
            filter.words[index] |= bits;
        }
        Ok(Some(filter))
    }
}

/// All bits of a key are in one word, so a question is one load.
pub(crate) struct KeyFilter {
    words: Vec<u64>,
}

impl KeyFilter {
    #[inline(always)]
    fn place(&self, hash: u32) -> (usize, u64) {
        let mixed = u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let bit = |shift: u32| 1 << (mixed >> shift & 63);
        (((u64::from(hash) * self.words.len() as u64) >> 32) as usize, bit(58) | bit(52) | bit(46) | bit(40))
    }

    #[inline(always)]
    fn may_have(&self, hash: u32) -> bool {
        let (index, bits) = self.place(hash);
        self.words[index] & bits == bits
    }
}

/// One task's part in a [`Filtering`].
pub(super) struct Sieve {
    filtering: Filtering,
    chunk: Vec<u32>,
    /// The rows since the last trial began, and how many of them were dropped.
    rows: u32,
    dropped_in_trial: u32,
    dropped: u64,
}

impl Sieve {
    pub fn new(filtering: Filtering) -> Self {
        Self { filtering, chunk: Vec::new(), rows: 0, dropped_in_trial: 0, dropped: 0 }
    }

    /// Whether the row whose key has `hash` must be shuffled.
    #[inline(always)]
    pub fn keeps(&mut self, hash: u64) -> bool {
        let hash = hash as u32;
        match &self.filtering {
            Filtering::None => true,
            Filtering::Noting(_) => {
                self.chunk.push(hash);
                if self.chunk.len() == HASHES_PER_CHUNK {
                    self.hand_in_chunk();
                }
                true
            }
            Filtering::Asking(filter) => {
                let is_kept = self.rows >= TRIAL_ROWS || filter.may_have(hash);
                self.dropped_in_trial += u32::from(!is_kept);
                self.rows += 1;
                if self.rows == TRIAL_ROWS && self.dropped_in_trial >= TRIAL_ROWS / 4 || self.rows == UNASKED_ROWS {
                    self.begin_trial();
                }
                is_kept
            }
        }
    }

    /// Returns how many rows were dropped.
    pub fn finish(mut self) -> u64 {
        self.hand_in_chunk();
        self.dropped + u64::from(self.dropped_in_trial)
    }

    #[inline]
    fn begin_trial(&mut self) {
        self.dropped += u64::from(mem::take(&mut self.dropped_in_trial));
        self.rows = 0;
    }

    #[cold]
    fn hand_in_chunk(&mut self) {
        if let Filtering::Noting(hashes) = &self.filtering
            && !hashes.add(mem::take(&mut self.chunk))
        {
            self.filtering = Filtering::None;
        }
    }
}
