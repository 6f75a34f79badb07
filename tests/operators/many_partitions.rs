//! Thousands of partitions, and unions of many RDDs.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rdd_runtime::{ErrorKind, RddContext, Result};

use crate::common::{LARGE, assert_fails, context, sorted};

#[test]
fn partitions_that_share_a_writer_keep_their_order() -> Result<()> {
    let cx = context(LARGE);
    let numbers = cx.range_with(3_000, 0..20_000);
    let expected = Vec::from_iter((0..700).map(|key| (key, Vec::from_iter((key..20_000).step_by(700)))));
    let joined = numbers.map(|n| (n % 700, vec![n])).reduce_by_key(|a, b| [a, b].concat());
    assert_eq!(sorted(joined.collect()?), expected);
    let grouped = numbers.group_by(|n| n % 700).map_values(|group| Vec::from_iter(group.iter()));
    assert_eq!(sorted(grouped.collect()?), expected);

    let dealt = numbers.repartition(2_500);
    let partitions = dealt.glom().collect()?;
    assert!(partitions.iter().all(|rows| rows.is_sorted()));
    assert_eq!(dealt.zip_with_index().collect()?, Vec::from_iter(partitions.concat().into_iter().zip(0..20_000)));

    let writing = cx.metrics().stages.into_iter().filter(|stage| stage.bytes_shuffled > 0);
    assert_eq!(Vec::from_iter(writing.map(|stage| stage.task_times.len() < 200)), [true; 3]);
    Ok(())
}

#[test]
fn a_failure_names_its_own_partition_among_those_that_share_a_writer() {
    let numbers = context(LARGE).range_with(3_000, 0..3_000);
    let panicking = numbers.inspect(|&n| assert_ne!(n, 2_001));
    assert_fails(panicking.distinct().count(), ErrorKind::Panic, &["inspect at", "partition 2001"]);
    let merging = numbers.flat_map(|n| [(n, n); 2]).reduce_by_key(|a, _| if a == 2_001 { panic!("here") } else { a });
    assert_fails(merging.count(), ErrorKind::Panic, &["reduce_by_key at", "partition 2001"]);
}

#[test]
fn each_of_many_partitions_is_retried_by_itself() -> Result<()> {
    let cx = RddContext::builder().threads(2).retries(1).build()?;
    let calls = Vec::from_iter((0..600).map(|_| AtomicU8::new(0)));
    let fails = |n: u64| calls[n as usize].fetch_add(1, Relaxed) == 0 && n < 2;
    let numbers = cx.range_with(600, 0..600).try_map(|n| if fails(n) { Err("once") } else { Ok(n) });
    assert_eq!(numbers.distinct().count()?, 600);
    assert!(calls.iter().map(|calls| calls.load(Relaxed)).eq((0..600).map(|n| if n < 2 { 2 } else { 1 })));
    Ok(())
}

#[test]
fn unions_of_any_shape_have_the_partitions_of_their_leaves() -> Result<()> {
    let cx = context(LARGE);
    let placed = |n: u64| cx.parallelize([(0u8, n), (1, n)]).partition_by(2);
    let shapes: [fn(u64) -> bool; 4] = [|_| true, |_| false, |n| n % 2 == 0, |n| n / 11 % 2 == 0];
    for appends in shapes {
        // These five are merged pairwise.
        let mut union = (1..5).fold(placed(0), |union, n| union.union(&placed(n)));
        let mut expected = Vec::from_iter([0, 1].map(|key| Vec::from_iter((0..5).map(|n| (key, n)))));
        for n in 5..70 {
            let leaf = cx.range_with(1 + n as usize % 3, 0..1 + n % 3).map(move |index| (index as u8, n));
            let partitions = Vec::from_iter((0..1 + n % 3).map(|index| vec![(index as u8, n)]));
            (union, expected) = match appends(n) {
                true => (union.union(&leaf), [expected, partitions].concat()),
                false => (leaf.union(&union), [partitions, expected].concat()),
            };
            assert_eq!(union.glom().collect()?, expected);
        }
    }
    Ok(())
}

#[test]
fn a_loop_of_unions_and_shuffles_keeps_its_number_of_partitions() -> Result<()> {
    let edges = context(LARGE).range_with(3, 0..14).map(|n| (n, n + 1));
    let mut paths = edges.clone();
    for _ in 0..14 {
        let longer = paths.map(|(from, to)| (to, from)).join(&edges).values();
        paths = paths.union(&longer).distinct();
    }
    assert_eq!((paths.num_partitions()?, paths.count()?), (3, 14 * 15 / 2));
    assert_eq!(paths.union(&paths).sort_by_key().num_partitions()?, 3);
    Ok(())
}
