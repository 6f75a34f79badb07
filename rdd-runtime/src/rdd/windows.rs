//! Operators that run across the bounds between partitions. Each first learns what it needs of the
//! other partitions in a stage of its own, so the input is computed twice unless it is cached. The second
//! pass fails if it finds that the rows are not those of the first.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Rdd;
use super::partitionwise::sized;
use super::stored::{Whole, each_decoded};
use crate::base::{Data, Error, Result, Site, unless_enough};
use crate::codec::{Decoder, RowsHash, SpotCheck, encode};
use crate::fusion::Batcher;
use crate::plan::{Computed, Partitioning::Lost, Summary};
use crate::schedule::{Job, Results, StageOutput, Task};
use crate::store::{Anchor, RowWriter, Run, Window};

/// How many rows of each partition `scan` compares between its passes, besides counting all.
const ROWS_COMPARED: u64 = 64;

impl<'a, T: 'a> Rdd<'a, T> {
    /// Pairs each row with its position, from 0.
    ///
    /// This counts the input first, unless it comes straight from a source in memory, a sort or
    /// [`repartition`](Self::repartition).
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize(['a', 'b']).zip_with_index().collect()?, [('a', 0), ('b', 1)]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "zipWithIndex", alias = "enumerate")]
    pub fn zip_with_index(&self) -> Rdd<'a, (T, u64)> {
        let (site, parent) = (Site::caller("zip_with_index"), self.clone());
        let (starts, pin) = Summary::new(move |job| {
            let before_last = parent.num_partitions()? - 1;
            let counts: Vec<u64> = match &parent.counts {
                Some(count) => (0..before_last).map(|partition| count(partition)).collect(),
                None if before_last == 0 => Vec::new(),
                None => job.gather(parent.plan.stage(job, site, &|task, partition| {
                    let mut count = 0;
                    if partition < before_last {
                        parent.compute(task, partition, &mut |batch| {
                            count += batch.drain(..).len() as u64;
                            task.poll()
                        })?;
                    }
                    Ok(count)
                })?)?,
            };
            let mut starts = vec![0];
            counts[..before_last].iter().for_each(|count| starts.push(starts[starts.len() - 1] + count));
            Ok(starts)
        });
        let plan = self.plan.then(&[site], |parent| Ok(parent.after(Lost))).pinning(pin);
        let parent = self.clone();
        Rdd::new(plan, move |task, partition, out| {
            let starts = starts.pinned(task.action);
            let (mut index, end) = (starts[partition], starts.get(partition + 1).copied());
            parent.each_row_into(task, partition, out, |row, out| {
                if Some(index) == end {
                    return Err(other_rows());
                }
                index += 1;
                out.add((row, index - 1))
            })?;
            if end.is_none_or(|end| index == end) { Ok(()) } else { Err(other_rows()) }
        })
    }

    /// The running total after each row. `f` must be associative, with `zero` as its identity.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1, 2, 3]).scan(0, |a, b| a + b).collect()?, [1, 3, 6]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn scan(&self, zero: T, f: impl Fn(T, T) -> T + Send + Sync + 'a) -> Self
    where
        T: Data + Clone + Sync,
    {
        let (site, f) = (Site::caller("scan"), Arc::new(f));
        let (parent, add) = (self.clone(), f.clone());
        let (starts, pin) = Summary::new(move |job| parent.scan_starts(job, site, &zero, &*add));
        let plan = self.plan.then(&[site], |parent| Ok(parent.after(Lost))).pinning(pin);
        let parent = self.clone();
        Self::new(plan, move |task, partition, out| {
            let (starts, mut signature) = (starts.pinned(task.action), Signature::of_first(ROWS_COMPARED));
            let mut total: T = Decoder::new(starts.totals[partition].read(0, &mut Window::default())?).read()?;
            parent.each_row_into(task, partition, out, |row, out| {
                signature.add(&row)?;
                total = f(total.clone(), row);
                out.add(total.clone())
            })?;
            let expected = starts.signatures.get(partition);
            if expected.is_none_or(|expected| *expected == signature.finish()) { Ok(()) } else { Err(other_rows()) }
        })
    }

    /// The first pass of [`scan`](Self::scan).
    fn scan_starts(&self, job: &Job, site: Site, zero: &T, add: &(impl Fn(T, T) -> T + Sync)) -> Result<ScanStarts>
    where
        T: Data + Clone + Sync,
    {
        let spec = self.plan.ready(job, site, Computed::ByOwner)?;
        let last = spec.partitions - 1;
        let total_of = |task: &Task, partition| {
            let (mut total, mut signature) = (Some(zero.clone()), Signature::of_first(ROWS_COMPARED));
            if partition == last {
                return Ok(None);
            }
            self.each_row(task, partition, |row| {
                signature.add(&row).map(|()| total = total.take().map(|total| add(total, row)))
            })?;
            Ok(total.map(|total| (total, signature.finish())))
        };

        let (scratch, mut check) = (job.bookkeeping_task(site).scratch, SpotCheck::default());
        let (mut starts, mut running) = (ScanStarts::default(), zero.clone());
        job.drained_stage(spec, Results::Merged, &total_of, &mut |found| {
            let mut encoded = Vec::new();
            encode(&running, &mut encoded)?;
            check.row::<T>(&encoded, 0)?;
            starts.totals.push(Run::of(&scratch, &encoded)?);
            starts.anchors.extend(Anchor::take_from_task());
            if let Some((total, signature)) = found {
                running = add(running.clone(), total);
                starts.signatures.push(signature);
            }
            Ok(())
        })?;
        Ok(starts)
    }

    /// Every window of `size` consecutive rows, in the partition of its first row.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1, 2, 3]).sliding(2).collect()?, [[1, 2], [2, 3]]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "windows")]
    pub fn sliding(&self, size: usize) -> Rdd<'a, Vec<T>>
    where
        T: Data + Clone,
    {
        let (site, parent) = (Site::caller("sliding"), self.clone());
        // The start of each partition but the first.
        let (heads, pin) = Summary::new(move |job| {
            let heads = parent.plan.stage(job, site, &|task, partition| {
                let (mut head, mut wanted) = (RowWriter::new(&task.scratch, 1), size - 1);
                if partition > 0 && wanted > 0 {
                    unless_enough(parent.each_row(task, partition, |row| {
                        head.push::<T>(0, &row)?;
                        wanted -= 1;
                        if wanted > 0 { Ok(()) } else { Err(Error::enough()) }
                    }))?;
                }
                head.finish()
            });
            StageOutput::everywhere(job, heads?, 1)
        });
        let plan = self.plan.then(&[site], move |parent| sized(size, parent)).pinning(pin);
        let parent = self.clone();
        Rdd::new(plan, move |task, partition, out| {
            let (heads, mut window) = (heads.pinned(task.action), VecDeque::new());
            let mut slide = |row, out: &mut Batcher<'_, Vec<T>>| {
                window.push_back(row);
                if window.len() == size {
                    out.add_sized(window.iter().cloned().collect(), size * size_of::<T>())?;
                    window.pop_front();
                }
                Ok(())
            };
            let mut head = Signature::of_first(if partition == 0 { 0 } else { size as u64 - 1 });
            parent.each_row_into(task, partition, out, |row, out| head.add(&row).and_then(|()| slide(row, out)))?;
            if head.hash.finish() != hash_of_head(&heads, partition)? {
                return Err(other_rows());
            }

            let mut wanted = size - 1;
            for later in partition + 1..heads.writers.len() {
                if wanted == 0 {
                    break;
                }
                let mut add = |row, _| if wanted == 0 { Ok(()) } else { slide(row, out).map(|()| wanted -= 1) };
                heads.read(later, &mut |rows| each_decoded::<T, Whole>(rows, &mut add))?;
            }
            Ok(())
        })
    }
}

