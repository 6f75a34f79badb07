use rdd_runtime::prelude::*;

fn main() {
    let cx = RddContext::new().unwrap();
    let _ = pipeline!(cx.range(0..9).flat_map(|n| 0..n).map(|n| if n > 3 { break } else { n }).count());
}
