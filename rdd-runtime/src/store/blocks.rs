//! All that one writer wrote, and reading it back by bucket.

use std::sync::Arc;

use super::{Anchor, Run, Window};
use crate::Result;

pub(crate) struct Blocks {
    pub runs: Vec<Run>,
    pub rows: u64,
    pub bytes: u64,
    /// Keeps alive the groups that these rows refer to.
    pub anchor: Option<Arc<Anchor>>,
}

/// The rows that some writers put in the same bucket, writer after writer and so in input order.
#[derive(Clone, Copy)]
pub(crate) struct Bucket<'b> {
    pub writers: &'b [Blocks],
    pub index: usize,
}

impl Blocks {
    pub fn bucket(&self, index: usize) -> Bucket<'_> {
        Bucket { writers: std::slice::from_ref(self), index }
    }
}

impl Bucket<'_> {
    /// Calls `visit` with each stretch of whole rows.
    pub fn read(self, window: &mut Window, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for run in self.writers.iter().flat_map(|blocks| &blocks.runs) {
            let rows = run.read(self.index, window)?;
            if !rows.is_empty() {
                visit(rows)?;
            }
        }
        Ok(())
    }
}
