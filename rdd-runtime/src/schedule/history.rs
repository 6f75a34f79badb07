//! What this run of the program has done so far, which decides whether a checkpoint is its own.
//!
//! What a closure captures cannot be seen. It can only have come from the program, its arguments, or the
//! results of earlier actions, though, so a restart that has had all the same has the same closures.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;

use super::handover::Witness;
use super::{Job, PerPartition};
use crate::base::{Result, Site, lock};
use crate::cluster;
use crate::codec::{RowsHash, hash};
use crate::store::{Blocks, Window};

/// Is told the target of a save before it starts, and may refuse it.
type SaveWatcher = Box<dyn FnOnce(&Path) -> Result<()> + Send>;

/// A history is kept only in a launch that has a name, since no other launch can be restarted.
pub(crate) struct History {
    pub launch: String,
    /// Whether this run has been asked to use what an earlier one has stored.
    pub resumes: bool,
    /// A hash of the binary, its arguments and its folder.
    pub command: u64,
    state: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// A hash of the site, the target and the result of each action that has ended.
    ended_actions: u64,
    /// The result so far of the running action, and its target if it is a save.
    result: u64,
    target: Option<PathBuf>,
    save_watchers: Vec<SaveWatcher>,
    /// For each claimed name: the number of the checkpoint that has it, and the folder of that checkpoint.
    claims: HashMap<u64, (u64, PathBuf)>,
}

impl History {
    pub fn new(launch: String, resumes: bool, binary: u64) -> Self {
        let command = hash((binary, Vec::from_iter(std::env::args_os()), std::env::current_dir().ok()));
        Self { launch, resumes, command, state: Mutex::default() }
    }

    /// A hash of the site, the target and the result of each action that has ended.
    pub fn so_far(&self) -> u64 {
        lock(&self.state).ended_actions
    }

    /// Adds to the result of the running action.
    fn add_result(&self, part: u64) {
        let mut state = lock(&self.state);
        state.result = hash((state.result, part));
    }

    pub fn end_action(&self, site: Site, outcome: &Result<()>) {
        let mut state = lock(&self.state);
        let (result, target) = (std::mem::take(&mut state.result), state.target.take());
        let outcome = outcome.as_ref().map(|()| result).map_err(|error| error.kind() as u8);
        state.ended_actions = hash((state.ended_actions, site, target, outcome));
    }

    fn begin_save(&self, target: &Path) -> Result<()> {
        let mut state = lock(&self.state);
        state.target = Some(target.to_owned());
        let outcomes = Vec::from_iter(state.save_watchers.drain(..).map(|watcher| watcher(target)));
        outcomes.into_iter().collect()
    }

    /// The target of the running action, if that is a save.
    pub fn target(&self) -> Option<PathBuf> {
        lock(&self.state).target.clone()
    }

    pub fn watch_next_save(&self, watcher: SaveWatcher) {
        lock(&self.state).save_watchers.push(watcher);
    }

    /// Gives `name` to `owner`, with `folder`. If another owner has it already, returns that one's folder.
    pub fn claim(&self, name: u64, owner: u64, folder: &Path) -> Option<PathBuf> {
        let mut state = lock(&self.state);
        let earlier = state.claims.insert(name, (owner, folder.to_owned()));
        earlier.filter(|(other, _)| *other != owner).map(|(_, theirs)| theirs)
    }
}

/// How operators add to the history. Where none is kept, these do nothing.
impl Job {
    /// What the program has done so far, if a restart could use its checkpoints.
    pub fn history(&self) -> Option<&'static History> {
        self.runtime.member?.history.as_ref()
    }

    /// Notes a part of what this action gives to the program.
    pub fn record<R: Serialize>(&self, result: &R) -> Result<()> {
        self.recorder().map_or(Ok(()), |mut record| record(result))
    }

    /// A function that does what [`record`](Self::record) does, unless there is no need.
    pub fn recorder<R: Serialize>(&self) -> Option<Witness<R>> {
        if !cluster::ENABLED {
            return None;
        }
        // The leader decides for all which checkpoints are read.
        let history = self.history().filter(|_| self.runtime.is_leader())?;
        let mut rows = RowsHash::default();
        Some(Box::new(move |result| rows.add(result).map(|()| history.add_result(rows.finish()))))
    }

    /// Notes stored rows as this action's result. Returns a hash of the rows and of when they were stored.
    pub fn record_stored(&self, stored: &PerPartition<Blocks>) -> Result<u64> {
        let Some(history) = self.history() else { return Ok(0) };
        let hash_of = |blocks: &Blocks| {
            let mut rows = RowsHash::default();
            blocks.bucket(0).read(&mut Window::default(), &mut |encoded| rows.add_encoded(encoded))?;
            Ok(rows.finish())
        };
        let own = stored.iter().map(|blocks| blocks.as_ref().map(hash_of).transpose()).collect::<Result<_>>()?;
        let hashes = self.gather(own)?;
        self.record(&hashes)?;
        self.once(|| Ok(hash((history.so_far(), hashes))))
    }

    /// Notes that this action is a save to `target`. The leader calls this before any task runs.
    pub fn record_save(&self, target: &Path) -> Result<()> {
        self.history().map_or(Ok(()), |history| history.begin_save(target))
    }

    /// Where to add the rows of a source that must be the same on every process. `None` if nobody compares.
    pub fn content_hash(&self) -> Option<RowsHash> {
        self.team().map(|_| RowsHash::default())
    }
}
