use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.collect().filter(|n| *n > 1));
}

fn main() {}
