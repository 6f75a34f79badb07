use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.take(3).collect());
}

fn main() {}
