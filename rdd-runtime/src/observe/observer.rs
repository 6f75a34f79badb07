//! Passes news of jobs and stages to the metrics, and to the progress bars and the report if those are on.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::progress::Progress;
use super::report::{Report, Trace};
use super::{RunningStage, StageLog};
use crate::base::{Error, Site, lock};
use crate::store::{Store, Usage};

const TICK: Duration = Duration::from_millis(25);

pub(crate) struct Observer {
    pub log: StageLog,
    stages: AtomicU64,
    watch: Option<Arc<Watch>>,
}

/// The bars and the report, which a background thread updates while stages run.
struct Watch {
    state: Mutex<Watched>,
    store: Arc<Store>,
    thread: OnceLock<Option<Thread>>,
}

struct Watched {
    running: Vec<Arc<RunningStage>>,
    progress: Option<Progress>,
    report: Option<Report>,
}

/// The settings that a report shows, and its place unless another process writes it.
pub(crate) struct Reporting {
    pub path: Option<PathBuf>,
    pub process: usize,
    pub threads: usize,
    pub budget: usize,
}

impl Observer {
    /// Bars appear once a job has run for `progress_after`.
    pub fn new(store: &Arc<Store>, progress_after: Option<Duration>, reporting: Option<Reporting>) -> Self {
        let watched = Watched {
            running: Vec::new(),
            progress: progress_after.map(Progress::new),
            report: reporting.map(Report::new),
        };
        let is_needed = watched.progress.is_some() || watched.report.is_some();
        let watch = || Arc::new(Watch { state: Mutex::new(watched), store: store.clone(), thread: OnceLock::new() });
        Self { log: StageLog::default(), stages: AtomicU64::new(1), watch: is_needed.then(watch) }
    }

    pub fn is_tracing(&self) -> bool {
        self.with_report(|_| ()).is_some()
    }

    pub fn stage_began(&self, site: Site, tasks: usize, job_started: Instant, usage: Arc<Usage>) -> Arc<RunningStage> {
        let (id, started) = (self.stages.fetch_add(1, Relaxed), Instant::now());
        let stage = Arc::new(RunningStage { id, site, tasks, started, job_started, usage, attempts: Mutex::default() });
        if let Some(watch) = &self.watch {
            lock(&watch.state).running.push(stage.clone());
            if let Some(thread) = watch.thread.get_or_init(|| start(Arc::downgrade(watch))) {
                thread.unpark();
            }
        }
        stage
    }

    pub fn stage_ended(&self, stage: &RunningStage, steps: &[String], inputs: &[u64]) {
        let metrics = stage.metrics();
        if let Some(watch) = &self.watch {
            let Watched { running, progress, report } = &mut *lock(&watch.state);
            running.retain(|running| running.id != stage.id);
            if let Some(progress) = progress {
                progress.remove(stage.id);
            }
            if let Some(report) = report {
                report.add_stage(stage, &metrics, steps, inputs);
                report.sample(&watch.store);
            }
        }
        self.log.record(metrics);
    }

    pub fn job_ended(&self, site: Site, started: Instant, failure: Option<&Error>) {
        self.with_report(|report| report.add_job(site, started, failure));
    }

    /// What has happened since the last call, for the process that writes the report.
    pub fn take_trace(&self) -> Option<Trace> {
        self.with_report(Report::take_trace)
    }

    pub fn add_trace(&self, trace: Trace) {
        self.with_report(|report| report.add_trace(trace));
    }

    fn with_report<R>(&self, visit: impl FnOnce(&mut Report) -> R) -> Option<R> {
        lock(&self.watch.as_ref()?.state).report.as_mut().map(visit)
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.with_report(Report::write_if_stale);
        // Woken after the watch has been dropped, the thread ends.
        let thread = self.watch.take().and_then(|watch| watch.thread.get()?.clone());
        if let Some(thread) = thread {
            thread.unpark();
        }
    }
}

/// If the system refuses the thread, there are no bars, and fewer samples of memory.
fn start(watch: Weak<Watch>) -> Option<Thread> {
    let tick = |watch: Arc<Watch>| {
        let Watched { running, progress, report } = &mut *lock(&watch.state);
        if let Some(progress) = progress {
            progress.draw(running);
        }
        if let Some(report) = report {
            report.sample(&watch.store);
        }
        !running.is_empty()
    };
    let thread = std::thread::Builder::new().name("rdd-watch".into()).spawn(move || {
        while let Some(is_busy) = watch.upgrade().map(tick) {
            std::thread::sleep(TICK);
            if !is_busy {
                std::thread::park();
            }
        }
    });
    thread.ok().map(|handle| handle.thread().clone())
}
