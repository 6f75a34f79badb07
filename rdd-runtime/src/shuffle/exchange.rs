//! The blocks of a shuffle by key: writing them, and finding a partition's buckets.

use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;

use super::Placement;
use super::partitioner::fast_hash;
use crate::Result;
use crate::schedule::{Job, Task};
use crate::store::codec::encode;
use crate::store::{Anchor, Blocks, Bucket, Writer};

/// All rows of one input, by partition and bucket.
pub(crate) struct Exchange {
    pub placement: Placement,
    /// The input already had this placement, so each task wrote only its own partition.
    in_place: bool,
    /// Buckets per partition: a power of two, and the same for all inputs with one placement.
    fan: usize,
    writers: Vec<Blocks>,
    pub(super) anchor: Option<Arc<Anchor>>,
}

impl Exchange {
    /// An exchange without rows, for an input that is placed by `current`.
    pub fn new(job: &Job, current: Option<&Placement>, placement: &Placement) -> Self {
        let shares = &job.cx.0.store.shares;
        Self {
            placement: placement.clone(),
            in_place: current == Some(placement),
            fan: 1 << (shares.buckets / placement.partitions()).max(1).ilog2(),
            writers: Vec::new(),
            anchor: None,
        }
    }

    /// The writer for one task's rows, whose keys stand for `K`s.
    pub fn scatter<K>(&self, task: &Task) -> Scatter<K> {
        let placement = (!self.in_place).then(|| self.placement.clone());
        let partitions = placement.as_ref().map_or(1, Placement::partitions);
        let writer = Writer::new(&task.scratch, partitions * self.fan);
        Scatter { writer, placement, fan: self.fan, buffer: Vec::new(), keys: PhantomData }
    }

    /// Takes what the tasks wrote, in partition order.
    pub fn filled(self, writers: Vec<Blocks>) -> Self {
        let anchor = Anchor::new(Vec::new(), writers.iter().filter_map(|blocks| blocks.anchor.clone()));
        Self { writers, anchor, ..self }
    }

    pub fn rows(&self) -> u64 {
        self.writers.iter().map(|blocks| blocks.rows).sum()
    }

    pub fn buckets(&self, partition: usize) -> impl Iterator<Item = Bucket<'_>> {
        let (writers, first) = match self.in_place {
            true => (&self.writers[partition..=partition], 0),
            false => (&self.writers[..], partition * self.fan),
        };
        (first..first + self.fan).map(move |index| Bucket { writers, index })
    }
}

/// Writes one task's pairs into an [`Exchange`].
pub struct Scatter<K> {
    writer: Writer,
    /// `None` if the rows stay in place.
    placement: Option<Placement>,
    fan: usize,
    buffer: Vec<u8>,
    keys: PhantomData<fn(&K)>,
}

impl<K: 'static> Scatter<K> {
    /// `key` must hash and serialize exactly as the `K` that it stands for.
    #[inline(always)]
    pub(crate) fn add(&mut self, key: &(impl Hash + Serialize), value: &impl Serialize) -> Result<()> {
        self.add_hashed(fast_hash(key), key, value)
    }

    #[inline(always)]
    pub(super) fn add_hashed(
        &mut self,
        hash: u64,
        key: &(impl Hash + Serialize),
        value: &impl Serialize,
    ) -> Result<()> {
        let partition = match &self.placement {
            Some(placement) => placement.partition::<K>(key, hash, &mut self.buffer)?,
            None => 0,
        };
        let bucket = partition * self.fan + (hash as usize & (self.fan - 1));
        self.writer.push(
            bucket,
            #[inline(always)]
            |row| encode(key, row).and_then(|()| encode(value, row)),
        )
    }

    pub(crate) fn finish(self, task: &Task) -> Result<Blocks> {
        let blocks = self.writer.finish()?;
        task.count_shuffled(if self.placement.is_some() { blocks.bytes } else { 0 });
        Ok(blocks)
    }
}
