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
mod guess;
mod head;
mod order;
mod ranges;
mod read;
mod sample;

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use serde::Serialize;

pub(crate) use self::group::sort_group;
use self::order::{Descending, Natural, Order, StringOrder};
use self::ranges::Ranges;
use self::sample::{SortSample, SortSampler};
use crate::base::{Data, Equivalent, Key, Result, Site, lock, same_type};
use crate::plan::Partitioned;
use crate::schedule::{Job, OutputLayout, PerPartition, StageOutput, StageSpec, Task};
use crate::store::{Anchor, Blocks, Bucket, RowWriter, Run, Shares, Window, Writer};

/// The size that a range should have, counting the key and offset that sorting adds to each row.
const RANGE_BYTES: u64 = 512 << 10;
const BYTES_TO_SORT_A_ROW: u64 = 32;

type Visit<'v> = &'v mut dyn FnMut(&[u8]) -> Result<()>;

/// Calls `visit` with each stretch of the rows of `buckets`, sorted by their keys, which are `K`s.
pub(crate) fn sort_buckets<K: Key + Ord>(task: &Task, buckets: &[Bucket<'_>], visit: Visit<'_>) -> Result<()> {
    let sort = if same_type::<K, String>() { read::buckets::<StringOrder> } else { read::buckets::<Natural<K>> };
    sort(task, buckets, visit)
}

/// One sort, before its input has been stored.
pub(crate) struct Sorter {
    sample: Arc<SortSample>,
    scatter: fn(&Job, Site, &SortSample, PerPartition<Blocks>, usize) -> Result<Sorted>,
}

impl Sorter {
    pub fn ascending<K: Key + Ord>() -> Self {
        if same_type::<K, String>() { Self::by::<StringOrder>() } else { Self::by::<Natural<K>>() }
    }

    pub fn descending<K: Key + Ord>() -> Self {
        if same_type::<K, String>() {
            Self::by::<Descending<StringOrder>>()
        } else {
            Self::by::<Descending<Natural<K>>>()
        }
    }

    fn by<O: Order>() -> Self {
        Self { sample: Arc::default(), scatter: scatter::<O> }
    }

    pub fn writer<K, V>(&self, task: &Task, partition: usize) -> SortWriter<K, V> {
        SortWriter {
            writer: RowWriter::new(&task.scratch, 1),
            sampler: SortSampler::new(self.sample.clone(), partition),
            rows: PhantomData,
        }
    }

    /// Runs the stage that scatters `input`, which the writers made, into ranges.
    pub fn finish(self, job: &Job, site: Site, input: PerPartition<Blocks>, partitions: usize) -> Result<Sorted> {
        (self.scatter)(job, site, &self.sample, input, partitions)
    }
}

/// Stores one task's rows, each after its key.
pub struct SortWriter<K, V> {
    writer: RowWriter,
    sampler: SortSampler,
    rows: PhantomData<fn(&K, &V)>,
}

impl<K: Key, V: Data> SortWriter<K, V> {
    /// `value` stands for a `V`.
    #[inline(always)]
    pub(crate) fn add(&mut self, key: &(impl Equivalent<K> + Serialize), value: &impl Serialize) -> Result<()> {
        self.writer.push_pair::<K, V>(0, (key, value), |key| self.sampler.offer(key))
    }

    pub(crate) fn finish(self, task: &Task) -> Result<Blocks> {
        self.writer.finish().inspect(|blocks| task.count_shuffled(blocks.bytes))
    }
}

/// Rows in key ranges, each of which is sorted when it is read.
pub(crate) struct Sorted {
    stored: StageOutput,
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
    fn outputs(&self) -> Vec<&StageOutput> {
        vec![&self.stored]
    }
}

fn scatter<O: Order>(
    job: &Job,
    site: Site,
    sample: &SortSample,
    input: PerPartition<Blocks>,
    partitions: usize,
) -> Result<Sorted> {
    let shares = job.shares();
    let size_of = |blocks: &Blocks| blocks.bytes + blocks.rows * BYTES_TO_SORT_A_ROW;
    let size: u64 = job.gather(input.iter().map(|blocks| blocks.as_ref().map(size_of)).collect())?.iter().sum();
    let wanted = job.once(|| Ok(size.div_ceil(RANGE_BYTES.min(shares.sort as u64 / 2)).min(most_ranges(shares))))?;
    sample.merge_with_other_processes(job)?;
    let (ranges, splitters) = Ranges::choose::<O>(sample, wanted as usize, partitions)?;
    let anchor = Anchor::new(Vec::new(), input.iter().flatten().filter_map(|blocks| blocks.anchor.clone()));

    // Unless a task may be retried, each run is freed once it is scattered, so the rows exist once.
    let may_retry = job.runtime.settings.retries > 0;
    let dealt = deal(job, input, size);
    let mut spec = StageSpec::new(site, dealt.len());
    (spec.steps, spec.inputs) = (vec!["split by key range".to_owned()], job.take_stages_since(job.mark() - 1));
    let routed = job.stage(spec, &|task, index| {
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

    let (written, counts): (PerPartition<_>, PerPartition<_>) = routed.into_iter().map(Option::unzip).unzip();
    let add = |sums: Vec<u64>, counts: Vec<u64>| sums.into_iter().zip(counts).map(|(sum, count)| sum + count).collect();
    let counts = job.gather(counts)?.into_iter().fold(vec![0; ranges.len()], add);
    let stored = StageOutput::new(job, written, OutputLayout::Shuffled { starts: ranges.starts.clone() })?;
    Ok(Sorted { stored, ranges, counts, read: read::partition::<O> })
}

/// With more, a spilled run would have too few rows of each range to be worth a read.
fn most_ranges(shares: &Shares) -> u64 {
    (shares.slab / 512).min(4 * shares.buckets) as u64
}

/// The runs for each task that scatters, in order. `size` is that of all rows.
fn deal(job: &Job, input: PerPartition<Blocks>, size: u64) -> Vec<Mutex<Vec<Option<Run>>>> {
    let runs_of = |blocks: Option<Blocks>| blocks.into_iter().flat_map(|blocks| blocks.runs).map(Some).collect();
    let tasks = job.shares().slots.min(size.div_ceil(RANGE_BYTES) as usize);
    job.deal(input.into_iter().map(runs_of).collect(), tasks).into_iter().map(Mutex::new).collect()
}
