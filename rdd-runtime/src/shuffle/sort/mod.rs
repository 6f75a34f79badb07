//! A stable distribution sort over encoded rows.
//!
//! 1. The input is computed once and stored as it comes, while its keys are sampled.
//! 2. The stored rows are scattered into key ranges that fit the cache. A partition is a run of
//!    consecutive ranges.
//! 3. A reader sorts one range at a time. One that is too large is sampled and scattered again.
//!
//! Rows keep their input order within a range at every step, which makes the sort stable.

mod arrange;
mod group;
mod order;
mod ranges;
mod read;
mod sample;

use std::sync::{Arc, Mutex};

use serde::Serialize;

pub(crate) use self::group::sort_group;
use self::order::{Descending, Natural, Order, Text};
use self::ranges::Ranges;
use self::sample::{Sample, Sampler};
use crate::cluster::{Cut, Spread};
use crate::data::{Probe, same_type};
use crate::error::Site;
use crate::plan::Partitioned;
use crate::schedule::{Job, Outline, Parts, Task};
use crate::store::{Anchor, Blocks, Bucket, RowWriter, Run, Window, Writer, lock};
use crate::{Data, Key, Result};

/// The size that a range should have, counting the key and offset that sorting adds to each row.
const RANGE_BYTES: u64 = 512 << 10;
const BYTES_TO_SORT_A_ROW: u64 = 32;

type Visit<'v> = &'v mut dyn FnMut(&[u8]) -> Result<()>;

