//! The rows of a shuffle or a cache as bytes, apart from their type.

use std::sync::Arc;

use crate::base::{Deep, Result};
use crate::schedule::Task;

/// Takes a stretch of whole rows.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&[u8]) -> Result<()>;

type Read<'a> = dyn Fn(&Task, usize, Visit<'_>) -> Result<()> + Send + Sync + 'a;

/// Which encoded values make up a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One value.
    Whole,
    /// A key and then a value, both of which the row has.
    Pair,
    /// A key and then a value, of which the row is the key.
    Key,
    /// A key and then a value, of which the row is the value.
    Value,
}

#[derive(Clone)]
pub struct Encoded<'a> {
    pub(super) form: Form,
    read: Arc<Deep<Box<Read<'a>>>>,
}

impl<'a> Encoded<'a> {
    pub(super) fn new(form: Form, read: impl Fn(&Task, usize, Visit<'_>) -> Result<()> + Send + Sync + 'a) -> Self {
        Self { form, read: Arc::new(Deep::new(Box::new(read))) }
    }

    /// Visits each stretch of the rows of `partition`.
    pub(super) fn read(&self, task: &Task, partition: usize, visit: Visit<'_>) -> Result<()> {
        (self.read)(task, partition, visit)
    }
}
