//! Failures are values: one error that says where, and a context that works afterwards.

use std::error::Error as _;
use std::num::ParseIntError;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};

use rdd_runtime::ErrorKind::{self, Cancelled, Closure, Empty, Panic, Setting, Spill, Usage};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{Folder, LARGE, TINY, assert_fails, assert_nothing_left, context, sorted};

#[test]
fn an_error_names_the_operator_its_line_and_the_partition() {
    let cx = context(LARGE);
    let texts = cx.parallelize(["1", "2", "x", "4"]);
    for fused in [true, false] {
        let (line, outcome) =
            (line!(), chain!(fused, texts.filter(|_| true).try_map(str::parse::<u8>).map(|n| n + 1).sum()));
        let error =
            assert_fails(outcome, Closure, &["try_map at tests/operators/failures.rs:", "partition 1: invalid digit"]);
        assert!(
            !fused
                || error.to_string().contains(&format!(":{line},"))
                || error.to_string().contains(&format!(":{},", line + 1))
        );
        assert!(error.downcast_ref::<ParseIntError>().is_some() && error.source().is_none());
        assert_eq!(format!("{error:?}"), error.to_string());
    }
}

#[test]
fn each_operator_of_a_fused_loop_has_its_own_line() {
    let numbers = context(LARGE).range(0..9);
    let first = line!();
    let outcome = pipeline!(
        numbers //
            .map(|n| n + 1)
            .filter(|n| 10 / (n % 9) > 0)
            .count()
    );
    assert_fails(outcome, Panic, &[&format!("filter at tests/operators/failures.rs:{}", first + 4), "divide by zero"]);
}

#[test]
fn a_panic_is_blamed_on_its_own_operator() {
    let numbers = context(LARGE).range(0..9);
    let boom = |n: u64| if n == 7 { panic!("boom") } else { n };
    for fused in [true, false] {
        let blamed =
            |outcome: Result<u64>, operator: &str| assert_fails(outcome, Panic, &[&format!("{operator} at"), "boom"]);
        blamed(chain!(fused, numbers.flat_map(|n| [n].into_iter().map(boom)).map(|n| n).count()), "flat_map");
        blamed(chain!(fused, numbers.flat_map(|n| [n]).key_by(|n| boom(*n)).count()), "key_by");
        blamed(chain!(fused, numbers.map(|n| n).sort_by(|n| boom(*n)).count()), "sort_by");
        blamed(
            chain!(fused, numbers.map(|n| (0, n)).reduce_by_key(|_, b| boom(b)).map(|row| row).count()),
            "reduce_by_key",
        );
        blamed(
            chain!(fused, numbers.map(|n| n).map_partitions(|rows| rows.map(boom)).map(|n| n).count()),
            "map_partitions",
        );
        blamed(chain!(fused, numbers.inspect(|n| _ = boom(*n)).map_partitions(|rows| rows).count()), "inspect");
        blamed(chain!(fused, numbers.map(|n| n).reduce(|_, b| boom(b))), "reduce");
    }
}

#[test]
fn an_error_in_a_fused_loop_names_the_input_line() {
    let folder = Folder::new();
    let text: String = (1..=50_000).map(|n| if n == 41_234 { "x\n".to_owned() } else { format!("{n}\r\n") }).collect();
    let lines = context(LARGE).text_file(folder.write("numbers.txt", text)).partitions(3);
    assert_fails(pipeline!(lines.try_map(str::parse::<u64>).sum()), Closure, &["numbers.txt line 41234:"]);
    assert_fails(
        pipeline!(lines.map(|line| line.parse::<u64>().unwrap()).distinct().count()),
        Panic,
        &["numbers.txt line 41234:"],
    );
}

