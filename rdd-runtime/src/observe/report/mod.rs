//! One page of HTML about a context's jobs. It has no script, and loads nothing.

mod advice;
mod charts;
mod page;
mod picture;
mod trace;

use std::time::{Duration, Instant};

pub(crate) use self::trace::Trace;
use self::trace::{JobTrace, Sample, StageTrace, TaskTrace};
use super::observer::Reporting;
use super::{RunningStage, StageMetrics};
use crate::base::{Error, Site, lock};
use crate::store::Store;

pub(super) struct Report {
    settings: Reporting,
    started: Instant,
    trace: Trace,
    /// When the page may be written again, and whether it lacks anything.
    next_write: Instant,
    is_stale: bool,
}

impl Report {
    pub fn new(settings: Reporting) -> Self {
        let started = Instant::now();
        Self { trace: Trace::of(&settings), settings, started, next_write: started, is_stale: false }
    }

    pub fn sample(&mut self, store: &Store) {
        let sample = Sample {
            at: self.seconds(Instant::now()),
            memory: store.budget.in_use() as u64,
            disk: store.disk.in_use(),
        };
        self.trace.add_sample(self.settings.process, sample);
    }

    pub fn add_stage(&mut self, stage: &RunningStage, metrics: &StageMetrics, steps: &[String], inputs: &[u64]) {
        let task = |record: &super::TaskRecord| TaskTrace {
            process: self.settings.process,
            worker: record.worker,
            partition: record.partition,
            start: self.seconds(record.started),
            seconds: record.took.as_secs_f64(),
            rows: record.rows,
            failed: record.failed,
        };
        let tasks = lock(&stage.attempts).ended.iter().map(task).collect();
        let span = self.seconds(stage.started)..self.seconds(Instant::now());
        self.trace.add_stage(stage.id, StageTrace::new(metrics, steps, inputs, span, tasks));
    }

    /// Writing after every one of many small jobs would take longer than they do, so some wait for
    /// the next, or for the context's end.
    pub fn add_job(&mut self, site: Site, started: Instant, failure: Option<&Error>) {
        let seconds = started.elapsed().as_secs_f64();
        self.trace.add_job(JobTrace {
            action: site.to_string(),
            seconds,
            failure: failure.map(|error| format!("{error:#}")),
        });
        self.is_stale = true;
        if failure.is_some() || Instant::now() >= self.next_write || self.trace.is_small() {
            self.write_if_stale();
        }
    }

    pub fn write_if_stale(&mut self) {
        let Some(path) = self.settings.path.as_ref().filter(|_| std::mem::take(&mut self.is_stale)) else { return };
        let started = Instant::now();
        // The job's result is worth more than its report, so this is no reason to fail it.
        if let Err(error) = std::fs::write(path, page::Page(&self.trace).to_string()) {
            _ = std::io::Write::write_fmt(
                &mut std::io::stderr(),
                format_args!("cannot write the report {}: {error}\n", path.display()),
            );
        }
        self.next_write = Instant::now() + (50 * started.elapsed()).min(Duration::from_secs(60));
    }

    pub fn take_trace(&mut self) -> Trace {
        std::mem::replace(&mut self.trace, Trace::of(&self.settings))
    }

    pub fn add_trace(&mut self, trace: Trace) {
        self.trace.merge(trace);
    }

    fn seconds(&self, instant: Instant) -> f64 {
        (instant - self.started).as_secs_f64()
    }
}

/// Shows text as text, in an element or in an attribute.
struct Escaped<'t>(&'t str);

impl std::fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&html_escape::encode_quoted_attribute(self.0))
    }
}

/// Shows a time in the unit that suits it.
struct Seconds(f64);

impl std::fmt::Display for Seconds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.1?}", Duration::try_from_secs_f64(self.0).unwrap_or_default())
    }
}

/// The colour of a stage, in the plan and in the timeline.
fn colour(stage: u64) -> &'static str {
    ["#3b78c3", "#d9822b", "#3f9b6e", "#8e6bbf", "#2a9db0", "#a58a2d"][(stage as usize + 5) % 6]
}
