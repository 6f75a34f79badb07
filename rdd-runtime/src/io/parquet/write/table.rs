//! The rows of a part that are not yet in pages.

use parquet::schema::types::TypePtr;
use serde::Serialize;
use serde::de::value::Error;

use super::leaf::{Rules, Slot, Stage};
use super::node::Node;
use super::options::ColumnOptions;

/// About the most that a column's chunk has in its headers and in the footer.
pub(super) const METADATA_BYTES: usize = 300;

#[derive(Clone)]
pub(super) struct Table {
    root: Node,
    rules: Rules,
    rows: usize,
    /// As many as the sample has.
    columns: usize,
}

impl Table {
    pub fn new(options: ColumnOptions) -> Self {
        Self { root: Node::root(), rules: Rules { options, stage: Stage::FirstPages, bytes: 0 }, rows: 0, columns: 0 }
    }

    /// Takes the columns of a [sample](super::sample), and not its values, apart from those `left_out`.
    pub fn prime(&mut self, sample: &impl Serialize, left_out: &[String]) -> Result<(), Error> {
        self.rules.stage = Stage::Sample;
        self.add(sample)?;
        self.take_pages(|_, _| Ok::<(), Error>(()))?;
        self.root.children.retain(|column| !left_out.iter().any(|name| *name == column.name));
        (self.rules.stage, self.columns) = (Stage::FirstPages, self.root.leaves().len());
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

    /// The most that the rows can add to a file, as a row group of their own.
    pub fn most_len(&self) -> u64 {
        (self.bytes() + self.bytes() / 4 + 2 * (self.columns + 1) * METADATA_BYTES) as u64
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
