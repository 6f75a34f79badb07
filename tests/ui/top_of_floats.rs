use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.map(|n| n as f64).top(3));
}

fn main() {}
