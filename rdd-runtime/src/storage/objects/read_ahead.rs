//! Which blocks of an object a download asks for, and when.
//!
//! A reader says which [`Stretch`]es it expects to read. They are cut into blocks, and a *window* of those is on its way
//! at any time. The stretches may belong to several *streams* that advance side by side, as Parquet's columns do. A block
//! is dropped when each of its streams has gone past it. A read that was not expected still works, but has to wait.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::download::{Block, OpenObject};
use crate::store::{Reservation, Shares};

const BLOCK_BYTES: Range<u64> = 64 << 10..8 << 20;
/// What a request takes beside its bytes. Its connection's buffer grows with those, up to a limit.
pub(super) const REQUEST_BYTES: Range<u64> = 32 << 10..400 << 10;
/// Fetching this much that nobody wants is cheaper than another request.
const SMALL_GAP: u64 = 16 << 10;

pub(crate) struct Stretch {
    pub stream: usize,
    pub range: Range<u64>,
}

pub(super) fn memory_of(block: &Range<u64>) -> u64 {
    let len = block.end - block.start;
    len + len.clamp(REQUEST_BYTES.start, REQUEST_BYTES.end)
}

pub(super) struct Plan {
    object: Arc<OpenObject>,
    asked: Vec<(Planned, Arc<Block>)>,
    later: VecDeque<Planned>,
    /// Where each stream was last read.
    cursors: Vec<u64>,
    /// The block of the last read that was not expected.
    stray: Option<Arc<Block>>,
    /// The bytes of all stretches so far.
    expected: u64,
    /// What the window has beside the task's share.
    borrowed: Reservation,
}

/// The range of a block, and what is wanted of it.
struct Planned {
    range: Range<u64>,
    stretches: Vec<Stretch>,
}

impl Plan {
    pub fn new(object: Arc<OpenObject>) -> Self {
        let (borrowed, (asked, later, cursors)) = (object.store.budget.resting.reserve(), Default::default());
        Self { object, asked, later, cursors, stray: None, expected: 0, borrowed }
    }

    /// The bytes that may be on their way.
    fn window(&self) -> u64 {
        (self.object.store.shares.transfer + self.borrowed.bytes()) as u64
    }

    /// Under a small budget, a long download borrows room for finished runs, if that is free.
    fn widen_window(&mut self, stretches: &[Stretch]) {
        let Shares { transfer, resting, slots, .. } = self.object.store.shares;
        self.expected +=
            stretches.iter().map(|own| own.range.end.min(self.object.len).saturating_sub(own.range.start)).sum::<u64>();
        if self.borrowed.bytes() == 0 && self.expected > transfer as u64 {
            self.borrowed.grow((resting / 2 / slots).min(Shares::MOST_TRANSFER - transfer));
        }
    }

    pub fn add(&mut self, stretches: Vec<Stretch>) {
        let streams = stretches.iter().map(|stretch| stretch.stream + 1).fold(self.cursors.len(), usize::max);
        self.cursors.resize(streams, 0);
        self.widen_window(&stretches);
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

    pub fn block_at(&mut self, offset: u64) -> Arc<Block> {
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
        let cost = |planned: &Planned| memory_of(&planned.range);
        let mut held: u64 = self.asked.iter().map(|(planned, _)| cost(planned)).sum();
        let window = self.window();
        while let Some(planned) = self.later.pop_front_if(|planned| held + cost(planned) <= window) {
            held += cost(&planned);
            self.ask(planned);
        }
    }

    fn ask(&mut self, planned: Planned) {
        let block = self.object.ask(planned.range.clone());
        self.asked.push((planned, block));
    }
}
