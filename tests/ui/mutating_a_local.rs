use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let mut seen = 0;
    let _ = pipeline!(numbers.map(|n| { seen += 1; n }).count());
}

fn main() {}
