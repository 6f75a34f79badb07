//! Random plans, fused and plain, against the same work on vectors.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
mod reuse;
#[path = "../spark/mod.rs"]
mod spark;
mod steps;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{LARGE, TINY, assert_nothing_left, sorted};
use crate::steps::{Order, STEPS, State, TestKey, compose};

#[test]
fn random_plans_with_integer_keys_agree_with_the_model() -> Result<()> {
    check_plans::<u32>(0)
}

#[test]
fn random_plans_with_string_keys_agree_with_the_model() -> Result<()> {
    check_plans::<String>(1000)
}

fn check_plans<K: TestKey>(first_seed: u64) -> Result<()> {
    // Each step comes first once at a tiny budget, and once at another. `RDD_PLANS` asks for more.
    let plans = std::env::var("RDD_PLANS").map_or(2 * STEPS, |plans| plans.parse().unwrap());
    for index in 0..plans {
        let memory = if (index / STEPS).is_multiple_of(2) { TINY } else { [2 * TINY, 5 * TINY, LARGE][index % 3] };
        let [fused, plain] =
            [true, false].map(|fused| check_plan::<K>(first_seed + index as u64, index % STEPS, memory, fused));
        assert!(fused? == plain?, "plan {index}: fused and plain differ in order");
    }
    Ok(())
}

fn check_plan<K: TestKey>(seed: u64, first_step: usize, memory: usize, fused: bool) -> Result<Vec<(K, u64)>> {
    let mut random = StdRng::seed_from_u64(seed);
    let (threads, partitions) = (random.random_range(1..=8), random.random_range(1..=9));
    let cx = RddContext::builder().memory(memory).threads(threads).partitions(partitions).build()?;
    let processes = std::env::var("RDD_SIZE").map_or(1, |size| size.parse().unwrap());
    let len = if memory == TINY { 60_000 * processes } else { [0, 1, 30, 2_000, 20_000][random.random_range(0..5)] };

    let mut state = State::<K>::source(&cx, &mut random, len);
    // The input is stored first, so at the tiny budget all that the steps store must go to disk.
    state.rdd = state.rdd.cache();
    let mut steps = vec![first_step];
    steps.extend((0..random.random_range(0..4)).map(|_| random.random_range(0..STEPS)));
    let State { rdd, model, order } = steps.iter().fold(state, |state, &step| state.then(step, &mut random, fused));

    let plan = format!("seed {seed}, steps {steps:?}, fused: {fused}, {cx:?}");
    let rows = chain!(fused, rdd.collect())?;
    let agrees = match order {
        Order::Total => rows == model,
        Order::PerKey => by_key(rows.clone()) == by_key(model.clone()),
        Order::None => sorted(rows.clone()) == sorted(model.clone()),
    };
    assert!(agrees, "{plan}");
    check_an_action(&rdd, &rows, random.random_range(0..8), fused, &plan)?;

    let spilled_here = cx.metrics().bytes_spilled;
    let spilled = cx.generate(processes as usize, |_| [spilled_here]).sum()?;
    assert!(memory != TINY || spilled > 0, "{plan} did not spill");
    drop(rdd);
    assert_nothing_left(&cx);
    Ok(rows)
}

fn by_key<K: Ord>(mut rows: Vec<(K, u64)>) -> Vec<(K, u64)> {
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    rows
}

/// `rows` are those of `rdd`, in its order.
fn check_an_action<K: TestKey>(
    rdd: &Rdd<(K, u64)>,
    rows: &[(K, u64)],
    which: u8,
    fused: bool,
    plan: &str,
) -> Result<()> {
    let values = || rows.iter().map(|row| row.1);
    let agrees = match which {
        0 => chain!(fused, rdd.filter(|row| row.1 % 2 == 0).count())? == values().filter(|v| v % 2 == 0).count() as u64,
        1 => chain!(fused, rdd.values().take(70))? == Vec::from_iter(values().take(70)),
        2 => chain!(fused, rdd.values().fold(steps::IDENTITY, compose))? == values().fold(steps::IDENTITY, compose),
        3 => chain!(fused, rdd.values().map(u128::from).sum())? == values().map(u128::from).sum(),
        4 => {
            let mut best = rows.to_vec();
            best.sort_by_key(|row| Reverse(row.1 % 50));
            chain!(fused, rdd.top_by(25, |row| row.1 % 50))? == best[..best.len().min(25)]
        }
        5 => chain!(fused, rdd.values().min_by(|v| v % 9)).ok() == values().min_by_key(|v| v % 9),
        6 => chain!(fused, rdd.count_by_key())?.into_values().sum::<u64>() == rows.len() as u64,
        _ => chain!(fused, rdd.with_iter(|all| all.eq(rows.iter().cloned())))?,
    };
    assert!(agrees, "action {which} after {plan}");
    Ok(())
}
