//! What is computed, moved and kept, and when it is freed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{LARGE, TINY, assert_nothing_left, at_both_budgets, context};

#[test]
fn a_second_action_reuses_a_shuffle_which_is_freed_with_its_last_handle() -> Result<()> {
    at_both_budgets(|cx| {
        let calls = AtomicU64::new(0);
        let sorted = cx.range(0..100_000).inspect(|_| _ = calls.fetch_add(1, Relaxed)).sort_by_desc(|n| *n);
        let second_handle = sorted.map(|n| n + 1);
        assert_eq!(sorted.zip_with_index().first()?, (99_999, 0));
        drop(sorted);
        assert_eq!((second_handle.count()?, calls.load(Relaxed)), (100_000, 100_000));
        assert!(cx.metrics().memory_in_use as u64 + cx.metrics().disk_in_use > 1_000_000);
        Ok(())
    })
}

#[test]
fn a_cache_computes_once_until_it_is_unpersisted() -> Result<()> {
    at_both_budgets(|cx| {
        let calls = AtomicU64::new(0);
        let cached = cx.range(0..100_000).inspect(|_| _ = calls.fetch_add(1, Relaxed)).cache();
        assert_eq!((cached.count()?, cached.max()?, calls.load(Relaxed)), (100_000, 99_999, 100_000));
        cached.unpersist();
        assert_nothing_left(cx);
        assert_eq!((cached.count()?, cached.count()?, calls.load(Relaxed)), (100_000, 100_000, 200_000));
        Ok(())
    })
}

#[test]
fn data_a_little_over_the_budget_spills_a_little() -> Result<()> {
    let cx = context(32 * TINY);
    assert_eq!(cx.range(0..18_000).map(|n| (n, "x".repeat(1000))).group_by_key().count()?, 18_000);
    let metrics = cx.metrics();
    assert!(metrics.bytes_spilled > 0 && metrics.bytes_spilled < metrics.bytes_shuffled / 4, "{metrics:?}");
    assert!(metrics.stages.iter().all(|stage| stage.peak_memory <= 32 * TINY));
    Ok(())
}

#[test]
fn co_partitioned_inputs_move_no_data() -> Result<()> {
    let cx = context(LARGE);
    let pairs = cx.range(0..1_000).map(|n| (n % 100, n));
    let custom = Partitioner::custom(3, |key: &u64| (key % 7 % 3) as usize);
    let partitioners = [
        [Partitioner::hash(3), Partitioner::hash(3)],
        [Partitioner::fast_hash(3), Partitioner::fast_hash(3)],
        [Partitioner::range([30, 60]), Partitioner::range([60, 30])],
        [pairs.range_partitioner(3)?, pairs.range_partitioner(3)?],
        [custom.clone(), custom],
    ];
    for [one, same] in partitioners {
        let (left, right) = (pairs.partition_by(one).cache(), pairs.reduce_by_key_with(same, u64::max));
        assert_eq!((left.count()?, right.count()?), (1_000, 100));
        let moved = cx.metrics().bytes_shuffled;
        let joined = pipeline!(left.filter(|(_, n)| *n < 500).sample(1.0, 0).join(&right).map_values(|(a, b)| b - a));
        assert_eq!(joined.union(&right).reduce_by_key(u64::min).values().sum()?, 50_000);
        assert_eq!(cx.metrics().bytes_shuffled, moved, "{:?}", left.partitioner()?);

        assert_eq!(left.map(|row| row).join(&right).count()?, 1_000);
        assert!(cx.metrics().bytes_shuffled > moved, "`map` forgets the partitioner");
    }
    Ok(())
}

#[test]
fn unequal_partitioners_are_not_taken_for_one_another() -> Result<()> {
    let pairs = context(LARGE).range(0..100).map(|n| (n, n));
    let custom = |shift: u64| Partitioner::custom(2, move |key: &u64| ((key + shift) % 2) as usize);
    let partitioners = [
        Partitioner::hash(2),
        Partitioner::fast_hash(2),
        Partitioner::range([9]),
        Partitioner::range([70]),
        custom(0),
        custom(1),
    ];
    for (a, b) in partitioners.iter().flat_map(|a| partitioners.iter().map(move |b| (a, b))) {
        assert_eq!(pairs.partition_by(a).join(&pairs.partition_by(b)).count()?, 100, "{a:?} and {b:?}");
    }
    Ok(())
}

