//! Lineage: how each RDD is made from others, apart from the types of their rows.
//!
//! A [`Plan`] streams from its parents inside one stage, or reads what a [`Barrier`] has stored.
//! Preparing a plan runs the stages behind its barriers, deepest first.

mod barrier;
mod cache;
mod deep;
mod explain;
mod stage;
mod version;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, Mutex, OnceLock};

use barrier::Gate;
pub(crate) use barrier::{Barrier, Partitioned, Purpose};
use cache::Cache;
pub(crate) use cache::StorePartition;
pub(crate) use deep::{Deep, grow_stack};
use stage::Content;
pub(crate) use stage::{Computed, Reads};
pub(crate) use version::{Pin, Summary};

use crate::error::Site;
use crate::observe::Ledger;
use crate::schedule::{Job, PerAction, wait_for};
use crate::shuffle::{Exchange, Placement};
use crate::{Error, RddContext, Result};

pub(crate) const MAX_PARTITIONS: usize = 1 << 16;

/// Slice `index` of `len` items that are cut into `parts` even ones.
pub(crate) fn slice(len: u64, index: usize, parts: usize) -> Range<u64> {
    let bound = |index: usize| (u128::from(len) * index as u128 / parts as u128) as u64;
    bound(index)..bound(index + 1)
}

/// How an RDD's rows are divided.
#[derive(Clone)]
pub(crate) struct Layout {
    pub partitions: usize,
    /// Set if the rows are pairs, and each is in the partition where this places its key.
    pub placement: Option<Placement>,
}

/// Whether an operator leaves each row's key, and so its place, as it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partitioning {
    /// The partitioner is remembered.
    Kept,
    /// It is forgotten.
    Lost,
}

impl Layout {
    pub fn new(partitions: usize) -> Result<Self> {
        if partitions == 0 || partitions > MAX_PARTITIONS {
            let message = format!("the number of partitions must be from 1 to {MAX_PARTITIONS}, but is {partitions}");
            return Err(Error::usage(message));
        }
        Ok(Self { partitions, placement: None })
    }

    pub fn placed(placement: Placement) -> Result<Self> {
        Ok(Self { partitions: Self::new(placement.partitions())?.partitions, placement: Some(placement) })
    }

    pub fn after(&self, partitioning: Partitioning) -> Self {
        let placement = self.placement.clone().filter(|_| partitioning == Partitioning::Kept);
        Self { partitions: self.partitions, placement }
    }
}

/// Gives a plan's layout from those of its inputs, or says which argument is bad.
type Rule<'a> = Box<dyn Fn(&[Layout]) -> Result<Layout> + Send + Sync + 'a>;

pub struct Plan<'a> {
    pub(crate) cx: RddContext,
    /// The operators: one, or all that share a fused loop.
    sites: Vec<Site>,
    name: Option<String>,
    parents: Deep<Vec<Arc<Plan<'a>>>>,
    barrier: Deep<Option<Arc<dyn Gate + 'a>>>,
    reads: Reads,
    /// The partitioner of the shuffle by key behind the barrier, once the layout is known.
    shuffled_by: Arc<OnceLock<Placement>>,
    content: Option<Content<'a>>,
    pin: Deep<Option<Pin<'a>>>,
    /// Whether this plan or any that streams into it has a pin.
    has_pins: bool,
    /// The version of what the barrier has stored, if the job that opened it kept a history.
    barrier_version: Mutex<u64>,
    /// What the closures of the RDD with this plan have counted.
    pub(crate) ledger: Arc<Ledger>,
    /// The length of the longest path to a source.
    depth: usize,
    rule: Rule<'a>,
    layout: OnceLock<Layout>,
    /// Without this, a lineage that uses each RDD twice would take exponential time to prepare.
    prepared: AtomicBool,
    pub(crate) kept: Arc<Kept>,
}

/// What is stored of a plan's rows for their next reader.
#[derive(Default)]
pub(crate) struct Kept {
    /// Whether the rows are cached or a shuffle's output. Any others may differ in the next action.
    is_lasting: bool,
    pub cache: Cache,
    /// Uncombined blocks, for joins and groupings to reuse.
    lasting_exchanges: parking_lot::Mutex<Vec<Arc<Exchange>>>,
    passing_exchanges: PerAction<Vec<Arc<Exchange>>>,
}

impl Kept {
    fn lasting() -> Arc<Self> {
        Arc::new(Self { is_lasting: true, ..Self::default() })
    }

