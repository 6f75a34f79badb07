//! The public operators, a file per family.
//!
//! A shuffle or action that can end a fused loop appears twice in its file: as the documented method
//! on [`Rdd`], which only makes a [`Loop`](crate::fusion::Loop), and as the method on `Loop` that does the work.

mod actions;
mod aggregate;
mod borrowed;
mod broadcast;
mod cache;
mod checkpoint;
mod combine;
mod csv_options;
mod encoded;
mod files;
mod from_iter;
mod fused;
mod group;
mod grouped;
mod join;
mod joined;
mod keyed;
mod merged;
mod partitionwise;
mod pipe;
mod repartition;
mod rowwise;
mod sampling;
mod sets;
mod sort;
mod sources;
mod stored;
mod two_inputs;
mod union;
mod windows;

use std::fmt;
use std::sync::Arc;

pub use actions::{Number, Stats};
pub use broadcast::Broadcast;
pub use files::{Csv, CsvFile, FileSource, Json, JsonFile, JsonLines, JsonLinesFile, TextFile};
#[cfg(feature = "parquet")]
pub use files::{Parquet, ParquetFile};

use crate::base::{Deep, ErrorKind, Result, Site};
use crate::context::RddContext;
use crate::fusion::Batcher;
use crate::observe::Ledger;
use crate::plan::Plan;
use crate::schedule::{Downstream, Runtime, Scope, Task};

/// A lazy collection of `T`s in partitions. `'a` is how long its closures may borrow.
///
/// Operators return a new RDD and run nothing, so a bad argument is the error of the action. An
/// action computes the rows afresh, apart from what a shuffle or [`cache`](Self::cache) has stored.
/// A clone is a second handle on the same rows.
///
/// Operators that shuffle have a `_with` twin, whose first argument is a number of partitions or a
/// [`Partitioner`](crate::Partitioner).
#[must_use = "an RDD is lazy: nothing runs until an action such as `collect`, `count` or `for_each`"]
#[doc(alias = "RDD")]
pub struct Rdd<'a, T> {
    plan: Arc<Plan<'a>>,
    node: Arc<Node<'a, T>>,
    /// The number of rows in a partition, if that is known once the plan is prepared.
    counts: Option<Counts<'a>>,
    /// Set if the rows are stored, and can be read without being decoded.
    encoded: Option<encoded::Encoded<'a>>,
    /// Set if this is a union.
    union: Option<Arc<union::Union<'a, T>>>,
}

type Counts<'a> = Arc<dyn Fn(usize) -> u64 + Send + Sync + 'a>;

type Compute<'a, T> = dyn Fn(&Task, usize, &mut Batcher<'_, T>) -> Result<()> + Send + Sync + 'a;

struct Node<'a, T> {
    cx: RddContext,
    compute: Deep<Box<Compute<'a, T>>>,
    ledger: Arc<Ledger>,
}

impl<'a, T: 'a> Rdd<'a, T> {
    /// The context that this RDD belongs to.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let numbers = cx.range(0..3);
    /// assert_eq!(numbers.context().memory(), cx.memory());
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn context(&self) -> &RddContext {
        &self.node.cx
    }

    /// The number of partitions. This checks arguments and that input files exist, but runs nothing.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.range_with(3, 0..10).num_partitions()?, 3);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[doc(alias = "getNumPartitions")]
    pub fn num_partitions(&self) -> Result<usize> {
        Ok(self.plan.layout()?.partitions)
    }

    /// Describes how the rows will be computed, without running anything: the stages, the operators
    /// that share a loop, and each shuffle that is needed or avoided.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let plan = pipeline!(cx.range(0..10).map(|n| n / 2).filter(|n| *n > 0).distinct()).explain()?;
    /// assert!(plan.contains("map + filter"));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[doc(alias = "toDebugString")]
    pub fn explain(&self) -> Result<String> {
        Ok(self.plan.explain()?.text())
    }

    /// [`explain`](Self::explain) as a Mermaid flowchart, which GitHub and many editors draw.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert!(cx.range(0..10).distinct().explain_mermaid()?.starts_with("flowchart"));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn explain_mermaid(&self) -> Result<String> {
        Ok(self.plan.explain()?.mermaid())
    }

    /// The same rows, under a name that plans and reports show.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert!(cx.range(0..10).name("digits").explain()?.contains("digits"));
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "setName")]
    pub fn name(&self, name: impl Into<String>) -> Self {
        Self { plan: self.plan.named(Site::caller("name"), name.into()).into(), ..self.clone() }
    }

    fn runtime(&self) -> &Arc<Runtime> {
        &self.plan.runtime
    }

    pub(crate) fn new(
        plan: impl Into<Arc<Plan<'a>>>,
        compute: impl Fn(&Task, usize, &mut Batcher<'_, T>) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        Self::boxed(plan.into(), Box::new(compute))
    }

    fn boxed(plan: Arc<Plan<'a>>, compute: Box<Compute<'a, T>>) -> Self {
        let cx = RddContext { runtime: plan.runtime.clone() };
        let node = Arc::new(Node { cx, compute: Deep::new(compute), ledger: plan.ledger.clone() });
        Self { plan, node, counts: None, encoded: None, union: None }
    }

    pub(crate) fn with_counts(self, counts: impl Fn(usize) -> u64 + Send + Sync + 'a) -> Self {
        Self { counts: Some(Arc::new(counts)), ..self }
    }

    /// Pushes the rows of `partition` downstream. The plan must be prepared.
    fn compute(&self, task: &Task, partition: usize, downstream: Downstream<'_, T>) -> Result<()> {
        let scope = Scope::enter(task, self.plan.site());
        let mut out = Batcher::new(downstream, &scope);
        // Rows from before a failure go on, as in a fused loop: they may be all that `take` wants.
        let outcome = match (scope.run(&mut || (self.node.compute)(task, partition, &mut out)), out.flush()) {
            (Err(_), Err(flushed)) if flushed.kind() == ErrorKind::Enough => Err(flushed),
            (computed, flushed) => computed.and(flushed),
        };
        scope.settle(&self.node.ledger, partition, outcome.as_ref().err());
        outcome
    }

    /// Calls `visit` with each row of `partition`.
    fn each_row(&self, task: &Task, partition: usize, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        self.compute(task, partition, &mut |batch| {
            task.poll()?;
            batch.drain(..).try_for_each(&mut visit)
        })
    }

    /// Like [`each_row`](Self::each_row), for a `visit` that adds to `out`, whose rows then never wait
    /// for more input.
    fn each_row_into<U>(
        &self,
        task: &Task,
        partition: usize,
        out: &mut Batcher<'_, U>,
        mut visit: impl FnMut(T, &mut Batcher<'_, U>) -> Result<()>,
    ) -> Result<()> {
        self.compute(task, partition, &mut |batch| {
            task.poll()?;
            batch.drain(..).try_for_each(|row| visit(row, out))?;
            out.flush()
        })
    }
}

impl<T> Clone for Rdd<'_, T> {
    fn clone(&self) -> Self {
        Self {
            plan: self.plan.clone(),
            node: self.node.clone(),
            counts: self.counts.clone(),
            encoded: self.encoded.clone(),
            union: self.union.clone(),
        }
    }
}

impl<T> fmt::Debug for Rdd<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rdd({})", self.plan.site())
    }
}
