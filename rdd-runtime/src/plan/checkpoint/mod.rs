//! Rows that outlive a restart of the cluster.
//!
//! A restart must read a checkpoint only if it would compute the very same rows. So a checkpoint's folder
//! is named by a hash of all that they can depend on: the [`History`] of the run so far, the settings, and
//! the [version](crate::plan::Plan::version) of its input.

mod folder;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::folder::{CheckpointFolder, Manifest};
use super::{Plan, Version};
use crate::base::{Error, Result, Site};
use crate::codec::hash;
use crate::schedule::{History, Job, PerPartition, StageSpec};
use crate::storage::files;
use crate::store::Blocks;

pub(crate) struct Checkpoint {
    site: Site,
    dir: PathBuf,
    /// Tells this checkpoint from the others of this run.
    number: u64,
}

impl Checkpoint {
    pub fn new(site: Site, dir: &Path) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { site, dir: dir.to_owned(), number: MADE.fetch_add(1, Relaxed) }
    }

    /// The rows of `input`: those that an earlier run has stored, or else those that `compute` gives.
    pub fn restore_or_compute(
        &self,
        job: &Job,
        input: &Plan<'_>,
        compute: &dyn Fn() -> Result<PerPartition<Blocks>>,
    ) -> Result<PerPartition<Blocks>> {
        let Some(history) = job.history() else { return compute() };
        let settings = &job.runtime.settings;
        let settings = job.gather_from_each((settings.threads, settings.memory, job.runtime.partitions))?;
        let version = input.version(job)?;
        let (folder, is_restored) = job.once(|| {
            let folder = self.claim(history, version, hash(settings))?;
            let manifest = folder.manifest().filter(|manifest| history.resumes && fits(manifest, history.target()));
            match &manifest {
                Some(Manifest { counted, .. }) => {
                    counted.iter().for_each(|(name, n)| job.runtime.counters.add_for_all(name, *n))
                }
                None => folder.start_afresh()?,
            }
            Ok((folder.0.into_os_string(), manifest.is_some()))
        })?;
        let (folder, spec) = (CheckpointFolder(folder.into()), StageSpec::new(self.site, input.layout()?.partitions));

        let parts = if is_restored {
            job.stage(spec, &|task, partition| folder.read(task, partition))?
        } else {
            write(job, spec, &folder, compute)?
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
    fn claim(&self, history: &History, version: Version, settings: u64) -> Result<CheckpointFolder> {
        let of_command = self.dir.join(&history.launch).join(format!("{:016x}", history.command));
        // A run that does not resume clears those of earlier runs, lest its own restart read them.
        let is_first_in_dir = history.claim(hash(&of_command), self.number, &of_command).is_none();
        if is_first_in_dir && !history.resumes {
            CheckpointFolder(of_command.clone()).discard()?;
        }

        let identity = hash((self.site, &self.dir, version));
        let folder = of_command.join(format!("{:016x}", hash((identity, settings, history.so_far()))));
        let Some(twin) = history.claim(identity, self.number, &folder) else { return Ok(CheckpointFolder(folder)) };
        CheckpointFolder(twin).discard()?;
        Err(Error::usage(format!(
            "this run has already made a checkpoint here with the same lineage in {}, so a restart could not \
             tell them apart; give each a folder of its own",
            self.dir.display()
        )))
    }
}

fn write(
    job: &Job,
    spec: StageSpec,
    folder: &CheckpointFolder,
    compute: &dyn Fn() -> Result<PerPartition<Blocks>>,
) -> Result<PerPartition<Blocks>> {
    let before = job.runtime.counters.totals();
    let parts = compute()?;
    job.stage(spec, &|task, partition| {
        parts[partition].iter().try_for_each(|blocks| folder.write(task, partition, blocks))
    })?;

    let mut added = job.runtime.counters.totals();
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
        (Some(first_save), Some(target)) => {
            target == *first_save || files::exists(first_save.as_ref()).is_ok_and(|exists| !exists)
        }
        _ => true,
    }
}

fn note_first_save(folder: &CheckpointFolder, target: &Path) -> Result<()> {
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