#[test]
fn a_retried_task_loses_doubles_and_counts_nothing_twice() -> Result<()> {
    let cx = RddContext::builder().threads(2).memory(TINY).retries(1).build()?;
    let (before, after) = (AtomicBool::new(true), AtomicBool::new(true));
    let fail_once =
        |armed: &AtomicBool, n: u64| if n == 77_777 && armed.swap(false, Relaxed) { Err("once") } else { Ok(n) };
    let (seen, dealt) = (cx.counter("seen"), cx.counter("dealt"));
    let rows = pipeline!(
        cx.range_with(3, 0..100_000)
            .inspect(|_| seen.add(1))
            .try_map(|n| fail_once(&before, n))
            .repartition(4)
            .inspect(|_| dealt.add(1))
    );
    let checked = rows.try_map(|n| fail_once(&after, n));
    assert!(sorted(checked.collect()?).into_iter().eq(0..100_000));
    assert_eq!(cx.metrics().stages.iter().map(|stage| stage.retries).sum::<usize>(), 2);
    assert_eq!((rows.take(5)?.len(), rows.count()?), (5, 100_000));
    assert_eq!((seen.get(), dealt.get(), cx.metrics().counters["dealt"]), (100_000, 100_000, 100_000));
    assert!(cx.metrics().bytes_spilled > 0);

    assert_fails(rows.try_map(|_| Err::<u8, _>("always")).count(), Closure, &["always"]);
    rows.for_each(|_| seen.add(1))?;
    rows.for_each(|_| seen.add(1))?;
    assert_eq!(seen.get(), 300_000, "each action's own closure counts");
    Ok(())
}

#[test]
fn a_panic_stops_tasks_that_would_never_end() -> Result<()> {
    let cx = RddContext::builder().threads(3).memory(2 * TINY).build()?;
    for fused in [true, false] {
        let started = Barrier::new(3);
        let endless = |index| {
            started.wait();
            (0u64..).inspect(move |n| assert!(index != 1 || *n < 50_000, "boom"))
        };
        // One feeds a channel whose reader only crawls, and the others fill the channel to the disk.
        let crawl = |rows: Rows<u64>| {
            rows.inspect(|n| {
                if n % 1000 == 0 {
                    std::thread::yield_now()
                }
            })
        };
        let outcome =
            chain!(fused, cx.range_with(3, 0..3).flat_map(endless).map_partitions(crawl).group_by(|n| n % 9).count());
        assert_fails(outcome, Panic, &["flat_map at", "partition 1", "boom"]);
        assert_nothing_left(&cx);
    }
    assert_eq!(cx.range(0..9).distinct().count()?, 9);
    Ok(())
}

#[test]
fn an_action_inside_a_closure_is_an_error() {
    for threads in [1, 2] {
        let numbers = RddContext::builder().threads(threads).build().unwrap().range(0..4);
        assert_fails(numbers.try_map(|_| numbers.count()).count(), Closure, &["inside another action's closure"]);
        assert_fails(numbers.with_iter(|_| numbers.count()).unwrap(), Usage, &["inside another action's closure"]);
    }
}

#[test]
fn actions_from_several_threads_share_one_budget() -> Result<()> {
    let cx = context(4 * TINY);
    let shared = cx.range(0..100_000).group_by(|n| n % 1_000);
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let (cx, shared) = (&cx, &shared);
            scope.spawn(move || {
                assert_eq!(shared.join(&cx.range(0..thread).key_by(|n| *n)).count().unwrap(), thread);
                assert_eq!(cx.range(0..80_000).sort_by_desc(|n| *n).first().unwrap(), 79_999);
            });
        }
    });
    let metrics = cx.metrics();
    assert!(metrics.bytes_spilled > 0 && metrics.stages.iter().all(|stage| stage.peak_memory <= 4 * TINY));
    assert_eq!(metrics.stages.iter().filter(|stage| stage.operator == "group_by").count(), 1);
    Ok(())
}

#[test]
fn take_stops_an_endless_input() -> Result<()> {
    let cx = context(LARGE);
    for fused in [true, false] {
        assert_eq!(chain!(fused, cx.range(0..2).flat_map(|n| n..).take(3))?, [0, 1, 2]);
        assert_eq!(chain!(fused, cx.range(0..2).flat_map(|n| n..).filter(|n| *n < 3).take(3))?, [0, 1, 2]);
        assert_eq!(chain!(fused, cx.range(0..2).flat_map(|n| n..).map_partitions(|rows| rows.skip(5)).first())?, 5);
        assert_eq!(
            chain!(fused, cx.range(0..2).flat_map(|n| n..).map_partitions(|rows| rows.take(2)).collect())?,
            [0, 1, 1, 2]
        );
        assert_eq!(
            chain!(
                fused,
                cx.range_with(4, 0..4).flat_map(|n| (n..).take_while(move |_| n > 0)).filter(|n| *n < 2).first()
            )?,
            1
        );
        assert_eq!(
            chain!(fused, cx.range(0..99).try_map(|n| if n < 5 { Ok(n) } else { Err("past") }).take(5))?,
            [0, 1, 2, 3, 4]
        );
        assert_eq!(chain!(fused, cx.range(0..u64::MAX).with_iter(|mut rows| rows.nth(9)))?, Some(9));
    }
    Ok(())
}

