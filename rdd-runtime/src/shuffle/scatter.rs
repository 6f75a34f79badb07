//! Writing the pairs of a shuffle by key into the buckets of their partitions.

use std::marker::PhantomData;

use serde::Serialize;

use super::key_filter::{Filtering, Sieve};
use super::partitioner::fast_hash;
use crate::base::{Data, Equivalent, Key, Result};
use crate::plan::{Placement, ShuffleOutput};
use crate::schedule::{Job, OutputLayout, PerPartition, StageOutput, Task};
use crate::store::{Blocks, RowWriter};

/// How the tasks of one input write its [`ShuffleOutput`].
pub(crate) struct Routing {
    placement: Placement,
    /// The input already has this placement, so each task writes only its own partition.
    in_place: bool,
    /// Buckets per partition: a power of two, and the same for all inputs with one placement.
    fan: usize,
    filtering: Filtering,
}

/// What one task has written, and how many rows a filter has dropped before that.
pub(crate) struct Written(Blocks, u64);

impl Routing {
    /// For an input that is placed by `current`.
    pub fn new(job: &Job, current: Option<&Placement>, placement: &Placement, filtering: Filtering) -> Self {
        let fan = 1 << (job.shares().buckets / placement.partitions()).max(1).ilog2();
        Self { placement: placement.clone(), in_place: current == Some(placement), fan, filtering }
    }

    /// The number of a writer's buckets, unless each partition needs a writer of its own.
    pub fn shared_buckets(&self) -> Option<usize> {
        (!self.in_place).then_some(self.placement.partitions() * self.fan)
    }

    /// The writer for one task's rows, which stand for `(K, V)`s.
    pub fn scatter<K, V>(&self, task: &Task) -> Scatter<K, V> {
        let placement = (!self.in_place).then(|| self.placement.clone());
        let partitions = placement.as_ref().map_or(1, Placement::partitions);
        let writer = RowWriter::new(&task.scratch, partitions * self.fan);
        let sieve = Sieve::new(self.filtering.clone());
        Scatter { writer, placement, fan: self.fan, sieve, buffer: Vec::new(), rows: PhantomData }
    }

    /// Takes what the tasks wrote.
    pub fn finish(self, job: &Job, written: PerPartition<Written>) -> Result<ShuffleOutput> {
        let layout = if self.in_place {
            OutputLayout::InPlace { buckets: self.fan }
        } else {
            OutputLayout::evenly(self.placement.partitions(), self.fan)
        };
        let mut dropped: u64 = written.iter().flatten().map(|Written(_, dropped)| dropped).sum();
        if matches!(self.filtering, Filtering::Asking(_)) {
            dropped = job.gather_from_each(dropped)?.iter().sum();
        }
        let blocks = written.into_iter().map(|own| own.map(|Written(blocks, _)| blocks)).collect();
        let stored = StageOutput::new(job, blocks, layout)?;
        let rows = dropped + stored.writers.iter().map(|blocks| blocks.rows).sum::<u64>();
        Ok(ShuffleOutput { placement: self.placement, stored, rows })
    }
}

/// Writes one task's pairs into a [`ShuffleOutput`].
pub struct Scatter<K, V> {
    writer: RowWriter,
    /// `None` if the rows stay in place.
    placement: Option<Placement>,
    fan: usize,
    sieve: Sieve,
    buffer: Vec<u8>,
    rows: PhantomData<fn(&K, &V)>,
}

impl<K: Key, V: Data> Scatter<K, V> {
    /// `value` stands for a `V`.
    #[inline(always)]
    pub(crate) fn add(&mut self, key: &(impl Equivalent<K> + Serialize), value: &impl Serialize) -> Result<()> {
        let hash = fast_hash(key);
        if self.sieve.keeps(hash) { self.add_hashed(hash, key, value) } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn add_hashed(
        &mut self,
        hash: u64,
        key: &(impl Equivalent<K> + Serialize),
        value: &impl Serialize,
    ) -> Result<()> {
        let partition = match &self.placement {
            Some(placement) => placement.partition::<K>(key, hash, &mut self.buffer)?,
            None => 0,
        };
        let bucket = partition * self.fan + (hash as usize & (self.fan - 1));
        self.writer.scatter_pair::<K, V>(bucket, (key, value))
    }

    pub(crate) fn finish(self, task: &Task) -> Result<Written> {
        let blocks = self.writer.finish()?;
        task.count_shuffled(if self.placement.is_some() { blocks.bytes } else { 0 });
        Ok(Written(blocks, self.sieve.finish()))
    }
}
