//! Settings: from the builder, else from the environment, else from the machine.

mod hooks;
mod host;
mod membership;
mod setting;

use std::fmt;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

pub use self::hooks::SpillStep;
pub(crate) use self::hooks::{SpillHook, SyncHook};
pub(crate) use self::host::is_writable_folder;
pub(crate) use self::membership::Membership;
use self::setting::Setting;
use crate::base::{MAX_PARTITIONS, Result};

const MAX_THREADS: usize = 4096;
const MIN_MEMORY: usize = 1 << 20;

/// The settings of an [`RddContext`](crate::RddContext). What is set here wins over the environment.
///
/// | Method | Environment | Default |
/// |---|---|---|
/// | [`threads`](Self::threads) | `RDD_THREADS` | the available cores |
/// | [`memory`](Self::memory) | `RDD_MEMORY` | half of the smaller of RAM and the cgroup's limit |
/// | [`partitions`](Self::partitions) | `RDD_PARTITIONS` | the threads of all processes |
/// | [`spill_dir`](Self::spill_dir), [`spill_dirs`](Self::spill_dirs) | `RDD_SPILL_DIR`, a list like `PATH` | a temporary folder on disk |
/// | [`spill_limit`](Self::spill_limit) | `RDD_SPILL_LIMIT` | none |
/// | [`retries`](Self::retries) | `RDD_RETRIES` | 0 |
/// | [`progress`](Self::progress) | `RDD_PROGRESS` | on, once a job has run for a second |
/// | [`report`](Self::report) | `RDD_REPORT` | none |
///
/// Sizes in the environment are written like `256M` or `2GiB`, in powers of 1,024.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    threads: Option<usize>,
    memory: Option<usize>,
    partitions: Option<usize>,
    spill_dirs: Option<Vec<PathBuf>>,
    spill_limit: Option<u64>,
    retries: Option<usize>,
    progress: Option<bool>,
    report: Option<PathBuf>,
    spill_hook: Option<SpillHook>,
    sync_hook: Option<SyncHook>,
}

/// What a [`Builder`] and the environment come to, for this process.
#[derive(Clone)]
pub(crate) struct Settings {
    pub threads: usize,
    pub memory: usize,
    /// `None` stands for the threads of all processes.
    pub partitions: Option<usize>,
    pub retries: usize,
    /// `None` if no bars are drawn.
    pub progress_after: Option<Duration>,
    /// Set only on the leader, which writes the report.
    pub report: Option<PathBuf>,
    pub spill_dirs: Vec<PathBuf>,
    pub spill_limit: Option<u64>,
    pub spill_hook: Option<SpillHook>,
    pub sync_hook: Option<SyncHook>,
    pub membership: Option<Membership>,
}

impl Builder {
    /// How many tasks run at once, from 1 to 4,096. A tiny budget allows fewer.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The memory budget in bytes, 1 MiB or more.
    ///
    /// Peak resident memory stays under 1.25 times this plus 32 MiB, apart from what closures hold
    /// and what actions return.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// How many partitions a source has, and the least that a shuffle has, unless they name a
    /// count. From 1 to 65,536.
    pub fn partitions(self, partitions: usize) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// The folder for spill files, which must exist and be writable. The files have no names, so none is ever left.
    pub fn spill_dir(self, folder: impl Into<PathBuf>) -> Self {
        self.spill_dirs([folder])
    }

    /// Several folders for spill files, such as one on each disk. They are written in turn.
    pub fn spill_dirs(self, folders: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self { spill_dirs: Some(folders.into_iter().map(Into::into).collect()), ..self }
    }

    /// The most bytes that may be in spill files at once. A job that needs more fails.
    pub fn spill_limit(self, bytes: u64) -> Self {
        Self { spill_limit: Some(bytes), ..self }
    }

    /// How many times a failed task is run again. Its closures' side effects are repeated too.
    pub fn retries(self, retries: usize) -> Self {
        Self { retries: Some(retries), ..self }
    }

