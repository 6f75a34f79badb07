//! The context: the settings, the threads' slots and the memory that jobs share.

use std::fmt;
use std::sync::Arc;

use crate::observe::{Counters, History};
use crate::schedule::Slots;
use crate::settings::Settings;
use crate::store::{Shares, Store};
use crate::{Builder, Canceller, Counter, Metrics, Result};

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
pub struct RddContext(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub store: Arc<Store>,
    pub slots: Slots,
    pub canceller: Canceller,
    pub history: History,
    pub counters: Counters,
}

impl RddContext {
    /// A context with the settings in the environment. [`Builder`] lists them.
    ///
    /// # Errors
    /// A setting has a bad value.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts a context whose settings win over the environment's.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn with(settings: Settings) -> Self {
        let shares = Shares::new(settings.memory, settings.threads);
        Self(Arc::new(Shared {
            store: Arc::new(Store::new(shares, settings.disk())),
            slots: Slots::new(shares.slots),
            canceller: Canceller::new(),
            history: History::default(),
            counters: Counters::default(),
            settings,
        }))
    }

    /// The memory budget in bytes.
    pub fn memory(&self) -> usize {
        self.0.settings.memory
    }

    /// The number of partitions that a source has unless it names one.
    #[doc(alias = "defaultParallelism")]
    pub fn partitions(&self) -> usize {
        self.0.settings.partitions
    }

    /// A handle that stops this context's running actions from any thread.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::{ErrorKind, prelude::*};
    /// # let cx = RddContext::new()?;
    /// let canceller = cx.canceller();
    /// let outcome = cx.range(0..u64::MAX).for_each(|_| canceller.cancel());
    /// assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn canceller(&self) -> Canceller {
        self.0.canceller.clone()
    }

    /// What the stages so far have done, and what the context holds now.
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
        self.0.history.snapshot(&self.0.store, self.0.counters.totals())
    }

    /// The counter with this name, which starts at zero.
    ///
    /// What an operator adds for a partition counts once, even if a retry or a later action computes
    /// that partition again.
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
        self.0.counters.named(name)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for RddContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { threads, memory, partitions, .. } = &self.0.settings;
        let mut context = f.debug_struct("RddContext");
        context.field("threads", threads).field("memory", memory).field("partitions", partitions);
        context.finish_non_exhaustive()
    }
}
