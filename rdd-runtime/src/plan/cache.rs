//! The partitions of a `cache`, each of which is computed once, by whichever task first needs it.
//!
//! On a cluster, only a partition's owner computes it. Any other process that needs it gets a copy.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::Version;
use crate::base::{Result, Site, lock};
use crate::schedule::{ActionId, Job, PartitionsByRank, PerAction, StageSpec, Task, Team, wait_for};
use crate::store::{Anchor, Blocks, ParcelWriter, Window};

/// Computes and stores one partition.
pub(crate) type StorePartition<'s> = dyn Fn(&Task, usize) -> Result<Blocks> + Send + Sync + 's;

#[derive(Default)]
pub(crate) struct Cache {
    latest: Mutex<Option<Arc<Generation>>>,
    times_cleared: AtomicU64,
    /// An action keeps to one generation, even if another action or `unpersist` replaces it.
    pinned: PerAction<Arc<Generation>>,
}

/// The partitions that have been computed from one version of the input.
pub(crate) struct Generation {
    pub(super) input_version: Version,
    /// How many times the cache had been cleared before.
    pub(super) number: u64,
    partitions: Vec<Partition>,
    is_whole: AtomicBool,
}

#[derive(Default)]
struct Partition {
    blocks: OnceLock<Blocks>,
    computing: parking_lot::Mutex<()>,
}

impl Cache {
    pub fn clear(&self) {
        let mut latest = lock(&self.latest);
        *latest = None;
        self.times_cleared.fetch_add(1, Relaxed);
    }

    /// The generation that `job` uses. A whole one stays whatever becomes of the input. Part of one, as
    /// `take` leaves, is given up if the input has changed, since the rest would not fit it.
    pub(super) fn pin(
        &self,
        job: &Job,
        partitions: usize,
        input_version: &mut dyn FnMut() -> Result<Version>,
    ) -> Result<Arc<Generation>> {
        if let Some(generation) = self.pinned.get(job.id) {
            return Ok(generation);
        }
        let latest = lock(&self.latest).clone();
        let own = latest.as_ref().map(|latest| (latest.input_version, latest.has_all_of_this_process(job)));
        let all = job.gather_from_each(own)?;
        let is_everywhere = all.iter().all(|other| other.map(|other| other.0) == own.map(|own| own.0));

        let generation = match latest {
            Some(latest) if is_everywhere && all.iter().flatten().all(|(_, is_whole)| *is_whole) => {
                latest.is_whole.store(true, Relaxed);
                latest
            }
            _ => {
                let version = input_version()?;
                let mut latest = lock(&self.latest);
                latest.take_if(|latest| !is_everywhere || latest.input_version != version);
                let number = self.times_cleared.load(Relaxed);
                latest.get_or_insert_with(|| Arc::new(Generation::new(version, number, partitions))).clone()
            }
        };
        self.pinned.set(job, generation.clone());
        Ok(generation)
    }

    pub fn pinned(&self, action: ActionId) -> Arc<Generation> {
        self.pinned.get(action).expect("a stage pins its caches before it runs")
    }
}

impl Generation {
    fn new(input_version: Version, number: u64, partitions: usize) -> Self {
        let partitions = (0..partitions).map(|_| Partition::default()).collect();
        Self { input_version, number, partitions, is_whole: AtomicBool::new(false) }
    }

    /// Whether every partition had been computed when an action pinned this.
    pub(super) fn is_whole(&self) -> bool {
        self.is_whole.load(Relaxed)
    }

    fn has(&self, partition: usize) -> bool {
        self.partitions[partition].blocks.get().is_some()
    }

    fn has_all_of_this_process(&self, job: &Job) -> bool {
        (0..self.partitions.len()).filter(|&partition| job.owns(partition)).all(|partition| self.has(partition))
    }

    /// The rows of `partition`. If another task is computing them, this one waits.
    pub fn get(&self, task: &Task, partition: usize, store: &StorePartition<'_>) -> Result<&Blocks> {
        let Partition { blocks, computing } = &self.partitions[partition];
        let _computing = wait_for(computing, &|| task.poll_while_waiting())?;
        match blocks.get() {
            Some(blocks) => Ok(blocks),
            None => store(task, partition).map(|computed| blocks.get_or_init(|| computed)),
        }
    }

    /// Brings each process the partitions that it wants and does not own.
    pub(super) fn fetch(
        &self,
        job: &Job,
        team: &Team,
        site: Site,
        wants: &PartitionsByRank,
        store: &StorePartition<'_>,
    ) -> Result<()> {
        let is_own = |rank: usize, partitions: &BTreeSet<usize>| partitions.iter().all(|&p| team.owner(p) == rank);
        if wants.iter().enumerate().all(|(rank, partitions)| is_own(rank, partitions)) {
            return Ok(());
        }
        let lacking = wants[team.cluster.rank].iter().copied().filter(|&p| !team.owns(p) && !self.has(p));
        let lacking: PartitionsByRank = team.gather(lacking.collect())?;
        let asked_for: BTreeSet<usize> = lacking.iter().flatten().copied().collect();
        if asked_for.is_empty() {
            return Ok(());
        }
        let compute = |task: &Task, partition| self.get(task, partition, store).map(drop);
        job.settled_stage(&StageSpec::new(site, self.partitions.len()), asked_for, &compute, &|_, outcome| outcome)?;
        self.exchange(team, &lacking)
    }

    fn exchange(&self, team: &Team, lacking: &PartitionsByRank) -> Result<()> {
        let pack = |peer: usize, packer: &mut ParcelWriter<'_>| {
            for &partition in lacking[peer].iter().filter(|&&partition| team.owns(partition)) {
                let blocks = self.partitions[partition].blocks.get().expect("its task has run");
                let mut add = |rows: &[u8]| packer.add_rows([partition as u32, 0], rows, blocks.anchor.is_some());
                blocks.bucket(0).read(&mut Window::default(), &mut add)?;
            }
            Ok(())
        };
        let (mut arrived, anchors) = team.exchange_blocks(&pack, 1)?;
        let anchor = Anchor::new(Vec::new(), anchors);
        for partition in &lacking[team.cluster.rank] {
            let blocks = arrived.remove(partition).unwrap_or_default();
            _ = self.partitions[*partition].blocks.set(Blocks { anchor: anchor.clone(), ..blocks });
        }
        Ok(())
    }
}
