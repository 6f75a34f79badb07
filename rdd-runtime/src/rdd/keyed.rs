//! What all shuffles by key share: choosing the partitioner, and storing an input's pairs.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::Rdd;
use crate::base::{Data, Key, Result, Site};
use crate::codec::as_stored;
use crate::fusion::shape::{Compares, Own, Shape, Shaped};
use crate::fusion::{Loop, Push, Replay, Sink, Steps, push_each};
use crate::plan::{Barrier, Layout, Partitioned, Partitioning, Placement, Plan, Purpose, ShuffleOutput};
use crate::schedule::{Job, Task, Writing};
use crate::shuffle::{Filtering, KeyHashes, Partitioner, Routing, Scatter};

/// As in Spark, an input's partitioner is not reused if another input has this many times its partitions.
const MOST_NARROWING: usize = 10;
/// The size of the sample that `range_partitioner` takes its bounds from.
const KEYS_PER_BOUND: usize = 200;
const MOST_KEYS_FOR_BOUNDS: usize = 1 << 18;

/// No partitioner is named.
pub(super) const DEFAULT: Option<usize> = None;

/// How a shuffle places its rows.
#[derive(Clone)]
pub(super) enum Choice {
    Named(Placement),
    /// By Spark's rule, from all inputs.
    Default,
    /// By the same rule, from the first input alone.
    FirstInput,
}

impl Choice {
    pub fn of<K>(partitioner: Option<impl Into<Partitioner<K>>>) -> Self {
        partitioner.map_or(Self::Default, |partitioner| Self::Named(partitioner.into().placement))
    }

    pub fn or_first_input(self) -> Self {
        if matches!(self, Self::Default) { Self::FirstInput } else { self }
    }

    /// Reuses the widest partitioner among the inputs, unless one of them is ten times as wide.
    fn among(&self, inputs: &[Layout], fewest: usize) -> Placement {
        let inputs = match self {
            Self::Named(placement) => return placement.clone(),
            Self::Default => inputs,
            Self::FirstInput => &inputs[..1],
        };
        let widest = inputs.iter().map(|input| input.width).max().unwrap_or(1);
        let placements = inputs.iter().rev().filter_map(|input| input.placement.as_ref());
        let reused = placements.max_by_key(|placement| placement.partitions());
        let reused = reused.filter(|placement| widest < MOST_NARROWING * placement.partitions());
        reused.cloned().unwrap_or(Placement::Fast(widest.max(fewest)))
    }
}

/// The plan of a shuffle by key, and the barrier with what `store` makes of its inputs.
pub(super) fn plan_shuffle<'a, B: Partitioned + Send + Sync + 'a>(
    site: Site,
    inputs: Vec<Arc<Plan<'a>>>,
    choice: Choice,
    partitioning: Partitioning,
    store: impl Fn(&Job, &Placement) -> Result<B> + Send + Sync + 'a,
) -> (Plan<'a>, Arc<Barrier<'a, B>>) {
    let runtime = inputs[0].runtime.clone();
    let fewest = runtime.partitions;
    let chosen = Arc::new(OnceLock::new());
    let (placement, shown) = (chosen.clone(), chosen.clone());
    let barrier = Barrier::partitioned(Purpose::Shuffle, inputs, move |job, _| {
        store(job, placement.get().expect("the rule has run"))
    });
    let plan = Plan::new(&runtime, &[site], &[], move |inputs| {
        Ok(Layout::placed(chosen.get_or_init(|| choice.among(inputs, fewest)).clone())?.after(partitioning))
    });
    (plan.reading_from(&barrier).shuffled_by(shown), barrier)
}

impl<'a, K: Key, V: 'a> Rdd<'a, (K, V)> {
    /// The partitioner that has placed these pairs, if one is remembered.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.range(0..9).key_by(|n| n % 3);
    /// assert!(pairs.partitioner()?.is_none());
    /// assert!(pairs.partition_by(2).map_values(|n| n + 1).partitioner()?.is_some());
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn partitioner(&self) -> Result<Option<Partitioner<K>>> {
        Ok(self.plan.layout()?.placement.clone().map(Partitioner::new))
    }

    /// A [range partitioner](Partitioner::range) whose bounds cut these keys into about even parts.
    /// This runs a job, which samples the keys.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let pairs = cx.range(0..4).map(|n| (n, ()));
    /// let halves = pairs.partition_by(pairs.range_partitioner(2)?).keys().glom();
    /// assert_eq!(halves.map(|keys| keys.into_iter().sum::<u64>()).collect()?, [1, 5]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn range_partitioner(&self, partitions: usize) -> Result<Partitioner<K>>
    where
        K: Ord + Clone + Sync,
    {
        let site = Site::caller("range_partitioner");
        Layout::new(partitions).map_err(|error| error.at(site))?;
        let mut keys = self.keys().take_sample((KEYS_PER_BOUND * partitions).min(MOST_KEYS_FOR_BOUNDS), 0)?;
        keys.sort();
        let bound = |index: usize| keys.get((index * keys.len() / partitions).saturating_sub(1)).cloned();
        Ok(Partitioner::range((1..partitions).filter_map(bound)))
    }

    /// A loop that pushes the pairs, as they are, into the sink of `operator`.
    #[track_caller]
    pub(super) fn pairs_to<S: Push<(Own, Own), (K, V)> + 'a>(&self, operator: &'static str) -> Loop<'a, (K, V), S> {
        self.pairs_at(Site::caller(operator))
    }

    pub(super) fn pairs_at<S: Push<(Own, Own), (K, V)> + 'a>(&self, site: Site) -> Loop<'a, (K, V), S> {
        self.pipeline_source().fuse(Steps::of(&[], Partitioning::Kept), site, |(), rows, out| {
            rows.each(out, |row, out| out.push((Own, Own), row))
        })
    }
}

