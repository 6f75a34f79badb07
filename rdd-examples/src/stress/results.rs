//! Large results of many partitions, of which one is slow.

use std::time::Duration;

use rdd_runtime::prelude::*;

use super::{MIB, expect};
use crate::Result;

const PARTITIONS: u64 = 1_000;
const CELLS: usize = MIB / size_of::<u64>();

/// A row in each partition, of which the one at `slow` comes late.
fn one_slow(cx: &RddContext, slow: u64) -> Rdd<'static, u64> {
    cx.range_with(PARTITIONS as usize, 0..PARTITIONS).inspect(move |&n| {
        if n == slow {
            std::thread::sleep(Duration::from_secs(2));
        }
    })
}

fn add(mut sums: Vec<u64>, more: Vec<u64>) -> Vec<u64> {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    sums
}

pub fn large_accumulators(cx: &RddContext) -> Result {
    let sums = one_slow(cx, 0).aggregate(vec![0; CELLS], |sums, _| add(sums, vec![1; CELLS]), add)?;
    expect("every cell", sums.iter().all(|&sum| sum == PARTITIONS), true)?;

    let totals = cx.range_with(200, 0..200).map(|_| vec![1; CELLS]).scan(vec![0; CELLS], add);
    expect("the running totals", totals.map(|total| total[0]).collect()?, Vec::from_iter(1..=200))?;

    let rows = one_slow(cx, 1).filter(|&n| n > 0).map(|n| vec![n; CELLS]);
    expect("the first rows", rows.take(2)?.iter().map(|row| row[0]).collect(), vec![1, 2])
}
