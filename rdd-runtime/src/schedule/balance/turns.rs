//! Which of its source's rows a task runs.
//!
//! Rows come in *turns*, each of which is run or skipped whole. Within a turn, a source only counts them down.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::claims::Claims;
use super::pace::{Pace, TURN_TIME};
use super::watch::{Verdict, Watch};
use crate::base::{Error, ErrorKind, Result};
use crate::observe::Tally;
use crate::schedule::Task;

/// How often a new helper skips to where the others are, before it claims rows and so holds them up.
const MOST_CATCH_UPS: u32 = 3;

pub(crate) struct Turns {
    /// What is left of the turn.
    left: Cell<u64>,
    kind: Cell<Kind>,
    state: RefCell<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Run,
    /// One row is run, and the time that its source takes is noted.
    Timed,
    Skipped,
}

struct State {
    /// The numbers of the turn's rows, and when it began.
    rows: Range<u64>,
    began: Instant,
    role: Role,
    /// Once there are helpers, each counts only a part of the partition, so counts gather here.
    tally: Option<Arc<Tally>>,
}

enum Role {
    Alone,
    /// Alone so far.
    Watched(Watch),
    HandingOver(Watch),
    Helper(Helper),
}

struct Helper {
    claims: Arc<Claims>,
    index: usize,
    /// The number and the rows of the claim in hand.
    claim: Option<(usize, Range<u64>)>,
    /// When the recording in hand got its first row.
    recording_since: Option<Instant>,
    catch_ups: u32,
}

impl Turns {
    pub fn alone() -> Self {
        Self::new(Role::Alone, None)
    }

    pub(super) fn of_helper(claims: Arc<Claims>, index: usize, tally: Option<Arc<Tally>>) -> Self {
        let helper = Helper { claims, index, claim: None, recording_since: None, catch_ups: 0 };
        let turns = Self::new(Role::Helper(helper), tally);
        turns.begin(&mut turns.state.borrow_mut(), Kind::Skipped, 0..1);
        turns
    }

    fn new(role: Role, tally: Option<Arc<Tally>>) -> Self {
        let state = State { rows: 0..1, began: Instant::now(), role, tally };
        Self { left: Cell::new(1), kind: Cell::new(Kind::Run), state: RefCell::new(state) }
    }

    /// The number of rows before [`pass`](Self::pass) must be called.
    #[inline(always)]
    pub fn left(&self) -> u64 {
        self.left.get()
    }

    /// Whether the rows that the source is about to give are this task's to run.
    #[inline(always)]
    pub fn are_own(&self) -> bool {
        self.kind.get() == Kind::Run || self.are_timed()
    }

    #[cold]
    fn are_timed(&self) -> bool {
        if self.kind.get() == Kind::Skipped {
            return false;
        }
        if let State { role: Role::Watched(watch), began, .. } = &mut *self.state.borrow_mut() {
            watch.note_reading(began.elapsed());
        }
        true
    }

    /// Counts `rows` that have been run or skipped. If this returns true, the source must pass on all rows that
    /// wait in batches, and then call [`next`](Self::next).
    #[inline(always)]
    pub fn pass(&self, rows: u64) -> bool {
        self.left.set(self.left.get().saturating_sub(rows));
        self.left.get() == 0
    }

