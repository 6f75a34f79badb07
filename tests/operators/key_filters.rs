//! Joins drop rows that have no match before they shuffle them, and only where nobody can tell.

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{LARGE, context, sorted};

const ROWS: u64 = 50_000;

fn all(cx: &RddContext) -> Rdd<'static, (String, u64)> {
    cx.range(0..ROWS).map(|n| (format!("key {n}"), n))
}

fn every_hundredth(cx: &RddContext) -> Rdd<'static, (String, u64)> {
    all(cx).filter(|(_, n)| n % 100 == 0)
}

#[test]
fn rows_without_a_match_are_not_shuffled() -> Result<()> {
    let shuffled_by = |job: fn(&RddContext) -> Rdd<'static, u64>| -> Result<u64> {
        let cx = context(LARGE);
        assert_eq!(sorted(job(&cx).collect()?), Vec::from_iter((0..ROWS).step_by(100)));
        Ok(cx.metrics().bytes_shuffled)
    };
    let whole = shuffled_by(|cx| all(cx).left_outer_join(&every_hundredth(cx)).filter_map(|(_, (_, n))| n))?;
    let filtered = [
        shuffled_by(|cx| all(cx).join(&every_hundredth(cx)).map(|(_, (n, _))| n))?,
        shuffled_by(|cx| all(cx).right_outer_join(&every_hundredth(cx)).filter_map(|(_, (n, _))| n))?,
        shuffled_by(|cx| all(cx).intersection(&every_hundredth(cx)).values())?,
        shuffled_by(|cx| {
            let (all, few) = (all(cx), every_hundredth(cx));
            pipeline!(all.map(|(key, n)| (key.as_str(), n)).semi_join(&few).values())
        })?,
    ];
    assert!(filtered.iter().all(|bytes| *bytes < whole / 20), "{filtered:?} of {whole}");
    Ok(())
}

#[test]
fn other_readers_of_a_filtered_input_get_all_its_rows() -> Result<()> {
    let cx = context(LARGE);
    let few = every_hundredth(&cx);
    for rows in [all(&cx), all(&cx).cache()] {
        let (matched, others) = (rows.semi_join(&few), rows.subtract_by_key(&few));
        assert_eq!(matched.union(&others).count()?, ROWS);
        let (inner, outer) = (rows.join(&few).keys(), rows.left_outer_join(&few).keys());
        assert_eq!(inner.union(&outer).count()?, ROWS / 100 + ROWS);
        assert_eq!(rows.join(&rows).count()?, ROWS);
    }
    Ok(())
}

#[test]
fn keys_that_were_shuffled_before_still_match() -> Result<()> {
    let cx = context(LARGE);
    let few = every_hundredth(&cx).cache();
    for _ in 0..2 {
        assert_eq!(all(&cx).join(&few).count()?, ROWS / 100);
    }
    assert_eq!(all(&cx).join(&few.filter(|_| false)).count()?, 0);
    Ok(())
}

#[test]
fn a_filter_does_not_change_the_order_of_pairs() -> Result<()> {
    let cx = context(LARGE);
    // After the filter, the left side has fewer rows than the right.
    let (left, right) = (cx.range(0..ROWS).map(|n| (n / 3, n)), cx.range(0..200).map(|n| (n % 2, n)));
    assert_eq!(left.join(&right).collect()?, left.cache().join(&right).collect()?);
    Ok(())
}
