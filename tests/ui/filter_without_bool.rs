use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.filter(|n| n % 2).count());
}

fn main() {}