#[test]
fn first_reads_only_the_start_of_a_huge_file() -> Result<()> {
    let folder = Folder::new();
    let path = folder.write("sparse.txt", "first\n");
    // All but the first line is one record past the limit, so reading on would fail.
    std::fs::File::options().write(true).open(&path).unwrap().set_len(10 << 30).unwrap();
    let lines = context(LARGE).text_file(path);
    assert_eq!((lines.first()?, pipeline!(lines.map(str::len).first())?), ("first".to_owned(), 5));
    Ok(())
}

#[test]
fn absurd_arguments_are_refused_or_answered() -> Result<()> {
    let cx = context(LARGE);
    let (numbers, zero, huge, nan) = (cx.range(0..3), 0, usize::MAX, f64::NAN);
    for fused in [true, false] {
        assert_eq!(chain!(fused, numbers.take(huge))?, [0, 1, 2]);
        assert_eq!(chain!(fused, numbers.top(huge))?, [2, 1, 0]);
        assert!(chain!(fused, numbers.top(zero))?.is_empty());
        assert_eq!(chain!(fused, numbers.take_sample(huge, 0))?.len(), 3);
        assert_eq!(chain!(fused, numbers.chunks(huge).flatten().sliding(huge).coalesce(huge).count())?, 0);
        assert_eq!(chain!(fused, numbers.key_by(|_| 0).top_by_key(huge).collect())?, [(0, vec![2, 1, 0])]);
        for count in [zero, huge] {
            let refused = |outcome: Result<u64>, name: &str| {
                assert_fails(outcome, Usage, &[&format!("{name} at"), "number of partitions"])
            };
            refused(chain!(fused, numbers.repartition(count).count()), "repartition");
            refused(chain!(fused, numbers.distinct_with(count).count()), "distinct");
            refused(chain!(fused, numbers.sort_by_with(count, |n| *n).count()), "sort_by");
            refused(chain!(fused, cx.range_with(count, 0..3).count()), "range");
            refused(chain!(fused, cx.parallelize_with(count, [1]).zip_with_index().count()), "parallelize");
        }
        assert_fails(chain!(fused, numbers.map(|n| n).sample(nan, 0).map(|n| n).count()), Usage, &["sample at", "NaN"]);
        assert_fails(chain!(fused, numbers.sample_with_replacement(f64::INFINITY, 0).count()), Usage, &["fraction"]);
        assert_fails(
            chain!(fused, numbers.key_by(|_| 0).sample_by_key(|_| 2.0, 0).count()),
            Usage,
            &["sample_by_key at"],
        );
    }
    Ok(())
}

#[test]
fn what_spark_rejects_is_an_error_that_names_the_operator() {
    let cx = context(LARGE);
    let (numbers, nothing) = (cx.range(0..4), cx.empty::<u64>());
    assert_fails(nothing.reduce(u64::max), Empty, &["reduce at", "no rows"]);
    assert_fails(nothing.first(), Empty, &["first at", "no rows"]);
    assert_fails(nothing.max(), Empty, &["max at", "no rows"]);
    assert_fails(numbers.zip(&cx.range(0..6)).count(), Usage, &["zip at", "the second has more"]);
    assert_fails(numbers.zip(&cx.range(0..2)).count(), Usage, &["zip at", "the first has more"]);
    assert_fails(numbers.zip(&nothing).count(), Usage, &["zip at", "have 2 and 1"]);
    assert_fails(numbers.random_split(&[-1.0, 2.0], 0)[1].count(), Usage, &["random_split at", "negative"]);
    assert_fails(numbers.coalesce(0).count(), Usage, &["coalesce at"]);
    assert_fails(numbers.sliding(0).count(), Usage, &["sliding at", "at least 1"]);
    assert_fails(numbers.histogram(0), Usage, &["histogram at"]);
    assert_fails(numbers.distinct_with(Partitioner::custom(2, |_| 2)).count(), Usage, &["distinct at", "the index 2"]);
    assert_fails(numbers.union(&context(LARGE).range(0..1)).count(), Usage, &["union at", "different contexts"]);
    let small = context(TINY).range(0..300_000).key_by(|n| *n);
    assert_fails(small.broadcast_join(&small).count(), Usage, &["broadcast_join at", "use `join`"]);
}

