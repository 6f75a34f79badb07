//! The boundary between stages.

use std::sync::{Arc, Mutex, OnceLock};

use super::{Layout, Plan};
use crate::Result;
use crate::schedule::Job;
use crate::store::lock;

type Build<'a, B> = Box<dyn Fn(&Job, &Layout) -> Result<B> + Send + Sync + 'a>;

/// Something that whole stages must compute before any partition after it can start, such as a
/// shuffle's blocks.
///
/// It is computed once and lives as long as its RDD. After that the barrier lets go of its inputs,
/// so a loop of many rounds holds only the last few.
pub(crate) struct Barrier<'a, B> {
    inputs: Mutex<Vec<Arc<Plan<'a>>>>,
    build: Mutex<Option<Build<'a, B>>>,
    built: OnceLock<B>,
}

impl<'a, B> Barrier<'a, B> {
    /// `build` runs after `inputs` are prepared, and gets the layout of the plan behind the barrier.
    pub fn new(inputs: Vec<Arc<Plan<'a>>>, build: impl Fn(&Job, &Layout) -> Result<B> + Send + Sync + 'a) -> Arc<Self> {
        Arc::new(Self { inputs: Mutex::new(inputs), build: Mutex::new(Some(Box::new(build))), built: OnceLock::new() })
    }

    pub fn get(&self) -> &B {
        self.built.get().expect("a plan is prepared before it is computed")
    }
}

/// A barrier as its plan sees it. The trait hides the lifetime, which keeps plans covariant.
pub(super) trait Gate: Send + Sync {
    /// Shows the inputs, of which there are none once the barrier is open.
    fn with_inputs(&self, visit: &mut dyn FnMut(&[Arc<Plan<'_>>]));

    fn open(&self, job: &Job, layout: &Layout) -> Result<()>;
}

impl<B: Send + Sync> Gate for Barrier<'_, B> {
    fn with_inputs(&self, visit: &mut dyn FnMut(&[Arc<Plan<'_>>])) {
        let inputs = lock(&self.inputs).clone();
        visit(&inputs);
    }

    fn open(&self, job: &Job, layout: &Layout) -> Result<()> {
        let mut pending = job.wait_for(&self.build)?;
        if let Some(build) = &*pending {
            let built = build(job, layout)?;
            self.built.get_or_init(|| built);
            *pending = None;
            lock(&self.inputs).clear();
        }
        Ok(())
    }
}
