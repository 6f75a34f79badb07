use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.sample(-0.1, 7).count());
}

fn main() {}
