//! Actions: the operators that run a job and return its result.

mod collect;
mod count;
mod effects;
mod fold;
mod histogram;
mod random;
mod save;
mod stats;
mod sum;
mod take;
mod top;

pub use stats::Stats;
pub use sum::Number;
pub(super) use top::Ordered;

use crate::base::{Error, ErrorKind};

fn concat<T>(mut earlier: Vec<T>, later: Vec<T>) -> Vec<T> {
    if earlier.is_empty() {
        return later;
    }
    earlier.extend(later);
    earlier
}

fn no_rows() -> Error {
    Error::new(ErrorKind::Empty, "there are no rows")
}
