use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.map(|n| n + 1).collect::<Vec<_>>());
}

fn main() {}
