//! Plans that are thousands of operators long.

use rdd_runtime::prelude::*;

use super::{expect, sum_below};
use crate::Result;

const KEYS: u64 = 20_000;

pub fn long_lineages(cx: &RddContext) -> Result {
    let ones = cx.range(0..KEYS).map(|key| (key, 1u64));
    for action_per_round in [false, true] {
        let mut x = cx.range(0..KEYS).map(|key| (key, key));
        for _ in 0..1_000 {
            x = pipeline!(x.join(&ones).map_values(|(a, b)| a + b));
            if action_per_round {
                expect("rows", x.count()?, KEYS)?;
            }
        }
        x.explain()?;
        expect("the sum", x.values().sum()?, sum_below(KEYS) + 1_000 * KEYS)?;
    }
    expect("a few rounds' blocks at most are on disk at once", cx.metrics().peak_disk < 8 << 20, true)?;

    // The case's allowance is for one task's stack.
    let chain = (0..10_000).fold(cx.range_with(1, 0..100), |chain, _| chain.map(|n| n + 1));
    chain.explain()?;
    expect("the chain's sum", chain.sum()?, sum_below(100) + 100 * 10_000)
}
