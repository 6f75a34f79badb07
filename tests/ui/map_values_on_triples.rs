use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.map(|n| (n, n, n)).map_values(|v| v).count());
}

fn main() {}
