//! Where a save is written, and putting it at its target all at once.

mod claim;
mod local;
mod rename;
mod spelling;
mod syncer;
mod table;

use std::io;
use std::sync::Arc;

#[cfg(feature = "object-store")]
pub(super) use self::claim::{HIDDEN_PREFIX, hidden_prefix};
use self::local::OnDisk;
pub(super) use self::table::folders_by_value;
#[cfg(feature = "object-store")]
pub(super) use self::{spelling::NewFolders, spelling::values_of, table::not_partitioned_by};
use super::Output;
use super::compression::Compression;
use crate::base::{Result, Site};
use crate::schedule::{Job, Runtime, Task, Waiter};
use crate::storage::files::NewFile;

/// One running save, as each of its tasks sees it.
#[derive(Clone)]
pub struct Staging {
    pub(super) output: Output,
    /// The bytes that a task may use for encoding and compressing.
    pub(super) task_memory: usize,
    medium: Arc<dyn Medium>,
    /// The folder and the partition of the parts that are created, if a task writes several.
    in_table: Option<(String, usize)>,
    waiter: Waiter,
}

/// A file system or an object store, as one process of a save uses it.
pub(super) trait Medium: Send + Sync {
    /// Starts a part, which no reader sees before the commit.
    fn create(&self, part: &PartName, waiter: &Waiter) -> io::Result<Box<dyn NewFile>>;

    /// A local file without a name.
    #[cfg(feature = "parquet")]
    fn scratch_file(&self) -> io::Result<std::fs::File>;

    /// Forgets the parts of a table that an earlier attempt at `partition` has written.
    fn clear_partition(&self, partition: usize) -> io::Result<()>;

    /// Called on every process when its tasks have ended, to make their parts last and known to the leader.
    fn gather(&self, job: &Job, output: &Output) -> Result<()>;

    /// Puts the parts at the target. Unless it is a table, `parts` is their number.
    fn commit(&self, output: &Output, parts: Option<usize>, waiter: &Waiter) -> io::Result<()>;

    /// Called on every process if the save has failed.
    fn give_up(&self) {}
}

pub(super) struct PartName {
    /// Such as `year=2024/month=3`, or empty.
    pub folder: String,
    /// That of the task, if it writes several parts.
    partition: Option<usize>,
    index: usize,
}

impl PartName {
    pub fn alone(index: usize) -> Self {
        Self { folder: String::new(), partition: None, index }
    }

    pub fn numbers(&self) -> String {
        let Self { partition, index, .. } = self;
        partition.map_or(format!("{index:05}"), |partition| format!("{partition:05}-{index:05}"))
    }
}

impl Staging {
    /// Runs the save at `site`. `write` must end by calling [`Staging::conclude`].
    pub(crate) fn save(
        runtime: &Arc<Runtime>,
        site: Site,
        output: Output,
        extension: &str,
        write: &(dyn Fn(&Job, &Self) -> Result<()> + Sync),
    ) -> Result<()> {
        output.check(extension).map_err(|problem| output.error(problem).at(site))?;
        // Parquet compresses inside the file.
        let packed = output.compression.filter(|_| extension != "parquet").map(Compression::extension);
        let extensions = [extension].into_iter().chain(packed).filter(|extension| !extension.is_empty());
        let suffix = String::from_iter(extensions.flat_map(|extension| [".", extension]));
        let write_to = |job: &Job, medium: Arc<dyn Medium>| {
            let (output, task_memory) = (output.clone(), job.shares().combiner);
            let staging = Self { output, task_memory, medium, in_table: None, waiter: job.waiter() };
            write(job, &staging).inspect_err(|_| staging.medium.give_up())
        };
        #[cfg(feature = "object-store")]
        if crate::storage::looks_like_url(&output.path) {
            return super::objects::save(runtime, site, (&output, &suffix), &write_to);
        }
        // The claim outlives the job, so that no process is still writing when its folder is removed.
        let mut claim = None;
        Job::run(runtime, site, |job| {
            let mut on_disk = OnDisk::new(job, &output.path, suffix);
            on_disk.enter(job.once(|| {
                job.record_save(&output.path)?;
                Ok(claim.insert(on_disk.claim(&output).map_err(|error| output.error(error))?).name())
            })?);
            write_to(job, Arc::new(on_disk))
        })
    }

    /// The same save, whose waits are those of `task`.
    pub(crate) fn for_task(&self, task: &Task) -> Self {
        Self { waiter: task.waiter(), ..self.clone() }
    }

    /// The same save, whose parts are now the files that one task writes to `folder`.
    pub(super) fn in_folder(&self, folder: &str, partition: usize) -> Self {
        Self { in_table: Some((folder.to_owned(), partition)), ..self.clone() }
    }

    pub(super) fn create(&self, index: usize) -> io::Result<Box<dyn NewFile>> {
        let (folder, partition) = self.in_table.clone().unzip();
        self.medium.create(&PartName { folder: folder.unwrap_or_default(), partition, index }, &self.waiter)
    }

    #[cfg(feature = "parquet")]
    pub(super) fn scratch_file(&self) -> io::Result<std::fs::File> {
        self.medium.scratch_file()
    }

    /// Removes what an earlier attempt at `partition` has written to a table, since this one may have other rows.
    pub fn clear_partition(&self, partition: usize) -> Result<()> {
        self.medium.clear_partition(partition).map_err(|error| self.output.error(error))
    }

    /// Has the leader call `finish`, which must end in [`Staging::commit`].
    pub(crate) fn conclude(&self, job: &Job, finish: impl FnOnce() -> Result<()>) -> Result<()> {
        self.medium.gather(job, &self.output)?;
        job.once(finish)
    }

    /// Puts `parts` finished parts at the target, end to end if that is a file. A table's are not counted.
    pub(super) fn commit(&self, parts: Option<usize>) -> Result<()> {
        self.medium.commit(&self.output, parts, &self.waiter).map_err(|error| self.output.error(error))
    }
}
