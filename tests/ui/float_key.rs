use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.map(|n| (n as f64, 1u64)).reduce_by_key(|a, b| a + b).collect());
}

fn main() {}
