use rdd_runtime::prelude::*;

struct Point(u64);

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.map(Point).collect());
}

fn main() {}
