use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let mut all = Vec::new();
    let _ = pipeline!(numbers.for_each(|n| all.push(n)));
}

fn main() {}
