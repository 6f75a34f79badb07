//! Every kind of operator gives its one-process answer, on every process.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rdd_runtime::ErrorKind;
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::harness::{SIZE, cluster, rank, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    id: u64,
    name: Option<String>,
}

fn row(id: u64) -> Row {
    Row { id, name: (!id.is_multiple_of(3)).then(|| format!("row {id}")) }
}

#[test]
fn the_work_is_divided_and_results_are_shared() {
    cluster(|cx, _| {
        assert_eq!((cx.partitions(), cx.is_leader()), (2 * SIZE, rank() == 0));
        let (here, everywhere) = (AtomicU64::new(0), cx.counter("rows"));
        let rows = cx.range(0..60_000).inspect(|_| _ = (here.fetch_add(1, Relaxed), everywhere.add(1))).map(row);
        let sorted = rows.sort_by_desc(|row| row.id);
        assert!(sorted.collect()?.into_iter().eq((0..60_000).rev().map(row)));
        assert_eq!((here.load(Relaxed), everywhere.get()), (20_000, 60_000));
        assert!(rows.with_iter(|all| all.eq((0..60_000).map(row)))? && everywhere.get() == 60_000);
        assert_eq!(cx.once(rank)?, 0);
        assert_eq!(cx.range(0..6).map(|_| rank()).collect()?, [0, 1, 2, 0, 1, 2]);
        Ok(())
    })
    .run("2M");
}

#[test]
fn operators_that_renumber_partitions_find_their_blocks() {
    cluster(|cx, _| {
        let sorted = cx.range(0..1000).sort_by_with(5, |n| *n);
        let all = || 0..1000;
        assert!(sorted.coalesce(2).collect()?.into_iter().eq(all()));
        assert!(cx.range_with(1, 7..8).union(&sorted).collect()?.into_iter().eq([7].into_iter().chain(all())));
        assert!(sorted.coalesce(1).zip(&sorted.materialize()?.coalesce(1)).filter(|(a, b)| a != b).is_empty()?);
        assert_eq!(sorted.cartesian(&cx.range(1..3).distinct_with(2)).map(|(a, b)| a * b).sum()?, 3 * 499_500);
        assert!(sorted.cache().sliding(300).map(|rows| rows[299]).collect()?.into_iter().eq(299..1000));
        assert_eq!(sorted.filter(|n| n % 2 == 1).scan(0, |a, b| a + b).zip_with_index().max()?, (250_000, 499));
        assert_eq!(sorted.filter(|n| *n > 900).take(3)?, [901, 902, 903]);
        assert_eq!(
            cx.from_iter(all()).key_by(|n| n % 10).broadcast_join(&sorted.key_by(|n| *n)).lookup(&3)?.len(),
            100
        );
        assert_eq!(cx.range(0..2).flat_map(|n| n..).take(2)?, [0, 1]);
        Ok(())
    })
    .run("64M");
}

#[test]
fn a_cached_partition_is_computed_once_whichever_processes_read_it() {
    cluster(|cx, _| {
        let calls = AtomicU64::new(0);
        let ids = || cx.range(0..600).map(|_| (rank(), calls.fetch_add(1, Relaxed))).cache();
        let (whole, peeked) = (ids(), ids());
        let rows = whole.collect()?;
        assert_eq!((whole.coalesce(1).collect()?, whole.with_iter(Vec::from_iter)?), (rows.clone(), rows));
        let first = peeked.first()?;
        assert_eq!(cx.empty().union(&peeked).union(&peeked).distinct().count()?, 600);
        assert_eq!(peeked.with_iter(|mut rows| rows.next())?, Some(first));
        assert_eq!(calls.load(Relaxed), 2 * 600 / SIZE as u64);

        let groups = cx.range(0..400_000).group_by(|n| n % 2).cache();
        assert_eq!(groups.coalesce(1).map(|(_, group)| group.iter().count()).collect()?, [200_000; 2]);
        Ok(())
    })
    .run("1M");
}

#[test]
fn a_counter_counts_each_partition_once_whichever_processes_compute_it() {
    cluster(|cx, _| {
        let seen = cx.counter("seen");
        let rows = cx.range(0..6_000_000).inspect(|_| seen.add(1));
        assert_eq!(rows.with_iter(|mut rows| rows.next())?, Some(0));
        assert_eq!((rows.count()?, seen.get()), (6_000_000, 6_000_000));
        assert_eq!((rows.coalesce(1).count()?, seen.get()), (6_000_000, 6_000_000));
        Ok(())
    })
    .run("8M");
}

#[test]
fn a_struct_that_only_one_process_has_made_is_read_by_all() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Event {
        Sale {
            #[serde(rename(deserialize = "Unit Price"))]
            price: Option<f64>,
        },
        Refund,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Scaled(#[serde(deserialize_with = "halved")] u64);
    fn halved<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        u64::deserialize(deserializer).map(|n| n / 2)
    }
    cluster(|cx, _| {
        let events = || [Event::Sale { price: Some(1.5) }, Event::Refund];
        let made_by_one = cx.range_with(SIZE, 0..3).filter(|n| *n == 1).flat_map(|_| events());
        assert_eq!(made_by_one.repartition(1).collect()?, events());
        assert_eq!(cx.range(0..9).map(Scaled).collect().err().map(|error| error.kind()), Some(ErrorKind::Codec));
        Ok(())
    })
    .run("8M");
}

