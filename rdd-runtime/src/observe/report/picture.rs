//! The stages that ran, as boxes with arrows from each to those that read it.

use std::collections::BTreeMap;
use std::fmt::{Formatter, Result};

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::trace::Trace;
use super::{Escaped, Seconds, colour};

const STAGES_SHOWN: usize = 24;
const BOX_WIDTH: usize = 206;
const GAP: usize = 42;
const LINE: usize = 17;
const LETTERS_PER_LINE: usize = 26;

struct Placed {
    column: usize,
    top: usize,
    lines: Vec<String>,
}

impl Placed {
    fn left(&self) -> usize {
        1 + self.column * (BOX_WIDTH + GAP)
    }

    fn height(&self) -> usize {
        (self.lines.len() + 2) * LINE + 18
    }
}

pub(super) fn plan(trace: &Trace, f: &mut Formatter<'_>) -> Result {
    let skipped = trace.stages.len().saturating_sub(STAGES_SHOWN);
    if skipped > 0 {
        write!(f, "<p class=note>The last {STAGES_SHOWN} of {} stages.</p>", trace.stages.len())?;
    }
    // Each stage stands one column after the last of its inputs.
    let (mut boxes, mut bottoms) = (BTreeMap::<u64, Placed>::new(), Vec::new());
    for (id, stage) in trace.stages.iter().skip(skipped) {
        let column =
            stage.inputs.iter().filter_map(|input| boxes.get(input)).map(|input| input.column + 1).max().unwrap_or(0);
        bottoms.resize(bottoms.len().max(column + 1), 1);
        let placed =
            Placed { column, top: bottoms[column], lines: stage.steps.iter().flat_map(|step| wrapped(step)).collect() };
        bottoms[column] += placed.height() + 14;
        boxes.insert(*id, placed);
    }

    let (width, height) =
        ((bottoms.len() * (BOX_WIDTH + GAP) + 2).saturating_sub(GAP), bottoms.iter().max().unwrap_or(&0));
    write!(f, "<div class=wide><svg role=img aria-label='The plan' width={width} height={height}>")?;
    for (id, to) in &boxes {
        for from in trace.stages[id].inputs.iter().filter_map(|input| boxes.get(input)) {
            let (x0, y0, x1, y1) = (from.left() + BOX_WIDTH, from.top + 30, to.left(), to.top + 30);
            write!(
                f,
                "<path class=edge d='M{x0} {y0}C{} {y0} {} {y1} {x1} {y1}m-7 -4l7 4l-7 4'/>",
                x0 + GAP / 2,
                x1 - GAP / 2
            )?;
        }
    }
    for (id, placed) in &boxes {
        let stage = &trace.stages[id];
        let (edge, height) = (if stage.has_failed() { "var(--bad)" } else { colour(*id) }, placed.height());
        write!(
            f,
            "<g transform='translate({} {})'><title>{}</title>",
            placed.left(),
            placed.top,
            Escaped(&stage.place)
        )?;
        write!(f, "<rect class=box width={BOX_WIDTH} height={height} rx=6 style='stroke:{edge}'/>")?;
        let name = &wrapped(&format!("{id} · {}", stage.operator))[0];
        write!(f, "<text class=title x=10 y=20>{}</text>", Escaped(name))?;
        for (index, line) in placed.lines.iter().enumerate() {
            write!(f, "<text class=code x=10 y={}>{}</text>", 22 + (index + 1) * LINE, Escaped(line))?;
        }
        let moved = if stage.shuffled > 0 {
            ByteSize(stage.shuffled).to_string()
        } else {
            format!("{} rows", HumanCount(stage.rows))
        };
        write!(f, "<text class=faint x=10 y={}>{} · {moved}</text></g>", height - 10, Seconds(stage.seconds()))?;
    }
    f.write_str("</svg></div>")
}

/// The lines of one step. It is broken after a space if it can be.
fn wrapped(step: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in step.split_inclusive(' ') {
        let letters = Vec::from_iter(word.chars());
        for piece in letters.chunks(LETTERS_PER_LINE) {
            if lines[lines.len() - 1].chars().count() + piece.len() > LETTERS_PER_LINE {
                lines.push(String::new());
            }
            lines.last_mut().expect("there is a line").extend(piece);
        }
    }
    lines
}
