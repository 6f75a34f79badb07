//! Rows that outlive a restart of the cluster.
//!
//! A restart must read a checkpoint only if it would compute the very same rows. So a checkpoint's folder
//! is named by a hash of all that they can depend on: the [`History`] of the run so far, the settings, and
//! the [version](crate::plan::Plan::version) of its input.

mod folder;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::folder::{Folder, Manifest};
use super::stored::read_partition;
use crate::cluster::{History, Spread};
use crate::error::Site;
use crate::plan::{Barrier, Plan, Purpose};
use crate::schedule::{Job, Outline, Parts};
use crate::store::Blocks;
use crate::store::codec::hash;
use crate::{Data, Error, Rdd, Result};

impl<T: Data> Rdd<'_, T> {
    /// The same rows, which the first action stores, so that a restarted job need not compute them.
    ///
    /// On a cluster whose launch has a name, as under `rdd-launch`, they are written below `dir`,
    /// which all processes must share. A restart reads them from there if it has the same binary, arguments,
    /// folder and settings, has had the same results from its earlier actions, and has the same lineage
    /// over the same files. Otherwise it computes them again. No other launch reads them, so remove `dir`
    /// afterwards. Elsewhere, no restart can follow: the rows are only stored as a shuffle's are, and
    /// nothing is written to `dir`.
    ///
    /// Two checkpoints that differ only in what their closures capture need a `dir` each, or the second
    /// is an error.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// let costly = cx.range(0..4).map(|n| n * n).checkpoint(dir.join("checkpoints"));
    /// assert_eq!(costly.sum()?, 14);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn checkpoint(&self, dir: impl AsRef<Path>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (site, parent) = (Site::caller("checkpoint"), self.clone());
        let checkpoint = Checkpoint { site, dir: dir.as_ref().to_owned(), number: MADE.fetch_add(1, Relaxed) };
        let stored = Barrier::partitioned(Purpose::Store, vec![self.plan.clone()], move |job, _| {
            let compute = || parent.store(job, site);
            let parts = match job.history() {
                Some(history) => checkpoint.restore_or_write(job, history, &parent.plan, &compute)?,
                None => compute()?,
            };
            Spread::of_partitions(job, parts)
        });
        let plan = Plan::new(self.context(), &[site], &[], |inputs| Ok(inputs[0].clone())).behind(&stored);
        Rdd::new(plan, move |_, partition, out| {
            read_partition(stored.get(), partition, |row, size| out.add_sized(row, size))
        })
    }
}

struct Checkpoint {
    site: Site,
    dir: PathBuf,
    /// Tells it from the others of this run.
    number: u64,
}

impl Checkpoint {
    fn restore_or_write(
        &self,
        job: &Job,
        history: &History,
        input: &Plan<'_>,
        compute: &dyn Fn() -> Result<Parts<Blocks>>,
    ) -> Result<Parts<Blocks>> {
        let settings = &job.cx.0.settings;
        let settings = job.gather_from_each((settings.threads, settings.memory, settings.partitions))?;
        let version = input.version(job)?;
        let (folder, is_restored) = job.once(|| {
            let folder = self.claim(history, version, hash(settings))?;
            let manifest = folder.manifest().filter(|manifest| history.resumes && fits(manifest, history.target()));
            match &manifest {
                Some(Manifest { counted, .. }) => {
                    counted.iter().for_each(|(name, n)| job.cx.0.counters.add_for_all(name, *n))
                }
                None => folder.start_afresh()?,
            }
            Ok((folder.0.into_os_string(), manifest.is_some()))
        })?;
        let (folder, outline) = (Folder(folder.into()), Outline::new(self.site, input.layout()?.partitions));

        let parts = if is_restored {
            job.stage(outline, &|task, partition| folder.read(task, partition))?
        } else {
            write(job, outline, &folder, compute)?
        };
        job.once(|| match history.target() {
            Some(target) => note_first_save(&folder, &target),
            None => {
                let (folder, site) = (folder.clone(), self.site);
                history
                    .watch_next_save(Box::new(move |target| note_first_save(&folder, target).map_err(|e| e.at(site))));
                Ok(())
            }
        })?;
        Ok(parts)
    }

    /// The folder for this checkpoint, unless another of this run could not be told from it.
    fn claim(&self, history: &History, version: u64, settings: u64) -> Result<Folder> {
        let of_command = self.dir.join(&history.launch).join(format!("{:016x}", history.command));
        // A run that does not resume clears those of earlier runs, lest its own restart read them.
        let is_first_in_dir = history.claim(hash(&of_command), self.number, &of_command).is_none();
        if is_first_in_dir && !history.resumes {
            Folder(of_command.clone()).discard()?;
        }

        let identity = hash((self.site, &self.dir, version));
        let folder = of_command.join(format!("{:016x}", hash((identity, settings, history.so_far()))));
        let Some(twin) = history.claim(identity, self.number, &folder) else { return Ok(Folder(folder)) };
        Folder(twin).discard()?;
        Err(Error::usage(format!(
            "this run has already made a checkpoint here with the same lineage in {}, so a restart could not \
             tell them apart; give each a folder of its own",
            self.dir.display()
        )))
    }
}

fn write(
    job: &Job,
    outline: Outline,
    folder: &Folder,
    compute: &dyn Fn() -> Result<Parts<Blocks>>,
) -> Result<Parts<Blocks>> {
    let before = job.cx.0.counters.totals();
    let parts = compute()?;
    job.stage(outline, &|task, partition| {
        parts[partition].iter().try_for_each(|blocks| folder.write(task, partition, blocks))
    })?;

    let mut added = job.cx.0.counters.totals();
    added.iter_mut().for_each(|(name, total)| *total -= before.get(name).unwrap_or(&0));
    let mut manifest = Manifest::default();
    for (name, amount) in job.gather_from_each(added)?.into_iter().flatten() {
        *manifest.counted.entry(name).or_default() += amount;
    }
    job.once(|| folder.commit(&manifest))?;
    Ok(parts)
}

/// Whether a checkpoint may serve a run whose next save goes to `target`, if that is known.
///
/// A loop that passes over the outputs that exist starts at a later round when it is restarted. That round
/// has the history and the lineage that the first had, and only its target shows that it is another.
fn fits(manifest: &Manifest, target: Option<PathBuf>) -> bool {
    match (&manifest.first_save, target) {
        (Some(first_save), Some(target)) => target == *first_save || !Path::new(first_save).exists(),
        _ => true,
    }
}

fn note_first_save(folder: &Folder, target: &Path) -> Result<()> {
    let Some(manifest) = folder.manifest() else { return Ok(()) };
    if fits(&manifest, Some(target.to_owned())) {
        return folder.commit(&Manifest { first_save: Some(target.into()), ..manifest });
    }
    folder.discard()?;
    Err(Error::usage(format!(
        "the rows were restored from a run that saved them to {}, which this run has passed over; run again, and \
         give each round's checkpoint a folder of its own",
        manifest.first_save.unwrap_or_default().display()
    )))
}
