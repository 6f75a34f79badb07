use rdd_runtime::prelude::*;

pub fn job(cx: RddContext) {
    let _ = pipeline!(cx.text_file("a").map(|line| line.parse().unwrap()).count());
}

fn main() {}
