//! Lineage: how each RDD is made from others, apart from the types of their rows.
//!
//! A [`Plan`] streams from its parents inside one stage, or reads what a [`Barrier`] has stored.
//! Preparing a plan runs the stages behind its barriers, deepest first.

mod barrier;
mod cache;
mod checkpoint;
mod dependency;
mod explain;
mod layout;
mod reusable;
mod stage;
mod version;

use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use barrier::{AnyBarrier, Barrier, Partitioned, Purpose};
pub(crate) use cache::StorePartition;
pub(crate) use checkpoint::Checkpoint;
pub(crate) use dependency::Dependency;
pub use layout::Partitioning;
pub(crate) use layout::{Custom, Layout, Placement};
use reusable::Reusable;
pub(crate) use reusable::ShuffleOutput;
pub(crate) use stage::Computed;
use stage::Content;
use version::Version;
pub(crate) use version::{FilesVersion, Pin, Summary};

use crate::base::{Deep, Error, Result, Site, grow_stack};
use crate::cluster;
use crate::observe::{Ledger, PassedOver};
use crate::schedule::{Job, Runtime};

/// Each thread that helps with a chain of plain operators would have all of it on a stack of its own.
const DEEPEST_DIVISIBLE: usize = 256;

/// Gives a plan's layout from those of its inputs, or says which argument is bad.
type Rule<'a> = Box<dyn Fn(&[Layout]) -> Result<Layout> + Send + Sync + 'a>;

/// One node of the lineage. An `Rdd` is a plan, and a typed closure that computes a partition of it.
pub struct Plan<'a> {
    pub(crate) runtime: Arc<Runtime>,
    /// The operators: one, or all that share a fused loop.
    sites: Vec<Site>,
    name: Option<String>,
    /// Set for a source that reads only some of its files.
    passed_over: Option<Arc<PassedOver>>,
    /// The plans whose rows stream into this one, inside one stage.
    parents: Deep<Vec<Arc<Plan<'a>>>>,
    barrier: Deep<Option<Arc<dyn AnyBarrier + 'a>>>,
    dependency: Dependency,
    /// The partitioner of the shuffle by key behind the barrier, once the layout is known.
    shuffled_by: Arc<OnceLock<Placement>>,
    content: Option<Content<'a>>,
    pin: Deep<Option<Pin<'a>>>,
    /// Whether this plan or any that streams into it has a pin.
    has_pins: bool,
    /// The version of what the barrier has stored, if the job that opened it reusable a history.
    barrier_version: Mutex<Version>,
    /// What the closures of the RDD with this plan have counted.
    pub(crate) ledger: Arc<Ledger>,
    /// Whether several threads can each read a partition's source, and compute some of its rows. That needs a source
    /// which runs no closure, and after it only operators that treat each row by itself.
    pub(crate) is_divisible: bool,
    /// The length of the longest path to a source.
    depth: usize,
    /// The length of the longest path that stays in the stage.
    depth_in_stage: usize,
    rule: Rule<'a>,
    layout: OnceLock<Layout>,
    /// Set once the barriers below are open. A lineage that uses each RDD twice would otherwise take
    /// exponential time to prepare.
    prepared: AtomicBool,
    pub(crate) reusable: Arc<Reusable>,
}

impl<'a> Plan<'a> {
    /// A plan that streams from `parents`, or a source if there are none.
    pub(crate) fn new(
        runtime: &Arc<Runtime>,
        sites: &[Site],
        parents: &[&Arc<Self>],
        rule: impl Fn(&[Layout]) -> Result<Layout> + Send + Sync + 'a,
    ) -> Self {
        Self::boxed(runtime, sites, parents, Box::new(rule))
    }

    fn boxed(runtime: &Arc<Runtime>, sites: &[Site], parents: &[&Arc<Self>], rule: Rule<'a>) -> Self {
        Self {
            runtime: runtime.clone(),
            sites: sites.to_vec(),
            parents: Deep::new(parents.iter().copied().cloned().collect()),
            barrier: Deep::new(None),
            depth: parents.iter().map(|parent| parent.depth + 1).max().unwrap_or(0),
            depth_in_stage: parents.iter().map(|parent| parent.depth_in_stage + 1).max().unwrap_or(0),
            rule,
            layout: OnceLock::new(),
            prepared: AtomicBool::new(false),
            reusable: Arc::default(),
            name: None,
            passed_over: None,
            dependency: Dependency::OneToOne,
            shuffled_by: Arc::default(),
            content: None,
            pin: Deep::new(None),
            has_pins: parents.iter().any(|parent| parent.has_pins),
            barrier_version: Mutex::default(),
            ledger: Arc::default(),
            is_divisible: false,
        }
    }

    /// A plan that streams from this one alone.
    pub(crate) fn then(
        self: &Arc<Self>,
        sites: &[Site],
        rule: impl Fn(&Layout) -> Result<Layout> + Send + Sync + 'a,
    ) -> Self {
        Self::new(&self.runtime, sites, &[self], move |inputs| rule(&inputs[0]))
    }

    pub(crate) fn depending(self, dependency: Dependency) -> Self {
        Self { dependency, ..self }
    }

