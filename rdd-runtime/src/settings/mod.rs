//! Settings: from the builder, else from the environment, else from the machine.

mod host;
mod membership;

use std::fmt::Display;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use self::host::is_writable_folder;
pub(crate) use self::membership::Membership;
use crate::cluster::Cluster;
use crate::error::Site;
use crate::io::SyncHook;
use crate::observe::{Bytes, Reporting};
use crate::plan::MAX_PARTITIONS;
use crate::schedule::Job;
use crate::store::{Disk, Shares, SpillHook};
use crate::{Error, ErrorKind, RddContext, Result};

const MAX_THREADS: usize = 4096;
const MIN_MEMORY: usize = 1 << 20;

/// The settings of an [`RddContext`]. What is set here wins over the environment.
///
/// | Method | Environment | Default |
/// |---|---|---|
/// | [`threads`](Self::threads) | `RDD_THREADS` | the available cores |
/// | [`memory`](Self::memory) | `RDD_MEMORY` | half of the smaller of RAM and the cgroup's limit |
/// | [`partitions`](Self::partitions) | `RDD_PARTITIONS` | the threads of all processes |
/// | [`spill_dir`](Self::spill_dir) | `RDD_SPILL_DIR` | a temporary folder on disk |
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
    spill_dir: Option<PathBuf>,
    spill_limit: Option<u64>,
    retries: Option<usize>,
    progress: Option<bool>,
    report: Option<PathBuf>,
    spill_hook: Option<SpillHook>,
    sync_hook: Option<SyncHook>,
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub threads: usize,
    pub memory: usize,
    pub partitions: usize,
    pub retries: usize,
    pub shares: Shares,
    pub progress_after: Option<Duration>,
    pub sync_hook: Option<SyncHook>,
    /// Some process writes a report, so this one must keep what goes in it.
    is_traced: bool,
    report: Option<PathBuf>,
    spill_dir: PathBuf,
    spill_limit: Option<u64>,
    spill_hook: Option<SpillHook>,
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
        Self { spill_dir: Some(folder.into()), ..self }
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
    pub fn spill_hook(self, hook: impl Fn(crate::SpillStep) -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        Self { spill_hook: Some(std::sync::Arc::new(hook)), ..self }
    }

    /// Calls `hook` before a save syncs a file or a folder. Its error stands in for the system's.
    #[cfg(feature = "fault-injection")]
    pub fn sync_hook(self, hook: impl Fn(&std::path::Path) -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        Self { sync_hook: Some(std::sync::Arc::new(hook)), ..self }
    }

    /// Makes the context.
    ///
    /// # Errors
    /// A setting has a bad value, which the error names, or the cluster cannot be joined.
    pub fn build(self) -> Result<RddContext> {
        let membership = Membership::from_environment()?;
        let (mut settings, partitions) = self.settle(membership.as_ref())?;
        let Some(membership) = membership else { return Ok(RddContext::with(settings, None)) };

        let cluster = Cluster::join(&membership)?;
        let own = (partitions, settings.threads, settings.shares.buckets, settings.is_traced);
        let scout = RddContext::with(Settings { is_traced: false, ..settings.clone() }, Some(cluster));
        let all = Job::run(&scout, Site::new("joining the cluster", "", 0), |job| {
            let team = job.team().expect("the context has a cluster");
            team.check_same(vec![partitions.unwrap_or(0) as u64], |_| "its setting `partitions` is another")?;
            team.gather(own)
        })?;
        settings.partitions = partitions.unwrap_or(all.iter().map(|other| other.1).sum::<usize>().min(MAX_PARTITIONS));
        // A bucket must mean the same to its writer and its reader.
        settings.shares.buckets = all.iter().map(|other| other.2).fold(usize::MAX, usize::min);
        settings.is_traced = all[0].3;
        Ok(RddContext::with(settings, Some(cluster)))
    }

    /// The settings for this process alone, and the number of partitions if one is named.
    fn settle(self, membership: Option<&Membership>) -> Result<(Settings, Option<usize>)> {
        let neighbours = membership.map_or(1, |membership| membership.neighbours);
        let threads = Setting("threads", "RDD_THREADS").count(self.threads, MAX_THREADS)?;
        let threads = threads.unwrap_or_else(|| (host::cores() / neighbours).clamp(1, MAX_THREADS));
        let partitions = Setting("partitions", "RDD_PARTITIONS").count(self.partitions, MAX_PARTITIONS)?;
        let retries = Setting("retries", "RDD_RETRIES").read(self.retries, "a whole number", |n| n.parse().ok())?;
        let spill_limit = Setting("spill_limit", "RDD_SPILL_LIMIT").size(self.spill_limit)?;

        let setting = Setting("memory", "RDD_MEMORY");
        let memory = setting.size(self.memory)?.unwrap_or_else(|| (host::memory() / 2 / neighbours).max(MIN_MEMORY));
        if memory < MIN_MEMORY {
            return Err(setting.bad(format_args!("must be 1 MiB or more, but is {}", Bytes(memory as u64))));
        }

        let setting = Setting("spill_dir", "RDD_SPILL_DIR");
        let spill_dir = setting.path(self.spill_dir);
        if let Some(folder) = spill_dir.as_ref().filter(|folder| !host::is_writable_folder(folder)) {
            return Err(setting.bad(format_args!("is {}, which is not a folder that can be written", folder.display())));
        }
        let spill_dir = spill_dir.unwrap_or_else(host::spill_dir);

        let setting = Setting("report", "RDD_REPORT");
        let report = setting.path(self.report).filter(|_| membership.is_none_or(|membership| membership.rank == 0));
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

        let settings = Settings {
            threads,
            memory,
            partitions: partitions.unwrap_or(threads),
            retries: retries.unwrap_or(0),
            shares: Shares::new(memory, threads),
            progress_after: progress_after.filter(|_| std::io::stderr().is_terminal()),
            is_traced: report.is_some(),
            report,
            spill_dir,
            spill_limit,
            spill_hook: self.spill_hook,
            sync_hook: self.sync_hook,
        };
        Ok((settings, partitions))
    }
}

