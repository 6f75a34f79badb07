//! Figures for each stage.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use crate::base::lock;
use crate::store::Store;

const STAGES_KEPT: usize = 4096;

/// A snapshot from [`RddContext::metrics`](crate::RddContext::metrics).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metrics {
    /// The latest 4,096 stages, in the order in which they ended.
    pub stages: Vec<StageMetrics>,
    /// Bytes shuffled by all stages so far.
    pub bytes_shuffled: u64,
    /// Bytes spilled by all stages so far.
    pub bytes_spilled: u64,
    /// Bytes of the budget in use now.
    pub memory_in_use: usize,
    /// Bytes in spill files now.
    pub disk_in_use: u64,
    /// The most bytes that were ever in spill files at once.
    pub peak_disk: u64,
    /// Each [counter](crate::RddContext::counter), by name.
    pub counters: BTreeMap<String, u64>,
}

/// What one stage did. A stage is a task per partition, ending in a shuffle or an action.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageMetrics {
    /// The operator that the stage ends in.
    pub operator: &'static str,
    /// The source file that calls that operator.
    pub file: &'static str,
    /// The line of that call.
    pub line: u32,
    /// Rows that reached that operator.
    pub rows: u64,
    /// Encoded bytes sent to other partitions' buckets. Rows that stay in place do not count.
    pub bytes_shuffled: u64,
    /// Bytes written to spill files.
    pub bytes_spilled: u64,
    /// The most bytes of the context's budget that were in use when this stage took more.
    pub peak_memory: usize,
    /// How long each task that ran took, in partition order.
    pub task_times: Vec<Duration>,
    /// How many times a failed task was run again.
    pub retries: usize,
}

#[derive(Default)]
pub(crate) struct StageLog(Mutex<Record>);

#[derive(Default)]
struct Record {
    stages: VecDeque<StageMetrics>,
    bytes_shuffled: u64,
    bytes_spilled: u64,
}

impl StageLog {
    pub fn record(&self, stage: StageMetrics) {
        let mut record = lock(&self.0);
        record.bytes_shuffled += stage.bytes_shuffled;
        record.bytes_spilled += stage.bytes_spilled;
        if record.stages.len() == STAGES_KEPT {
            record.stages.pop_front();
        }
        record.stages.push_back(stage);
    }

    pub fn snapshot(&self, store: &Store, counters: BTreeMap<String, u64>) -> Metrics {
        let record = lock(&self.0);
        Metrics {
            stages: record.stages.iter().cloned().collect(),
            bytes_shuffled: record.bytes_shuffled,
            bytes_spilled: record.bytes_spilled,
            memory_in_use: store.budget.in_use(),
            disk_in_use: store.disk.in_use(),
            peak_disk: store.disk.peak(),
            counters,
        }
    }
}
