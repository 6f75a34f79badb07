//! What all jobs of one context share: its threads, its memory and its place in a cluster.

use std::sync::Arc;

use super::team::Member;
use super::{Canceller, Job, Slots, WorkerPool};
use crate::base::settings::Settings;
use crate::base::{MAX_PARTITIONS, Result, Site};
use crate::observe::{Counters, Metrics, Observer, Reporting};
use crate::store::{Disk, Shares, Store};

pub(crate) struct Runtime {
    pub settings: Settings,
    /// The default number of partitions, which is the same on every process.
    pub partitions: usize,
    pub store: Arc<Store>,
    pub canceller: Canceller,
    pub observer: Observer,
    pub counters: Counters,
    pub(super) pool: Arc<WorkerPool>,
    pub(super) slots: Arc<Slots>,
    /// `None` for a process that runs alone.
    pub(super) member: Option<&'static Member>,
}

/// What all processes must agree on before they run a job together.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Terms {
    partitions: usize,
    /// A bucket must mean the same to its writer and its reader.
    buckets: usize,
    /// The leader writes a report, so every process must keep what goes in it.
    is_traced: bool,
}

impl Runtime {
    /// Joins the cluster that `settings` describe, if any.
    pub fn start(settings: Settings) -> Result<Arc<Self>> {
        let own = Terms {
            partitions: settings.partitions.unwrap_or(settings.threads),
            buckets: Shares::new(settings.memory, settings.threads).buckets,
            is_traced: settings.report.is_some(),
        };
        let Some(membership) = &settings.membership else { return Ok(Self::new(settings, own, None)) };

        // To talk to the others takes a job, and so a runtime, which serves for nothing else.
        let member = Some(Member::join(membership)?);
        let negotiator = Self::new(settings.clone(), Terms { is_traced: false, ..own }, member);
        let all = Job::run(&negotiator, Site::new("joining the cluster", "", 0), |job| {
            job.check_same(vec![settings.partitions.unwrap_or(0) as u64], |_| "its setting `partitions` is another")?;
            job.gather_from_each(own)
        })?;
        let all_threads: usize = all.iter().map(|terms| terms.partitions).sum();
        let agreed = Terms {
            partitions: settings.partitions.unwrap_or(all_threads.min(MAX_PARTITIONS)),
            buckets: all.iter().map(|terms| terms.buckets).fold(usize::MAX, usize::min),
            is_traced: all[0].is_traced,
        };
        Ok(Self::new(settings, agreed, member))
    }

    fn new(settings: Settings, terms: Terms, member: Option<&'static Member>) -> Arc<Self> {
        let shares = Shares { buckets: terms.buckets, ..Shares::new(settings.memory, settings.threads) };
        let disk = Disk::new(&settings.spill_dirs, shares.slots, settings.spill_limit, settings.spill_hook.clone());
        let store = Arc::new(Store::new(shares, disk));
        let reporting = terms.is_traced.then(|| Reporting {
            path: settings.report.clone(),
            process: member.map_or(0, |member| member.cluster.rank),
            threads: settings.threads,
            budget: settings.memory,
        });
        Arc::new(Self {
            partitions: terms.partitions,
            canceller: Canceller::new(),
            observer: Observer::new(&store, settings.progress_after, reporting),
            counters: Counters::default(),
            pool: Arc::new(WorkerPool::new(shares.slots)),
            slots: Arc::new(Slots::new(shares.slots)),
            store,
            settings,
            member,
        })
    }

    /// Whether this is the process of rank 0, as one that runs alone is.
    pub fn is_leader(&self) -> bool {
        self.member.is_none_or(|member| member.cluster.rank == 0)
    }

    pub fn metrics(&self) -> Metrics {
        self.observer.log.snapshot(&self.store, self.counters.totals())
    }
}
