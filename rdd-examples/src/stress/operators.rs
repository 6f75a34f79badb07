//! The other operators that store rows, each on ten times the budget.

use rdd_runtime::prelude::*;

use super::{expect, scattered, sum_below};
use crate::Result;

/// What a small `u64` takes when it is stored.
const NUMBER_BYTES: u64 = 5;

/// How many rows of this size make ten times the budget.
fn rows(cx: &RddContext, row_bytes: u64) -> u64 {
    10 * cx.memory() as u64 / row_bytes
}

pub fn aggregate(cx: &RddContext) -> Result {
    let (rows, keys) = (rows(cx, 8), 100_000);
    let push = |mut all: Vec<u64>, n| {
        all.push(n);
        all
    };
    let lists =
        pipeline!(cx.range(0..rows).key_by(|n| n % keys).aggregate_by_key(Vec::new(), push, |a, b| [a, b].concat()));
    let whole =
        pipeline!(lists.filter(|(key, all)| all.iter().copied().eq((*key..rows).step_by(keys as usize))).count())?;
    expect("whole lists", whole, keys)
}

pub fn sorted_groups(cx: &RddContext) -> Result {
    let rows = rows(cx, NUMBER_BYTES);
    // Half of all rows have one key.
    let key = |n: &u64| if n.is_multiple_of(2) { 0 } else { n % 10_000 };
    let groups = pipeline!(cx.range(0..rows).map(|n| scattered(n, rows)).key_by(key).group_by_key_sorted_by(|n| *n));
    let sorted = pipeline!(
        groups.values().filter(|group| group.iter().is_sorted()).map(|group| group.iter().sum::<u64>()).sum()
    )?;
    expect("the sum over sorted groups", sorted, sum_below(rows))
}

pub fn sets(cx: &RddContext) -> Result {
    let rows = rows(cx, NUMBER_BYTES);
    let (all, upper) = (cx.range(0..rows), cx.range(rows / 2..rows + rows / 2));
    expect("subtract", all.subtract(&upper).sum()?, sum_below(rows / 2))?;
    expect("intersection", all.intersection(&upper).sum()?, sum_below(rows) - sum_below(rows / 2))
}

pub fn cartesian(cx: &RddContext) -> Result {
    let rows = rows(cx, NUMBER_BYTES);
    let (many, few) = (cx.range(0..rows), cx.range(1..4));
    expect("many by few", pipeline!(many.cartesian(&few).map(|(a, b)| a * b).sum())?, 6 * sum_below(rows))?;
    expect("few by many", pipeline!(few.cartesian(&many).map(|(a, b)| a * b).sum())?, 6 * sum_below(rows))
}

pub fn iterators(cx: &RddContext) -> Result {
    let lines = || (0..rows(cx, 100)).map(|n| format!("{n:100}"));
    expect("the same lines", cx.from_iter(lines()).with_iter(|rows| rows.eq(lines()))?, true)
}

pub fn several_shuffles(cx: &RddContext) -> Result {
    let rows = rows(cx, 32);
    let pairs = pipeline!(cx.range(0..rows).map(move |n| (format!("key {:012}", scattered(n, rows)), 1u64)));
    let sums = pairs.reduce_by_key(|a, b| a + b);
    let sizes = pairs.group_by_key().map_values(|group| group.len() as u64).cache();
    let total = pipeline!(
        sums.zip(&sizes)
            .zip(&sums)
            .map(|(((key, a), (_, b)), (_, c))| (key, a + b + c))
            .reduce_by_key(|a, b| a + b)
            .values()
            .sum()
    )?;
    expect("the total", total, 3 * rows)
}
