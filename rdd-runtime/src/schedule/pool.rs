//! The threads of a context, which start when they are first needed and then live as long as it does.
//!
//! Each worker is a `rayon-core` pool of its own, so a closure's `par_iter` stays with its task. It cannot
//! wait for rayon's global threads, which may all be callers that are waiting for this context. One pool
//! for all tasks would not do: a thread that waits in `par_iter` would pick up another task, on top of a
//! closure that may hold a lock.
//!
//! A worker runs on one thread. Its spare threads start only when a closure is stuck, since that closure
//! may be in a long `par_iter`, or waiting for what it has given to `rayon::spawn`.

use std::cell::OnceCell;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, bounded};
use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::base::{Error, ErrorKind, Result, lock};
use crate::store::Pulse;

/// The stack of a thread that runs closures, which should not have less than `main` has.
const STACK_BYTES: usize = 8 << 20;
const MOST_THREADS_OF_A_WORKER: usize = 8;
/// How often a caller looks for stuck closures.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The threads of a worker that have not been started.
type Spares = Mutex<Vec<ThreadBuilder>>;

thread_local! {
    /// Set on the threads of workers.
    static SPARES: OnceCell<Weak<Spares>> = const { OnceCell::new() };
}

pub(crate) struct WorkerPool {
    threads: usize,
    idle: Mutex<Vec<Worker>>,
    /// For each running task, and each helper of one: its pulse, and its worker's spare threads.
    watched: Mutex<Vec<(Weak<Pulse>, Weak<Spares>)>>,
}

struct Worker {
    threads: ThreadPool,
    _spares: Arc<Spares>,
}

impl WorkerPool {
    pub fn new(threads: usize) -> Self {
        Self { threads, idle: Mutex::default(), watched: Mutex::default() }
    }

    /// Runs `work` on a worker, while this thread only waits.
    pub fn run(&self, work: &mut (dyn FnMut() + Send)) -> Result<()> {
        let (running, ended) = bounded::<()>(0);
        let mut running = Some(running);
        let mut work = || {
            let _running = running.take();
            work();
        };
        self.beside(&mut work, &mut || {
            while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                self.help_stuck_closures();
            }
        })
    }

    /// Runs `there` on a worker and `here` on this thread, and waits for both. If the system refuses a
    /// thread, neither runs.
    pub fn beside(&self, there: &mut (dyn FnMut() + Send), here: &mut dyn FnMut()) -> Result<()> {
        let idle = lock(&self.idle).pop();
        let worker = idle.map_or_else(|| Worker::start(self.threads), Ok)?;
        if is_in_users_rayon_pool() {
            // rayon would have this thread run the user's other work while it waits, in mid-call.
            std::thread::scope(|scope| {
                let waiter = std::thread::Builder::new().spawn_scoped(scope, || worker.threads.install(there));
                waiter.map(|_| here()).map_err(no_thread)
            })?;
        } else {
            worker.threads.in_place_scope(|scope| {
                scope.spawn(|_| there());
                here();
            });
        }
        // A worker for each task and one for its helper are worth keeping.
        let mut idle = lock(&self.idle);
        if idle.len() < 2 * self.threads {
            idle.push(worker);
        }
        Ok(())
    }

    /// Notes that this thread runs the task that has `pulse`.
    pub(super) fn watch(&self, pulse: &Arc<Pulse>) {
        if let Some(spares) = SPARES.with(|spares| spares.get().cloned()) {
            let mut watched = lock(&self.watched);
            watched.retain(|(pulse, _)| pulse.strong_count() > 0);
            watched.push((Arc::downgrade(pulse), spares));
        }
    }

    /// Starts the spare threads of each worker whose task is stuck.
    pub(super) fn help_stuck_closures(&self) {
        for (pulse, spares) in lock(&self.watched).iter() {
            if pulse.upgrade().is_some_and(|pulse| pulse.is_stuck())
                && let Some(unstarted) = spares.upgrade()
            {
                // If the system refuses a thread, those that exist do its share.
                lock(&unstarted).drain(..).for_each(|thread| _ = start_thread(thread, spares.clone()));
            }
        }
    }
}

impl Worker {
    fn start(context_threads: usize) -> Result<Self> {
        let spares = Arc::new(Spares::default());
        let builder = ThreadPoolBuilder::new().num_threads(context_threads.clamp(2, MOST_THREADS_OF_A_WORKER));
        let builder = builder.spawn_handler(|thread| {
            if thread.index() == 0 {
                return start_thread(thread, Arc::downgrade(&spares));
            }
            lock(&spares).push(thread);
            Ok(())
        });
        Ok(Self { threads: builder.build().map_err(no_thread)?, _spares: spares })
    }
}

fn start_thread(thread: ThreadBuilder, spares: Weak<Spares>) -> std::io::Result<()> {
    std::thread::Builder::new().name("rdd-task".into()).stack_size(STACK_BYTES).spawn(move || {
        SPARES.with(|own| _ = own.set(spares));
        thread.run();
    })?;
    Ok(())
}

fn is_in_users_rayon_pool() -> bool {
    rayon_core::current_thread_index().is_some() && SPARES.with(|spares| spares.get().is_none())
}

fn no_thread(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Setting, format!("cannot start a thread: {cause}; lower RDD_THREADS"))
}