impl Settings {
    pub fn disk(&self) -> Disk {
        Disk::new(self.spill_dir.clone(), self.spill_limit, self.spill_hook.clone())
    }

    pub fn reporting(&self, process: usize) -> Option<Reporting> {
        let Self { threads, memory, .. } = *self;
        self.is_traced.then(|| Reporting { path: self.report.clone(), process, threads, budget: memory })
    }
}

/// A setting's name in the builder, if it has one there, and in the environment.
#[derive(Clone, Copy)]
struct Setting(&'static str, &'static str);

impl Setting {
    /// An empty variable counts as unset.
    fn variable(self) -> Option<std::ffi::OsString> {
        std::env::var_os(self.1).filter(|value| !value.is_empty())
    }

    fn read<T>(self, given: Option<T>, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(text) = self.variable().filter(|_| given.is_none()) else { return Ok(given) };
        let value = text.to_str().and_then(|text| parse(text.trim()));
        value.map(Some).ok_or_else(|| self.bad(format_args!("must be {expected}, but is {text:?}")))
    }

    fn count(self, given: Option<usize>, most: usize) -> Result<Option<usize>> {
        match self.read(given, "a whole number", |n| n.parse().ok())? {
            Some(n) if n == 0 || n > most => Err(self.bad(format_args!("must be from 1 to {most}, but is {n}"))),
            count => Ok(count),
        }
    }

    fn switch(self, given: Option<bool>) -> Result<Option<bool>> {
        self.read(given, "1, 0, true or false", |text| match text {
            "1" | "true" => Some(true),
            "0" | "false" => Some(false),
            _ => None,
        })
    }

    fn size<T: TryFrom<u64>>(self, given: Option<T>) -> Result<Option<T>> {
        let parse = |text: &str| parse_size::Config::new().with_binary().parse_size(text).ok()?.try_into().ok();
        self.read(given, "a size such as 256M or 2GiB", parse)
    }

    /// Absolute, so that it stays the same if the program changes its folder.
    fn path(self, given: Option<PathBuf>) -> Option<PathBuf> {
        given.or_else(|| self.variable().map(PathBuf::from)).map(|path| std::path::absolute(&path).unwrap_or(path))
    }

    fn bad(self, problem: impl Display) -> Error {
        let name = if self.0.is_empty() { self.1.to_owned() } else { format!("`{}` ({})", self.0, self.1) };
        Error::new(ErrorKind::Setting, format!("the setting {name} {problem}"))
    }
}
