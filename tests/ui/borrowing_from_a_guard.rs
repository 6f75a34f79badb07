use std::sync::MutexGuard;

use rdd_runtime::prelude::*;

fn words<'a>(guards: &Rdd<'a, MutexGuard<'a, String>>) {
    let _ = pipeline!(guards.flat_map(|guard| guard.split(' ')).count());
}

fn main() {}
