//! What a source has not had to read.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The counts are those of the source's latest listing, and of what this process has read of it.
#[derive(Default)]
pub(crate) struct PassedOver {
    /// Why, such as `within year in 2020..2024`.
    pub reasons: Vec<String>,
    counts: [AtomicU64; 4],
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "parquet"), expect(dead_code))]
pub(crate) enum Unread {
    Folder,
    File,
    RowGroup,
    Page,
}

const NAMES: [&str; 4] = ["folder", "file", "row group", "page"];

impl PassedOver {
    pub fn because(reasons: Vec<String>) -> Self {
        Self { reasons, ..Self::default() }
    }

    pub fn add(&self, what: Unread, count: usize) {
        self.counts[what as usize].fetch_add(count as u64, Relaxed);
    }

    pub fn clear(&self) {
        self.counts.iter().for_each(|count| count.store(0, Relaxed));
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.counts.iter().map(|count| count.load(Relaxed)).zip(NAMES).filter(|(count, _)| *count > 0);
        let counts =
            Vec::from_iter(counts.map(|(count, name)| format!("{count} {name}{}", if count == 1 { "" } else { "s" })));
        f.write_str(&self.reasons.join(", "))?;
        if counts.is_empty() { Ok(()) } else { write!(f, ", passing over {}", counts.join(" and ")) }
    }
}
