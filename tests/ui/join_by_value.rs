use rdd_runtime::prelude::*;

pub fn job(cx: RddContext, pairs: Rdd<(u64, u64)>) {
    let names = cx.parallelize([(1u64, 'a')]);
    let _ = pipeline!(pairs.join(names).count());
}

fn main() {}