    /// Whether running stages show bars from their start, or never. Bars are drawn only if stderr is
    /// a terminal.
    pub fn progress(self, progress: bool) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Writes a page of HTML about this context's jobs to `path`, failed ones included. It is complete
    /// when the context is dropped, and kept up to date until then as often as is cheap.
    pub fn report(self, path: impl Into<PathBuf>) -> Self {
        Self { report: Some(path.into()), ..self }
    }

    /// Calls `hook` before each step on a spill file. Its error stands in for the system's.
    #[cfg(feature = "fault-injection")]
    pub fn spill_hook(self, hook: impl Fn(SpillStep) -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        Self { spill_hook: Some(std::sync::Arc::new(hook)), ..self }
    }

    /// Calls `hook` before a save syncs a file or a folder. Its error stands in for the system's.
    #[cfg(feature = "fault-injection")]
    pub fn sync_hook(self, hook: impl Fn(&std::path::Path) -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        Self { sync_hook: Some(std::sync::Arc::new(hook)), ..self }
    }

    /// Fills in from the environment and the machine, and refuses bad values.
    pub(crate) fn into_settings(self) -> Result<Settings> {
        let membership = Membership::from_environment()?;
        let (neighbours, rank) = membership.as_ref().map_or((1, 0), |member| (member.neighbours, member.rank));
        let threads = Setting("threads", "RDD_THREADS").count(self.threads, MAX_THREADS)?;
        let threads = threads.unwrap_or_else(|| (host::cores() / neighbours).clamp(1, MAX_THREADS));
        let partitions = Setting("partitions", "RDD_PARTITIONS").count(self.partitions, MAX_PARTITIONS)?;
        let retries = Setting("retries", "RDD_RETRIES").read(self.retries, "a whole number", |n| n.parse().ok())?;
        let spill_limit = Setting("spill_limit", "RDD_SPILL_LIMIT").size(self.spill_limit)?;

        let setting = Setting("memory", "RDD_MEMORY");
        let memory = setting.size(self.memory)?.unwrap_or_else(|| (host::memory() / 2 / neighbours).max(MIN_MEMORY));
        if memory < MIN_MEMORY {
            return Err(setting.bad(format_args!("must be 1 MiB or more, but is {}", ByteSize(memory as u64))));
        }

        let setting = Setting("spill_dir", "RDD_SPILL_DIR");
        let spill_dirs = setting.paths(self.spill_dirs)?;
        if let Some(folder) = spill_dirs.iter().flatten().find(|folder| !host::is_writable_folder(folder)) {
            return Err(
                setting.bad(format_args!("has {}, which is not a folder that can be written", folder.display()))
            );
        }
        let spill_dirs = spill_dirs.unwrap_or_else(|| vec![host::spill_dir()]);

        let setting = Setting("report", "RDD_REPORT");
        let report = setting.path(self.report).filter(|_| rank == 0);
        if let Some(path) = &report {
            let opened = std::fs::File::options().append(true).create(true).open(path);
            opened.map_err(|error| {
                setting.bad(format_args!("is {}, which cannot be written: {error}", path.display()))
            })?;
        }

        let progress = Setting("progress", "RDD_PROGRESS").switch(self.progress)?;
        let progress_after = match progress {
            Some(false) => None,
            Some(true) => Some(Duration::ZERO),
            None => Some(Duration::from_secs(1)),
        };

        Ok(Settings {
            threads,
            memory,
            partitions,
            retries: retries.unwrap_or(0),
            progress_after: progress_after.filter(|_| std::io::stderr().is_terminal()),
            report,
            spill_dirs,
            spill_limit,
            spill_hook: self.spill_hook,
            sync_hook: self.sync_hook,
            membership,
        })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("threads", &self.threads)
            .field("memory", &self.memory)
            .field("partitions", &self.partitions)
            .field("spill_dirs", &self.spill_dirs)
            .field("spill_limit", &self.spill_limit)
            .field("retries", &self.retries)
            .field("progress", &self.progress)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
