//! An RDD from an iterator that can be read only once.

use std::sync::{Arc, Mutex};

use super::Rdd;
use crate::base::{Data, Error, Result, Site, lock, slice};
use crate::codec::{Decoder, RowsHash, SpotCheck, encode};
use crate::context::RddContext;
use crate::plan::{Barrier, Layout, Plan};
use crate::schedule::{StageSpec, Task};
use crate::store::{Anchor, Run, Window};

impl RddContext {
    /// An RDD of what `rows` yields, in order: a database cursor, say, or a channel.
    ///
    /// The first action reads the iterator to its end, once, into blocks that spill like any others.
    /// So there may be more rows than fit in memory. On a cluster, every process reads its own
    /// iterator, and all must yield the same rows.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// std::thread::spawn(move || (1..=3).try_for_each(|n| sender.send(n)));
    /// let numbers = cx.from_iter(receiver);
    /// assert_eq!(numbers.sum()?, 6);
    /// assert_eq!(numbers.collect()?, [1, 2, 3]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn from_iter<'a, T: Data>(&self, rows: impl IntoIterator<Item = T, IntoIter: Send + 'a>) -> Rdd<'a, T> {
        self.from_iter_with(self.partitions(), rows)
    }

    /// [`from_iter`](Self::from_iter) into this many even slices.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.from_iter_with(2, 1..=4).glom().collect()?, [[1, 2], [3, 4]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn from_iter_with<'a, T: Data>(
        &self,
        partitions: usize,
        rows: impl IntoIterator<Item = T, IntoIter: Send + 'a>,
    ) -> Rdd<'a, T> {
        let site = Site::caller("from_iter");
        let reading = Mutex::new(Reading {
            rows: Some(rows.into_iter().fuse()),
            chunk: Vec::new(),
            log: Log::default(),
            check: SpotCheck::default(),
            whole: None,
        });
        let log = Barrier::shared(Vec::new(), move |job, _| {
            job.task_here(&StageSpec::new(site, 1), |task| lock(&reading).finish(task, job.content_hash()))
        });
        let (differs, hashed) =
            ("`from_iter` has other rows there; every process reads its own iterator, and all must agree", log.clone());
        let plan = Plan::new(&self.runtime, &[site], &[], move |_| Layout::new(partitions)).reading_from(&log);
        let plan = plan.of_content(differs, move || Ok(hashed.get().hash.as_ref().map_or(0, RowsHash::finish)));
        let counted = log.clone();
        let rdd = Rdd::new(plan, move |_, partition, out| {
            let Log { runs, rows, .. } = &**log.get();
            let (wanted, mut window) = (slice(*rows, partition, partitions), Window::default());
            let mut index = 0;
            for (run, end) in runs {
                if *end > wanted.start && index < wanted.end {
                    let mut rows = Decoder::new(run.read(0, &mut window)?);
                    (index..wanted.start).try_for_each(|_| rows.skip().map(drop))?;
                    (index.max(wanted.start)..wanted.end.min(*end)).try_for_each(|_| out.add(rows.read()?))?;
                }
                index = *end;
            }
            Ok(())
        });
        rdd.with_counts(move |partition| slice(counted.get().rows, partition, partitions).count() as u64)
    }
}

#[derive(Default)]
struct Log {
    /// Each run, with the number of rows up to its end.
    runs: Vec<(Run, u64)>,
    rows: u64,
    anchors: Vec<Arc<Anchor>>,
    /// A hash of the rows, if other processes will compare theirs.
    hash: Option<RowsHash>,
}

/// Outlives an action that is cancelled or finds the disk full, so that the next one loses no row.
struct Reading<I> {
    /// `None` if a row was lost, to a panic or because it could not be encoded.
    rows: Option<I>,
    chunk: Vec<u8>,
    log: Log,
    check: SpotCheck,
    whole: Option<Arc<Log>>,
}

impl<I: Iterator<Item: Data>> Reading<I> {
    fn finish(&mut self, task: &Task, empty_hash: Option<RowsHash>) -> Result<Arc<Log>> {
        if let Some(whole) = &self.whole {
            return Ok(whole.clone());
        }
        self.log.hash = self.log.hash.take().or(empty_hash);
        let run_size = task.scratch.shares().slab / 8 * 7;
        loop {
            task.poll()?;
            let mut rows = self.rows.take().ok_or_else(|| Error::usage("the iterator failed in an earlier action"))?;
            let mut ended = false;
            while self.chunk.len() < run_size && !ended && task.poll_job().is_ok() {
                match rows.next() {
                    Some(row) => {
                        let start = self.chunk.len();
                        encode(&row, &mut self.chunk)?;
                        self.check.row::<I::Item>(&self.chunk, start)?;
                        self.log.rows += 1;
                        if let Some(hash) = &mut self.log.hash {
                            hash.add_encoded(&self.chunk[start..])?;
                        }
                    }
                    None => ended = true,
                }
            }
            self.rows = Some(rows);
            self.log.anchors.extend(Anchor::take_from_task());
            self.log.runs.push((Run::of(&task.scratch, &self.chunk)?, self.log.rows));
            self.chunk.clear();
            if ended {
                task.count_rows(self.log.rows);
                return Ok(self.whole.insert(Arc::new(std::mem::take(&mut self.log))).clone());
            }
        }
    }
}
