//! Large rows, large inputs and full disks.

use std::time::Duration;

use rdd_runtime::ErrorKind;
use rdd_runtime::prelude::*;

use super::{MIB, expect, scattered, sum_below};
use crate::Result;

pub fn large_sorts(cx: &RddContext) -> Result {
    const ROWS: u64 = 200_000;
    const ROW_BYTES: u64 = 10_000;
    let keys: [fn(u64) -> u64; 3] = [|n| scattered(n, ROWS) / 4, |_| 0, |n| n];
    for key in keys {
        let sorted = pipeline!(
            cx.range(0..ROWS)
                .map(|n| (key(n), (n, "x".repeat(ROW_BYTES as usize))))
                .sort_by_key()
                .map(|(key, (n, _))| (key, n))
        );
        let mut rows = 0;
        expect("stable order", sorted.with_iter(|all| all.inspect(|_| rows += 1).is_sorted_by(|a, b| a < b))?, true)?;
        expect("rows", rows, ROWS)?;
    }
    expect("peak spill is under 2.5 times the data", cx.metrics().peak_disk < ROWS * ROW_BYTES * 5 / 2, true)
}

pub fn many_runs(cx: &RddContext) -> Result {
    const ROWS: u64 = 10_000_000;
    let sorted = pipeline!(cx.range_with(2_000, 0..ROWS).map(|n| scattered(n, ROWS)).sort_by_with(2_000, |n| *n));
    expect("rows in their places", pipeline!(sorted.zip_with_index().filter(|(n, index)| n == index).count())?, ROWS)
}

pub fn growing_rows(cx: &RddContext) -> Result {
    const TINY: u64 = 1_000_000;
    const ROWS: u64 = TINY + 300;
    let len = |n| match n {
        ..TINY => 3,
        n if n < ROWS - 1 => 1_000_000,
        _ => 12 * MIB,
    };
    let expected = (0..ROWS).map(len).sum::<usize>();
    macro_rules! total_after {
        ($($shuffle:tt)*) => {
            let rows = pipeline!(cx.range(0..ROWS).map(|n| (n, "x".repeat(len(n)))).$($shuffle)*);
            expect(stringify!($($shuffle)*), pipeline!(rows.map(|(_, text)| text.len()).sum())?, expected)?;
        };
    }
    total_after!(group_by_key().flat_map_values(|group| group));
    total_after!(reduce_by_key(|a, b| a + &b));
    total_after!(sort_by_key_desc());
    total_after!(repartition(3));
    Ok(())
}

pub fn one_row_expands(cx: &RddContext) -> Result {
    const ROWS: u64 = 500_000_000;
    let total = pipeline!(
        cx.parallelize([ROWS])
            .flat_map(|rows| 0..rows)
            .map_partitions(|rows| rows.map(|n| n + 1))
            .inspect(|n| if n % 10_000_000 == 0 {
                std::thread::sleep(Duration::from_millis(20))
            })
            .sum()
    )?;
    expect("the sum", total, sum_below(ROWS + 1))
}

pub fn disk_limit(cx: &RddContext) -> Result {
    let cx = RddContext::builder().memory(cx.memory()).spill_limit(100 << 20).build()?;
    let groups = |rows| pipeline!(cx.range(0..rows).group_by(|n| n % 1000).count());
    expect("past the limit", groups(50_000_000).map_err(|error| error.kind()), Err(ErrorKind::Spill))?;
    expect("bytes left on disk", cx.metrics().disk_in_use, 0)?;
    expect("the next job", groups(2_000_000)?, 1000)
}

pub fn huge_sort_keys(cx: &RddContext) -> Result {
    const ROWS: u64 = 100;
    // The keys differ only after a long common start.
    let key = |n: u64| format!("{}{n:04}{}", "x".repeat(MIB), "y".repeat((n % 10) as usize * MIB));
    let number = |key: &[u8]| str::from_utf8(&key[MIB..MIB + 4]).ok()?.parse::<u64>().ok();
    let expected = Vec::from_iter((0..ROWS).map(Some));
    let keys = pipeline!(cx.range(0..ROWS).map(|n| (key(scattered(n, ROWS)), ())));
    expect(
        "texts",
        pipeline!(keys.sort_by_key().map(|(key, ())| number(key.as_bytes())).collect())?,
        expected.clone(),
    )?;
    let pairs = pipeline!(keys.map(|(key, ())| ((0u8, key), ())).sort_by_key());
    expect("pairs", pipeline!(pairs.map(|((_, key), ())| number(key.as_bytes())).collect())?, expected)
}
