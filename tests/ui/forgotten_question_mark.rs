use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.count()) + 1;
}

fn main() {}
