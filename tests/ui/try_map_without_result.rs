use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.try_map(|n| n + 1).count());
}

fn main() {}
