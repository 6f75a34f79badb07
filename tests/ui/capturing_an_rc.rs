use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let shared = std::rc::Rc::new(1);
    let _ = pipeline!(numbers.map(|n| n + *shared).count());
}

fn main() {}
