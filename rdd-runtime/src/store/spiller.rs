//! The threads that write runs to disk, so that tasks go on computing meanwhile.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::run::Sealed;
use super::{Disk, Pulse, Run};
use crate::base::{Error, ErrorKind, Result, catch};

/// While one thread writes to a file, another can gather its pieces.
const THREADS_PER_LANE: usize = 2;
/// How often a task that waits for the disk shows that it is not stuck.
const BEAT_INTERVAL: Duration = Duration::from_millis(20);

struct Request {
    batch: Vec<Sealed>,
    stage: tracing::Span,
    reply: Sender<Result<Run>>,
}

/// Starts its threads at the first spill. They end when it is dropped.
pub(super) struct Spiller {
    disk: Arc<Disk>,
    slots: usize,
    requests: OnceLock<Sender<Request>>,
}

/// A batch on its way to disk.
pub(super) struct Spilling(Receiver<Result<Run>>);

impl Spiller {
    pub fn new(disk: Arc<Disk>, slots: usize) -> Self {
        Self { disk, slots, requests: OnceLock::new() }
    }

    /// Queues `batch`, waiting while the disk is behind.
    pub fn spill(&self, batch: Vec<Sealed>, stage: tracing::Span) -> Result<Spilling> {
        let (reply, spilling) = bounded(1);
        let requests = self.requests.get_or_init(|| self.start());
        requests.send(Request { batch, stage, reply }).map_err(|_| no_thread())?;
        Ok(Spilling(spilling))
    }

    fn start(&self) -> Sender<Request> {
        let (requests, queue) = bounded::<Request>(self.slots);
        for _ in 0..self.slots.min(THREADS_PER_LANE * self.disk.lane_count()) {
            let (queue, disk) = (queue.clone(), Arc::clone(&self.disk));
            // If no thread can start, the channel closes and `spill` reports it.
            _ = std::thread::Builder::new().name("rdd-spill".into()).spawn(move || {
                for Request { batch, stage, reply } in queue {
                    let run = stage.in_scope(|| catch(|| Run::spill(&disk, &batch)));
                    drop(batch);
                    _ = reply.send(run);
                }
            });
        }
        requests
    }
}

impl Spilling {
    /// The reply is explicit, so a thread that vanished cannot pass for one that succeeded.
    pub fn wait(&self, pulse: &Pulse) -> Result<Run> {
        loop {
            match self.0.recv_timeout(BEAT_INTERVAL) {
                Ok(run) => return run,
                Err(RecvTimeoutError::Timeout) => pulse.beat(),
                Err(RecvTimeoutError::Disconnected) => return Err(no_thread()),
            }
        }
    }
}

impl Drop for Spilling {
    /// A task that fails still waits, so that nothing of it is left when its action returns.
    fn drop(&mut self) {
        self.0.iter().for_each(drop);
    }
}

fn no_thread() -> Error {
    Error::new(ErrorKind::Spill, "the system would not start a thread to write spill files")
}
