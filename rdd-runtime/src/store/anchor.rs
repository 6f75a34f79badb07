//! Lets an encoded row refer to stored runs, so that a huge group is shuffled without being loaded.
//!
//! Bytes cannot hold a reference count. Instead, an anchor that is encoded is noted by the task
//! that encodes it, and that task's blocks then own it for as long as the bytes exist.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::{Run, lock};

static NEXT_ID: AtomicU64 = AtomicU64::new(0);
static LIVE: Mutex<BTreeMap<u64, Weak<Anchor>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The anchors that the task on this thread has encoded.
    static ENCODED: RefCell<BTreeMap<u64, Arc<Anchor>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Runs of encoded values, and the anchors that such values refer to in turn.
pub(crate) struct Anchor {
    id: u64,
    pub runs: Vec<Run>,
    pub held: Vec<Arc<Anchor>>,
}

impl Anchor {
    /// Returns `None` if there is nothing to keep alive.
    pub fn new(runs: Vec<Run>, held: impl IntoIterator<Item = Arc<Self>>) -> Option<Arc<Self>> {
        let held = Vec::from_iter(held);
        if runs.is_empty() && held.is_empty() {
            return None;
        }
        let anchor = Arc::new(Self { id: NEXT_ID.fetch_add(1, Relaxed), runs, held });
        lock(&LIVE).insert(anchor.id, Arc::downgrade(&anchor));
        Some(anchor)
    }

    /// The id to encode. The current task keeps the anchor alive from now on.
    pub fn encode(self: &Arc<Self>) -> u64 {
        ENCODED.with_borrow_mut(|encoded| _ = encoded.entry(self.id).or_insert_with(|| Arc::clone(self)));
        self.id
    }

    pub fn decode(id: u64) -> Option<Arc<Self>> {
        lock(&LIVE).get(&id)?.upgrade()
    }

    /// Holds all that the current task has encoded so far.
    pub fn of_task() -> Option<Arc<Self>> {
        ENCODED.with_borrow(|encoded| Self::new(Vec::new(), encoded.values().cloned()))
    }

    /// Takes over all that the current task has encoded so far.
    pub fn take_from_task() -> Vec<Arc<Self>> {
        ENCODED.take().into_values().collect()
    }
}

impl Drop for Anchor {
    fn drop(&mut self) {
        lock(&LIVE).remove(&self.id);
    }
}