#[test]
fn a_commit_is_not_reached_after_a_failure_above() {
    let cx = context(LARGE);
    for (fused, kind) in [(true, Closure), (false, Closure), (true, Panic)] {
        let committed = Mutex::new(Vec::new());
        let check = |n| {
            if n != 30_000 {
                Ok(n)
            } else if kind == Closure {
                Err("bad row")
            } else {
                panic!("bad row")
            }
        };
        let commit = |rows: Rows<u64>| {
            let inserted = rows.count();
            committed.lock().unwrap().push(inserted);
        };
        assert_fails(
            chain!(fused, cx.range(0..100_000).try_map(check).for_each_partition(commit)),
            kind,
            &["try_map at", "bad row"],
        );
        assert!(matches!(committed.lock().unwrap()[..], [] | [50_000]), "only a whole partition may commit");
    }
}

#[test]
fn a_closure_cannot_hide_the_failure_of_its_rows() {
    let failing = context(LARGE).range(0..9).try_map(|_| Err::<u8, _>("bad row"));
    let outcome =
        failing.for_each_partition(|rows| _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| rows.count())));
    assert_fails(outcome, Usage, &["caught that failure"]);
}

#[test]
fn a_canceller_stops_every_kind_of_stage() -> Result<()> {
    let cx = context(TINY);
    let (canceller, calls) = (cx.canceller(), AtomicU64::new(0));
    let endless = cx.generate(2, |_| 0u64..).inspect(|_| {
        if calls.fetch_add(1, Relaxed) % 100_000 == 99_999 {
            canceller.cancel()
        }
    });
    assert_fails(endless.count(), Cancelled, &["count at"]);
    assert_fails(endless.sort_by(|n| *n).count(), Cancelled, &[]);
    assert_fails(endless.map_partitions(|rows| [rows.count()]).count(), Cancelled, &[]);
    assert_fails(endless.glom().take(1), Cancelled, &[]);
    assert_fails(endless.with_iter(Iterator::count), Cancelled, &[]);
    assert_nothing_left(&cx);

    let rows = cx.from_iter((0..200_000u64).inspect(|n| {
        if *n == 150_000 {
            canceller.cancel()
        }
    }));
    assert_fails(rows.count(), Cancelled, &[]);
    assert!(rows.collect()?.into_iter().eq(0..200_000), "a cancelled read of an iterator loses nothing");
    Ok(())
}

#[test]
fn an_iterator_that_failed_is_never_taken_for_whole() {
    let rows = context(LARGE).from_iter((0..9).inspect(|n| assert!(*n < 5, "boom")));
    assert_fails(rows.count(), Panic, &["from_iter at", "boom"]);
    assert_fails(rows.count(), Usage, &["failed in an earlier action"]);
}

#[test]
fn a_spill_that_cannot_be_written_names_the_folder_and_the_setting() -> Result<()> {
    let folder = Folder::new();
    let dir = folder.join("spills");
    let job = |cx: &RddContext, rows| cx.range(0..rows).repartition(3).count();
    let builder = RddContext::builder().memory(TINY).spill_dir(&dir);
    assert_fails(builder.clone().build(), Setting, &["spills", "RDD_SPILL_DIR"]);
    std::fs::create_dir(&dir).unwrap();

    let limited = builder.clone().spill_limit(1 << 20).build()?;
    assert_fails(job(&limited, 400_000), Spill, &["repartition at", "spills", "1.0 MiB", "RDD_SPILL_LIMIT"]);
    assert_eq!(job(&limited, 100_000)?, 100_000);

    let full = builder.clone().spill_hook(|_| Err(std::io::ErrorKind::StorageFull.into())).build()?;
    assert_fails(job(&full, 400_000), Spill, &["spills", "RDD_SPILL_DIR"]);
    assert_eq!(job(&full, 1_000)?, 1_000);

    let cx = builder.build()?;
    std::fs::remove_dir(&dir).unwrap();
    assert_fails(job(&cx, 400_000), Spill, &["cannot create", "spills", "RDD_SPILL_DIR"]);
    std::fs::create_dir(&dir).unwrap();
    assert_eq!(job(&cx, 400_000)?, 400_000);
    [limited, full, cx].iter().for_each(assert_nothing_left);
    Ok(())
}

