//! Reading one version of an object, in blocks that are asked for before they are needed.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::read_ahead::{Plan, REQUEST_BYTES, Stretch, memory_of};
use super::{Pending, Place, spawn};
use crate::base::lock;
use crate::schedule::Waiter;
use crate::store::Store;

/// An object as it was listed. Any read fails once it has another tag.
pub(crate) struct OpenObject {
    place: Place,
    pub(super) len: u64,
    tag: Option<String>,
    pub(super) store: Arc<Store>,
    waiter: Waiter,
    /// Blocks that every download of the object can use.
    pub(super) early: Vec<Arc<Block>>,
    /// The first thing that has gone wrong, for readers that reword their errors.
    failure: Mutex<Option<String>>,
}

pub(super) struct Block {
    pub range: Range<u64>,
    state: Mutex<State>,
}

enum State {
    Asked(Pending<Vec<u8>>),
    Here(Arc<Vec<u8>>),
    Failed,
}

impl OpenObject {
    /// Asks at once for the `early` ranges, which its readers are likely to start with.
    pub fn new(
        (place, len, tag): (Place, u64, Option<String>),
        store: &Arc<Store>,
        waiter: Waiter,
        early: impl IntoIterator<Item = Range<u64>>,
    ) -> Arc<Self> {
        let mut object =
            Self { place, len, tag, store: store.clone(), waiter, early: Vec::new(), failure: Mutex::default() };
        let early = early.into_iter().map(|range| range.start..range.end.min(len)).filter(|range| !range.is_empty());
        object.early = early.map(|range| object.ask(range)).collect();
        Arc::new(object)
    }

    /// The memory that the early blocks take.
    pub fn early_bytes(&self) -> usize {
        self.early.iter().map(|block| memory_of(&block.range)).sum::<u64>().max(REQUEST_BYTES.start) as usize
    }

    /// A reader that starts at `likely.start`, and expects to stop at about `likely.end`.
    pub fn read(self: &Arc<Self>, likely: Range<u64>) -> Download {
        let plan = Plan::new(self.clone());
        let download =
            Download { object: self.clone(), plan: Arc::new(Mutex::new(plan)), position: likely.start, block: None };
        download.expect(vec![Stretch { stream: 0, range: likely }]);
        download
    }

    pub(super) fn ask(&self, range: Range<u64>) -> Arc<Block> {
        let state = State::Asked(spawn(self.place.clone().read_range(range.clone(), self.tag.clone())));
        Arc::new(Block { range, state: Mutex::new(state) })
    }

    fn wait_for(&self, block: &Block) -> io::Result<Arc<Vec<u8>>> {
        let mut state = lock(&block.state);
        let bytes = match std::mem::replace(&mut *state, State::Failed) {
            State::Asked(request) => Arc::new(request.wait(&self.waiter).map_err(|error| self.fail(error))?),
            State::Here(bytes) => bytes,
            State::Failed => return Err(io::Error::other(lock(&self.failure).clone().unwrap_or_default())),
        };
        if bytes.len() as u64 != block.range.end - block.range.start {
            return Err(self.fail(ErrorKind::StaleNetworkFileHandle.into()));
        }
        *state = State::Here(bytes.clone());
        Ok(bytes)
    }

    fn fail(&self, mut error: io::Error) -> io::Error {
        if matches!(error.kind(), ErrorKind::StaleNetworkFileHandle | ErrorKind::NotFound) {
            error = crate::storage::files::changed();
        }
        lock(&self.failure).get_or_insert_with(|| error.to_string());
        error
    }
}

/// A position in an object.
#[derive(Clone)]
pub(crate) struct Download {
    object: Arc<OpenObject>,
    plan: Arc<Mutex<Plan>>,
    position: u64,
    /// The block in hand, after its offset.
    block: Option<(u64, Arc<Vec<u8>>)>,
}

impl Download {
    /// Adds stretches that will be read after those that are expected so far. Those of one stream must be in order.
    pub fn expect(&self, stretches: Vec<Stretch>) {
        lock(&self.plan).add(stretches);
    }

    /// Another position, which shares this one's blocks.
    #[cfg(feature = "parquet")]
    pub fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    /// Fails if any read of the object has.
    #[cfg(feature = "parquet")]
    pub fn check(&self) -> io::Result<()> {
        self.object.waiter.poll().map_err(io::Error::other)?;
        lock(&self.object.failure).clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.object.len || buffer.is_empty() {
            return Ok(0);
        }
        let position = self.position;
        let (start, bytes) =
            match self.block.take().filter(|(start, bytes)| (*start..start + bytes.len() as u64).contains(&position)) {
                Some(block) => block,
                None => {
                    let block = lock(&self.plan).block_at(position);
                    (block.range.start, self.object.wait_for(&block)?)
                }
            };
        let len = (&bytes[(position - start) as usize..]).read(buffer)?;
        (self.position, self.block) = (position + len as u64, Some((start, bytes)));
        Ok(len)
    }
}
