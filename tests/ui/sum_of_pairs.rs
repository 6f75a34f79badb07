use rdd_runtime::prelude::*;

pub fn job(pairs: Rdd<(u64, u64)>) {
    let _ = pipeline!(pairs.sum());
}

fn main() {}
