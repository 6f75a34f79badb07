//! What jobs do, for people to see: metrics, counters, progress bars and the report.

mod counter;
mod metrics;
mod observer;
mod passed_over;
mod progress;
mod report;
mod running;

pub use counter::Counter;
pub(crate) use counter::{Counters, Frame, Ledger, LedgerEntry, Tally};
use metrics::StageLog;
pub use metrics::{Metrics, StageMetrics};
pub(crate) use observer::{Observer, Reporting};
pub(crate) use passed_over::{PassedOver, Unread};
pub(crate) use report::Trace;
pub(crate) use running::{RunningStage, TaskProgress, TaskRecord};
