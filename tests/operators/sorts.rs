//! Sorts against `Vec`'s, on keys that try their shortcuts.

use std::cmp::Reverse;
use std::fmt::Debug;

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{LARGE, context};

/// Sorts each key twice over, in both directions, and checks that equal keys keep their order.
fn check<K: Key + Ord + Clone + Sync + Debug>(keys: impl IntoIterator<Item = K>) -> Result<()> {
    let keys = Vec::from_iter(keys);
    let mut rows = Vec::from_iter(keys.iter().chain(keys.iter().rev()).cloned().zip(0u64..));
    let rdd = context(LARGE).parallelize(rows.clone());
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(rdd.sort_by_key_with(1).collect()?, rows);
    rows.sort_by(|a, b| b.0.cmp(&a.0));
    assert_eq!(rdd.sort_by_key_desc_with(1).collect()?, rows);
    Ok(())
}

#[test]
fn integers_of_any_sign_and_spread() -> Result<()> {
    check((0..64).flat_map(|bit| [1u64 << bit, (1 << bit) - 1, !(1 << bit), u64::MAX]))?;
    check((0..63).flat_map(|bit| [1i64 << bit, -1 << bit, (-1 << bit) - 1, i64::MIN, i64::MAX, 0]))?;
    check((0..=255u8).map(|n| n.wrapping_mul(77).cast_signed()))?;
    check([3, -1, i32::MIN, 0, i32::MAX])?;
    check([7usize])?;
    check([u128::MAX, 1 << 64, 1, 0])
}

#[test]
fn texts_that_start_alike() -> Result<()> {
    let ends = ["b", "", "\0", "a\0", "a", "é", "12345678", "123456789", "12345678\0", "1234567", "\u{10ffff}"];
    for start in ["", "a", "abc", "2027-01-02T", "https://example.com/a/long/path/"] {
        check(ends.map(|end| format!("{start}{end}")))?;
        check(ends.iter().map(|end| format!("{start}{end}")).chain(["z".to_owned()]))?;
    }
    Ok(())
}

#[test]
fn keys_in_regular_steps_are_spread_evenly() -> Result<()> {
    for step in [1, 0x9E37_79B9_7F4A_7C15, 0x9E37_79B1 << 32, 1 << 54] {
        let sorted = context(LARGE).range_with(1, 0..200_000).sort_by_with(4, move |n| n.wrapping_mul(step));
        let sizes = sorted.map_partitions(|rows| [rows.count()]).collect()?;
        assert!(sizes.iter().all(|size| (45_000..55_000).contains(size)), "{sizes:?} in steps of {step:x}");
    }
    Ok(())
}

#[test]
fn keys_of_several_parts() -> Result<()> {
    let numbers = || (0..600u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    check(numbers().map(|n| (n as u8 % 3, n as i32 >> 20, n % 5 == 0)))?;
    check(numbers().map(|n| ((n % 7) << 61, n as i64, n)))?;
    check(numbers().map(|n| ((n % 4 > 0).then_some(n as i8), n as u16)))?;
    check(numbers().map(|n| (format!("{:x}", n >> (n % 61)), n as u8)))?;
    check(numbers().map(|n| (format!("one long start {}", n % 9), n as u8)))
}

/// The hash of each says nothing of its order, or seems to for all but a few keys.
#[test]
fn keys_whose_order_is_not_that_of_their_parts() -> Result<()> {
    check((0..600u32).map(|n| (n % 7, Reverse(n))))?;
    check((0..600u32).map(|n| (n.min(590), Reverse(n))))?;
    check((0..600u32).map(|n| if n == 300 { vec![0, 0] } else { vec![n as u8] }))?;
    check((0..600).map(|n| OrderedFloat(f64::from(if n < 590 { n } else { -n }))))
}
