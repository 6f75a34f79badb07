use rdd_runtime::prelude::*;

pub fn job(pairs: Rdd<(u64, u64)>) {
    let _ = pipeline!(pairs.sort_by_key(|pair| pair.1).collect());
}

fn main() {}
