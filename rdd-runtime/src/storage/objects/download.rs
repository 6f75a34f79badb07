//! Reading one version of an object, in blocks that are asked for before they are needed.
//!
//! A reader says which [`Stretch`]es it expects to read. They are cut into blocks, and a *window* of those is on its way
//! at any time. The stretches may belong to several *streams* that advance side by side, as Parquet's columns do. A block
//! is dropped when each of its streams has gone past it. A read that was not expected still works, but has to wait.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{Pending, Place, spawn};
use crate::base::lock;
use crate::schedule::Waiter;
use crate::store::{Reservation, Shares, Store};

const BLOCK_BYTES: Range<u64> = 64 << 10..8 << 20;
/// About what a request takes beside its bytes.
const REQUEST_BYTES: u64 = 32 << 10;
/// Fetching this much that nobody wants is cheaper than another request.
const SMALL_GAP: u64 = 16 << 10;

/// An object as it was listed. Any read fails once it has another tag.
pub(crate) struct OpenObject {
    place: Place,
    len: u64,
    tag: Option<String>,
    store: Arc<Store>,
    waiter: Waiter,
    /// Blocks that every download of the object can use.
    early: Vec<Arc<Block>>,
    /// The first thing that has gone wrong, for readers that reword their errors.
    failure: Mutex<Option<String>>,
}

pub(crate) struct Stretch {
    pub stream: usize,
    pub range: Range<u64>,
}

struct Block {
    range: Range<u64>,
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
        (REQUEST_BYTES + self.early.iter().map(|block| block.range.end - block.range.start).sum::<u64>()) as usize
    }

    /// A reader that starts at `likely.start`, and expects to stop at about `likely.end`.
    pub fn read(self: &Arc<Self>, likely: Range<u64>) -> Download {
        let plan = Plan {
            object: self.clone(),
            asked: Vec::new(),
            later: VecDeque::new(),
            cursors: Vec::new(),
            stray: None,
            borrowed: self.store.budget.resting.reserve(),
        };
        let download =
            Download { object: self.clone(), plan: Arc::new(Mutex::new(plan)), position: likely.start, block: None };
        download.expect(vec![Stretch { stream: 0, range: likely }]);
        download
    }

    fn ask(&self, range: Range<u64>) -> Arc<Block> {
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

struct Plan {
    object: Arc<OpenObject>,
    asked: Vec<(Planned, Arc<Block>)>,
    later: VecDeque<Planned>,
    /// Where each stream was last read.
    cursors: Vec<u64>,
    /// The block of the last read that was not expected.
    stray: Option<Arc<Block>>,
    /// What the window has beside the task's share.
    borrowed: Reservation,
}

/// The range of a block, and what is wanted of it.
struct Planned {
    range: Range<u64>,
    stretches: Vec<Stretch>,
}

impl Plan {
    /// The bytes that may be on their way.
    fn window(&self) -> u64 {
        (self.object.store.shares.transfer + self.borrowed.bytes()) as u64
    }

    /// Under a small budget, a long download borrows room for finished runs, if that is free.
    fn widen_window(&mut self) {
        let Shares { transfer, resting, slots, .. } = self.object.store.shares;
        if self.borrowed.bytes() == 0 && !self.later.is_empty() {
            self.borrowed.grow((resting / 2 / slots).min(Shares::MOST_TRANSFER - transfer));
        }
    }

    fn add(&mut self, stretches: Vec<Stretch>) {
        let streams = stretches.iter().map(|stretch| stretch.stream + 1).fold(self.cursors.len(), usize::max);
        self.cursors.resize(streams, 0);
        let window = self.window();
        let most = |parts: u64| (window / parts).clamp(BLOCK_BYTES.start, BLOCK_BYTES.end);
        for stretch in self.cut_in_turns(stretches, most((4 * streams as u64).max(8))) {
            match self.later.back_mut() {
                Some(last)
                    if (last.range.end..=last.range.end + SMALL_GAP).contains(&stretch.range.start)
                        && stretch.range.end - last.range.start <= most(8) =>
                {
                    last.range.end = stretch.range.end;
                    last.stretches.push(stretch);
                }
                _ => self.later.push_back(Planned { range: stretch.range.clone(), stretches: vec![stretch] }),
            }
        }
    }

    /// Cuts what the early blocks lack of `stretches` into pieces of up to `most` bytes, in the order in which they
    /// are needed if all streams end together.
    fn cut_in_turns(&self, stretches: Vec<Stretch>, most: u64) -> impl Iterator<Item = Stretch> + use<> {
        let (mut pieces, mut totals) = (Vec::new(), vec![0; self.cursors.len()]);
        for Stretch { stream, range: Range { mut start, mut end } } in stretches {
            end = end.min(self.object.len);
            for Block { range: early, .. } in self.object.early.iter().map(Arc::as_ref) {
                start = if early.contains(&start) { early.end } else { start };
                end = if early.start < end && end <= early.end { early.start } else { end };
            }
            for start in (start..end).step_by(most as usize) {
                let range = start..end.min(start + most);
                let before = totals[stream];
                totals[stream] += range.end - range.start;
                pieces.push((before, Stretch { stream, range }));
            }
        }
        pieces.sort_by_key(|(before, piece)| (u128::from(*before) << 32) / u128::from(totals[piece.stream]));
        pieces.into_iter().map(|(_, piece)| piece)
    }

    fn block_at(&mut self, offset: u64) -> Arc<Block> {
        let early = self.object.early.iter().find(|block| block.range.contains(&offset)).cloned();
        let block = early.or_else(|| self.planned_block_at(offset)).unwrap_or_else(|| self.stray_block_at(offset));
        self.ask_ahead();
        block
    }

    fn planned_block_at(&mut self, offset: u64) -> Option<Arc<Block>> {
        let has_it = |planned: &Planned| planned.range.contains(&offset);
        let index = self.asked.iter().position(|(planned, _)| has_it(planned)).or_else(|| {
            let planned = self.later.remove(self.later.iter().position(has_it)?)?;
            self.ask(planned);
            Some(self.asked.len() - 1)
        })?;
        let (planned, block) = &self.asked[index];
        if let Some(stretch) = planned.stretches.iter().find(|stretch| stretch.range.contains(&offset)) {
            self.cursors[stretch.stream] = offset;
        }
        Some(block.clone())
    }

    /// A reader that runs on past such a block gets a longer one, up to the window.
    fn stray_block_at(&mut self, offset: u64) -> Arc<Block> {
        let len = match &self.stray {
            Some(stray) if stray.range.contains(&offset) => return stray.clone(),
            Some(stray) if stray.range.end == offset => (4 * (offset - stray.range.start)).min(self.window() / 2),
            _ => BLOCK_BYTES.start,
        };
        self.stray.insert(self.object.ask(offset..self.object.len.min(offset + len))).clone()
    }

    fn ask_ahead(&mut self) {
        let cursors = &self.cursors;
        self.asked.retain(|(planned, _)| planned.stretches.iter().any(|own| cursors[own.stream] < own.range.end));
        let cost = |planned: &Planned| planned.range.end - planned.range.start + REQUEST_BYTES;
        let mut held: u64 = self.asked.iter().map(|(planned, _)| cost(planned)).sum();
        let window = self.window();
        while let Some(planned) = self.later.pop_front_if(|planned| held + cost(planned) <= window) {
            held += cost(&planned);
            self.ask(planned);
        }
        self.widen_window();
    }

    fn ask(&mut self, planned: Planned) {
        let block = self.object.ask(planned.range.clone());
        self.asked.push((planned, block));
    }
}
