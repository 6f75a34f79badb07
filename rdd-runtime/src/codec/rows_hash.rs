//! Telling whether two processes, or two runs, have the same rows.

use serde::Serialize;

use super::{encode, fingerprint};
use crate::base::Result;

/// Depends on the rows and their order, but not on the order within a `HashMap` or a `HashSet`, which
/// is another in each process.
#[derive(Default)]
pub(crate) struct RowsHash {
    hash: u64,
    buffer: Vec<u8>,
}

impl RowsHash {
    pub fn add(&mut self, row: &impl Serialize) -> Result<()> {
        self.buffer.clear();
        encode(row, &mut self.buffer)?;
        self.hash = fingerprint(self.hash, &self.buffer)?;
        Ok(())
    }

    pub fn add_encoded(&mut self, rows: &[u8]) -> Result<()> {
        self.hash = fingerprint(self.hash, rows)?;
        Ok(())
    }

    pub fn finish(&self) -> u64 {
        self.hash
    }
}
