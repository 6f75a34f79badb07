use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    let (table, offset) = (vec![1u64], 1);
    let _ = (pipeline!(numbers.map(move |n| n + offset).map(|n| n + table[0]).count()), table.len());
}

fn main() {}
