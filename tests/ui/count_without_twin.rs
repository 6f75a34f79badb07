use rdd_runtime::prelude::*;

pub fn job(pairs: Rdd<(u64, u64)>) {
    let _ = pipeline!(pairs.reduce_by_key(|a, b| a + b, 4).collect());
}

fn main() {}
