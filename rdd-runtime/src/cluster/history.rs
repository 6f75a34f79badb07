//! What this run of the program has done so far, which decides whether a checkpoint is its own.
//!
//! What a closure captures cannot be seen. It can only have come from the program, its arguments, or the
//! results of earlier actions, though, so a restart that has had all the same has the same closures.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::Result;
use crate::error::Site;
use crate::store::codec::hash;
use crate::store::lock;

/// Is told the target of a save before it starts, and may refuse it.
type SaveWatcher = Box<dyn FnOnce(&Path) -> Result<()> + Send>;

/// It is kept only in a launch that has a name, since no other can be restarted.
pub(crate) struct History {
    pub launch: String,
    /// Whether this run has been asked to use what an earlier one has stored.
    pub resumes: bool,
    /// Stands for the binary, its arguments and its folder.
    pub command: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ended_actions: u64,
    /// The result so far of the running action, and its target if it is a save.
    result: u64,
    target: Option<PathBuf>,
    save_watchers: Vec<SaveWatcher>,
    /// Who has claimed each folder or checkpoint, and where it keeps its rows.
    claims: HashMap<u64, (u64, PathBuf)>,
}

impl History {
    pub fn new(launch: String, resumes: bool, binary: u64) -> Self {
        let command = hash((binary, Vec::from_iter(std::env::args_os()), std::env::current_dir().ok()));
        Self { launch, resumes, command, state: Mutex::default() }
    }

    /// Stands for the site, the target and the result of each action that has ended.
    pub fn so_far(&self) -> u64 {
        lock(&self.state).ended_actions
    }

    /// Adds to the result of the running action.
    pub fn add_result(&self, part: u64) {
        let mut state = lock(&self.state);
        state.result = hash((state.result, part));
    }

    pub fn end_action(&self, site: Site, outcome: &Result<()>) {
        let mut state = lock(&self.state);
        let (result, target) = (std::mem::take(&mut state.result), state.target.take());
        let outcome = outcome.as_ref().map(|()| result).map_err(|error| error.kind() as u8);
        state.ended_actions = hash((state.ended_actions, site, target, outcome));
    }

    pub fn begin_save(&self, target: &Path) -> Result<()> {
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
