//! What a report is made from. Times are seconds since the context began.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::observe::StageMetrics;
use crate::observe::observer::Reporting;

/// These bound the memory of a trace, however long a program runs.
const STAGES_KEPT: usize = 2000;
const JOBS_KEPT: usize = 100;
const TASKS_KEPT_IN_ALL: usize = 40_000;
const STEPS_KEPT: usize = 12;
const SAMPLES_KEPT: usize = 1000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Trace {
    pub(super) processes: BTreeMap<usize, Process>,
    /// A stage has the same number on every process.
    pub(super) stages: BTreeMap<u64, StageTrace>,
    pub(super) jobs: VecDeque<JobTrace>,
    tasks: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Process {
    pub threads: usize,
    pub budget: u64,
    pub samples: Vec<Sample>,
    /// Samples closer together than this are merged.
    resolution: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sample {
    pub at: f64,
    pub memory: u64,
    pub disk: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct JobTrace {
    pub action: String,
    pub seconds: f64,
    pub failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StageTrace {
    pub operator: String,
    pub place: String,
    pub steps: Vec<String>,
    pub inputs: Vec<u64>,
    pub span: Range<f64>,
    pub rows: u64,
    pub shuffled: u64,
    pub spilled: u64,
    pub tasks: Vec<TaskTrace>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TaskTrace {
    pub process: usize,
    pub worker: usize,
    pub partition: usize,
    pub start: f64,
    pub seconds: f64,
    pub rows: u64,
    pub failed: bool,
}

impl StageTrace {
    pub fn new(
        metrics: &StageMetrics,
        steps: &[String],
        inputs: &[u64],
        span: Range<f64>,
        tasks: Vec<TaskTrace>,
    ) -> Self {
        let mut steps = steps.to_vec();
        if steps.len() > STEPS_KEPT {
            let gap = STEPS_KEPT / 2..steps.len() - STEPS_KEPT / 2 + 1;
            steps.splice(gap.clone(), [format!("… {} more", gap.len())]);
        }
        let (operator, place) = (metrics.operator.to_owned(), format!("{}:{}", metrics.file, metrics.line));
        let (rows, shuffled, spilled) = (metrics.rows, metrics.bytes_shuffled, metrics.bytes_spilled);
        Self { operator, place, steps, inputs: inputs.to_vec(), span, rows, shuffled, spilled, tasks }
    }

    pub fn seconds(&self) -> f64 {
        self.span.end - self.span.start
    }

    pub fn has_failed(&self) -> bool {
        self.tasks.iter().any(|task| task.failed)
    }

    /// The longest task, and its time as a multiple of the mean of the others.
    pub fn skew(&self) -> Option<(&TaskTrace, f64)> {
        let longest =
            self.tasks.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).filter(|_| self.tasks.len() > 1)?;
        let others =
            (self.tasks.iter().map(|task| task.seconds).sum::<f64>() - longest.seconds) / (self.tasks.len() - 1) as f64;
        Some((longest, longest.seconds / others.max(1e-6)))
    }
}

impl Trace {
    pub(super) fn of(settings: &Reporting) -> Self {
        let own =
            Process { threads: settings.threads, budget: settings.budget as u64, samples: Vec::new(), resolution: 0.0 };
        Self { processes: [(settings.process, own)].into(), stages: BTreeMap::new(), jobs: VecDeque::new(), tasks: 0 }
    }

    /// Whether its page takes no time to speak of.
    pub(super) fn is_small(&self) -> bool {
        self.stages.len() <= 32 && self.tasks <= 256
    }

    /// The time that the stages cover.
    pub(super) fn span(&self) -> Range<f64> {
        let start = self.stages.values().map(|stage| stage.span.start).reduce(f64::min).unwrap_or(0.0);
        start..self.stages.values().map(|stage| stage.span.end).fold(start + 1e-6, f64::max)
    }

    pub(super) fn add_job(&mut self, job: JobTrace) {
        if self.jobs.len() == JOBS_KEPT {
            self.jobs.pop_front();
        }
        self.jobs.push_back(job);
    }

    /// Adds a stage, or another process's share of one.
    pub(super) fn add_stage(&mut self, id: u64, mut stage: StageTrace) {
        self.tasks += stage.tasks.len();
        if let Some(known) = self.stages.remove(&id) {
            stage.span = stage.span.start.min(known.span.start)..stage.span.end.max(known.span.end);
            stage.rows += known.rows;
            stage.shuffled += known.shuffled;
            stage.spilled += known.spilled;
            stage.tasks.extend(known.tasks);
        }
        self.stages.insert(id, stage);
        while (self.stages.len() > STAGES_KEPT || self.stages.len() > 1 && self.tasks > TASKS_KEPT_IN_ALL)
            && let Some((_, oldest)) = self.stages.pop_first()
        {
            self.tasks -= oldest.tasks.len();
        }
    }

    /// Samples that are merged keep their highest figures.
    pub(super) fn add_sample(&mut self, process: usize, sample: Sample) {
        let Some(process) = self.processes.get_mut(&process) else { return };
        match process.samples.last_mut() {
            Some(last) if sample.at - last.at < process.resolution => {
                (last.memory, last.disk) = (last.memory.max(sample.memory), last.disk.max(sample.disk));
            }
            _ => process.samples.push(sample),
        }
        if process.samples.len() > SAMPLES_KEPT {
            process.resolution = 2.0 * (sample.at - process.samples[0].at) / SAMPLES_KEPT as f64;
            let resolution = process.resolution;
            process.samples.dedup_by(|later, kept| {
                let is_close = later.at - kept.at < resolution;
                if is_close {
                    (kept.memory, kept.disk) = (kept.memory.max(later.memory), kept.disk.max(later.disk));
                }
                is_close
            });
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.stages.into_iter().for_each(|(id, stage)| self.add_stage(id, stage));
        for (rank, mut process) in other.processes {
            let samples = std::mem::take(&mut process.samples);
            self.processes.entry(rank).or_insert(process);
            samples.into_iter().for_each(|sample| self.add_sample(rank, sample));
        }
    }
}
