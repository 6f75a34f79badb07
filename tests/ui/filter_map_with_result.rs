use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let _ = pipeline!(numbers.filter_map(|n| u8::try_from(n)).count());
}

fn main() {}
