//! All that one writer wrote, and reading it back by bucket.

use std::sync::Arc;

use super::{Anchor, Run, Window};
use crate::base::Result;

#[derive(Default)]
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
    /// On a cluster, the runs of those of the same writers that are on other processes.
    pub fetched: &'b [Blocks],
    pub index: usize,
}

impl Blocks {
    pub fn bucket(&self, index: usize) -> Bucket<'_> {
        Bucket { writers: std::slice::from_ref(self), fetched: &[], index }
    }
}

impl Bucket<'_> {
    /// Calls `visit` with each stretch of whole rows.
    pub fn read(self, window: &mut Window, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let writers =
            self.writers.iter().enumerate().flat_map(|(index, own)| [own].into_iter().chain(self.fetched.get(index)));
        let mut runs = writers.flat_map(|blocks| &blocks.runs).peekable();
        while let Some(run) = runs.next() {
            runs.peek().inspect(|next| next.prefetch(self.index));
            let rows = run.read(self.index, window)?;
            if !rows.is_empty() {
                visit(rows)?;
            }
        }
        Ok(())
    }
}
