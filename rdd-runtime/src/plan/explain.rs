//! A plan as text.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Plan, grow_stack};
use crate::Result;

impl Plan<'_> {
    /// A numbered line for each step, inputs first.
    pub(crate) fn explain(&self) -> Result<String> {
        self.layout()?;
        let mut text = String::new();
        self.describe(&mut HashMap::new(), &mut text);
        Ok(text)
    }

    fn describe(&self, numbers: &mut HashMap<usize, usize>, text: &mut String) -> usize {
        let address = std::ptr::from_ref(self).addr();
        if let Some(&number) = numbers.get(&address) {
            return number;
        }
        let mut inputs = Vec::new();
        self.with_inputs(&mut |plans| {
            inputs = plans.iter().map(|plan| format!("#{}", grow_stack(|| plan.describe(numbers, text)))).collect();
        });
        let number = numbers.len() + 1;
        numbers.insert(address, number);

        let operators: Vec<&str> =
            self.sites.iter().map(|site| self.name.as_deref().unwrap_or(site.operator)).collect();
        let from = match (self.barrier.is_some() && self.parents.is_empty(), inputs.join(", ")) {
            (true, inputs) if inputs.is_empty() => " from stored blocks".to_owned(),
            (true, inputs) => format!(" from a shuffle of {inputs}"),
            (false, inputs) if inputs.is_empty() => String::new(),
            (false, inputs) => format!(" from {inputs}"),
        };
        let partitions = self.layout.get().map_or(0, |layout| layout.partitions);
        let site = self.sites[0];
        _ = writeln!(
            text,
            "#{number} {}{from}; {partitions} partitions; {}:{}",
            operators.join(" + "),
            site.file,
            site.line
        );
        number
    }
}