    /// The rows by `placement`, which `write` stores unless they are kept already.
    pub fn exchange(
        &self,
        job: &Job,
        placement: &Placement,
        write: &dyn Fn() -> Result<Exchange>,
    ) -> Result<Arc<Exchange>> {
        let find_or_write = |kept: &mut Vec<Arc<Exchange>>| {
            if let Some(exchange) = kept.iter().find(|exchange| exchange.placement == *placement) {
                return Ok(exchange.clone());
            }
            let exchange = Arc::new(write()?);
            job.agree()?;
            Ok(kept.push_mut(exchange).clone())
        };
        if self.is_lasting {
            return find_or_write(&mut *wait_for(&self.lasting_exchanges, &|| job.poll())?);
        }
        let mut kept = self.passing_exchanges.get(job.id).unwrap_or_default();
        let exchange = find_or_write(&mut kept)?;
        self.passing_exchanges.set(job, kept);
        Ok(exchange)
    }

    pub fn clear(&self) {
        self.cache.clear();
        self.lasting_exchanges.lock().clear();
    }
}

impl<'a> Plan<'a> {
    /// A plan that streams from `parents`, or a source if there are none.
    pub(crate) fn new(
        cx: &RddContext,
        sites: &[Site],
        parents: &[&Arc<Self>],
        rule: impl Fn(&[Layout]) -> Result<Layout> + Send + Sync + 'a,
    ) -> Self {
        Self::boxed(cx, sites, parents, Box::new(rule))
    }

    fn boxed(cx: &RddContext, sites: &[Site], parents: &[&Arc<Self>], rule: Rule<'a>) -> Self {
        Self {
            cx: cx.clone(),
            sites: sites.to_vec(),
            parents: Deep::new(parents.iter().copied().cloned().collect()),
            barrier: Deep::new(None),
            depth: parents.iter().map(|parent| parent.depth + 1).max().unwrap_or(0),
            rule,
            layout: OnceLock::new(),
            prepared: AtomicBool::new(false),
            kept: Arc::default(),
            name: None,
            reads: Reads::Same,
            shuffled_by: Arc::default(),
            content: None,
            pin: Deep::new(None),
            has_pins: parents.iter().any(|parent| parent.has_pins),
            barrier_version: Mutex::default(),
            ledger: Arc::default(),
        }
    }

    /// A plan that streams from this one alone.
    pub(crate) fn then(
        self: &Arc<Self>,
        sites: &[Site],
        rule: impl Fn(&Layout) -> Result<Layout> + Send + Sync + 'a,
    ) -> Self {
        Self::new(&self.cx, sites, &[self], move |inputs| rule(&inputs[0]))
    }

    pub(crate) fn reading(self, reads: Reads) -> Self {
        Self { reads, ..self }
    }

    pub(crate) fn shuffled_by(self, shuffled_by: Arc<OnceLock<Placement>>) -> Self {
        Self { shuffled_by, ..self }
    }

    /// Has the processes of a cluster compare `hash`, once, and say `differs` if it does.
    pub(crate) fn of_content(self, differs: &'static str, hash: impl Fn() -> Result<u64> + Send + Sync + 'a) -> Self {
        let known = OnceLock::new();
        let hash = move || known.get().map_or_else(|| hash().map(|hash| *known.get_or_init(|| hash)), |hash| Ok(*hash));
        Self { content: Some(Content { hash: Box::new(hash), differs }), ..self }
    }

    /// Has each action settle `pin` before it computes this plan.
    pub(crate) fn pinning(self, pin: Pin<'a>) -> Self {
        let kept = if matches!(pin, Pin::Cache(_)) { Kept::lasting() } else { self.kept.clone() };
        Self { pin: Deep::new(Some(pin)), has_pins: true, kept, ..self }
    }

    /// The same rows under a name.
    pub(crate) fn named(self: &Arc<Self>, site: Site, name: String) -> Self {
        Self { name: Some(name), kept: self.kept.clone(), ..self.then(&[site], |parent| Ok(parent.clone())) }
    }

    /// Makes this plan wait for `barrier`, whose inputs its rule then gets after the parents.
    pub(crate) fn behind<B: Send + Sync + 'a>(self, barrier: &Arc<Barrier<'a, B>>) -> Self {
        self.behind_gate(barrier.clone())
    }

    fn behind_gate(mut self, barrier: Arc<dyn Gate + 'a>) -> Self {
        barrier.with_inputs(&mut |inputs| self.depth = inputs.iter().map(|i| i.depth + 1).fold(self.depth, usize::max));
        if barrier.purpose() != Purpose::Share {
            self.kept = Kept::lasting();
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
        if !input.cx.is(&self.cx) {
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
            // What stores rows may find them stored by an earlier run, so it prepares its own input.
            if self.barrier.as_ref().is_some_and(|barrier| barrier.purpose() == Purpose::Store) {
                return;
            }
            // Deepest first: what the other inputs store would lie around while that one runs.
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
