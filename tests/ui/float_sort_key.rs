use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.sort_by(|n| *n as f64).collect());
}

fn main() {}
