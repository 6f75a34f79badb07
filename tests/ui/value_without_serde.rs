use rdd_runtime::prelude::*;

struct Point(u64);

pub fn job(pairs: Rdd<(u64, u64)>) {
    let _ = pipeline!(pairs.map_values(Point).group_by_key().count());
}

fn main() {}