    pub(crate) fn divisible_if(self, is_divisible: bool) -> Self {
        Self { is_divisible: is_divisible && self.depth_in_stage <= DEEPEST_DIVISIBLE, ..self }
    }

    pub(crate) fn passing_over(self, passed_over: Arc<PassedOver>) -> Self {
        Self { passed_over: (!passed_over.reasons.is_empty()).then_some(passed_over), ..self }
    }

    pub(crate) fn shuffled_by(self, shuffled_by: Arc<OnceLock<Placement>>) -> Self {
        Self { shuffled_by, ..self }
    }

    /// Gives a source a `hash` of its rows, which is computed once, if at all. The processes of a cluster compare
    /// it, and say `differs` if it does.
    pub(crate) fn of_content(self, differs: &'static str, hash: impl Fn() -> Result<u64> + Send + Sync + 'a) -> Self {
        if !cluster::ENABLED {
            return self;
        }
        Self { content: Some(Content::new(Box::new(hash), differs)), ..self }
    }

    /// Has each action settle `pin` before it computes this plan.
    pub(crate) fn pinning(self, pin: Pin<'a>) -> Self {
        let reusable = if matches!(pin, Pin::Cache(_)) { Reusable::lasting() } else { self.reusable.clone() };
        Self { pin: Deep::new(Some(pin)), has_pins: true, reusable, ..self }
    }

    /// A plan with the rows of this one, under a name.
    pub(crate) fn named(self: &Arc<Self>, site: Site, name: String) -> Self {
        let plan = self.then(&[site], |parent| Ok(parent.clone())).divisible_if(self.is_divisible);
        Self { name: Some(name), reusable: self.reusable.clone(), ..plan }
    }

    /// Makes this plan read from `barrier`. The plan's rule gets the layouts of its parents, and then those of
    /// the barrier's inputs.
    pub(crate) fn reading_from<B: Send + Sync + 'a>(self, barrier: &Arc<Barrier<'a, B>>) -> Self {
        self.reading_from_any(barrier.clone())
    }

    pub(crate) fn reading_from_any(mut self, barrier: Arc<dyn AnyBarrier + 'a>) -> Self {
        barrier.with_inputs(&mut |inputs| {
            for input in inputs {
                self.depth = self.depth.max(input.depth + 1);
            }
        });
        if barrier.purpose() != Purpose::Share {
            self.reusable = Reusable::lasting();
        }
        Self { barrier: Deep::new(Some(barrier)), ..self }
    }

    /// The operator that makes this plan's rows.
    pub(crate) fn site(&self) -> Site {
        *self.sites.last().expect("a plan has an operator")
    }

    /// Checks the arguments of the whole lineage and that its input files exist, without running it.
    pub(crate) fn layout(&self) -> Result<&Layout> {
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let mut inputs = Ok(Vec::new());
        self.with_inputs(&mut |plans| inputs = plans.iter().map(|plan| self.layout_of(plan)).collect());
        // Another action may have got there first, and let go of the inputs.
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let layout = (self.rule)(&inputs?).map_err(|error| error.at(self.site()))?;
        Ok(self.layout.get_or_init(|| layout))
    }

    fn layout_of(&self, input: &Plan<'_>) -> Result<Layout> {
        if !Arc::ptr_eq(&input.runtime, &self.runtime) {
            return Err(Error::usage("its inputs belong to different contexts").at(self.site()));
        }
        grow_stack(|| input.layout().cloned())
    }

    /// Runs every stage that must end before this plan's partitions can be computed.
    pub(crate) fn prepare(&self, job: &Job) -> Result<&Layout> {
        let layout = self.layout()?;
        if self.prepared.load(Acquire) {
            return Ok(layout);
        }
        let mut inputs = Ok(());
        self.with_inputs(&mut |plans| {
            // A checkpoint may find its rows stored by an earlier run, so it prepares its input only if it must.
            if self.barrier.as_ref().is_some_and(|barrier| barrier.purpose() == Purpose::Store) {
                return;
            }
            // Deepest first, or the blocks of the shallow inputs would take up room while the deep one runs.
            plans.sort_by_key(|plan| std::cmp::Reverse(plan.depth));
            inputs = plans.iter().try_for_each(|plan| grow_stack(|| plan.prepare(job).map(drop)));
        });
        inputs?;
        if let Some(barrier) = &*self.barrier {
            self.note_barrier_version(job)?;
            barrier.open(job, layout).map_err(|error| error.at(self.site()))?;
        }
        self.prepared.store(true, Release);
        Ok(layout)
    }

    /// Shows the parents, and then the inputs of the barrier.
    fn with_inputs(&self, visit: &mut dyn FnMut(&mut [&Plan<'_>])) {
        let mut all = |stored: &[Arc<Plan<'_>>]| {
            let parents = self.parents.iter().map(|plan| &**plan);
            visit(&mut parents.chain(stored.iter().map(|plan| &**plan)).collect::<Vec<_>>());
        };
        match &*self.barrier {
            Some(barrier) => barrier.with_inputs(&mut all),
            None => all(&[]),
        }
    }
}
