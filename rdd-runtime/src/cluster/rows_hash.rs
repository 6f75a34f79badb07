//! Telling whether processes have the same rows in memory.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::Serialize;

use crate::Result;
use crate::store::codec::encode;

/// Depends on the order of the rows, but not on that of the bytes within one: a `HashMap` in a row
/// has another order in each process, and is still the same.
#[derive(Default)]
pub(crate) struct RowsHash {
    hash: u64,
    buffer: Vec<u8>,
}

impl RowsHash {
    pub fn add(&mut self, row: &impl Serialize) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.clear();
        encode(row, &mut buffer)?;
        self.add_encoded(&buffer);
        self.buffer = buffer;
        Ok(())
    }

    pub fn add_encoded(&mut self, row: &[u8]) {
        let state = FixedState::default();
        self.hash = state.hash_one((self.hash, row.iter().map(|byte| state.hash_one(byte)).fold(0, u64::wrapping_add)));
    }

    pub fn finish(&self) -> u64 {
        self.hash
    }
}
