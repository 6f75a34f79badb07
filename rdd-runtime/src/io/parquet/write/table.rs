//! The rows of a part that are not yet in pages.

use parquet::schema::types::TypePtr;
use serde::Serialize;
use serde::de::value::Error;

use super::leaf::{Rules, Slot, Stage};
use super::node::Node;
use super::options::ColumnOptions;

#[derive(Clone)]
pub(super) struct Table {
    root: Node,
    rules: Rules,
    rows: usize,
}

impl Table {
    pub fn new(options: ColumnOptions) -> Self {
        Self { root: Node::root(), rules: Rules { options, stage: Stage::FirstPages, bytes: 0 }, rows: 0 }
    }

    /// Takes the columns of a [sample](super::sample), and not its values.
    pub fn prime(&mut self, sample: &impl Serialize) -> Result<(), Error> {
        self.rules.stage = Stage::Sample;
        self.add(sample)?;
        self.take_pages(|_, _| Ok::<(), Error>(()))?;
        self.rules.stage = Stage::FirstPages;
        Ok(())
    }

    #[inline(always)]
    pub fn add(&mut self, row: &impl Serialize) -> Result<(), Error> {
        self.rows += 1;
        row.serialize(Slot { node: &mut self.root, rules: &mut self.rules, repetition: 0 })
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About what the rows take.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.rules.bytes
    }

    pub fn nodes(&self) -> Vec<&Node> {
        self.root.descendants()
    }

    pub fn schema(&self) -> Result<TypePtr, Error> {
        super::schema::schema(&self.root, &self.rules.options)
    }

    /// Shows each leaf to `take`, after its number, and then forgets the rows. The columns are final from now on.
    pub fn take_pages<E>(&mut self, mut take: impl FnMut(usize, &Node) -> Result<(), E>) -> Result<(), E> {
        for (index, leaf) in self.root.leaves().into_iter().enumerate() {
            take(index, leaf)?;
            leaf.page.clear();
        }
        (self.rows, self.rules.bytes, self.rules.stage) = (0, 0, Stage::LaterPages);
        Ok(())
    }
}
