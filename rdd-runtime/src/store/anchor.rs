//! Lets an encoded row refer to stored runs, so that a huge group is shuffled without being loaded.
//!
//! Bytes cannot hold a reference count. Instead, an anchor that is encoded is noted by the task
//! that encodes it, and that task's blocks then own it for as long as the bytes exist.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use super::Run;
use crate::base::lock;

/// Ids start at random, so that those of other processes, and of earlier runs, are different.
static NEXT_ID: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(RandomState::new().hash_one(0)));
static LIVE: Mutex<BTreeMap<u64, Weak<Anchor>>> = Mutex::new(BTreeMap::new());

/// Comes before an id, so that references can be found in rows without knowing their type.
const MARK: u64 = 0xA7C4_0F5E_93B1_D862;

thread_local! {
    /// The anchors that the task on this thread has encoded.
    static ENCODED: RefCell<BTreeMap<u64, Arc<Anchor>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Runs of encoded values, and the anchors that such values refer to in turn.
pub(crate) struct Anchor {
    pub id: u64,
    pub runs: Vec<Run>,
    pub held: Vec<Arc<Anchor>>,
}

impl Anchor {
    /// Returns `None` if there is nothing to keep alive.
    pub fn new(runs: Vec<Run>, held: impl IntoIterator<Item = Arc<Self>>) -> Option<Arc<Self>> {
        let held = Vec::from_iter(held);
        (!runs.is_empty() || !held.is_empty()).then(|| Self::arrived(NEXT_ID.fetch_add(1, Relaxed), runs, held))
    }

    /// A copy of another process's anchor, unless this process has one already.
    pub fn arrived(id: u64, runs: Vec<Run>, held: Vec<Arc<Self>>) -> Arc<Self> {
        Self::with_id(id).unwrap_or_else(|| {
            let anchor = Arc::new(Self { id, runs, held });
            lock(&LIVE).insert(id, Arc::downgrade(&anchor));
            anchor
        })
    }

    pub fn with_id(id: u64) -> Option<Arc<Self>> {
        lock(&LIVE).get(&id)?.upgrade()
    }

    /// The reference to encode. The current task keeps the anchor alive from now on.
    pub fn encode(self: &Arc<Self>) -> [u8; 16] {
        ENCODED.with_borrow_mut(|encoded| _ = encoded.entry(self.id).or_insert_with(|| Arc::clone(self)));
        (u128::from(self.id) << 64 | u128::from(MARK)).to_le_bytes()
    }

    /// The anchor whose reference `bytes` start with.
    pub fn decode(bytes: &[u8]) -> Option<Arc<Self>> {
        Self::with_id((u128::from_le_bytes(*bytes.first_chunk()?) >> 64) as u64)
    }

    /// The anchors that `encoded` refers to.
    pub fn found_in(encoded: &[u8]) -> impl Iterator<Item = Arc<Self>> {
        let marks = memchr::memmem::find_iter(encoded, const { &MARK.to_le_bytes() });
        marks.filter_map(|at| Self::decode(&encoded[at..]))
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
        let mut live = lock(&LIVE);
        // A new copy may have arrived since the last handle on this one was dropped.
        if live.get(&self.id).is_some_and(|anchor| anchor.strong_count() == 0) {
            live.remove(&self.id);
        }
    }
}
