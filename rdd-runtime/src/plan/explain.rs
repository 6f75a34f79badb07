//! A plan as the stages that it will run, in text and in Mermaid.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::barrier::Purpose;
use super::{Pin, Plan};
use crate::base::{Result, grow_stack};

/// A stage's steps, and what becomes of its rows.
struct ExplainedStage {
    partitions: usize,
    steps: Vec<Step>,
    /// `None` for the last stage.
    end: Option<String>,
}

struct Step {
    label: String,
    place: String,
    /// The steps of this stage that stream into it, and the stages that it waits for.
    parents: Vec<usize>,
    inputs: Vec<usize>,
    note: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Explanation {
    stages: Vec<ExplainedStage>,
    /// The stage of each plan and end, since what is stored for one reader serves the next.
    known: HashMap<(usize, Option<String>), usize>,
}

impl Plan<'_> {
    pub(crate) fn explain(&self) -> Result<Explanation> {
        self.layout()?;
        let mut explanation = Explanation::default();
        explanation.add(self, None);
        Ok(explanation)
    }

    /// The operators, which share one loop if there are several, or the name given to their rows.
    pub(super) fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("name \"{name}\""),
            None => Vec::from_iter(self.sites.iter().map(|site| site.operator)).join(" + "),
        }
    }

    /// Says how this plan's barrier stores the rows of `input`: shuffled, in place, or for every task.
    fn treatment_of(&self, input: &Plan<'_>, purpose: Purpose) -> String {
        let (operator, partitions) = (self.site().operator, self.layout.get().map_or(0, |layout| layout.partitions));
        match (purpose, self.shuffled_by.get()) {
            (Purpose::Shuffle, Some(by)) if input.layout.get().is_some_and(|l| l.placement.as_ref() == Some(by)) => {
                format!("no shuffle for {operator}: already placed by {}({partitions})", by.kind())
            }
            (Purpose::Shuffle, Some(by)) => format!("shuffle for {operator}, by {}({partitions})", by.kind()),
            (Purpose::Shuffle, None) => format!("shuffle for {operator}, into {}", counted(partitions)),
            (Purpose::Store, _) => format!("stored for {operator}"),
            (Purpose::Share, _) => format!("stored for every task of {}", self.label()),
        }
    }
}

impl Explanation {
    /// Adds the stage that ends in `last`, after those that it needs, and returns its index.
    fn add(&mut self, last: &Plan<'_>, end: Option<String>) -> usize {
        let key = (last.address(), end.clone());
        if let Some(&index) = self.known.get(&key) {
            return index;
        }
        let (mut steps, mut indexes) = (Vec::new(), HashMap::new());
        last.each_in_stage(&mut HashSet::new(), &mut |plan| {
            let (mut inputs, mut note) = (Vec::new(), (plan.sites.len() > 1).then_some("one loop"));
            if let Some(barrier) = &*plan.barrier {
                barrier.with_inputs(&mut |plans| {
                    let add = |input: &Plan<'_>| {
                        grow_stack(|| self.add(input, Some(plan.treatment_of(input, barrier.purpose()))))
                    };
                    inputs = plans.iter().map(|input| &**input).map(add).collect();
                });
                note = barrier.opened().map(|_| "from what an earlier action stored");
            } else if matches!(*plan.pin, Some(Pin::Summary(_))) {
                note = Some("which first learns of the other partitions");
            }
            let site = plan.sites[0];
            let parents = plan.parents.iter().map(|parent| indexes[&parent.address()]).collect();
            indexes.insert(plan.address(), steps.len());
            steps.push(Step {
                label: plan
                    .passed_over
                    .iter()
                    .fold(plan.label(), |label, passed_over| format!("{label} {passed_over}")),
                place: format!("{}:{}", site.file, site.line),
                parents,
                inputs,
                note,
            });
        });
        self.stages.push(ExplainedStage {
            partitions: last.layout.get().map_or(0, |layout| layout.partitions),
            steps,
            end,
        });
        *self.known.entry(key).or_insert(self.stages.len() - 1)
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (index, stage) in self.stages.iter().enumerate() {
            _ = writeln!(text, "{}", stage.title(index));
            for step in &stage.steps {
                let inputs =
                    Vec::from_iter(step.inputs.iter().map(|input| format!("stage {}", input + 1))).join(" and ");
                let from = if inputs.is_empty() { inputs } else { format!(", from {inputs}") };
                let note = step.note.map_or(String::new(), |note| format!(", {note}"));
                _ = writeln!(text, "  {}{from}{note} ({})", step.label.replace(char::is_control, " "), step.place);
            }
            stage.end.iter().for_each(|end| _ = writeln!(text, "  => {end}"));
        }
        text
    }

    pub fn mermaid(&self) -> String {
        let (mut nodes, mut edges) = ("flowchart TD\n".to_owned(), String::new());
        for (index, stage) in self.stages.iter().enumerate() {
            _ = writeln!(nodes, "  subgraph s{index}[\"{}\"]", stage.title(index));
            for (own, step) in stage.steps.iter().enumerate() {
                let note = step.note.map_or(String::new(), |note| format!("<br>{note}"));
                _ = writeln!(
                    nodes,
                    "    s{index}_{own}[\"{}{note}<br>{}\"]",
                    as_text(&step.label),
                    as_text(&step.place)
                );
                step.parents.iter().for_each(|parent| _ = writeln!(edges, "  s{index}_{parent} --> s{index}_{own}"));
                for &input in &step.inputs {
                    let ExplainedStage { steps, end, .. } = &self.stages[input];
                    let end = end.as_deref().unwrap_or_default();
                    let arrow = if end.starts_with("shuffle") { "==>" } else { "-.->" };
                    _ = writeln!(edges, "  s{input}_{} {arrow}|\"{end}\"| s{index}_{own}", steps.len() - 1);
                }
            }
            nodes.push_str("  end\n");
        }
        nodes + &edges
    }
}

impl ExplainedStage {
    fn title(&self, index: usize) -> String {
        format!("Stage {}: {}", index + 1, counted(self.partitions))
    }
}

fn counted(partitions: usize) -> String {
    format!("{partitions} partition{}", if partitions == 1 { "" } else { "s" })
}

/// Spells out whatever Mermaid, or the Markdown and HTML that it allows, could take for markup.
fn as_text(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || " +_.,:/-".contains(c);
    text.chars().map(|c| if is_safe(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
