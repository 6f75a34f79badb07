//! What is slowest, and what to try.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::Seconds;
use super::trace::{StageTrace, Trace};

/// A task that takes this many times as long as the others holds its stage up.
pub(super) const SKEWED: f64 = 3.0;

pub(super) fn advice(trace: &Trace) -> String {
    // The rounds of a loop are one thing to whoever wrote it.
    let mut by_line = BTreeMap::<_, Vec<&StageTrace>>::new();
    trace.stages.values().for_each(|stage| by_line.entry((&stage.place, &stage.operator)).or_default().push(stage));
    let seconds = |stages: &[&StageTrace]| stages.iter().map(|stage| stage.seconds()).sum::<f64>();
    let Some(slowest) = by_line.values().max_by(|a, b| seconds(a).total_cmp(&seconds(b))) else {
        return "No stage has run.".to_owned();
    };
    let all: f64 = trace.stages.values().map(StageTrace::seconds).sum();
    let worst = slowest.iter().max_by(|a, b| a.seconds().total_cmp(&b.seconds())).expect("no list is empty");

    let stages = if slowest.len() == 1 {
        "the stage that ends".to_owned()
    } else {
        format!("the {} stages that end", slowest.len())
    };
    let (took, share) = (seconds(slowest), 100.0 * seconds(slowest) / all);
    let threads = trace.processes.values().map(|process| process.threads).sum();
    let cure = cure(worst, took / slowest.len() as f64, threads);
    format!(
        "Most time, {} or {share:.0}%, goes to {stages} in {} at {}: {cure}.",
        Seconds(took),
        worst.operator,
        worst.place
    )
}

fn cure(stage: &StageTrace, mean_seconds: f64, threads: usize) -> String {
    let loops = stage
        .steps
        .iter()
        .filter(|step| ["map", "filter", "flat_map", "filter_map", "map_values"].contains(&step.as_str()));
    match stage.skew() {
        _ if stage.has_failed() => "a task failed there, so mend that first".to_owned(),
        _ if mean_seconds < 0.005 => {
            "at this size that is mostly the cost of starting, so only fewer stages would help".to_owned()
        }
        Some((task, skew)) if skew >= SKEWED => format!(
            "partition {} takes {skew:.0} times as long as the others, so look for a hot key, and reduce or filter it before \
             the shuffle, or else use more partitions",
            task.partition
        ),
        _ if stage.tasks.len() < threads => {
            format!("it has only {} of {threads} threads at work, so try more partitions", stage.tasks.len())
        }
        _ if stage.spilled > 0 => {
            format!(
                "it spills {}, so try a larger RDD_MEMORY, or make rows smaller before the shuffle",
                ByteSize(stage.spilled)
            )
        }
        _ if loops.count() > 1 => "its row-wise operators make a pass each, so try them in one pipeline!".to_owned(),
        _ => format!(
            "its {} rows are spread evenly and stay in memory, so profile its closures, or add threads",
            HumanCount(stage.rows)
        ),
    }
}
