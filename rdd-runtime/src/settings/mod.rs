//! Settings: from the builder, else from the environment, else from the machine.

mod host;

use std::fmt::Display;
use std::path::PathBuf;

use crate::observe::Bytes;
use crate::plan::MAX_PARTITIONS;
use crate::store::{Disk, SpillHook};
use crate::{Error, ErrorKind, RddContext, Result};

const MAX_THREADS: usize = 4096;
const MIN_MEMORY: usize = 1 << 20;

/// The settings of an [`RddContext`]. What is set here wins over the environment.
///
/// | Method | Environment | Default |
/// |---|---|---|
/// | [`threads`](Self::threads) | `RDD_THREADS` | the available cores |
/// | [`memory`](Self::memory) | `RDD_MEMORY` | half of the smaller of RAM and the cgroup's limit |
/// | [`partitions`](Self::partitions) | `RDD_PARTITIONS` | the number of threads |
/// | [`spill_dir`](Self::spill_dir) | `RDD_SPILL_DIR` | a temporary folder on disk |
/// | [`spill_limit`](Self::spill_limit) | `RDD_SPILL_LIMIT` | none |
/// | [`retries`](Self::retries) | `RDD_RETRIES` | 0 |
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
    spill_hook: Option<SpillHook>,
}

pub(crate) struct Settings {
    pub threads: usize,
    pub memory: usize,
    pub partitions: usize,
    pub retries: usize,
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

    /// The folder for spill files, which must exist. The files have no names, so none is ever left.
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

    /// Calls `hook` before each step on a spill file. Its error stands in for the system's.
    #[cfg(feature = "fault-injection")]
    pub fn spill_hook(self, hook: impl Fn(crate::SpillStep) -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        Self { spill_hook: Some(std::sync::Arc::new(hook)), ..self }
    }

    /// Makes the context.
    ///
    /// # Errors
    /// A setting has a bad value. The error names it.
    pub fn build(self) -> Result<RddContext> {
        let threads = Setting("threads", "RDD_THREADS").count(self.threads, MAX_THREADS)?;
        let threads = threads.unwrap_or_else(|| host::cores().min(MAX_THREADS));
        let partitions = Setting("partitions", "RDD_PARTITIONS").count(self.partitions, MAX_PARTITIONS)?;
        let retries = Setting("retries", "RDD_RETRIES").read(self.retries, "a whole number", |n| n.parse().ok())?;
        let spill_limit = Setting("spill_limit", "RDD_SPILL_LIMIT").size(self.spill_limit)?;

        let setting = Setting("memory", "RDD_MEMORY");
        let memory = setting.size(self.memory)?.unwrap_or_else(|| (host::memory() / 2).max(MIN_MEMORY));
        if memory < MIN_MEMORY {
            return Err(setting.bad(format_args!("must be 1 MiB or more, but is {}", Bytes(memory as u64))));
        }

        let setting = Setting("spill_dir", "RDD_SPILL_DIR");
        let spill_dir = match self.spill_dir.or_else(|| setting.variable().map(PathBuf::from)) {
            // Absolute, so that it stays the same folder if the program changes its own.
            Some(folder) if folder.is_dir() => std::path::absolute(&folder).unwrap_or(folder),
            Some(folder) => return Err(setting.bad(format_args!("is {}, which is not a folder", folder.display()))),
            None => host::spill_dir(),
        };

        Ok(RddContext::with(Settings {
            threads,
            memory,
            partitions: partitions.unwrap_or(threads),
            retries: retries.unwrap_or(0),
            spill_dir,
            spill_limit,
            spill_hook: self.spill_hook,
        }))
    }
}

impl Settings {
    pub fn disk(&self) -> Disk {
        Disk::new(self.spill_dir.clone(), self.spill_limit, self.spill_hook.clone())
    }
}

/// A setting's name in the builder and in the environment.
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

    fn size<T: TryFrom<u64>>(self, given: Option<T>) -> Result<Option<T>> {
        let parse = |text: &str| parse_size::Config::new().with_binary().parse_size(text).ok()?.try_into().ok();
        self.read(given, "a size such as 256M or 2GiB", parse)
    }

    fn bad(self, problem: impl Display) -> Error {
        Error::new(ErrorKind::Setting, format!("the setting `{}` ({}) {problem}", self.0, self.1))
    }
}
