//! What the tasks of one action have learnt about the text of a file that they share.
//!
//! A task that starts in mid-file may need to know about the text before its piece: how many lines it has, or
//! whether it ends inside quotes. Each task notes that for what it has read, so that the file is looked through
//! at most once more, however many pieces it has.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use super::chunks::{Chunk, Chunks, first_line_len};
use super::input::InputFile;
use crate::base::lock;

/// A look back starts with short steps, since it often ends at once.
const STEPS: Range<u64> = 16 << 10..1 << 20;
/// In an object store, each step waits for an answer.
const LONGEST_REMOTE_STEP: u64 = 16 << 20;

/// What is known of some whole lines. The default is that of none.
pub(super) trait Summary: Copy + Default {
    /// The summary of these lines and those right after them.
    fn then(self, later: Self) -> Self;
}

/// A number of lines.
impl Summary for u64 {
    fn then(self, later: Self) -> Self {
        self + later
    }
}

/// Summaries of stretches of whole lines, each with its start, by its end. They may overlap.
#[derive(Default)]
pub(super) struct Survey<S>(Mutex<BTreeMap<u64, (u64, S)>>);

impl<S: Summary> Survey<S> {
    pub fn note(&self, stretch: Range<u64>, summary: S) {
        let mut known = lock(&self.0);
        // A reader's stretch grows, and only its latest form is kept.
        if let Some((&end, &(start, _))) = known.range(..stretch.end).next_back()
            && start == stretch.start
        {
            known.remove(&end);
        }
        if !stretch.is_empty() && known.get(&stretch.end).is_none_or(|&(start, _)| start >= stretch.start) {
            known.insert(stretch.end, (stretch.start, summary));
        }
    }

    /// Sums up the lines before `within.end`, back to `within.start` or until `is_enough`, which gets their length.
    /// `summarise` is given each stretch that nobody has noted, with its offset.
    pub fn look_back(
        &self,
        (file, longest_line): (&InputFile, usize),
        within: Range<u64>,
        is_enough: impl Fn(S, u64) -> bool,
        summarise: impl Fn(&[u8], u64) -> S,
    ) -> io::Result<S> {
        let (mut start, mut all, mut step) = (within.end, S::default(), STEPS.start);
        while start > within.start && !is_enough(all, within.end - start) {
            let nearest = lock(&self.0).range(..=start).next_back().map(|(&end, &known)| (end, known));
            let (known_end, (known_start, known)) =
                nearest.filter(|(end, _)| *end > within.start).unwrap_or((within.start, (within.start, S::default())));
            let cut = start.checked_sub(step).filter(|&cut| cut > known_end);
            // From the byte before a cut, the first line is the end of one that started earlier.
            let read_from = cut.map_or(known_end, |cut| cut - 1);
            let (mut from, mut fresh) = (read_from, S::default());
            if read_from < start {
                let bytes = file.open(read_from..start)?.take(start - read_from);
                let mut chunks = Chunks::new(Box::new(bytes), read_from, longest_line);
                while let Some(Chunk { bytes, offset, .. }) = chunks.next(0)? {
                    let skipped = if cut.is_some() && offset == read_from { first_line_len(bytes) } else { 0 };
                    from += skipped as u64;
                    fresh = fresh.then(summarise(&bytes[skipped..], offset + skipped as u64));
                }
            }
            if cut.is_some() && from == start {
                step *= 2;
                continue;
            }
            (start, all) =
                if from == known_end { (known_start, known.then(fresh).then(all)) } else { (from, fresh.then(all)) };
            step = if file.is_remote() { (4 * step).min(LONGEST_REMOTE_STEP) } else { (2 * step).min(STEPS.end) };
            self.note(start..within.end, all);
        }
        Ok(all)
    }
}