#[test]
fn each_spill_folder_is_used() -> Result<()> {
    let folder = Folder::new();
    let dirs = ["first", "second"].map(|name| folder.join(name));
    dirs.iter().for_each(|dir| std::fs::create_dir(dir).unwrap());
    let builder = RddContext::builder().memory(TINY);
    assert_fails(builder.clone().spill_dirs(&dirs[..0]).build(), Setting, &["at least one"]);
    let cx = builder.spill_dirs(&dirs).build()?;
    let job = || cx.range(0..400_000).repartition(3).sum();
    for dir in &dirs {
        assert_eq!(job()?, 200_000 * 399_999);
        std::fs::remove_dir(dir).unwrap();
        assert_fails(job(), Spill, &["cannot create", &dir.to_string_lossy()]);
        std::fs::create_dir(dir).unwrap();
    }
    assert_nothing_left(&cx);
    Ok(())
}

#[test]
fn bad_settings_are_named() {
    let builder = RddContext::builder;
    assert_fails(builder().threads(0).build(), ErrorKind::Setting, &["`threads` (RDD_THREADS)"]);
    assert_fails(builder().partitions(0).build(), Setting, &["`partitions` (RDD_PARTITIONS)"]);
    assert_fails(builder().memory(1000).build(), Setting, &["`memory` (RDD_MEMORY)", "1 MiB or more"]);
}

#[test]
fn rows_do_not_wait_behind_an_input_that_gives_no_more() -> Result<()> {
    let cx = context(LARGE);
    let (all, one) = (cx.range_with(1, 0..u64::MAX), cx.parallelize_with(1, [(0, ())]));
    let few = all.filter(|n| *n < 4);
    let outputs = [
        few.map_partitions(|rows| rows),
        few.coalesce(1).map_partitions(|rows| rows),
        all.map_partitions(|rows| rows.filter(|n| *n < 4)),
        all.zip_partitions(&all, |rows, _| rows.filter(|n| *n < 4)),
        cx.generate(1, |_| (0..).filter(|n| *n < 4)),
        few.scan(0, u64::max),
        few.sliding(1).flatten(),
        few.chunks(2).flatten(),
        few.zip_with_index().keys(),
        few.zip(&all).keys(),
        few.cartesian(&one).keys(),
        few.map(|n| (0, n)).broadcast_join(&one).values().keys(),
    ];
    for (index, rows) in outputs.iter().enumerate() {
        assert_eq!(rows.take(4)?, [0, 1, 2, 3], "{rows:?}");
        // An iterator that searches for ever without reading its input cannot be stopped.
        if !matches!(index, 2..=4) {
            assert_eq!(rows.with_iter(|rows| Vec::from_iter(rows.take(4)))?, [0, 1, 2, 3], "{rows:?}");
        }
    }
    Ok(())
}

#[test]
fn take_keeps_the_rows_from_before_a_panic() -> Result<()> {
    let cx = context(LARGE);
    for fused in [true, false] {
        // The last partition starts before it can know that one row of it is enough.
        let both = Barrier::new(2);
        let step = |n: u64| {
            if n == 2 || n == 4 {
                both.wait();
            }
            assert!(n < 5, "past");
            n
        };
        assert_eq!(chain!(fused, cx.range_with(3, 0..6).map(step).take(5))?, [0, 1, 2, 3, 4]);
    }
    Ok(())
}

#[test]
fn the_closure_of_with_iter_may_wait_for_another_threads_action() -> Result<()> {
    let numbers = RddContext::builder().threads(1).build()?.range(0..4);
    let counted = numbers.with_iter(|_| std::thread::scope(|scope| scope.spawn(|| numbers.count()).join().unwrap()));
    assert_eq!(counted??, 4);
    Ok(())
}

#[test]
fn the_tables_of_broadcast_joins_share_one_limit() -> Result<()> {
    let cx = context(TINY);
    let small = cx.range(0..80_000).key_by(|n| *n);
    let (first, second) = (small.broadcast_join(&small), small.broadcast_join(&small));
    assert_eq!(first.count()?, 80_000);
    assert_fails(second.count(), Usage, &["broadcast_join at", "8.0 MiB"]);
    drop(first);
    assert_eq!(second.count()?, 80_000);
    Ok(())
}
