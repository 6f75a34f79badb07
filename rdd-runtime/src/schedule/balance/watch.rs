//! Deciding whether a task should hand over the rest of its rows.

use std::time::Duration;

use super::pace::Pace;

/// Rows must have been slow for this long before a trial, which takes as long again.
const TRIAL_TIME: Duration = Duration::from_millis(2);
/// A trial ends early if this many rows are quick on average.
const FEWEST_QUICK_ROWS: u64 = 256;
/// Each helper reads the whole source, so that must be a small part of the work.
const WORK_PER_READING: u32 = 8;

pub(super) struct Watch {
    /// The time of all slow rows so far, and of all others.
    slow: Duration,
    quick: Duration,
    /// The value of `slow` at which the next trial may start.
    next_trial: Duration,
    trial: Option<Trial>,
}

/// Some rows that are timed one by one, apart from their source.
#[derive(Default)]
struct Trial {
    /// Without the slowest row, during which the thread may not have run at all.
    all: Pace,
    slowest: Duration,
    reading: Duration,
}

pub(super) enum Verdict {
    GoOn,
    TimeTheNextRow,
    HandOver,
}

impl Watch {
    pub fn new() -> Self {
        Self { slow: Duration::ZERO, quick: Duration::ZERO, next_trial: TRIAL_TIME, trial: None }
    }

    /// Notes how long the source took to give a row that is being timed.
    pub fn note_reading(&mut self, time: Duration) {
        if let Some(trial) = &mut self.trial {
            trial.reading += time;
        }
    }

    /// Notes the turn that has just ended.
    pub fn review(&mut self, turn: Pace, has_idle_slot: impl Fn() -> bool) -> Verdict {
        *(if turn.is_slow() { &mut self.slow } else { &mut self.quick }) += turn.time;
        let Some(Trial { all, slowest, reading }) = &mut self.trial else {
            // Helpers pass over the quick rows again, which must not cost more than the slow ones have.
            let is_due = turn.is_slow() && self.slow >= self.next_trial.max(self.quick) && has_idle_slot();
            self.trial = is_due.then(Trial::default);
            return if is_due { Verdict::TimeTheNextRow } else { Verdict::GoOn };
        };
        *all = Pace { rows: all.rows + turn.rows, time: all.time + turn.time.min(*slowest) };
        *slowest = turn.time.max(*slowest);
        if all.time < TRIAL_TIME && (all.is_slow() || all.rows < FEWEST_QUICK_ROWS) {
            return Verdict::TimeTheNextRow;
        }
        let pays = all.is_slow() && *reading * WORK_PER_READING <= all.time;
        (self.trial, self.next_trial) = (None, self.slow + self.slow / 4 + TRIAL_TIME);
        if pays && has_idle_slot() { Verdict::HandOver } else { Verdict::GoOn }
    }
}
