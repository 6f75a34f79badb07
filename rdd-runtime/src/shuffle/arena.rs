//! One flat buffer for the encoded values of many keys.

use std::mem;
use std::sync::Arc;

use crate::base::Result;
use crate::codec::Decoder;
use crate::store::{Anchor, RawGroup, Run, Scratch, Window};

/// Each key's values lie together, in a [`Span`] that moves to the end when it needs more room.
/// A span that reaches `longest` is handed to the store and starts again, so a key can be any size.
pub(super) struct Arena {
    bytes: Vec<u8>,
    used: usize,
    longest: usize,
    /// For each key that has outgrown its span: its earlier values, and their number.
    stored: Vec<(Vec<Run>, usize)>,
    scratch: Scratch,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    len: u32,
    capacity: u32,
    count: u32,
    /// One more than the index into `Arena::stored`, or zero.
    stored: u32,
}

impl Span {
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn has_stored(&self) -> bool {
        self.stored > 0
    }
}

impl Arena {
    pub fn new(scratch: &Scratch) -> Self {
        let longest = (scratch.shares().table / 8).clamp(64 << 10, 1 << 20);
        Self { bytes: Vec::new(), used: 0, longest, stored: Vec::new(), scratch: scratch.clone() }
    }

    pub fn memory(&self) -> usize {
        self.used
    }

    /// How many keys have values in the store.
    pub fn stored_keys(&self) -> usize {
        self.stored.len()
    }

    pub fn clear(&mut self) {
        self.used = 0;
        self.stored.clear();
    }

    /// Adds `value` to `span` if it has room.
    #[inline(always)]
    pub fn try_push(&mut self, span: &mut Span, value: &[u8]) -> bool {
        let fits = value.len() <= (span.capacity - span.len) as usize;
        if fits {
            copy(&mut self.bytes[(span.start + span.len) as usize..][..value.len()], value);
            span.len += value.len() as u32;
            span.count += 1;
        }
        fits
    }

    /// Adds `value` to a span that has no room for it.
    #[inline]
    pub fn grow_and_push(&mut self, span: &mut Span, value: &[u8]) -> Result<()> {
        if span.len() + value.len() > self.longest {
            self.store(span)?;
            if value.len() > self.longest {
                return self.store_run(span, Run::of(&self.scratch, value)?, 1);
            }
        }
        let needed = span.len() + value.len();
        if needed > span.capacity as usize {
            let factor = if needed < 128 { 4 } else { 2 };
            let capacity = (factor * span.len()).clamp(needed, self.longest);
            let start = self.allocate(capacity);
            if span.len > 0 {
                self.bytes.copy_within(span.start as usize..(span.start + span.len) as usize, start as usize);
            }
            *span = Span { start, capacity: capacity as u32, ..*span };
        }
        self.try_push(span, value);
        Ok(())
    }

    #[inline]
    fn allocate(&mut self, len: usize) -> u32 {
        let start = self.used;
        self.used += len;
        if self.used > self.bytes.len() {
            self.bytes.resize(self.used + 4096, 0);
        }
        start as u32
    }

    /// Hands the values in `span` to the store.
    #[cold]
    pub fn store(&mut self, span: &mut Span) -> Result<()> {
        if span.len == 0 {
            return Ok(());
        }
        let run = Run::of(&self.scratch, self.tail(span))?;
        span.len = 0;
        let count = mem::take(&mut span.count);
        self.store_run(span, run, count)
    }

    fn store_run(&mut self, span: &mut Span, run: Run, count: u32) -> Result<()> {
        if !span.has_stored() {
            self.stored.push(Default::default());
            span.stored = self.stored.len() as u32;
        }
        let (runs, values) = &mut self.stored[span.stored as usize - 1];
        runs.push(run);
        *values += count as usize;
        Ok(())
    }

    /// Moves `spans` together and drops all other bytes.
    pub fn compact<'s>(&mut self, spans: impl Iterator<Item = &'s mut Span>) {
        let mut bytes = Vec::new();
        for span in spans {
            let start = bytes.len() as u32;
            bytes.extend_from_slice(self.tail(span));
            *span = Span { start, capacity: span.len, ..*span };
        }
        self.used = bytes.len();
        self.bytes = bytes;
    }

    /// The values of `span` that are not in the store.
    #[inline(always)]
    pub fn tail(&self, span: &Span) -> &[u8] {
        &self.bytes[span.start as usize..][..span.len()]
    }

    /// Calls `visit` with each of the values of `span`.
    #[inline(always)]
    pub fn each_value(
        &self,
        span: &Span,
        window: &mut Window,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if span.count == 1 && !span.has_stored() {
            return visit(self.tail(span));
        }
        self.each_of_many(span, window, &mut visit)
    }

    fn each_of_many(
        &self,
        span: &Span,
        window: &mut Window,
        visit: &mut impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut visit_all = |values: &[u8]| {
            let mut values = Decoder::new(values);
            while !values.is_empty() {
                visit(values.skip()?)?;
            }
            Ok(())
        };
        let runs = if span.has_stored() { &self.stored[span.stored as usize - 1].0[..] } else { &[] };
        runs.iter().try_for_each(|run| visit_all(run.read(0, window)?))?;
        visit_all(self.tail(span))
    }

    /// Makes the values of `span` a group. They may refer to what `anchor` holds.
    #[inline]
    pub fn take_group(&mut self, span: &Span, anchor: Option<&Arc<Anchor>>) -> RawGroup {
        if !span.has_stored() {
            return RawGroup::new(span.count as usize, anchor.cloned(), self.tail(span));
        }
        let (runs, count) = mem::take(&mut self.stored[span.stored as usize - 1]);
        RawGroup::new(count + span.count as usize, Anchor::new(runs, anchor.cloned()), self.tail(span))
    }
}

/// `copy_from_slice`, without a call for the lengths that numbers have.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    fn ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..][..N]);
    }
    match from.len() {
        4..8 => ends::<4>(to, from),
        8..=16 => ends::<8>(to, from),
        _ => to.copy_from_slice(from),
    }
}
