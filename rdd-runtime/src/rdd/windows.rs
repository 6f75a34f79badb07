//! Operators that run across the bounds between partitions. Each first learns what it needs of the
//! other partitions in a stage of its own, so the input is computed twice unless it is cached.

use std::collections::VecDeque;
use std::sync::Arc;

use super::partitionwise::sized;
use super::stored::read_partition;
use crate::cluster::Spread;
use crate::error::{Site, unless_enough};
use crate::fusion::Batcher;
use crate::plan::{Barrier, Partitioning::Lost};
use crate::store::Writer;
use crate::store::codec::encode;
use crate::{Data, Error, Rdd};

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
        let starts = Barrier::shared(Vec::new(), move |job, layout| {
            let before_last = layout.partitions - 1;
            let counts = match &parent.counts {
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
            Ok(running(0, counts, |start, count| start + count))
        });
        let plan = self.plan.then(&[site], |parent| Ok(parent.after(Lost))).behind(&starts);
        let parent = self.clone();
        Rdd::new(plan, move |task, partition, out| {
            let mut index = starts.get()[partition];
            parent.each_row_into(task, partition, out, |row, out| {
                index += 1;
                out.add((row, index - 1))
            })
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
        let starts = Barrier::shared(Vec::new(), move |job, layout| {
            let totals = parent.plan.stage(job, site, &|task, partition| {
                if partition == layout.partitions - 1 {
                    return Ok(None);
                }
                let mut total = Some(zero.clone());
                parent.compute(task, partition, &mut |batch| {
                    total = total.take().map(|total| batch.drain(..).fold(total, &*add));
                    task.poll()
                })?;
                Ok(total)
            })?;
            Ok(running(zero.clone(), job.gather(totals)?.into_iter().flatten(), &*add))
        });
        let plan = self.plan.then(&[site], |parent| Ok(parent.after(Lost))).behind(&starts);
        let parent = self.clone();
        Self::new(plan, move |task, partition, out| {
            let mut total = starts.get()[partition].clone();
            parent.each_row_into(task, partition, out, |row, out| {
                total = f(total.clone(), row);
                out.add(total.clone())
            })
        })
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
        let heads = Barrier::shared(Vec::new(), move |job, _| {
            let heads = parent.plan.stage(job, site, &|task, partition| {
                let (mut head, mut wanted) = (Writer::new(&task.scratch, 1), size - 1);
                if partition > 0 && wanted > 0 {
                    unless_enough(parent.each_row(task, partition, |row| {
                        head.push(0, |bytes| encode(&row, bytes))?;
                        wanted -= 1;
                        if wanted > 0 { Ok(()) } else { Err(Error::enough()) }
                    }))?;
                }
                head.finish()
            });
            Spread::everywhere(job, heads?)
        });
        let plan = self.plan.then(&[site], move |parent| sized(size, parent)).behind(&heads);
        let parent = self.clone();
        Rdd::new(plan, move |task, partition, out| {
            let mut window = VecDeque::new();
            let mut slide = |row, out: &mut Batcher<'_, Vec<T>>| {
                window.push_back(row);
                if window.len() == size {
                    out.add_sized(window.iter().cloned().collect(), size * size_of::<T>())?;
                    window.pop_front();
                }
                Ok(())
            };
            parent.each_row_into(task, partition, out, &mut slide)?;
            let mut wanted = size - 1;
            for later in partition + 1..heads.get().writers.len() {
                if wanted == 0 {
                    break;
                }
                read_partition(heads.get(), later, |row, _| {
                    if wanted == 0 { Ok(()) } else { slide(row, out).map(|()| wanted -= 1) }
                })?;
            }
            Ok(())
        })
    }
}

/// `zero`, and then the total after each of `parts`.
fn running<T: Clone>(zero: T, parts: impl IntoIterator<Item = T>, add: impl Fn(T, T) -> T) -> Vec<T> {
    let mut totals = vec![zero];
    for (index, part) in parts.into_iter().enumerate() {
        totals.push(add(totals[index].clone(), part));
    }
    totals
}
