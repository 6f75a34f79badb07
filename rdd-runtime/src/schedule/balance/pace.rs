//! How many rows a source gives before it looks up from its work.

use std::time::Duration;

/// A stretch of rows should take about this long.
pub(super) const TURN_TIME: Duration = Duration::from_micros(500);
/// A row that takes this long is worth the cost of passing it between threads.
const SLOW_ROW: Duration = Duration::from_micros(1);
const MOST_ROWS: u64 = 8192;
/// Rows may turn slow at any time, so a turn has at most this share of the rows before it.
const ROWS_BEFORE_PER_ROW: u64 = 16;

/// The rows of one turn, and how long they took.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub rows: u64,
    pub time: Duration,
}

impl Pace {
    pub fn is_slow(self) -> bool {
        self.time.as_nanos() > SLOW_ROW.as_nanos() * u128::from(self.rows)
    }

    /// The length of the next turn, which starts at the row `position`.
    pub fn next_turn(self, position: u64) -> u64 {
        let rows = if self.time < TURN_TIME {
            2 * self.rows
        } else {
            (self.rows as f64 * TURN_TIME.div_duration_f64(self.time)) as u64
        };
        rows.min(position / ROWS_BEFORE_PER_ROW).clamp(1, MOST_ROWS)
    }
}