/// Calls `visit` with each stretch of the rows of `buckets`, sorted by their keys, which are `K`s.
pub(crate) fn sort_buckets<K: Key + Ord>(task: &Task, buckets: &[Bucket<'_>], visit: Visit<'_>) -> Result<()> {
    let sort = if same_type::<K, String>() { read::buckets::<Text> } else { read::buckets::<Natural<K>> };
    sort(task, buckets, visit)
}

/// Appends the first `len` bytes of `rows`. For a short row, it is quicker to copy too much than to call.
#[inline(always)]
fn append_row(buffer: &mut Vec<u8>, rows: &[u8], len: usize) {
    match rows.first_chunk::<32>() {
        Some(chunk) if len <= chunk.len() => {
            let end = buffer.len() + len;
            buffer.extend_from_slice(chunk);
            buffer.truncate(end);
        }
        _ => buffer.extend_from_slice(&rows[..len]),
    }
}

/// One sort, before its input has been stored.
pub(crate) struct Sorter {
    sample: Arc<Sample>,
    scatter: fn(&Job, Site, &Sample, Parts<Blocks>, usize) -> Result<Sorted>,
}

impl Sorter {
    pub fn ascending<K: Key + Ord>() -> Self {
        if same_type::<K, String>() { Self::by::<Text>() } else { Self::by::<Natural<K>>() }
    }

    pub fn descending<K: Key + Ord>() -> Self {
        if same_type::<K, String>() { Self::by::<Descending<Text>>() } else { Self::by::<Descending<Natural<K>>>() }
    }

    fn by<O: Order>() -> Self {
        Self { sample: Arc::default(), scatter: scatter::<O> }
    }

    pub fn writer(&self, task: &Task, partition: usize) -> SortWriter {
        SortWriter { writer: RowWriter::new(&task.scratch, 1), sampler: Sampler::new(self.sample.clone(), partition) }
    }

    /// Runs the stage that scatters `input`, which the writers made, into ranges.
    pub fn finish(self, job: &Job, site: Site, input: Parts<Blocks>, partitions: usize) -> Result<Sorted> {
        (self.scatter)(job, site, &self.sample, input, partitions)
    }
}

/// Stores one task's rows, each after its key.
pub struct SortWriter {
    writer: RowWriter,
    sampler: Sampler,
}

impl SortWriter {
    /// `value` stands for a `V`.
    #[inline(always)]
    pub(crate) fn add<K: Key, V: Data>(
        &mut self,
        key: &(impl Probe<K> + Serialize),
        value: &impl Serialize,
    ) -> Result<()> {
        self.writer.push_pair::<K, V>(0, (key, value), |key| self.sampler.offer(key))
    }

    pub(crate) fn finish(self, task: &Task) -> Result<Blocks> {
        self.writer.finish().inspect(|blocks| task.count_shuffled(blocks.bytes))
    }
}

/// Rows in key ranges, each of which is sorted when it is read.
pub(crate) struct Sorted {
    stored: Spread,
    ranges: Ranges,
    /// The number of rows in each range.
    counts: Vec<u64>,
    read: fn(&Task, &Self, usize, Visit<'_>) -> Result<()>,
}

impl Sorted {
    pub fn count(&self, partition: usize) -> u64 {
        self.counts[self.ranges.of_partition(partition)].iter().sum()
    }

    /// Calls `visit` with each stretch of the partition's rows, in order.
    pub fn read(&self, task: &Task, partition: usize, visit: Visit<'_>) -> Result<()> {
        (self.read)(task, self, partition, visit)
    }
}

impl Partitioned for Sorted {
    fn spreads(&self) -> Vec<&Spread> {
        vec![&self.stored]
    }
}

fn scatter<O: Order>(
    job: &Job,
    site: Site,
    sample: &Sample,
    input: Parts<Blocks>,
    partitions: usize,
) -> Result<Sorted> {
    let shares = &job.cx.0.store.shares;
    let size_of = |blocks: &Blocks| blocks.bytes + blocks.rows * BYTES_TO_SORT_A_ROW;
    let size: u64 = job.gather(input.iter().map(|blocks| blocks.as_ref().map(size_of)).collect())?.iter().sum();
    let wanted =
        job.once(|| Ok(size.div_ceil(RANGE_BYTES.min(shares.table as u64 / 2)).min(4 * shares.buckets as u64)))?;
    job.team().map_or(Ok(()), |team| sample.pool(team))?;
    let (ranges, splitters) = Ranges::choose::<O>(sample, wanted as usize, partitions)?;
    let anchor = Anchor::new(Vec::new(), input.iter().flatten().filter_map(|blocks| blocks.anchor.clone()));

    // Unless a task may be retried, each run is freed once it is scattered, so the rows exist once.
    let may_retry = job.cx.0.settings.retries > 0;
    let dealt = deal(job, input, size);
    let mut outline = Outline::new(site, dealt.len());
    (outline.steps, outline.inputs) = (vec!["split by key range".to_owned()], job.take_stages_since(job.mark() - 1));
    let routed = job.stage(outline, &|task, index| {
        let mut router = splitters.router::<O>(Writer::new(&task.scratch, ranges.len()))?;
        let mut window = Window::default();
        for run in lock(&dealt[index]).iter_mut() {
            task.poll()?;
            router.route(run.as_ref().expect("a run is scattered once").read(0, &mut window)?)?;
            run.take_if(|_| !may_retry);
        }
        let (blocks, counts) = router.finish()?;
        task.count_rows(blocks.rows);
        Ok((Blocks { anchor: anchor.clone(), ..blocks }, counts))
    })?;

    let (written, counts): (Parts<_>, Parts<_>) = routed.into_iter().map(Option::unzip).unzip();
    let add = |sums: Vec<u64>, counts: Vec<u64>| sums.into_iter().zip(counts).map(|(sum, count)| sum + count).collect();
    let counts = job.gather(counts)?.into_iter().fold(vec![0; ranges.len()], add);
    let stored = Spread::new(job, written, Cut::Across { starts: ranges.starts.clone() })?;
    Ok(Sorted { stored, ranges, counts, read: read::partition::<O> })
}

/// The runs for each task that scatters, in order. On a cluster, they stay with the process that has them.
fn deal(job: &Job, input: Parts<Blocks>, size: u64) -> Vec<Mutex<Vec<Option<Run>>>> {
    let runs_of = |blocks: Option<Blocks>| blocks.into_iter().flat_map(|blocks| blocks.runs).map(Some);
    if job.team().is_some() {
        return input.into_iter().map(|blocks| Mutex::new(runs_of(blocks).collect())).collect();
    }
    let mut runs = Vec::from_iter(input.into_iter().flat_map(runs_of)).into_iter();
    let tasks = job.cx.0.store.shares.slots.min(size.div_ceil(RANGE_BYTES) as usize).min(runs.len());
    let share = |tasks_left: usize| {
        let count = runs.len() / tasks_left;
        Mutex::new(runs.by_ref().take(count).collect())
    };
    (1..=tasks).rev().map(share).collect()
}