#[test]
fn pagerank_shuffles_once_per_round() -> Result<()> {
    let cx = context(LARGE);
    let links = cx.range(0..3_000).map(|n| (n % 1_000, n * 7 % 1_000)).group_by_key();
    let mut ranks = links.map_values(|_| 3u64);
    for _ in 0..5 {
        ranks = pipeline!(
            links
                .join(&ranks)
                .flat_map(|(_, (to, rank))| to.iter().map(move |to| (to, rank / 3)))
                .reduce_by_key(|a, b| a + b)
        );
    }
    assert_eq!(ranks.values().sum()?, 3_000);
    let stages = cx.metrics().stages;
    let moving: Vec<&str> =
        stages.iter().filter(|stage| stage.bytes_shuffled > 0).map(|stage| stage.operator).collect();
    assert_eq!(moving, [&["group_by_key"][..], &["reduce_by_key"; 5]].concat());
    assert_eq!(stages.iter().filter(|stage| stage.operator == "join").count(), 1 + 5, "the links are written once");
    Ok(())
}

#[test]
fn metrics_describe_each_stage() -> Result<()> {
    let cx = context(TINY);
    let (line, groups) = (line!(), cx.range_with(3, 0..100_000).group_by(|n| n % 10));
    assert_eq!(groups.count()?, 10);
    let [write, read] = &cx.metrics().stages[..] else { panic!("{:?}", cx.metrics()) };
    assert_eq!((write.operator, write.file, write.line, write.rows), ("group_by", file!(), line, 100_000));
    assert_eq!((write.bytes_shuffled, write.task_times.len()), (100_000 * 10, 3));
    assert!(write.bytes_spilled > 500_000 && write.peak_memory > 0);
    assert_eq!((read.operator, read.rows, read.bytes_shuffled), ("count", 10, 0));
    Ok(())
}

#[test]
fn long_lineages_run_explain_and_drop_on_a_small_stack() {
    let run = || {
        let cx = context(TINY);
        let ones = cx.range(0..2_000).map(|key| (key, 1));
        let rounds = (0..300).fold(ones.clone(), |x, _| pipeline!(x.join(&ones).map_values(|(a, b)| a + b)));
        assert!(rounds.explain()?.len() > 300);
        assert_eq!(rounds.values().sum()?, 2_000 * 301);
        assert!(cx.metrics().memory_in_use < 200_000 && cx.metrics().bytes_spilled == 0, "only the last round is held");

        let chain = (0..10_000).fold(cx.range(0..3), |chain, _| chain.map(|n| n + 1));
        assert!(chain.explain()?.len() > 10_000);
        assert_eq!(chain.collect()?, [10_000, 10_001, 10_002]);
        Ok::<_, rdd_runtime::Error>(())
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap().unwrap();
}

#[test]
fn a_lineage_that_uses_each_rdd_twice_is_walked_once() -> Result<()> {
    let start = context(LARGE).range(0..4);
    let rounds = (0..60).fold(start, |x, _| x.union(&x).coalesce(1).chunks(100).flat_map(|_| 0..4).cache());
    assert!(rounds.explain()?.contains("chunks"));
    assert_eq!(rounds.sum()?, 6);
    Ok(())
}

#[test]
fn a_name_does_not_hide_a_cache_from_unpersist() -> Result<()> {
    let cx = context(LARGE);
    let named = cx.range(0..1_000).cache().name("numbers");
    assert_eq!(named.count()?, 1_000);
    assert!(cx.metrics().memory_in_use > 0);
    named.unpersist();
    assert_nothing_left(&cx);
    Ok(())
}

#[test]
fn rows_in_memory_are_not_counted_for_their_index() -> Result<()> {
    let cx = context(LARGE);
    assert_eq!(pipeline!(cx.range(5..8).zip_with_index().collect())?, [(5, 0), (6, 1), (7, 2)]);
    assert_eq!(pipeline!(cx.parallelize(["a", "b"]).zip_with_index().values().collect())?, [0, 1]);
    assert_eq!(cx.metrics().stages.len(), 2);
    Ok(())
}

#[test]
fn the_results_of_partitions_are_merged_as_they_come() -> Result<()> {
    let (cx, merges) = (RddContext::builder().threads(1).build()?, AtomicU64::new(0));
    let merge = |mut earlier: Vec<u64>, later| {
        merges.fetch_add(1, Relaxed);
        earlier.extend(later);
        earlier
    };
    let merges_before_each = cx.range_with(5, 0..5).map(|_| vec![merges.load(Relaxed)]).reduce(merge)?;
    assert_eq!(merges_before_each, [0, 0, 1, 2, 3]);
    Ok(())
}

#[test]
fn a_top_of_many_small_partitions_ranks_each_row_a_few_times() -> Result<()> {
    let keys_made = AtomicU64::new(0);
    let top = context(LARGE).range_with(1_000, 0..10_000).top_by(2_000, |n| {
        keys_made.fetch_add(1, Relaxed);
        n % 5
    })?;
    assert!(top.into_iter().eq((4..10_000).step_by(5)));
    assert!(keys_made.into_inner() < 40_000);
    Ok(())
}
