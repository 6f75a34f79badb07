#![deny(unused_must_use)]

use rdd_runtime::prelude::*;

pub fn job(numbers: Rdd<u64>) {
    pipeline!(numbers.map(|n| println!("{n}")));
}

fn main() {}
