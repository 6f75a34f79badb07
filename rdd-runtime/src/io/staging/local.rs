//! A save to a file system.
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

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claim::{Claim, NEW, OLD};
use super::rename::{check_replaceable, rename_new, swap};
use super::syncer::Syncer;
use super::{Medium, PartName};
use crate::base::Result;
use crate::io::Output;
use crate::io::output::SUCCESS;
use crate::schedule::{Job, Waiter};
use crate::storage::files::NewFile;

pub(super) struct OnDisk {
    /// The hidden folder.
    pub folder: PathBuf,
    /// What a finished part's name ends in.
    pub suffix: String,
    /// The folders above the target whose entries this save changes, innermost first.
    parents: Vec<PathBuf>,
    pub syncer: Arc<Syncer>,
}

impl OnDisk {
    pub fn new(job: &Job, target: &Path, suffix: String) -> Self {
        let (parents, syncer) =
            (changed_parents(target), Arc::new(Syncer::new(job.runtime.settings.sync_hook.clone())));
        Self { folder: parents[0].clone(), suffix, parents, syncer }
    }

    /// Makes the hidden folder. Refuses, before any task runs, a target that the commit could not replace.
    pub fn claim(&self, output: &Output) -> io::Result<Claim> {
        if output.path.file_name().is_none() {
            return Err(io::Error::other("the path must end in a name"));
        }
        let parent = &self.parents[0];
        Claim::clear_dead(parent, &output.path)?;
        let is_replaced = output.check_target()?;
        fs::create_dir_all(parent)?;
        let claim = Claim::new(parent, &output.path)?;
        if is_replaced {
            check_replaceable(&output.path, &parent.join(claim.name()))?;
        }
        Ok(claim)
    }

    /// Takes the name of the folder that the leader has claimed.
    pub fn enter(&mut self, name: PathBuf) {
        self.folder.push(name);
    }

    fn part(&self, part: &PartName) -> PathBuf {
        self.folder.join(NEW).join(&part.folder).join(part.numbers() + ".unfinished")
    }

    pub(super) fn sync_parents(&self) -> io::Result<()> {
        self.parents.iter().try_for_each(|parent| self.syncer.sync_folder(parent))
    }

    fn join_parts(&self, parts: usize) -> io::Result<PathBuf> {
        let first = self.part(&PartName::alone(0));
        let mut whole = File::options().write(true).open(&first)?;
        io::Seek::seek(&mut whole, io::SeekFrom::End(0))?;
        for part in (1..parts).map(|index| self.part(&PartName::alone(index))) {
            io::copy(&mut File::open(&part)?, &mut whole)?;
            fs::remove_file(&part)?;
        }
        self.syncer.sync(&first, &whole).map(|()| first)
    }

    fn name_parts(&self, parts: usize) -> io::Result<PathBuf> {
        let new = self.folder.join(NEW);
        for index in 0..parts {
            fs::rename(self.part(&PartName::alone(index)), new.join(format!("part-{index:05}{}", self.suffix)))?;
        }
        File::create(new.join(SUCCESS))?;
        self.syncer.sync_folder(&new).map(|()| new)
    }

    pub(super) fn put_in_place(&self, output: &Output, staged: &Path) -> io::Result<()> {
        let target = &output.path;
        if !output.check_target()? {
            return rename_new(staged, target);
        }
        fs::set_permissions(staged, target.metadata()?.permissions())?;
        if output.is_file() { fs::rename(staged, target) } else { swap(staged, target, &self.folder.join(OLD)) }
    }
}

impl Medium for OnDisk {
    fn create(&self, part: &PartName, _: &Waiter) -> io::Result<Box<dyn NewFile>> {
        if !part.folder.is_empty() {
            let in_folder = |error| io::Error::other(format!("the folder {:?}: {error}", part.folder));
            fs::create_dir_all(self.folder.join(NEW).join(&part.folder)).map_err(in_folder)?;
        }
        let path = self.part(part);
        Ok(Box::new(LocalPart {
            file: File::create(&path)?,
            path,
            syncer: self.syncer.clone(),
            is_of_table: part.partition.is_some(),
        }))
    }

    #[cfg(feature = "parquet")]
    fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.folder)
    }

    fn clear_partition(&self, partition: usize) -> io::Result<()> {
        self.remove_files_of(partition)
    }

    fn gather(&self, _: &Job, output: &Output) -> Result<()> {
        self.syncer.wait().map_err(|error| output.error(error))
    }

    fn commit(&self, output: &Output, parts: Option<usize>, _: &Waiter) -> io::Result<()> {
        let Some(parts) = parts else { return self.commit_table(output) };
        let staged = if output.is_file() { self.join_parts(parts)? } else { self.name_parts(parts)? };
        self.put_in_place(output, &staged).and_then(|()| self.sync_parents())
    }
}

struct LocalPart {
    file: File,
    path: PathBuf,
    syncer: Arc<Syncer>,
    is_of_table: bool,
}

impl Write for LocalPart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for LocalPart {
    fn finish(self: Box<Self>) -> io::Result<()> {
        if self.is_of_table {
            self.syncer.sync_later(self.path, self.file)
        } else {
            self.syncer.sync(&self.path, &self.file)
        }
    }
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
