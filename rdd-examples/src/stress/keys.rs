//! Skewed, plentiful and colliding keys.

use std::hash::{Hash, Hasher};
use std::time::Instant;

use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use super::{expect, scattered, sum_below};
use crate::Result;

const VALUES: u64 = 50_000_000;

fn one_key(cx: &RddContext) -> Rdd<'static, (u8, u64)> {
    pipeline!(cx.range(0..VALUES).map(|n| (7u8, n)))
}

fn is_whole(group: &Group<u64>) -> bool {
    group.iter().eq(0..VALUES)
}

pub fn one_huge_group(cx: &RddContext) -> Result {
    let walks =
        pipeline!(one_key(cx).group_by_key().map_values(|group| [is_whole(&group), is_whole(&group)]).collect())?;
    expect("both walks are whole", walks, vec![(7, [true, true])])
}

pub fn huge_joins(cx: &RddContext) -> Result {
    let (huge, three) = (one_key(cx), cx.parallelize([(7u8, 1u64), (7, 2), (7, 3)]));
    let expected = 6 * sum_below(VALUES);
    expect("huge on the left", pipeline!(huge.join(&three).map(|(_, (v, w))| v * w).sum())?, expected)?;
    expect("huge on the right", pipeline!(three.join(&huge).map(|(_, (v, w))| v * w).sum())?, expected)?;

    let wide = pipeline!(cx.range(1..101).map(|n| (7u8, (n, "x".repeat(1_000_000)))));
    let pairs = pipeline!(wide.join(&wide).map(|(_, (v, w))| v.0 * w.0 * (v.1.len() + w.1.len()) as u64).sum())?;
    expect("wide on both sides", pairs, 5050 * 5050 * 2_000_000)
}

pub fn many_keys(cx: &RddContext) -> Result {
    for keys in [2_000_000, 20_000_000] {
        let started = Instant::now();
        let twice = pipeline!(cx.range(0..2 * keys).map(move |n| scattered(n, keys)));
        expect("distinct", pipeline!(twice.distinct().sum())?, sum_below(keys))?;
        let sums = pipeline!(twice.map(|key| (key, key)).reduce_by_key(|a, b| a + b));
        expect("reduce_by_key", pipeline!(sums.filter(|(key, sum)| *sum == 2 * key).count())?, keys)?;
        eprintln!("{keys} keys: {:.2} s", started.elapsed().as_secs_f64());
    }
    Ok(())
}

pub fn growing_accumulators(cx: &RddContext) -> Result {
    const KEYS: u64 = 2_000;
    const ROWS: u64 = 30_000_000;
    let whole = pipeline!(
        cx.range(0..ROWS)
            .map(|n| (n % KEYS, vec![n]))
            .reduce_by_key(|mut a, b| {
                a.extend(b);
                a
            })
            .filter(|(key, values)| values.iter().copied().eq((*key..ROWS).step_by(KEYS as usize)))
            .count()
    )?;
    expect("keys with all their values in order", whole, KEYS)
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Colliding(u64, String);

impl Hash for Colliding {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

pub fn constant_hash(cx: &RddContext) -> Result {
    let pairs = cx.range(0..10_000).map(|n| (Colliding(n % 5_000, "x".repeat(200)), n));
    let is_right = |key: &Colliding, sum| sum == 2 * key.0 + 5_000;
    expect("sums", pairs.reduce_by_key(|a, b| a + b).filter(|(key, sum)| is_right(key, *sum)).count()?, 5_000)?;
    expect("groups", pairs.group_by_key().filter(|(key, group)| is_right(key, group.iter().sum())).count()?, 5_000)?;
    expect("joined rows", pairs.join(&pairs).count()?, 20_000)
}

pub fn travelling_group(cx: &RddContext) -> Result {
    let rows = {
        let own = RddContext::builder().memory(cx.memory()).build()?;
        one_key(&own).group_by_key().cache().join_with(3, &own.parallelize([(7u8, 'x')])).collect()?
    };
    let walks: Vec<_> = rows.iter().map(|(key, (group, other))| (*key, is_whole(group), *other)).collect();
    expect("the group after its context", walks, vec![(7, true, 'x')])
}