/// A loop whose pairs are stored as they are.
pub(super) type Scattered<'a, K, V> = Loop<'a, (K, V), Scatter<K, V>>;

impl<K: Key, V, S: Replay> Loop<'_, (K, V), S> {
    /// Runs the stage that shuffles these pairs. For each partition, `start` makes a sink of the task's
    /// [`Scatter`], and `end` gets that back.
    pub(super) fn shuffle<A: Data>(
        &self,
        job: &Job,
        placement: &Placement,
        filtering: Filtering,
        start: impl Fn(&Task, Scatter<K, A>) -> S + Sync,
        end: impl Fn(S) -> Result<Scatter<K, A>> + Sync,
    ) -> Result<ShuffleOutput> {
        let routing = Routing::new(job, self.plan.layout()?.placement.as_ref(), placement, filtering);
        let writing = Writing {
            buckets: routing.shared_buckets(),
            open: &|task| routing.scatter(task),
            add: &|task, partition, scatter| {
                self.run(task, partition, start(task, scatter), |sink, outcome| outcome.and_then(|()| end(sink)))
            },
            close: &|task, scatter| scatter.finish(task),
        };
        let written = self.plan.writing_stage(job, self.site, writing)?;
        routing.finish(job, written)
    }
}

impl<K, V> Sink for Scatter<K, V> {
    type Recording = Vec<(K, V)>;
}

impl<K: Key, V: Data> Replay for Scatter<K, V> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<(Own, Own), _>(self, rows)
    }
}

// The compiler reports the first bound that fails, and those of `Key` and `Data` say what to do.
impl<KS, KR, VS, VR, K, V> Push<(KS, VS), (KR, VR)> for Scatter<K, V>
where
    KS: Shape<KR, Owned = K>,
    VS: Shape<VR, Owned = V>,
    K: Key,
    V: Data,
    KS: Compares<KR>,
    KR: Hash + Serialize,
    VR: Serialize,
{
    #[inline(always)]
    fn push(&mut self, (key, value): (KR, VR)) -> Result<()> {
        self.add(&Shaped::<KS, KR>::new(key), &value)
    }

    fn record(rows: &mut Self::Recording, (key, value): (KR, VR)) -> Result<()> {
        rows.push((KS::own(key), as_stored(&value)?));
        Ok(())
    }
}

/// One input of a grouping or a join, apart from the type of its values.
pub(super) struct Input<'a> {
    plan: Arc<Plan<'a>>,
    write: Box<WriteShuffle<'a>>,
}

type WriteShuffle<'a> = dyn Fn(&Job, &Placement, Filtering) -> Result<ShuffleOutput> + Send + Sync + 'a;

impl<'a, K: Key, V: Data> From<Scattered<'a, K, V>> for Input<'a> {
    fn from(pairs: Scattered<'a, K, V>) -> Self {
        let plan = pairs.plan.clone();
        let write = move |job: &Job, placement: &Placement, filtering| {
            pairs.shuffle(job, placement, filtering, |_, scatter| scatter, Ok)
        };
        Self { plan, write: Box::new(write) }
    }
}

impl Input<'_> {
    /// All pairs by `placement`. The input keeps them, so it is written once for all who ask.
    fn whole(&self, job: &Job, placement: &Placement, filtering: Filtering) -> Result<Arc<ShuffleOutput>> {
        self.plan.reusable.find_or_shuffle(job, placement, &|| (self.write)(job, placement, filtering.clone()))
    }
}

/// Which rows of its first input a shuffle's reader needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    AllRows,
    /// Only those whose key the second input has.
    MatchedRows,
}

fn store_inputs(
    job: &Job,
    placement: &Placement,
    inputs: &[Input<'_>],
    needs: Needs,
) -> Result<Vec<Arc<ShuffleOutput>>> {
    let whole = |input: &Input<'_>| input.whole(job, placement, Filtering::None);
    let ([first, second], Needs::MatchedRows) = (inputs, needs) else { return inputs.iter().map(whole).collect() };
    let hashes = Arc::new(KeyHashes::new(job));
    let noting =
        if first.plan.reusable.is_single_use(job) { Filtering::Noting(hashes.clone()) } else { Filtering::None };
    let keys = second.whole(job, placement, noting)?;
    // In a join of an RDD with itself, the first input has just been shuffled too.
    let filter = if first.plan.reusable.is_single_use(job) { hashes.to_filter(job, keys.rows)? } else { None };
    let rows = match filter {
        // These rows are not all of the input's, so it must not keep them.
        Some(filter) => Arc::new((first.write)(job, placement, Filtering::Asking(Arc::new(filter)))?),
        None => whole(first)?,
    };
    Ok(vec![rows, keys])
}

/// The stored pairs of the inputs of a grouping or a join.
pub(super) struct Shuffled<'a, const N: usize>(Arc<Barrier<'a, Vec<Arc<ShuffleOutput>>>>);

impl<'a, const N: usize> Shuffled<'a, N> {
    /// Also returns the plan that reads them.
    pub fn new(
        site: Site,
        choice: Choice,
        inputs: [Input<'a>; N],
        needs: Needs,
        partitioning: Partitioning,
    ) -> (Plan<'a>, Self) {
        let plans = inputs.iter().map(|input| input.plan.clone()).collect();
        let (plan, stored) = plan_shuffle(site, plans, choice, partitioning, move |job, placement| {
            store_inputs(job, placement, &inputs, needs)
        });
        (plan, Self(stored))
    }

    pub fn get(&self) -> [&ShuffleOutput; N] {
        std::array::from_fn(|index| &*self.0.get()[index])
    }
}
