//! What jobs do, for people to see: metrics, counters, progress bars and the report.

mod counter;
mod metrics;
mod observer;
mod progress;
mod report;
mod running;

use std::fmt;

pub use counter::Counter;
pub(crate) use counter::{Counters, Frame, Ledger, LedgerEntry};
use metrics::History;
pub use metrics::{Metrics, StageMetrics};
pub(crate) use observer::{Observer, Reporting};
pub(crate) use report::Trace;
pub(crate) use running::{RunningStage, Tally, TaskRecord};

/// Shows a size as people read it: `3.1 GiB`.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        scaled(self.0, 1024, [" bytes", " KiB", " MiB", " GiB", " TiB"], f)
    }
}

/// Shows a count as people read it: `3.1M`.
struct Count(u64);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        scaled(self.0, 1000, ["", "k", "M", "G", "T"], f)
    }
}

fn scaled(value: u64, base: u64, units: [&str; 5], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let power = value.checked_ilog(base).unwrap_or(0).min(4);
    write!(f, "{:.*}{}", usize::from(power > 0), value as f64 / base.pow(power) as f64, units[power as usize])
}
