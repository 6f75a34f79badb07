use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.sample(false, 0.5, 7).collect());
}

fn main() {}
