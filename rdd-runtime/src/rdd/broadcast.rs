//! Joins with a side that is small enough for every task to look rows up in.

use std::iter::repeat_n;

use foldhash::HashMap;

use bytesize::ByteSize;

use super::Rdd;
use super::sort::pair;
use super::stored::each_decoded;
use crate::base::{Data, Error, Key, Owned, Result, Site};
use crate::codec::heap_bytes;
use crate::fusion::Batcher;
use crate::plan::{Barrier, Plan};
use crate::schedule::StageOutput;
use crate::store::{Reservation, RowWriter, Store, Window, prefetch};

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
        self.looked_up("broadcast_join", small, |row, matches, out| pair_with(row, matches.iter().cloned(), out))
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
        self.looked_up("broadcast_left_outer_join", small, |(key, value), matches, out| match matches {
            [] => out.add((key, (value, None))),
            _ => pair_with((key, value), matches.iter().cloned().map(Some), out),
        })
    }

    #[track_caller]
    fn looked_up<W: Data + Sync, U: 'a>(
        &self,
        operator: &'static str,
        small: &Rdd<'a, (K, W)>,
        emit: impl Fn((K, V), &[W], &mut Batcher<'_, U>) -> Result<()> + Send + Sync + 'a,
    ) -> Rdd<'a, U> {
        let (site, right) = (Site::caller(operator), small.clone());
        let table = Barrier::shared(vec![small.plan.clone()], move |job, _| {
            let stored = right.plan.stage(job, site, &|task, partition| {
                let mut writer = RowWriter::new(&task.scratch, 1);
                right.each_row(task, partition, |(key, value)| {
                    writer.push_pair::<K, W>(0, (&Owned(&key), &value), |_| ())
                })?;
                writer.finish().inspect(|blocks| task.count_rows(blocks.rows))
            })?;
            load::<K, W>(&StageOutput::everywhere(job, stored)?, &job.runtime.store)
        });
        let plan =
            Plan::new(self.runtime(), &[site], &[&self.plan], |inputs| Ok(inputs[0].clone())).reading_from(&table);
        let left = self.clone();
        Rdd::new(plan, move |task, partition, out| {
            let (table, _) = table.get();
            let mut found = Vec::new();
            left.compute(task, partition, &mut |batch| {
                task.poll()?;
                // In a loop of their own, the look-ups' cache misses overlap.
                let matches = batch.iter().map(|(key, _)| table.get(key).map_or(&[][..], Vec::as_slice));
                found.extend(matches.inspect(|matches| prefetch(matches.as_ptr())));
                batch.drain(..).zip(found.drain(..)).try_for_each(|(row, matches)| emit(row, matches, out))?;
                out.flush()
            })
        })
    }
}

#[inline(always)]
fn pair_with<K: Clone, V: Clone, W>(
    row: (K, V),
    matches: impl ExactSizeIterator<Item = W>,
    out: &mut Batcher<'_, (K, (V, W))>,
) -> Result<()> {
    repeat_n(row, matches.len()).zip(matches).try_for_each(|((key, value), other)| out.add((key, (value, other))))
}

fn load<K: Key, W: Data>(stored: &StageOutput, store: &Store) -> Result<(HashMap<K, Vec<W>>, Reservation)> {
    let (mut table, mut memory) = (HashMap::<K, Vec<W>>::default(), store.budget.broadcast.reserve());
    let mut add = |(key, value): (K, W), _| {
        let mut size = 2 * size_of::<W>() + heap_bytes(&value);
        let values = table.entry(key).or_insert_with_key(|key| {
            size += 4 * size_of::<(K, Vec<W>)>() + heap_bytes(key);
            Vec::with_capacity(1)
        });
        values.push(value);
        if memory.grow(size) {
            return Ok(());
        }
        let limit = ByteSize(store.shares.broadcast as u64);
        let message = format!("the small sides of broadcast joins need over {limit}; use `join`, or raise RDD_MEMORY");
        Err(Error::usage(message))
    };
    let mut buckets = (0..stored.writers.len()).flat_map(|partition| stored.buckets(partition));
    buckets
        .try_for_each(|bucket| bucket.read(&mut Window::default(), &mut |rows| each_decoded(rows, pair, &mut add)))?;
    Ok((table, memory))
}
