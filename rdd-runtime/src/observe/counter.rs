//! Counters that count each partition once, however often it is computed.
//!
//! Each RDD and each loop has a [`Ledger`]. While it computes a partition, what closures add goes
//! to a [`Frame`] on the thread. When the partition is done, the ledger passes on to each counter
//! only what it has not passed on for that partition before.
//!
//! On a cluster, several processes may compute one partition of an RDD. So its ledger is *shared*: at
//! the end of each action, the processes tell each other what it holds, rather than what they have added.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::base::lock;

/// A count that closures add to. See [`RddContext::counter`](crate::RddContext::counter).
#[derive(Clone)]
pub struct Counter(Arc<CounterState>);

struct CounterState {
    name: String,
    total: AtomicU64,
    /// The part of `total` that this process's tasks have added, and that has not been sent to the others.
    unshared: AtomicU64,
}

/// Counters, each with what has been added to it.
type Added = Vec<(Counter, u64)>;

#[inline]
fn add_to(added: &mut Added, counter: &Counter, amount: u64) {
    match added.iter_mut().find(|(known, _)| Arc::ptr_eq(&known.0, &counter.0)) {
        Some((_, sum)) => *sum += amount,
        None => added.push((counter.clone(), amount)),
    }
}

thread_local! {
    static FRAMES: RefCell<Vec<Added>> = const { RefCell::new(Vec::new()) };
    /// The index of the frame whose closures are running, if any.
    static CURRENT: Cell<usize> = const { Cell::new(usize::MAX) };
}

impl Counter {
    /// Adds to the count. Inside an action, it shows once the partition is done.
    #[inline]
    pub fn add(&self, amount: u64) {
        FRAMES.with_borrow_mut(|frames| match frames.get_mut(CURRENT.get()) {
            None => _ = self.0.total.fetch_add(amount, Relaxed),
            Some(added) => add_to(added, self, amount),
        });
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.total.load(Relaxed)
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.get())
    }
}

/// The counters of one context.
#[derive(Default)]
pub(crate) struct Counters(Mutex<BTreeMap<String, Counter>>);

impl Counters {
    pub fn named(&self, name: &str) -> Counter {
        let new = || {
            Counter(Arc::new(CounterState {
                name: name.to_owned(),
                total: AtomicU64::new(0),
                unshared: AtomicU64::new(0),
            }))
        };
        lock(&self.0).entry(name.to_owned()).or_insert_with(new).clone()
    }

    /// Adds to a count on behalf of all processes, as a task does.
    pub fn add_for_all(&self, name: &str, amount: u64) {
        let Counter(count) = self.named(name);
        count.total.fetch_add(amount, Relaxed);
        count.unshared.fetch_add(amount, Relaxed);
    }

    pub fn take_unshared(&self) -> BTreeMap<String, u64> {
        lock(&self.0).iter().map(|(name, counter)| (name.clone(), counter.0.unshared.swap(0, Relaxed))).collect()
    }

    pub fn totals(&self) -> BTreeMap<String, u64> {
        lock(&self.0).iter().map(|(name, counter)| (name.clone(), counter.get())).collect()
    }
}

/// What one operator has added so far, by partition and counter.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    counted: BTreeMap<(usize, String), u64>,
    /// If the ledger is shared: the entries that other processes have not been told.
    unsent: Option<BTreeSet<(usize, String)>>,
}

/// A partition, a counter's name, and what the one has added to the other.
pub(crate) type LedgerEntry = (usize, String, u64);

impl Ledger {
    /// Counts all that one computation of `partition` has added.
    pub fn settle(&self, partition: usize, added: Added) {
        for (counter, sum) in added {
            let mut entries = lock(&self.0);
            let increase = entries.raise(partition, &counter, sum);
            match &mut entries.unsent {
                Some(unsent) => _ = unsent.insert((partition, counter.name().to_owned())),
                None => _ = counter.0.unshared.fetch_add(increase, Relaxed),
            }
        }
    }

    pub fn share(&self) {
        lock(&self.0).unsent.get_or_insert_default();
    }

    pub fn take_unsent(&self) -> Vec<LedgerEntry> {
        let Entries { counted, unsent } = &mut *lock(&self.0);
        let unsent = unsent.as_mut().map(std::mem::take).unwrap_or_default();
        unsent.into_iter().map(|key| (key.0, key.1.clone(), counted[&key])).collect()
    }

    /// Counts what another process has found `partition` to add.
    pub fn learn(&self, partition: usize, counter: &Counter, sum: u64) {
        lock(&self.0).raise(partition, counter, sum);
    }
}

impl Entries {
    /// Passes on the part of `sum` that is new, and returns it. `take` may have computed only the start of
    /// the partition before.
    fn raise(&mut self, partition: usize, counter: &Counter, sum: u64) -> u64 {
        let counted = self.counted.entry((partition, counter.name().to_owned())).or_default();
        let increase = sum.saturating_sub(*counted);
        *counted += increase;
        counter.0.total.fetch_add(increase, Relaxed);
        increase
    }
}

/// What several threads have added while each computed a part of one partition. Ledgers get only the sums.
#[derive(Default)]
pub(crate) struct Tally(Mutex<Vec<(Arc<Ledger>, usize, Added)>>);

impl Tally {
    pub fn add(&self, ledger: &Arc<Ledger>, partition: usize, frame: &Frame) {
        let mut all = lock(&self.0);
        match all.iter_mut().find(|(known, own, _)| Arc::ptr_eq(known, ledger) && *own == partition) {
            Some((_, _, added)) => frame.take().iter().for_each(|(counter, sum)| add_to(added, counter, *sum)),
            None => all.push((ledger.clone(), partition, frame.take())),
        }
    }

    pub fn settle(&self) {
        lock(&self.0).drain(..).for_each(|(ledger, partition, added)| ledger.settle(partition, added));
    }
}

pub(crate) struct Frame {
    index: usize,
    outer: usize,
}

impl Frame {
    pub fn enter() -> Self {
        let index = FRAMES.with_borrow_mut(|frames| {
            frames.push(Vec::new());
            frames.len() - 1
        });
        Self { index, outer: CURRENT.replace(index) }
    }

    pub fn take(&self) -> Added {
        FRAMES.with_borrow_mut(|frames| std::mem::take(&mut frames[self.index]))
    }

    /// Runs code of the operator that reads this one's rows.
    #[inline]
    pub fn outside<R>(&self, reader: impl FnOnce() -> R) -> R {
        CURRENT.set(self.outer);
        let value = reader();
        CURRENT.set(self.index);
        value
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        CURRENT.set(self.outer);
        FRAMES.with_borrow_mut(|frames| frames.truncate(self.index));
    }
}
