//! Turns pushed rows into an iterator, for closures that pull.
//!
//! The rows are computed on another worker and cross a bounded channel, so a partition is never
//! collected and may be endless.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{mem, vec};

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded, select_biased};

use super::{Downstream, Task, WorkerPool};
use crate::base::{Error, Result, lock};

/// Nothing tells how much heap a row owns, but filling memory takes time. So a batch is sent when
/// it is this old, which bounds its size while keeping thread switches rare.
const BATCH_AGE: Duration = Duration::from_micros(100);
const BATCH_BYTES: usize = 128 << 10;
const BATCHES_IN_FLIGHT: usize = 2;
/// The helper may never get another row, so a reader that has waited this long takes those it has.
const PATIENCE: Duration = Duration::from_millis(5);

enum Delivery<T> {
    Batch(Vec<T>),
    /// Without this marker, a helper that vanished would look like one that finished.
    End(Result<()>),
}

/// The rows of one partition, in order.
///
/// # Panics
/// If what feeds it fails or is cancelled, `next` unwinds instead of returning `None`, and the
/// action returns the error. So code after a loop over the rows runs only if it saw all of them.
///
/// Under `panic = "abort"` nothing can unwind. There a stopped job lets each closure finish its partition,
/// and a failure in what feeds the rows is printed, and aborts the program.
pub struct Rows<T> {
    batch: vec::IntoIter<T>,
    /// `None` once the partition has ended well.
    deliveries: Option<Receiver<Delivery<T>>>,
    /// The rows after those in `deliveries`.
    unsent: Arc<Mutex<Vec<T>>>,
    stopped: Arc<AtomicBool>,
    /// Set once a failure has been thrown, so that [`pull`] can tell if a closure caught it.
    failed: Arc<AtomicBool>,
    pool: Arc<WorkerPool>,
    /// Is shown each row that is taken.
    witness: Option<Witness<T>>,
}

pub(super) type Witness<T> = Box<dyn FnMut(&T) -> Result<()> + Send + Sync>;

impl<T> Rows<T> {
    /// The next row, for readers that can pass on an error.
    #[inline]
    pub(crate) fn try_next(&mut self) -> Result<Option<T>> {
        if self.stopped.load(Relaxed) {
            return Err(Error::cancelled());
        }
        let row = match self.batch.next() {
            Some(row) => Some(row),
            None => self.refill()?,
        };
        if let (Some(witness), Some(row)) = (&mut self.witness, &row) {
            witness(row)?;
        }
        Ok(row)
    }

    pub(crate) fn witnessed(self, witness: Option<Witness<T>>) -> Self {
        Self { witness, ..self }
    }

    fn refill(&mut self) -> Result<Option<T>> {
        while let Some(deliveries) = &self.deliveries {
            match deliveries.recv_timeout(PATIENCE) {
                Ok(Delivery::Batch(batch)) => self.batch = batch.into_iter(),
                Ok(Delivery::End(outcome)) => outcome.map(|()| self.deliveries = None)?,
                Err(RecvTimeoutError::Timeout) => {
                    self.pool.help_stuck_closures();
                    let mut unsent = lock(&self.unsent);
                    if deliveries.is_empty() {
                        self.batch = mem::take(&mut *unsent).into_iter();
                    }
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::usage("a partition's `Rows` were read after their task had ended"));
                }
            }
            if let Some(row) = self.batch.next() {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    #[cold]
    fn fail(&self, error: Error) -> ! {
        self.failed.store(true, Relaxed);
        error.unwind_or_panic()
    }
}

impl<T> Iterator for Rows<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.try_next().unwrap_or_else(|error| self.fail(error))
    }
}

impl<T> std::iter::FusedIterator for Rows<T> {}

impl<T> std::fmt::Debug for Rows<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rows").finish_non_exhaustive()
    }
}

/// Runs `produce` on another worker, and `consume` on this one with the rows that it pushes.
pub(crate) fn pull<T: Send, R>(
    task: &Task,
    produce: Produce<'_, T>,
    consume: impl FnOnce(Rows<T>) -> Result<R>,
) -> Result<R> {
    let (mut consume, mut value) = (Some(consume), None);
    pull_once(task, produce, &mut |rows| consume.take().expect("called once")(rows).map(|made| value = Some(made)))?;
    Ok(value.expect("`consume` has succeeded"))
}

type Produce<'p, T> = &'p (dyn Fn(&Task, Downstream<'_, T>) -> Result<()> + Sync);

/// The part of [`pull`] that is compiled once for each type of row.
fn pull_once<T: Send>(
    task: &Task,
    produce: Produce<'_, T>,
    consume: &mut dyn FnMut(Rows<T>) -> Result<()>,
) -> Result<()> {
    let (sender, deliveries) = bounded(BATCHES_IN_FLIGHT);
    let (listening, hung_up) = bounded(0);
    let reader = HangUp { abandoned: Arc::default(), _listening: listening };
    let helper = task.helper(reader.abandoned.clone());
    let (failed, unsent) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::default()));
    let rows = Rows {
        batch: Vec::new().into_iter(),
        deliveries: Some(deliveries),
        unsent: unsent.clone(),
        stopped: helper.stopped.clone(),
        failed: failed.clone(),
        pool: task.pool.clone(),
        witness: None,
    };

    // Each side drops its end of the channel when it is done, however it ends.
    let (mut feeding, mut reading, mut outcome) = (Some((helper, sender)), Some((rows, reader)), Ok(()));
    task.pool.beside(
        &mut || {
            let (helper, sender) = feeding.take().expect("called once");
            feed(&helper, produce, &unsent, &sender, &hung_up);
        },
        &mut || {
            let (rows, _reader) = reading.take().expect("called once");
            outcome = consume(rows);
        },
    )?;
    outcome?;
    if failed.load(Relaxed) {
        task.poll()?;
        return Err(Error::usage("the partition's rows failed, and the closure caught that failure and went on"));
    }
    Ok(())
}

/// Dropping this stops the helper, whether it is computing or waiting to send.
struct HangUp {
    abandoned: Arc<AtomicBool>,
    _listening: Sender<()>,
}

impl Drop for HangUp {
    fn drop(&mut self) {
        self.abandoned.store(true, Relaxed);
    }
}

fn feed<T>(
    task: &Task,
    produce: Produce<'_, T>,
    unsent: &Mutex<Vec<T>>,
    deliveries: &Sender<Delivery<T>>,
    hung_up: &Receiver<()>,
) {
    let send = |delivery| {
        select_biased! {
            send(deliveries, delivery) -> sent => sent.map_err(|_| Error::enough()),
            recv(hung_up) -> _ => Err(Error::enough()),
        }
    };
    let mut since = None::<Instant>;
    let outcome = task.run(|task| {
        produce(task, &mut |batch| {
            let mut rows = lock(unsent);
            rows.append(batch);
            if size_of_val(&**rows) >= BATCH_BYTES || since.is_none_or(|since| since.elapsed() >= BATCH_AGE) {
                let room = Vec::with_capacity(rows.len());
                let delivery = Delivery::Batch(mem::replace(&mut *rows, room));
                drop(rows);
                send(delivery)?;
                since = Some(Instant::now());
            }
            Ok(())
        })
    });
    let rows = mem::take(&mut *lock(unsent));
    _ = send(Delivery::Batch(rows)).and_then(|()| send(Delivery::End(outcome)));
}
