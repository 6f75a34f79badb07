//! Joins with a side that is small enough for every task to look rows up in.

use std::hash::Hash;
use std::sync::Arc;

use super::Rdd;
use super::rowwise::push_all;
use crate::base::{Data, IntoKey, Key, Owned, Site};
use crate::fusion::shape::{Compares, Own, Owns, Shaped};
use crate::fusion::{Broadcasted, RowOrder, Steps};
use crate::plan::{Barrier, Partitioning};
use crate::schedule::{Job, StageOutput};
use crate::shuffle::{BroadcastTable, SHARDS, shard_of};
use crate::store::RowWriter;

impl<'a, K: Key + Clone + Sync, V: Clone + 'a> Rdd<'a, (K, V)> {
    /// [`join`](Self::join) without a shuffle: these rows keep their order and their partitioner.
    ///
    /// `small` is loaded into a hash table, which lives as long as the returned RDD. If all such tables
    /// would take over a quarter of the memory budget and over 8 MiB, the action fails, and `join` is
    /// the one to use.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (sales, names) = (cx.parallelize([(2, 9.5), (3, 1.0)]), cx.parallelize([(2, 'b')]));
    /// assert_eq!(sales.broadcast_join(&names).collect()?, [(2, (9.5, 'b'))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast_join<W: Data + Clone + Sync>(&self, small: &Rdd<'a, (K, W)>) -> Rdd<'a, (K, (V, W))> {
        self.looked_up("broadcast_join", small, false, |key, value, other| Some((key, (value, other?))))
    }

    /// [`broadcast_join`](Self::broadcast_join) that also keeps the rows whose key `small` lacks.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (sales, names) = (cx.parallelize([(2, 9), (3, 1)]), cx.parallelize([(2, 'b')]));
    /// assert_eq!(sales.broadcast_left_outer_join(&names).collect()?, [(2, (9, Some('b'))), (3, (1, None))]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast_left_outer_join<W: Data + Clone + Sync>(
        &self,
        small: &Rdd<'a, (K, W)>,
    ) -> Rdd<'a, (K, (V, Option<W>))> {
        self.looked_up("broadcast_left_outer_join", small, true, |key, value, other| Some((key, (value, other))))
    }

    #[track_caller]
    fn looked_up<W: Data + Clone + Sync, U: 'a>(
        &self,
        operator: &'static str,
        small: &Rdd<'a, (K, W)>,
        is_outer: bool,
        row: impl Fn(K, V, Option<W>) -> Option<U> + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        let site = Site::caller(operator);
        let steps = Steps {
            sites: &[site],
            partitioning: Partitioning::Kept,
            order: RowOrder::Free,
            args: Broadcast::new(small, site),
            check: |_| Ok(()),
            tables: |small| vec![(0, small.broadcasted())],
        };
        self.pipeline_source().rows(steps, move |small, rows, out| {
            let table = small.table();
            rows.each(out, |(key, value), out| {
                let matches = table.matches((Own, key), (Own, value), is_outer);
                rows.task.guard(&site).over(|| push_all(matches.filter_map(|(k, v, w)| row(k, v, w)), out))
            })
        })
    }
}

/// The small side of a broadcast join, as an argument of a loop.
pub struct Broadcast<'a, K, W>(Arc<Barrier<'a, BroadcastTable<K, W>>>);

impl<'a, K: Key + Clone + Sync, W: Data + Clone + Sync> Broadcast<'a, K, W> {
    #[doc(hidden)]
    pub fn new(small: &Rdd<'a, (K, W)>, site: Site) -> Self {
        let rows = small.clone();
        let build = move |job: &Job| {
            let stored = rows.plan.stage(job, site, &|task, partition| {
                let mut writer = RowWriter::new(&task.scratch, SHARDS);
                rows.each_row(task, partition, |(key, value)| {
                    writer.push_pair::<K, W>(shard_of(&key), (&Owned(&key), &value), |_| ())
                })?;
                writer.finish().inspect(|blocks| task.count_rows(blocks.rows))
            })?;
            BroadcastTable::build(job, site, &StageOutput::everywhere(job, stored, SHARDS)?)
        };
        Self(Barrier::shared(vec![small.plan.clone()], move |job, _| build(job).map_err(|error| error.at(site))))
    }

    #[doc(hidden)]
    pub fn broadcasted(&self) -> Broadcasted<'a> {
        Broadcasted(self.0.clone())
    }

    #[doc(hidden)]
    pub fn table(&self) -> &BroadcastTable<K, W> {
        self.0.get()
    }
}

/// A key and a value come with their shapes. They are made owned only if the join has a row for them.
impl<K: Clone, W: Clone> BroadcastTable<K, W> {
    #[inline(always)]
    pub fn matches<KS: Compares<KR, Owned = K>, KR: Hash, VS: Owns<VR>, VR>(
        &self,
        (_, key): (KS, KR),
        (_, value): (VS, VR),
        is_outer: bool,
    ) -> Matches<'_, K, VS::Owned, W> {
        let key = Shaped::<KS, KR>::new(key);
        let others = self.find(&key);
        let row = (is_outer || !others.is_empty()).then(|| (key.into_key(), VS::own(value)));
        Matches { row, others }
    }
}

/// A key and a value, with each of the key's values in a table, or once with `None`.
pub struct Matches<'t, K, V, W> {
    row: Option<(K, V)>,
    others: &'t [W],
}

impl<K: Clone, V: Clone, W: Clone> Iterator for Matches<'_, K, V, W> {
    type Item = (K, V, Option<W>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let other = self.others.split_off_first();
        let (key, value) = if self.others.is_empty() { self.row.take() } else { self.row.clone() }?;
        Some((key, value, other.cloned()))
    }
}
