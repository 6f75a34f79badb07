//! The charts that run along time.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Formatter, Result};
use std::ops::Range;

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::trace::{Sample, Trace};
use super::{Escaped, Seconds, colour};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 110.0;
const LANE: usize = 20;

struct Axis(Range<f64>);

impl Axis {
    fn x(&self, seconds: f64) -> f64 {
        LEFT + (WIDTH - LEFT) * ((seconds - self.0.start) / (self.0.end - self.0.start)).clamp(0.0, 1.0)
    }

    /// Opens a chart of this height, with the axis below it.
    fn open(&self, name: &str, height: usize, f: &mut Formatter<'_>) -> Result {
        write!(f, "<svg class=chart role=img aria-label='{name}' viewBox='0 0 {WIDTH} {}'>", height + 22)?;
        let length = self.0.end - self.0.start;
        let power = 10f64.powf((length / 8.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| length / step <= 8.0)
            .unwrap_or(10.0 * power);
        for tick in (0..).map(|index| f64::from(index) * step).take_while(|&tick| tick < 0.97 * length) {
            let x = self.x(self.0.start + tick);
            write!(f, "<path class=grid d='M{x:.1} 0V{height}'/>")?;
            write!(f, "<text class=faint text-anchor=middle x={x:.1} y={}>{}</text>", height + 15, Seconds(tick))?;
        }
        Ok(())
    }
}

pub(super) fn timeline(trace: &Trace, f: &mut Formatter<'_>) -> Result {
    let tasks = || trace.stages.iter().flat_map(|(id, stage)| stage.tasks.iter().map(move |task| (*id, stage, task)));
    let threads = BTreeSet::from_iter(tasks().map(|(_, _, task)| (task.process, task.worker)));
    let tops = BTreeMap::from_iter(threads.into_iter().zip((0..).step_by(LANE)));
    let axis = Axis(trace.span());
    axis.open("Tasks by thread", tops.len() * LANE, f)?;
    for ((process, worker), top) in &tops {
        let process = if trace.processes.len() > 1 { format!("process {process}, ") } else { "thread ".to_owned() };
        write!(f, "<text class=faint y={}>{process}{worker}</text>", top + 13)?;
    }
    for (id, stage, task) in tasks() {
        let (left, right, top) =
            (axis.x(task.start), axis.x(task.start + task.seconds), tops[&(task.process, task.worker)]);
        let (width, fill) = ((right - left - 0.5).max(0.4), if task.failed { "var(--bad)" } else { colour(id) });
        write!(f, "<rect x={left:.1} y={top} width={width:.1} height={} style='fill:{fill}'>", LANE - 4)?;
        // A sliver cannot be pointed at.
        if width >= 2.0 {
            let (operator, rows) = (Escaped(&stage.operator), HumanCount(task.rows));
            write!(
                f,
                "<title>stage {id}, {operator}, partition {}: {}, {rows} rows</title>",
                task.partition,
                Seconds(task.seconds)
            )?;
        }
        f.write_str("</rect>")?;
    }
    f.write_str("</svg>")
}

pub(super) fn memory(trace: &Trace, f: &mut Formatter<'_>) -> Result {
    let highest = |of: fn(&Sample) -> u64| {
        trace.processes.values().flat_map(|process| &process.samples).map(of).max().unwrap_or(0)
    };
    let budget = trace.processes.values().map(|process| process.budget).max().unwrap_or(0);
    let (memory, disk) = (highest(|sample| sample.memory), highest(|sample| sample.disk));
    let each = if trace.processes.len() > 1 { ", with a line for each process" } else { "" };
    write!(f, "<p class=note>Up to {} of a budget of {}{each}.</p>", ByteSize(memory), ByteSize(budget))?;
    lines(trace, "Memory", "budget", budget, |sample| sample.memory, f)?;
    if disk > 0 {
        f.write_str("<h2>Spill files</h2>")?;
        lines(trace, "Spill files", "peak", disk, |sample| sample.disk, f)?;
    }
    Ok(())
}

/// A chart of what `of` takes from each sample, under a line at `limit`.
fn lines(
    trace: &Trace,
    name: &str,
    limit_name: &str,
    limit: u64,
    of: fn(&Sample) -> u64,
    f: &mut Formatter<'_>,
) -> Result {
    const HEIGHT: usize = 96;
    let axis = Axis(trace.span());
    let y = |bytes: u64| (HEIGHT as f64 - (HEIGHT - 14) as f64 * bytes as f64 / limit.max(1) as f64).max(0.0);
    axis.open(name, HEIGHT, f)?;
    write!(f, "<path class=limit d='M{LEFT} {0:.1}H{WIDTH}'/><text class=faint y={1:.1}>", y(limit), y(limit) + 4.0)?;
    write!(f, "{limit_name} {}</text>", ByteSize(limit))?;
    for process in trace.processes.values() {
        write!(f, "<path class=usage d='M{LEFT} {HEIGHT}")?;
        process.samples.iter().try_for_each(|sample| write!(f, "L{:.1} {:.1}", axis.x(sample.at), y(of(sample))))?;
        write!(f, "V{HEIGHT}'/>")?;
    }
    f.write_str("</svg>")
}