    /// Starts the next turn, or fails with `Enough` if the task has no more.
    #[cold]
    pub fn next(&self, task: &Task) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let (position, was_skipped) = (state.rows.end, self.kind.get() == Kind::Skipped);
        let turn = Pace { rows: position - state.rows.start, time: state.began.elapsed() };
        let run = (Kind::Run, if was_skipped { 1 } else { turn.next_turn(position) });
        let (kind, len) = match &mut state.role {
            Role::Alone => run,
            Role::Watched(watch) => {
                match watch.review(turn, || task.slots.has_free() && !task.scratch.store.budget.has_huge_rows()) {
                    Verdict::GoOn => run,
                    Verdict::TimeTheNextRow => (Kind::Timed, 1),
                    Verdict::HandOver => {
                        state.role = Role::HandingOver(std::mem::replace(watch, Watch::new()));
                        state.tally.get_or_insert_default();
                        return Err(Error::enough());
                    }
                }
            }
            Role::HandingOver(_) => return Err(Error::enough()),
            Role::Helper(helper) => helper.next_turn(task, position, turn, was_skipped)?,
        };
        self.begin(state, kind, position..position + len);
        Ok(())
    }

    fn begin(&self, state: &mut State, kind: Kind, rows: Range<u64>) {
        self.left.set(rows.end - rows.start);
        self.kind.set(kind);
        (state.rows, state.began) = (rows, Instant::now());
    }

    /// Keeps the task from handing over, for a source that cannot be read twice.
    pub fn stay_alone(&self) {
        self.state.borrow_mut().role = Role::Alone;
    }

    /// Called before a helper records a row. Returns whether that row starts a new recording.
    ///
    /// Nothing tells how much heap a row owns, but filling memory takes time. So a recording's age bounds its size.
    pub fn starts_recording(&self, task: &Task) -> Result<bool> {
        let Role::Helper(Helper { claims, claim: Some((claim, _)), recording_since, .. }) =
            &mut self.state.borrow_mut().role
        else {
            unreachable!("only a helper records rows, and only those that it has claimed")
        };
        match *recording_since {
            Some(since) if since.elapsed() < TURN_TIME => return Ok(false),
            Some(_) => claims.offer(*claim, &|| task.poll_while_waiting())?,
            None => {}
        }
        *recording_since = Some(Instant::now());
        Ok(true)
    }

    /// Ends a helper's work with the `outcome` of its loop.
    pub(super) fn leave(&self, outcome: Result<()>) {
        if let Role::Helper(helper) = &mut self.state.borrow_mut().role {
            let has_reached_end = outcome.is_ok();
            helper.finish_claim(outcome);
            helper.claims.leave(has_reached_end);
        }
    }

    pub fn tally(&self) -> Option<Arc<Tally>> {
        self.state.borrow().tally.clone()
    }

    fn swap(&self, other: &Self) {
        self.left.swap(&other.left);
        self.kind.swap(&other.kind);
        self.state.swap(&other.state);
    }
}

impl Helper {
    /// The kind and the length of the turn after `turn`, which has ended before the row `position`.
    fn next_turn(&mut self, task: &Task, position: u64, turn: Pace, was_skipped: bool) -> Result<(Kind, u64)> {
        if !was_skipped {
            self.finish_claim(Ok(()));
        } else if self.claim.is_none() && self.catch_ups < MOST_CATCH_UPS {
            self.catch_ups += 1;
            if let behind @ 1.. = self.claims.next_row() - position {
                return Ok((Kind::Skipped, behind));
            }
        }
        if self.claim.is_none() {
            let last = if was_skipped { Pace::default() } else { turn };
            self.claim = self.claims.claim(self.index, last, &|| task.poll_while_waiting())?;
        }
        match &self.claim {
            Some((_, rows)) if position < rows.start => Ok((Kind::Skipped, rows.start - position)),
            Some((_, rows)) => Ok((Kind::Run, rows.end - position)),
            None => Err(Error::enough()),
        }
    }

    /// Without a claim, an error is lost. Whoever comes to those rows next will meet it again.
    fn finish_claim(&mut self, outcome: Result<()>) {
        if let Some((claim, _)) = self.claim.take() {
            self.claims.finish(claim, self.recording_since.take().is_some(), outcome);
        }
    }
}

/// The turns of one loop over one partition. A loop that fills a cache runs inside another, which gets its own
/// turns back afterwards.
pub(crate) struct Division<'t> {
    task: &'t Task,
    outer: Turns,
}

impl<'t> Division<'t> {
    pub fn begin(task: &'t Task, may_hand_over: bool) -> Self {
        let has_other_slots = task.scratch.shares().slots > 1;
        let outer =
            Turns::new(if may_hand_over && has_other_slots { Role::Watched(Watch::new()) } else { Role::Alone }, None);
        task.turns.swap(&outer);
        Self { task, outer }
    }

    /// The first row that is left, if the loop has ended with `outcome` because the task hands over.
    pub fn handed_over(&self, outcome: &Result<()>) -> Option<u64> {
        let state = self.task.turns.state.borrow();
        let has_stopped = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Enough);
        if !has_stopped || !matches!(state.role, Role::HandingOver(_)) {
            return None;
        }
        self.task.forget_blame();
        Some(state.rows.end)
    }

    /// Has the task's next reading of its source start to run rows at `first_row`.
    pub fn resume(&self, first_row: u64) {
        let state = &mut *self.task.turns.state.borrow_mut();
        if let Role::HandingOver(watch) = std::mem::replace(&mut state.role, Role::Alone) {
            state.role = Role::Watched(watch);
        }
        self.task.turns.begin(state, Kind::Skipped, 0..first_row);
    }
}

impl Drop for Division<'_> {
    fn drop(&mut self) {
        self.task.turns.swap(&self.outer);
    }
}
