//! Which helper has which rows, and what of them is ready for the sink.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::pace::{Pace, TURN_TIME};
use crate::base::Result;
use crate::schedule::POLL_INTERVAL;
use crate::store::Shares;

/// How far helpers may get ahead of the sink while one of them has a very slow row. A claim may hold a large row,
/// so a small budget allows fewer.
const CLAIMS_PER_HELPER: Range<usize> = 2..8;
const BYTES_PER_CLAIM: usize = 4 << 20;

/// Fails if a helper should wait no longer.
pub(super) type Poll<'p> = &'p dyn Fn() -> Result<()>;

pub(super) struct Claims {
    state: Mutex<State>,
    per_helper: usize,
    /// For helpers that wait for the sink, and for the sink that waits for them.
    room: Condvar,
    news: Condvar,
}

struct State {
    /// The first row that nobody has claimed.
    next_row: u64,
    /// The claims that the sink has not finished, and the number of the first.
    open: VecDeque<Claim>,
    first: usize,
    helpers: usize,
    /// No more rows are given out.
    is_closed: bool,
    has_reached_end: bool,
    /// The time of the slow claims, and that of the quick ones since the last slow one.
    slow: Duration,
    quick: Duration,
}

struct Claim {
    helper: usize,
    /// How many of the helper's recordings are of this claim, and have not been taken.
    recordings: usize,
    end: Option<Result<()>>,
}

/// What the sink should do next.
pub(super) enum Next {
    /// Take the oldest recording of this helper.
    Replay(usize),
    Wait,
    /// The helpers have gone. The rows from this one on are left, if any are.
    End(Option<u64>),
}

impl Claims {
    pub fn new(first_row: u64, shares: &Shares) -> Self {
        let per_helper =
            (shares.backlog / shares.slots / BYTES_PER_CLAIM).clamp(CLAIMS_PER_HELPER.start, CLAIMS_PER_HELPER.end);
        let state = State {
            next_row: first_row,
            open: VecDeque::new(),
            first: 0,
            helpers: 0,
            is_closed: false,
            has_reached_end: false,
            slow: Duration::ZERO,
            quick: Duration::ZERO,
        };
        Self { state: Mutex::new(state), per_helper, room: Condvar::new(), news: Condvar::new() }
    }

    pub fn next_row(&self) -> u64 {
        self.state.lock().next_row
    }

    /// Counts one more helper, unless no rows are given out any more.
    pub fn join(&self) -> bool {
        let mut state = self.state.lock();
        state.helpers += usize::from(!state.is_closed);
        !state.is_closed
    }

    /// Has the helpers leave when they have finished the rows that they hold.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
    }

    /// Gives `helper` the next rows, with the number of that claim. `last` is the pace of its last one.
    pub fn claim(&self, helper: usize, last: Pace, poll: Poll<'_>) -> Result<Option<(usize, Range<u64>)>> {
        let mut state = self.state.lock();
        if last.is_slow() {
            (state.slow, state.quick) = (state.slow + last.time, state.quick.saturating_sub(last.time / 4));
        } else {
            state.quick += last.time;
        }
        // To go on alone, the task reads the source up to here once more.
        state.is_closed |= state.quick > state.slow / 8 + 8 * TURN_TIME;
        self.wait_while(&mut state, poll, |state| state.open.len() >= self.per_helper * state.helpers)?;
        if state.is_closed {
            return Ok(None);
        }
        let rows = state.next_row..state.next_row + last.next_turn(state.next_row);
        state.next_row = rows.end;
        state.open.push_back(Claim { helper, recordings: 0, end: None });
        Ok(Some((state.first + state.open.len() - 1, rows)))
    }

    /// Offers a recording of a claim that goes on. A row may expand without end, so this waits for the one before.
    pub fn offer(&self, claim: usize, poll: Poll<'_>) -> Result<()> {
        let mut state = self.state.lock();
        self.wait_while(&mut state, poll, |state| state.open[claim - state.first].recordings > 0)?;
        state.claim(claim).recordings = 1;
        self.news.notify_one();
        Ok(())
    }

    /// Ends a claim, with a last recording if `has_recording`.
    pub fn finish(&self, claim: usize, has_recording: bool, outcome: Result<()>) {
        let mut state = self.state.lock();
        state.is_closed |= outcome.is_err();
        let claim = state.claim(claim);
        (claim.recordings, claim.end) = (claim.recordings + usize::from(has_recording), Some(outcome));
        self.news.notify_one();
    }

    pub fn leave(&self, has_reached_end: bool) {
        let mut state = self.state.lock();
        state.helpers -= 1;
        state.has_reached_end |= has_reached_end;
        state.is_closed = true;
        self.news.notify_one();
        self.room.notify_all();
    }

    /// Fails with the error of a claim, once all that came before that error has been taken.
    pub fn next(&self) -> Result<Next> {
        let mut state = self.state.lock();
        while let Some(claim) = state.open.front_mut() {
            self.room.notify_all();
            if claim.recordings > 0 {
                claim.recordings -= 1;
                return Ok(Next::Replay(claim.helper));
            }
            let Some(outcome) = claim.end.take() else { break };
            outcome?;
            state.open.pop_front();
            state.first += 1;
        }
        if state.helpers == 0 {
            return Ok(Next::End((!state.has_reached_end).then_some(state.next_row)));
        }
        self.news.wait_for(&mut state, POLL_INTERVAL);
        Ok(Next::Wait)
    }

    fn wait_while(
        &self,
        state: &mut MutexGuard<'_, State>,
        poll: Poll<'_>,
        is_full: impl Fn(&State) -> bool,
    ) -> Result<()> {
        while is_full(state) {
            poll()?;
            self.room.wait_for(state, POLL_INTERVAL);
        }
        Ok(())
    }
}

impl State {
    fn claim(&mut self, number: usize) -> &mut Claim {
        &mut self.open[number - self.first]
    }
}
