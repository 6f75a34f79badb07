//! The context: the settings, the threads and the memory that jobs share.

use std::fmt;
use std::sync::Arc;

use crate::base::settings::{Builder, Settings};
use crate::base::{Data, Result, Site};
use crate::observe::{Counter, Metrics};
use crate::schedule::{Canceller, Job, Runtime};

/// Where every job starts. It is cheap to clone, and actions may run on it from several threads at
/// once, inside one memory budget.
///
/// # Examples
/// ```
/// # use rdd_runtime::prelude::*;
/// let cx = RddContext::builder().threads(2).memory(64 << 20).build()?;
/// assert_eq!(cx.range(0..100).count()?, 100);
/// # Ok::<(), rdd_runtime::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "SparkContext")]
pub struct RddContext {
    pub(crate) runtime: Arc<Runtime>,
}

impl Builder {
    /// Makes the context.
    ///
    /// # Errors
    /// A setting has a bad value, which the error names, or the cluster cannot be joined.
    pub fn build(self) -> Result<RddContext> {
        Ok(RddContext { runtime: Runtime::start(self.into_settings()?)? })
    }
}

impl RddContext {
    /// A context with the settings in the environment. [`Builder`] lists them.
    ///
    /// With the feature `cluster`, this joins the cluster that the environment describes, if any.
    ///
    /// # Errors
    /// A setting has a bad value, or the cluster cannot be joined.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts a context whose settings win over the environment's.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The memory budget in bytes.
    pub fn memory(&self) -> usize {
        self.runtime.settings.memory
    }

    /// The number of partitions that a source has unless it names one.
    #[doc(alias = "defaultParallelism")]
    pub fn partitions(&self) -> usize {
        self.runtime.partitions
    }

    /// A handle that stops this context's running actions from any thread.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let canceller = cx.canceller();
    /// let outcome = cx.range(0..u64::MAX).for_each(|_| canceller.cancel());
    /// assert_eq!(outcome.unwrap_err().kind(), rdd_runtime::ErrorKind::Cancelled);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn canceller(&self) -> Canceller {
        self.runtime.canceller.clone()
    }

    /// What the stages so far have done on this process, and what the context holds now.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// cx.range(0..100).distinct().count()?;
    /// let metrics = cx.metrics();
    /// assert_eq!(metrics.stages[0].operator, "distinct");
    /// assert_eq!(metrics.stages[0].rows, 100);
    /// assert!(metrics.bytes_shuffled > 0);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn metrics(&self) -> Metrics {
        self.runtime.metrics()
    }

    /// The counter with this name, which starts at zero.
    ///
    /// What an operator adds for a partition counts once, even if a retry or a later action computes
    /// that partition again. On a cluster, each action ends with the sum over all processes.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let odd = cx.counter("odd");
    /// let numbers = cx.range(0..10).inspect(|n| odd.add(n % 2));
    /// numbers.count()?;
    /// numbers.sum()?;
    /// assert_eq!(odd.get(), 5);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[doc(alias = "longAccumulator", alias = "accumulator")]
    pub fn counter(&self, name: &str) -> Counter {
        self.runtime.counters.named(name)
    }

    /// Whether this is the first process of its cluster, or the only process. Every process runs
    /// `main`, so this is the one to print, or to write a file.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let total = cx.range(0..10).sum()?;
    /// if cx.is_leader() {
    ///     println!("{total}");
    /// }
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn is_leader(&self) -> bool {
        self.runtime.is_leader()
    }

    /// Calls `make` on the leader alone, and gives its value to every process.
    ///
    /// Use it for whatever could differ between processes and shapes the job: the time, a random
    /// seed, the order of a `HashMap`. It is an action, so `make` cannot run one.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let seed = cx.once(|| std::time::UNIX_EPOCH.elapsed().unwrap().as_secs())?;
    /// assert_eq!(cx.range(0..10).sample(1.0, seed).count()?, 10);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn once<T: Data>(&self, make: impl FnOnce() -> T) -> Result<T> {
        Job::run_here(&self.runtime, Site::caller("once"), |job| {
            let value = job.once(|| Ok(make()))?;
            job.record(&value).map(|()| value)
        })
    }
}

impl fmt::Debug for RddContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { threads, memory, .. } = &self.runtime.settings;
        let mut context = f.debug_struct("RddContext");
        context.field("threads", threads).field("memory", memory).field("partitions", &self.partitions());
        context.finish_non_exhaustive()
    }
}
