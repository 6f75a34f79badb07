//! Where encoded rows live: in memory while the budget has room, and in spill files after that.
//!
//! ```text
//! rows -> Writer -> Run -+- room in the budget --------------------------> rests in memory
//!                        +- no room -> bounded channel -> spill thread --> rests in a file
//! ```
//!
//! A [`Run`] never moves once it rests, so reading needs no lock. Where it rests changes neither
//! the rows nor their order. This module knows nothing of keys or shuffles.

mod anchor;
mod blocks;
mod budget;
mod disk;
mod group;
mod huge_pages;
mod parcel;
mod prefetch;
mod pulse;
mod run;
mod short_rows;
mod slab;
mod small_bytes;
mod spiller;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

pub(crate) use anchor::Anchor;
pub(crate) use blocks::{Blocks, Bucket};
pub(crate) use budget::{Budget, Reservation, Shares};
pub(crate) use disk::Disk;
pub(crate) use group::RawGroup;
pub use group::{Group, GroupIter};
pub(crate) use huge_pages::HugePages;
pub(crate) use parcel::{ParcelReader, ParcelWriter};
pub(crate) use prefetch::prefetch;
pub(crate) use pulse::Pulse;
pub(crate) use run::{Run, Window};
pub(crate) use short_rows::append_row;
use slab::Slabs;
use spiller::Spiller;
pub(crate) use writer::{RowWriter, Writer};

/// The memory and the disk of one context.
pub(crate) struct Store {
    pub shares: Shares,
    pub budget: Budget,
    pub disk: Arc<Disk>,
    slabs: Arc<Slabs>,
    spiller: Spiller,
}

impl Store {
    pub fn new(shares: Shares, disk: Disk) -> Self {
        let disk = Arc::new(disk);
        Self {
            budget: Budget::new(&shares),
            slabs: Arc::new(Slabs::new(shares.slab)),
            spiller: Spiller::new(Arc::clone(&disk), shares.slots),
            disk,
            shares,
        }
    }

    /// Gives most spare memory back to the system. Called when an action ends.
    pub fn trim(&self) {
        self.slabs.trim();
        self.budget.forget_huge_rows();
    }
}

/// A stage's handle on the store. Memory and disk that are used through it count in that stage's metrics.
#[derive(Clone)]
pub(crate) struct Scratch {
    pub store: Arc<Store>,
    pub usage: Arc<Usage>,
    pub span: tracing::Span,
    /// The pulse of the task that uses this handle, if a task does.
    pub pulse: Arc<Pulse>,
}

/// What a stage has used of the store.
#[derive(Default)]
pub(crate) struct Usage {
    pub bytes_spilled: AtomicU64,
    pub peak_memory: AtomicUsize,
}

impl Scratch {
    pub fn new(store: &Arc<Store>) -> Self {
        Self { store: store.clone(), usage: Arc::default(), span: tracing::Span::none(), pulse: Arc::default() }
    }

    pub fn shares(&self) -> &Shares {
        &self.store.shares
    }

    /// An empty reservation, for a table or buffer of a task.
    pub fn working(&self) -> Working {
        Working { reservation: self.store.budget.working.reserve(), scratch: self.clone() }
    }

    fn note_peak(&self) {
        self.usage.peak_memory.fetch_max(self.store.budget.in_use(), Relaxed);
    }
}

/// The memory of one table or buffer. Its owner keeps it within a share; this only reports it.
pub(crate) struct Working {
    reservation: Reservation,
    scratch: Scratch,
}

impl Working {
    /// Reports that the owner holds `bytes`. Only a new maximum is recorded, which keeps this cheap.
    pub fn report_peak(&mut self, bytes: usize) {
        if bytes > self.reservation.bytes() {
            self.reservation.grow(bytes - self.reservation.bytes());
            self.scratch.note_peak();
        }
    }
}
