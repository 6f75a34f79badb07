//! Running the helpers of a task that has handed over, and taking their recordings in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Turns;
use super::claims::{Claims, Next};
use crate::base::{Result, catch};
use crate::schedule::Task;
use crate::schedule::slots::Slot;

/// What helpers do, and what their task does meanwhile. Helpers are numbered from zero, below the number of slots.
pub(crate) struct Work<'w> {
    /// Runs the loop as this helper.
    pub record: &'w (dyn Fn(&Task, usize) -> Result<()> + Sync),
    /// Gives the sink the oldest recording of this helper.
    pub replay: &'w mut dyn FnMut(usize) -> Result<()>,
}

/// Has helpers run the rows from `first_row` on. Returns the first row that they have left to the task, if any.
pub(crate) fn with_helpers(task: &Task, first_row: u64, work: Work<'_>) -> Result<Option<u64>> {
    let claims = Arc::new(Claims::new(first_row, task.scratch.shares()));
    claims.join();
    // The task itself mostly waits, so its first helper needs no slot.
    Helpers { task, work, claims, abandoned: Arc::default(), count: 0 }.add(None)
}

struct Helpers<'h, 'w> {
    task: &'h Task,
    work: Work<'w>,
    claims: Arc<Claims>,
    abandoned: Arc<AtomicBool>,
    count: usize,
}

impl Helpers<'_, '_> {
    /// Starts a helper that has joined the claims, and replays recordings until all helpers have gone.
    fn add(&mut self, slot: Option<Slot<'_>>) -> Result<Option<u64>> {
        let (task, record, index) = (self.task, self.work.record, self.count);
        self.count += 1;
        let mut helper = task.helper(self.abandoned.clone());
        helper.turns = Turns::of_helper(self.claims.clone(), index, task.turns.tally());
        if let Some(slot) = &slot {
            helper.scratch.pulse = slot.pulse.clone();
        }
        let (mut starting, mut outcome) = (Some((helper, slot)), Ok(None));
        let mut help = || {
            let (helper, _slot) = starting.take().expect("called once");
            let _span = helper.scratch.span.enter();
            helper.turns.leave(helper.run(|helper| record(helper, index)));
        };
        task.pool.beside(&mut help, &mut || {
            outcome = catch(|| self.replay_all());
            self.abandoned.store(true, Relaxed);
        })?;
        outcome
    }

    fn replay_all(&mut self) -> Result<Option<u64>> {
        loop {
            self.task.poll_while_waiting()?;
            // Helpers are for idle threads, so they make way for the tasks of another action. And they get
            // several rows ahead, for which there is no room if rows are huge.
            if self.count > 1 && self.task.slots.are_wanted() || self.task.scratch.store.budget.has_huge_rows() {
                self.claims.close();
            }
            if self.count < self.task.scratch.shares().slots
                && let Some(slot) = self.task.slots.try_take()
                && self.claims.join()
            {
                return self.add(Some(slot));
            }
            match self.claims.next()? {
                Next::Replay(helper) => (self.work.replay)(helper)?,
                Next::Wait => {}
                Next::End(rest) => return Ok(rest),
            }
        }
    }
}
