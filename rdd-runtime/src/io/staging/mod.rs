//! Where a save is written, and putting it at its target all at once.
//!
//! The leader makes a hidden folder beside the target, and removes it when the save ends:
//!
//! ```text
//! .rdd-saving-<hash of the target's name>-<random>/
//!     lock    locked while the save lives, so that the next save can tell a dead one
//!     new/    the parts, under names that no reader's glob matches until all are whole
//!     old/    the target, for a moment, where the file system cannot swap two folders
//!     old-folders/    likewise, a folder that `overwrite_partitions` replaces
//! ```

mod claim;
mod rename;
mod table;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::claim::{Claim, NEW, OLD};
use self::rename::{check_replaceable, rename_new, swap};
pub(super) use self::table::folders_by_value;
use super::Output;
use super::output::SUCCESS;
use super::text::Compression;
use crate::base::settings::SyncHook;
use crate::base::{Result, Site};
use crate::schedule::{Job, Runtime};

/// One running save, as each of its processes sees it.
#[derive(Clone)]
pub struct Staging {
    pub(super) output: Output,
    /// The bytes that a task may use for encoding and compressing.
    pub(super) task_memory: usize,
    folder: PathBuf,
    /// What an unfinished part's path starts with.
    part_prefix: PathBuf,
    /// What a finished part's name ends in.
    suffix: String,
    /// The folders above the target whose entries this save changes, innermost first.
    parents: Vec<PathBuf>,
    sync_hook: Option<SyncHook>,
}

impl Staging {
    /// Runs the save at `site`. `write` must end by calling [`Staging::commit`] on the leader.
    pub(crate) fn save(
        runtime: &Arc<Runtime>,
        site: Site,
        output: Output,
        extension: &str,
        write: &(dyn Fn(&Job, &Self) -> Result<()> + Sync),
    ) -> Result<()> {
        output.check(extension).map_err(|problem| output.error(problem).at(site))?;
        let parents = changed_parents(&output.path);
        // Parquet compresses inside the file.
        let packed = output.compression.filter(|_| extension != "parquet").map(Compression::extension);
        let suffix = [extension].into_iter().chain(packed).filter(|e| !e.is_empty()).flat_map(|e| [".", e]).collect();
        // Outlives the job, so that no process is still writing when its folder is removed.
        let mut claim = None;
        Job::run(runtime, site, |job| {
            let name = job.once(|| {
                job.record_save(&output.path)?;
                let claimed = prepare(&output, &parents[0]).map_err(|error| output.error(error))?;
                Ok(claim.insert(claimed).name())
            })?;
            let (folder, task_memory) = (parents[0].join(name), runtime.store.shares.combiner);
            let (part_prefix, sync_hook) = (folder.join(NEW).join(""), runtime.settings.sync_hook.clone());
            write(job, &Self { output, task_memory, folder, part_prefix, suffix, parents, sync_hook })
        })
    }

    pub(super) fn part(&self, index: usize) -> PathBuf {
        let mut path = self.part_prefix.clone();
        path.as_mut_os_string().push(format!("{index:05}.unfinished"));
        path
    }

    /// A file without a name, beside the parts.
    #[cfg(feature = "parquet")]
    pub(super) fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.folder)
    }

    /// A network file system may report a failed write only now, and only to the writer.
    pub(super) fn sync_part(&self, index: usize, file: &File) -> io::Result<()> {
        self.sync(&self.part(index), file)
    }

    /// Puts `parts` finished parts at the target, end to end if that is a file.
    pub fn commit(&self, parts: usize) -> Result<()> {
        let commit = || {
            let staged = if self.output.is_file() { self.join_parts(parts)? } else { self.name_parts(parts)? };
            self.put_in_place(&staged)?;
            self.parents.iter().try_for_each(|parent| self.sync_folder(parent))
        };
        commit().map_err(|error| self.output.error(error))
    }

    fn join_parts(&self, parts: usize) -> io::Result<PathBuf> {
        let mut whole = File::options().write(true).open(self.part(0))?;
        io::Seek::seek(&mut whole, io::SeekFrom::End(0))?;
        for part in (1..parts).map(|index| self.part(index)) {
            io::copy(&mut File::open(&part)?, &mut whole)?;
            fs::remove_file(&part)?;
        }
        self.sync_part(0, &whole).map(|()| self.part(0))
    }

    fn name_parts(&self, parts: usize) -> io::Result<PathBuf> {
        let new = self.folder.join(NEW);
        for index in 0..parts {
            fs::rename(self.part(index), new.join(format!("part-{index:05}{}", self.suffix)))?;
        }
        File::create(new.join(SUCCESS))?;
        self.sync_folder(&new).map(|()| new)
    }

    fn put_in_place(&self, staged: &Path) -> io::Result<()> {
        let target = &self.output.path;
        if !self.output.check_target()? {
            return rename_new(staged, target);
        }
        fs::set_permissions(staged, target.metadata()?.permissions())?;
        if self.output.is_file() { fs::rename(staged, target) } else { swap(staged, target, &self.folder.join(OLD)) }
    }

    /// Makes the renames in `folder` last through a loss of power, where the system can do that.
    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        match File::open(folder).and_then(|opened| self.sync(folder, &opened)) {
            Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
            outcome => outcome,
        }
    }

    fn sync(&self, path: &Path, file: &File) -> io::Result<()> {
        self.sync_hook.as_ref().map_or(Ok(()), |hook| hook(path))?;
        file.sync_all()
    }
}

/// Refuses, before any task runs, a target that the commit could not replace.
fn prepare(output: &Output, parent: &Path) -> io::Result<Claim> {
    if output.path.file_name().is_none() {
        return Err(io::Error::other("the path must end in a name"));
    }
    Claim::clear_dead(parent, &output.path)?;
    let is_replaced = output.check_target()?;
    fs::create_dir_all(parent)?;
    let claim = Claim::new(parent, &output.path)?;
    if is_replaced {
        check_replaceable(&output.path, &parent.join(claim.name()))?;
    }
    Ok(claim)
}

/// The parent of `target`, and the parent of each folder that must be made for it.
fn changed_parents(target: &Path) -> Vec<PathBuf> {
    let mut parents = Vec::new();
    for parent in target.ancestors().skip(1).take_while(|parent| *parent != "") {
        parents.push(parent.to_owned());
        if parent.exists() {
            return parents;
        }
    }
    parents.push(".".into());
    parents
}
