//! One operator's work on one partition, as far as blame, counters and the stack are concerned.
//!
//! Rows are pushed, so the code of the operator that reads them runs inside this one's. Nothing here
//! is generic, which keeps users' builds quick.

use std::sync::Arc;

use super::Task;
use crate::base::{Error, ErrorKind, Result, Site, catch, grow_stack};
use crate::observe::{Frame, Ledger};

pub(crate) struct Scope<'t> {
    pub task: &'t Task,
    site: Site,
    reader: Site,
    frame: Frame,
}

impl<'t> Scope<'t> {
    pub fn enter(task: &'t Task, site: Site) -> Self {
        Self { task, site, reader: task.operator.replace(site), frame: Frame::enter() }
    }

    /// Runs the operator's own code.
    pub fn run(&self, compute: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        grow_stack(|| catch(|| self.task.guard(&self.site).over(compute)))
    }

    /// Runs the code of the operator that reads this one's rows.
    pub fn run_reader(&self, read: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.frame.outside(|| grow_stack(|| self.task.sink_guard(&self.reader).over(read)))
    }

    /// Counts what the operator's closures have added, unless it has failed.
    pub fn settle(&self, ledger: &Arc<Ledger>, partition: usize, error: Option<&Error>) {
        if error.is_some_and(|error| error.kind() != ErrorKind::Enough) {
            return;
        }
        match self.task.turns.tally() {
            Some(tally) => tally.add(ledger, partition, &self.frame),
            None => ledger.settle(partition, self.frame.take()),
        }
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.task.operator.set(self.reader);
    }
}
