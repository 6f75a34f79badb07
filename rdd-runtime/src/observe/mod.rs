//! What jobs did, for people to see.

mod counter;
mod metrics;

use std::fmt;

pub use counter::Counter;
pub(crate) use counter::{Counters, Frame, Ledger};
pub(crate) use metrics::History;
pub use metrics::{Metrics, StageMetrics};

/// Shows a size as people read it: `3.1 GiB`.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_ilog(1024).unwrap_or(0).min(4) {
            0 => write!(f, "{} bytes", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / 1024u64.pow(power) as f64)
            }
        }
    }
}
