//! The page, around its pictures.

use std::fmt::{Display, Formatter, Result};

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::advice::{SKEWED, advice};
use super::trace::Trace;
use super::{Escaped, Seconds, charts, colour, picture};

/// Tables show this many of the slowest stages, and of the latest jobs.
const ROWS_SHOWN: usize = 40;

pub(super) struct Page<'t>(pub &'t Trace);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let trace = self.0;
        write!(f, "{}<h1>Job report</h1>", include_str!("head.html"))?;
        for failure in trace.jobs.iter().rev().filter_map(|job| job.failure.as_ref()).take(3) {
            write!(f, "<p class=failure><b>Failed.</b> {}</p>", Escaped(failure))?;
        }
        write!(f, "<p class=advice>{}</p>", Escaped(&advice(trace)))?;
        self.totals(f)?;
        f.write_str("<h2>Plan</h2>")?;
        picture::plan(trace, f)?;
        f.write_str("<h2>Tasks by thread</h2>")?;
        charts::timeline(trace, f)?;
        f.write_str("<h2>Memory against the budget</h2>")?;
        charts::memory(trace, f)?;
        self.stages(f)?;
        self.jobs(f)?;
        f.write_str("</body></html>\n")
    }
}

impl Page<'_> {
    fn totals(&self, f: &mut Formatter<'_>) -> Result {
        let Trace { stages, processes, .. } = self.0;
        let span = self.0.span();
        let totals = [
            ("time", Seconds(span.end - span.start).to_string()),
            ("stages", stages.len().to_string()),
            ("shuffled", ByteSize(stages.values().map(|stage| stage.shuffled).sum()).to_string()),
            ("spilled", ByteSize(stages.values().map(|stage| stage.spilled).sum()).to_string()),
            ("threads", processes.values().map(|process| process.threads).sum::<usize>().to_string()),
            ("processes", processes.len().to_string()),
        ];
        f.write_str("<dl>")?;
        totals.iter().try_for_each(|(name, value)| write!(f, "<div><dt>{name}</dt><dd>{value}</dd></div>"))?;
        f.write_str("</dl>")?;
        match stages.keys().next() {
            Some(first @ 2..) => {
                write!(f, "<p class=note>The stages before stage {first} are left out of this page.</p>")
            }
            _ => Ok(()),
        }
    }

    fn stages(&self, f: &mut Formatter<'_>) -> Result {
        let mut stages = Vec::from_iter(&self.0.stages);
        f.write_str("<h2>Stages</h2>")?;
        if stages.len() > ROWS_SHOWN {
            write!(f, "<p class=note>The {ROWS_SHOWN} slowest of {}.</p>", stages.len())?;
            stages.sort_by(|a, b| b.1.seconds().total_cmp(&a.1.seconds()));
        }
        f.write_str(
            "<table><tr><th>Stage<th class=words>Ends in<th>Tasks<th>Time<th>Rows<th>Shuffled<th>Spilled\
             <th>Longest task<th>Skew",
        )?;
        for (id, stage) in stages.into_iter().take(ROWS_SHOWN) {
            write!(f, "<tr><td><i style='background:{}'></i>{id}", colour(*id))?;
            write!(f, "<td class=words>{} <small>{}</small>", Escaped(&stage.operator), Escaped(&stage.place))?;
            write!(f, "<td>{}<td>{}<td>{}", stage.tasks.len(), Seconds(stage.seconds()), HumanCount(stage.rows))?;
            write!(f, "<td>{}<td>{}", ByteSize(stage.shuffled), ByteSize(stage.spilled))?;
            match stage.skew() {
                Some((task, skew)) => {
                    let class = if skew >= SKEWED && task.seconds > 0.005 { " class=bad" } else { "" };
                    write!(f, "<td>{}, {} rows<td{class}>{skew:.1}×", Seconds(task.seconds), HumanCount(task.rows))?;
                }
                None => f.write_str("<td><td>")?,
            }
        }
        f.write_str("</table><p class=note>Skew is the longest task's time over the mean of the others.</p>")
    }

    fn jobs(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str("<h2>Latest actions</h2><table><tr><th class=words>Action<th>Time<th class=words>Outcome")?;
        for job in self.0.jobs.iter().skip(self.0.jobs.len().saturating_sub(ROWS_SHOWN)) {
            let (class, outcome) = job.failure.as_deref().map_or(("", "done"), |failure| (" bad", failure));
            write!(
                f,
                "<tr><td class=words>{}<td>{}<td class='words{class}'>{}",
                Escaped(&job.action),
                Seconds(job.seconds),
                Escaped(outcome)
            )?;
        }
        f.write_str("</table>")
    }
}