#[test]
fn groups_larger_than_memory_cross_between_processes() {
    cluster(|cx, folder| {
        let groups = cx.range(0..600_000).group_by(|n| n % 2).checkpoint(folder);
        let nested =
            groups.repartition(5).sort_by_key().group_by_with(2, |_| 1).join_with(3, &cx.parallelize([(1, ())]));
        let (_, (both, ())) = nested.first()?;
        drop((groups, nested));
        assert!(both.len() == 2 && both.iter().all(|(key, group)| group.iter().eq((key..600_000).step_by(2))));
        drop(both);
        assert_eq!((cx.metrics().memory_in_use, cx.metrics().disk_in_use), (0, 0));
        Ok(())
    })
    .run("1M");
}

#[test]
fn rows_longer_than_a_message_arrive_whole() {
    cluster(|cx, folder| {
        let long = |n: u64| format!("{n}é").repeat(n as usize * 100_000);
        let rows = cx.range(0..7).map(long).repartition(4).checkpoint(folder).sort_by(|row| row.len());
        assert!(rows.collect()?.into_iter().eq((0..7).map(long)));
        assert!(rows.fold(String::new(), |all, row| all + &row)? == String::from_iter((0..7).map(long)));
        Ok(())
    })
    .run("32M");
}

#[test]
fn files_are_saved_and_read_together() {
    cluster(|cx, folder| {
        let rows = cx.range(0..5_000).map(row);
        rows.save_as_csv(folder.join("parts"))?;
        cx.csv_file::<Row>(folder.join("parts")).save_as_json_lines(Output::file(folder.join("all.jsonl.gz")))?;
        assert_eq!(cx.json_lines::<Row>(folder.join("all.jsonl.gz")).collect()?, rows.collect()?);
        assert_eq!(rows.save_as_csv(folder.join("parts")).unwrap_err().kind(), ErrorKind::Output);
        Ok(())
    })
    .run("64M");
}

#[test]
fn a_failure_on_one_process_is_the_same_error_on_all_and_the_context_lives() {
    cluster(|cx, _| {
        let endless = cx.generate(6, |index| (0u64..).map(move |n| (index, n)));
        let error = endless
            .try_map(|row| if row == (4, 9_999) { Err("bad row") } else { Ok(row) })
            .distinct()
            .count()
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Closure);
        assert!(
            error.to_string().starts_with("try_map at ") && error.to_string().ends_with(", partition 4: bad row"),
            "{error}"
        );

        let canceller = cx.canceller();
        assert_eq!(
            endless
                .for_each(|_| if rank() == 1 {
                    canceller.cancel()
                })
                .unwrap_err()
                .kind(),
            ErrorKind::Cancelled
        );

        // Whenever a cancellation strikes, all processes keep the same of what was stored.
        for round in 0..60 {
            let pairs = cx.range(0..500).key_by(|n| n % 50);
            let joined = pairs.reduce_by_key(u64::max).join(&pairs).sort_by_key();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(std::time::Duration::from_micros(round * 150));
                    if rank() == round as usize % SIZE {
                        canceller.cancel();
                    }
                });
                assert!(joined.count().map_or_else(|error| error.kind() == ErrorKind::Cancelled, |rows| rows == 500));
            });
            assert_eq!(joined.count()?, 500);
        }
        Ok(())
    })
    .run("4M");
}

#[test]
fn processes_that_differ_get_an_error_and_no_hang() {
    cluster(|cx, folder| {
        let differs = |outcome: rdd_runtime::Result<u64>, part: &str| {
            let error = outcome.unwrap_err();
            assert!(error.kind() == ErrorKind::Cluster && error.to_string().contains(part), "{error}");
        };
        let odd_one = rank() == 2;
        differs(
            cx.parallelize([odd_one]).count(),
            "process 2 differs from process 0: `parallelize` has other rows there; get them from `cx.once`",
        );
        let (a, b) = (u8::from(odd_one), u8::from(!odd_one));
        differs(cx.parallelize([(a, b)]).count(), "`parallelize` has other rows");
        differs(cx.parallelize([vec![a, b]]).count(), "`parallelize` has other rows");
        differs(cx.from_iter([format!("{a}{b}")]).count(), "`from_iter` has other rows");
        differs(cx.range(0..9 + u64::from(odd_one)).count(), "`range` has other bounds");
        differs(cx.from_iter([odd_one]).count(), "`from_iter` has other rows");
        differs(cx.range(0..9).distinct_with(2 + usize::from(odd_one)).count(), "another plan");
        differs(if odd_one { cx.range(0..9).distinct().count() } else { cx.range(0..9).sum() }, "another plan");

        let input = folder.join(format!("input-{odd_one}"));
        std::fs::write(&input, "").unwrap();
        differs(cx.text_file(input).count(), "process 2 differs from process 0: it lists other input files");
        assert!(
            RddContext::builder()
                .partitions(2 + usize::from(odd_one))
                .build()
                .unwrap_err()
                .to_string()
                .contains("`partitions`")
        );

        let unordered = cx.once(|| Vec::from_iter(HashSet::<u64>::from_iter(0..100)))?;
        assert_eq!(cx.parallelize(unordered).sum()?, 4_950);
        assert_eq!(cx.parallelize([HashSet::<u64>::from_iter(0..100)]).count()?, 1);
        Ok(())
    })
    .run("64M");
}

#[test]
fn the_report_covers_every_process() {
    let cluster = cluster(|cx, _| cx.range(0..1_000).distinct().count().map(drop));
    let output = cluster.launcher(&[]).env("RDD_REPORT", cluster.path("job.html")).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    let page = std::fs::read_to_string(cluster.path("job.html")).unwrap();
    assert!(
        page.contains("<dt>processes</dt><dd>3</dd>") && page.contains("process 2, ") && page.contains("<td>1,000<td>")
    );
}
