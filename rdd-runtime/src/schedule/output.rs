//! What a stage has stored, on whichever processes ran its tasks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Job, PerPartition, Team};
use crate::base::{Result, lock};
use crate::store::{Anchor, Blocks, Bucket, ParcelWriter, Window};

/// A set of partitions for each process, such as those that it is about to read.
pub(crate) type PartitionsByRank = Vec<BTreeSet<usize>>;

/// Which blocks make up a partition.
pub(crate) enum OutputLayout {
    /// Partition `i` is the buckets `starts[i]..starts[i + 1]` of every writer.
    Shuffled { starts: Vec<usize> },
    /// Partition `i` is all of these many buckets of writer `i`.
    InPlace { buckets: usize },
}

impl OutputLayout {
    pub fn evenly(partitions: usize, buckets_each: usize) -> Self {
        Self::Shuffled { starts: (0..=partitions).map(|partition| partition * buckets_each).collect() }
    }
}

/// The blocks that the tasks of one stage have written. They stay on the process that wrote them, until a
/// later stage [fetches](Self::fetch) the partitions that it reads.
pub(crate) struct StageOutput {
    /// The blocks of each task. For a task of another process, only the counts of rows and bytes are here.
    pub writers: Vec<Blocks>,
    layout: OutputLayout,
    anchor: Option<Arc<Anchor>>,
    /// For each partition that has been fetched, the blocks that came from other processes.
    fetched: Vec<OnceLock<Arc<Fetched>>>,
    /// The partitions that each process has fetched already.
    delivered: Mutex<PartitionsByRank>,
}

struct Fetched {
    writers: Vec<Blocks>,
    anchor: Option<Arc<Anchor>>,
}

impl StageOutput {
    pub fn new(job: &Job, parts: PerPartition<Blocks>, layout: OutputLayout) -> Result<Self> {
        let counts = job.gather(parts.iter().map(|blocks| blocks.as_ref().map(|b| (b.rows, b.bytes))).collect())?;
        let stand_in = |(rows, bytes)| Blocks { rows, bytes, ..Blocks::default() };
        let writers: Vec<Blocks> =
            parts.into_iter().zip(counts).map(|(own, counts)| own.unwrap_or(stand_in(counts))).collect();
        let partitions = if let OutputLayout::Shuffled { starts } = &layout { starts.len() - 1 } else { writers.len() };
        Ok(Self {
            anchor: Anchor::new(Vec::new(), writers.iter().filter_map(|blocks| blocks.anchor.clone())),
            fetched: (0..job.team().map_or(0, |_| partitions)).map(|_| OnceLock::new()).collect(),
            delivered: Mutex::new(vec![BTreeSet::new(); job.team().map_or(0, |team| team.cluster.size)]),
            writers,
            layout,
        })
    }

    /// The output of tasks that have each stored their own partition, in one bucket.
    pub fn of_partitions(job: &Job, parts: PerPartition<Blocks>) -> Result<Self> {
        Self::new(job, parts, OutputLayout::InPlace { buckets: 1 })
    }

    /// Brings every process the partitions that tasks have stored, each in this many buckets.
    pub fn everywhere(job: &Job, parts: PerPartition<Blocks>, buckets: usize) -> Result<Self> {
        let output = Self::new(job, parts, OutputLayout::InPlace { buckets })?;
        if let Some(team) = job.team() {
            output.fetch(team, &vec![(0..output.writers.len()).collect(); team.cluster.size])?;
        }
        Ok(output)
    }

    /// The buckets of `partition`, which must have been fetched.
    pub fn buckets(&self, partition: usize) -> impl Iterator<Item = Bucket<'_>> {
        let (writers, buckets) = self.blocks_of(partition);
        let fetched = self.fetched_with(partition).map_or(&[][..], |fetched| &fetched.writers[writers.clone()]);
        let writers = &self.writers[writers];
        buckets.map(move |index| Bucket { writers, fetched, index })
    }

    /// Calls `visit` with each stretch of the rows of `partition`.
    pub fn read(&self, partition: usize, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut window = Window::default();
        self.buckets(partition).try_for_each(|bucket| bucket.read(&mut window, visit))
    }

    /// Keeps alive the groups that the rows of `partition` refer to.
    pub fn anchor(&self, partition: usize) -> Option<&Arc<Anchor>> {
        self.fetched_with(partition).map_or(&self.anchor, |fetched| &fetched.anchor).as_ref()
    }

    /// Brings each process the partitions that it wants and does not have yet.
    pub fn fetch(&self, team: &Team, wants: &PartitionsByRank) -> Result<()> {
        let mut delivered = lock(&self.delivered);
        let lacking: PartitionsByRank =
            wants.iter().zip(&*delivered).map(|(wanted, delivered)| wanted - delivered).collect();
        if lacking.iter().all(BTreeSet::is_empty) {
            return Ok(());
        }
        let buckets = match &self.layout {
            OutputLayout::Shuffled { starts } => starts[starts.len() - 1],
            OutputLayout::InPlace { buckets } => *buckets,
        };
        let (mut arrived, anchors) =
            team.exchange_blocks(&|peer, packer| self.pack(&lacking[peer], packer), buckets)?;
        let writers = (0..self.writers.len()).map(|index| arrived.remove(&index).unwrap_or_default()).collect();
        team.agree()?;

        let fetched = Arc::new(Fetched {
            writers,
            anchor: Anchor::new(Vec::new(), anchors.into_iter().chain(self.anchor.clone())),
        });
        lacking[team.cluster.rank].iter().for_each(|&partition| _ = self.fetched[partition].set(fetched.clone()));
        delivered.iter_mut().zip(lacking).for_each(|(delivered, lacking)| delivered.extend(lacking));
        Ok(())
    }

    fn pack(&self, partitions: &BTreeSet<usize>, packer: &mut ParcelWriter<'_>) -> Result<()> {
        let mut window = Window::default();
        for (index, blocks) in self.writers.iter().enumerate().filter(|(_, blocks)| !blocks.runs.is_empty()) {
            let wanted = partitions.iter().map(|&partition| self.blocks_of(partition));
            let buckets: Vec<usize> =
                wanted.filter(|(writers, _)| writers.contains(&index)).flat_map(|of| of.1).collect();
            for (run, &bucket) in blocks.runs.iter().flat_map(|run| buckets.iter().map(move |bucket| (run, bucket))) {
                packer.add_rows(
                    [index as u32, bucket as u32],
                    run.read(bucket, &mut window)?,
                    blocks.anchor.is_some(),
                )?;
            }
        }
        Ok(())
    }

    /// The writers and the buckets of `partition`.
    fn blocks_of(&self, partition: usize) -> (Range<usize>, Range<usize>) {
        match &self.layout {
            OutputLayout::Shuffled { starts } => (0..self.writers.len(), starts[partition]..starts[partition + 1]),
            OutputLayout::InPlace { buckets } => (partition..partition + 1, 0..*buckets),
        }
    }

    /// `None` unless this is a cluster.
    fn fetched_with(&self, partition: usize) -> Option<&Fetched> {
        Some(self.fetched.get(partition)?.get().expect("a partition is fetched before it is read"))
    }
}
