use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.sort_by(|a, b| a.cmp(b)).collect());
}

fn main() {}
