//! Making files and folders last through a loss of power.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use crossbeam::channel::{Receiver, Sender, bounded};

use crate::base::lock;
use crate::base::settings::SyncHook;

/// Each holds one file open. A file system can commit their syncs together.
const THREADS: usize = 8;

/// A table may have many thousands of small files, and each sync waits for the disk. So those are left to other threads.
pub(super) struct Syncer {
    hook: Option<SyncHook>,
    running: Mutex<Option<Running>>,
}

struct Running {
    files: Sender<(PathBuf, File)>,
    threads: Vec<JoinHandle<io::Result<()>>>,
}

impl Syncer {
    pub fn new(hook: Option<SyncHook>) -> Self {
        Self { hook, running: Mutex::default() }
    }

    pub fn sync(&self, path: &Path, file: &File) -> io::Result<()> {
        sync(&self.hook, path, file)
    }

    /// Makes the renames in `folder` last, where the system can do that.
    pub fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        open_folder(folder)?.map_or(Ok(()), |opened| self.sync(folder, &opened))
    }

    /// Like [`sync`](Self::sync), but only [`wait`](Self::wait) tells the outcome.
    pub fn sync_later(&self, path: PathBuf, file: File) -> io::Result<()> {
        let files = match &mut *lock(&self.running) {
            Some(running) => running.files.clone(),
            none => none.insert(self.start()?).files.clone(),
        };
        files.send((path, file)).map_err(io::Error::other)
    }

    pub fn sync_folder_later(&self, folder: &Path) -> io::Result<()> {
        open_folder(folder)?.map_or(Ok(()), |opened| self.sync_later(folder.to_owned(), opened))
    }

    pub fn wait(&self) -> io::Result<()> {
        let Some(Running { files, threads }) = lock(&self.running).take() else { return Ok(()) };
        drop(files);
        let outcomes =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        outcomes.fold(Ok(()), io::Result::and)
    }

    fn start(&self) -> io::Result<Running> {
        let (files, received) = bounded(0);
        let spawn = |_| {
            let (hook, files): (_, Receiver<(PathBuf, File)>) = (self.hook.clone(), received.clone());
            let sync_all =
                move || files.iter().map(|(path, file)| sync(&hook, &path, &file)).fold(Ok(()), io::Result::and);
            thread::Builder::new().name("rdd-sync".into()).spawn(sync_all)
        };
        Ok(Running { files, threads: (0..THREADS).map(spawn).collect::<io::Result<_>>()? })
    }
}

fn is_not_for_folders(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported)
}

fn open_folder(folder: &Path) -> io::Result<Option<File>> {
    match File::open(folder) {
        Err(error) if is_not_for_folders(&error) => Ok(None),
        opened => opened.map(Some),
    }
}

fn sync(hook: &Option<SyncHook>, path: &Path, file: &File) -> io::Result<()> {
    match hook.as_ref().map_or(Ok(()), |hook| hook(path)).and_then(|()| file.sync_all()) {
        Err(error) if is_not_for_folders(&error) && file.metadata()?.is_dir() => Ok(()),
        outcome => outcome,
    }
}
