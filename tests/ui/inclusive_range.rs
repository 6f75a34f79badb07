use rdd_runtime::prelude::*;

pub fn job(cx: RddContext) {
    let _ = pipeline!(cx.range(1..=10).sum());
}

fn main() {}
