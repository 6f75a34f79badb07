//! What the tasks of one action have learnt about the text of a file that they share.
//!
//! A task that starts in mid-file may need to know about the text before its piece: how many lines it has, or
//! whether it ends inside quotes. Each task notes that for what it has read, so that the file is looked through
//! at most once more, however many pieces it has.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use super::chunks::{Chunks, line_start};
use super::input::InputFile;
use crate::base::lock;

/// A look back starts with short steps, since it often ends at once.
const STEPS: Range<u64> = 16 << 10..1 << 20;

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
            let from = match start.checked_sub(step).filter(|&from| from > known_end) {
                Some(from) => line_start(file, from..start, longest_line)?,
                None => Some(known_end),
            };
            let Some(from) = from else {
                step *= 2;
                continue;
            };

            let mut fresh = S::default();
            if from < start {
                let mut chunks = Chunks::new(Box::new(file.open(from)?.take(start - from)), from, longest_line);
                while let Some(chunk) = chunks.next(0)? {
                    fresh = fresh.then(summarise(chunk.bytes, chunk.offset));
                }
            }
            (start, all) =
                if from == known_end { (known_start, known.then(fresh).then(all)) } else { (from, fresh.then(all)) };
            step = (2 * step).min(STEPS.end);
            self.note(start..within.end, all);
        }
        Ok(all)
    }
}