/// What `scan` learns in its first pass.
#[derive(Default)]
struct ScanStarts {
    /// For each partition, the encoded total before its first row. They are stored, since each may be large.
    totals: Vec<Run>,
    anchors: Vec<Arc<Anchor>>,
    /// The [`Signature`] of each partition but the last.
    signatures: Vec<(u64, u64)>,
}

/// The number of a partition's rows and a hash of the first few, by which one pass knows those of another.
struct Signature {
    rows: u64,
    rows_hashed: u64,
    hash: RowsHash,
}

impl Signature {
    fn of_first(rows_hashed: u64) -> Self {
        Self { rows: 0, rows_hashed, hash: RowsHash::default() }
    }

    #[inline]
    fn add(&mut self, row: &impl Data) -> Result<()> {
        self.rows += 1;
        if self.rows <= self.rows_hashed { self.hash.add(row) } else { Ok(()) }
    }

    fn finish(&self) -> (u64, u64) {
        (self.rows, self.hash.finish())
    }
}

fn hash_of_head(heads: &StageOutput, partition: usize) -> Result<u64> {
    let mut hash = RowsHash::default();
    heads.read(partition, &mut |rows| hash.add_encoded(rows))?;
    Ok(hash.finish())
}

pub(super) fn other_rows() -> Error {
    Error::usage("its input is computed twice, and had other rows the second time; `cache` the input")
}
