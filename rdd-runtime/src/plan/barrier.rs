//! The boundary between stages.

use std::sync::{Arc, Mutex, OnceLock};

use super::{Layout, Plan};
use crate::base::{Result, lock};
use crate::schedule::{Job, StageOutput, wait_for};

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
    /// What `build` has returned, and the ids of the stages that it ran.
    built: OnceLock<(B, Vec<u64>)>,
    outputs: fn(&B) -> Vec<&StageOutput>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Shuffle,
    /// Rows are stored in the partitions that they have.
    Store,
    /// Every task after it may read all of it.
    Share,
}

/// Stored rows of which each later partition reads only its own part, so that only this part need be fetched.
pub(crate) trait Partitioned {
    fn outputs(&self) -> Vec<&StageOutput>;
}

impl Partitioned for StageOutput {
    fn outputs(&self) -> Vec<&StageOutput> {
        vec![self]
    }
}

impl<P: Partitioned> Partitioned for Arc<P> {
    fn outputs(&self) -> Vec<&StageOutput> {
        P::outputs(self)
    }
}

impl<P: Partitioned> Partitioned for Vec<P> {
    fn outputs(&self) -> Vec<&StageOutput> {
        self.iter().flat_map(P::outputs).collect()
    }
}

impl<'a, B> Barrier<'a, B> {
    /// A barrier that every process has whole. `build` gets the layout of the plan that reads it.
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
        Self::new(purpose, inputs, Box::new(build), B::outputs)
    }

    fn new(
        purpose: Purpose,
        inputs: Vec<Arc<Plan<'a>>>,
        build: Build<'a, B>,
        outputs: fn(&B) -> Vec<&StageOutput>,
    ) -> Arc<Self> {
        Arc::new(Self {
            purpose,
            inputs: Mutex::new(inputs),
            build: parking_lot::Mutex::new(Some(build)),
            built: OnceLock::new(),
            outputs,
        })
    }

    pub fn get(&self) -> &B {
        &self.built.get().expect("a plan is prepared before it is computed").0
    }
}

/// A barrier as its plan sees it. The trait hides the lifetime, which keeps plans covariant.
pub(crate) trait AnyBarrier: Send + Sync {
    fn purpose(&self) -> Purpose;

    /// Shows the inputs, of which there are none once the barrier is open.
    fn with_inputs(&self, visit: &mut dyn FnMut(&[Arc<Plan<'_>>]));

    /// Builds what the barrier holds, unless an earlier action has.
    fn open(&self, job: &Job, layout: &Layout) -> Result<()>;

    /// Returns `None` until the barrier has been opened.
    fn opened(&self) -> Option<Opened<'_>>;
}

/// What is known of a barrier that has been opened.
pub(crate) struct Opened<'b> {
    /// The ids of the stages that built it.
    pub stages: &'b [u64],
    /// What a process must fetch before it reads a partition.
    pub outputs: Vec<&'b StageOutput>,
}

impl<B: Send + Sync> AnyBarrier for Barrier<'_, B> {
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

    fn opened(&self) -> Option<Opened<'_>> {
        let (built, stages) = self.built.get()?;
        Some(Opened { stages, outputs: (self.outputs)(built) })
    }
}
