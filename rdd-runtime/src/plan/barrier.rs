//! The boundary between stages.

use std::sync::{Arc, Mutex, OnceLock};

use super::{Layout, Plan};
use crate::Result;
use crate::cluster::Spread;
use crate::schedule::{Job, wait_for};
use crate::store::lock;

type Build<'a, B> = Box<dyn Fn(&Job, &Layout) -> Result<B> + Send + Sync + 'a>;

/// Something that whole stages must compute before any partition after it can start, such as a
/// shuffle's blocks.
///
/// It is computed once and lives as long as its RDD. After that the barrier lets go of its inputs,
/// so a loop of many rounds holds only the last few.
pub(crate) struct Barrier<'a, B> {
    purpose: Purpose,
    inputs: Mutex<Vec<Arc<Plan<'a>>>>,
    build: parking_lot::Mutex<Option<Build<'a, B>>>,
    /// With the stages that made it.
    built: OnceLock<(B, Vec<u64>)>,
    spreads: fn(&B) -> Vec<&Spread>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Shuffle,
    /// Rows are stored in the partitions that they have.
    Store,
    /// Every task after it may read all of it.
    Share,
}

/// What a barrier holds if each partition after it reads only its own part.
pub(crate) trait Partitioned {
    fn spreads(&self) -> Vec<&Spread>;
}

impl Partitioned for Spread {
    fn spreads(&self) -> Vec<&Spread> {
        vec![self]
    }
}

impl<P: Partitioned> Partitioned for Arc<P> {
    fn spreads(&self) -> Vec<&Spread> {
        P::spreads(self)
    }
}

impl<P: Partitioned> Partitioned for Vec<P> {
    fn spreads(&self) -> Vec<&Spread> {
        self.iter().flat_map(P::spreads).collect()
    }
}

impl<'a, B> Barrier<'a, B> {
    /// A barrier that every process has whole. `build` gets the layout of the plan behind it.
    pub fn shared(
        inputs: Vec<Arc<Plan<'a>>>,
        build: impl Fn(&Job, &Layout) -> Result<B> + Send + Sync + 'a,
    ) -> Arc<Self> {
        Self::new(Purpose::Share, inputs, Box::new(build), |_| Vec::new())
    }

    /// A barrier whose partitions go to the processes that read them.
    pub fn partitioned(
        purpose: Purpose,
        inputs: Vec<Arc<Plan<'a>>>,
        build: impl Fn(&Job, &Layout) -> Result<B> + Send + Sync + 'a,
    ) -> Arc<Self>
    where
        B: Partitioned,
    {
        Self::new(purpose, inputs, Box::new(build), B::spreads)
    }

    fn new(
        purpose: Purpose,
        inputs: Vec<Arc<Plan<'a>>>,
        build: Build<'a, B>,
        spreads: fn(&B) -> Vec<&Spread>,
    ) -> Arc<Self> {
        Arc::new(Self {
            purpose,
            inputs: Mutex::new(inputs),
            build: parking_lot::Mutex::new(Some(build)),
            built: OnceLock::new(),
            spreads,
        })
    }

    pub fn get(&self) -> &B {
        &self.built.get().expect("a plan is prepared before it is computed").0
    }
}

/// A barrier as its plan sees it. The trait hides the lifetime, which keeps plans covariant.
pub(super) trait Gate: Send + Sync {
    fn purpose(&self) -> Purpose;

    /// Shows the inputs, of which there are none once the barrier is open.
    fn with_inputs(&self, visit: &mut dyn FnMut(&[Arc<Plan<'_>>]));

    fn open(&self, job: &Job, layout: &Layout) -> Result<()>;

    /// The stages that have opened it, and what of theirs must be fetched.
    fn opened(&self) -> Option<(&[u64], Vec<&Spread>)>;
}

impl<B: Send + Sync> Gate for Barrier<'_, B> {
    fn purpose(&self) -> Purpose {
        self.purpose
    }

    fn with_inputs(&self, visit: &mut dyn FnMut(&[Arc<Plan<'_>>])) {
        let inputs = lock(&self.inputs).clone();
        visit(&inputs);
    }

    fn open(&self, job: &Job, layout: &Layout) -> Result<()> {
        let mut pending = wait_for(&self.build, &|| job.poll())?;
        if let Some(build) = &*pending {
            let mark = job.mark();
            let built = build(job, layout)?;
            job.agree()?;
            self.built.get_or_init(|| (built, job.take_stages_since(mark)));
            *pending = None;
            lock(&self.inputs).clear();
        }
        Ok(())
    }

    fn opened(&self) -> Option<(&[u64], Vec<&Spread>)> {
        self.built.get().map(|(built, stages)| (&stages[..], (self.spreads)(built)))
    }
}
