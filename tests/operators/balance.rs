//! Idle threads help a task whose rows are slow, and nothing but the time shows it.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::Duration;

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};

use crate::common::{Folder, LARGE, assert_fails, assert_nothing_left, gzip};

const ROWS: u64 = 200;

/// A slow closure, which notes who has called it.
#[derive(Default)]
struct Slow {
    calls: AtomicU64,
    threads: Mutex<HashSet<ThreadId>>,
}

impl Slow {
    fn pass<T>(&self, row: T) -> T {
        thread::sleep(Duration::from_micros(500));
        self.calls.fetch_add(1, Relaxed);
        self.threads.lock().unwrap().insert(thread::current().id());
        row
    }

    fn was_helped(&self) -> bool {
        self.threads.lock().unwrap().len() > 1
    }
}

fn one_partition_on(threads: usize) -> RddContext {
    RddContext::builder().threads(threads).partitions(1).memory(LARGE).build().unwrap()
}

/// Asserts that `job` gives the same on one thread and on four, that the four all run, and that no row is run twice.
#[track_caller]
fn assert_helped<R: PartialEq + std::fmt::Debug>(job: impl Fn(&RddContext, &Slow) -> Result<R>) {
    let [(alone, expected), (helped, found)] = [1, 4].map(|threads| {
        let (cx, slow) = (one_partition_on(threads), Slow::default());
        let result = job(&cx, &slow).unwrap();
        (slow, result)
    });
    assert_eq!(found, expected);
    assert_eq!(helped.calls.load(Relaxed), alone.calls.load(Relaxed));
    assert!(helped.was_helped());
}

#[test]
fn every_action_gives_what_it_gives_alone() {
    fn floats<'a>(cx: &RddContext, slow: &'a Slow) -> Rdd<'a, f64> {
        cx.range(0..ROWS).map(|n| slow.pass(n)).filter(|n| n % 7 > 0).map(|n| 1.1_f64.powi(n as i32 % 90).sqrt())
    }
    assert_helped(|cx, slow| floats(cx, slow).collect());
    assert_helped(|cx, slow| floats(cx, slow).sum().map(f64::to_bits));
    assert_helped(|cx, slow| floats(cx, slow).stats());
    assert_helped(|cx, slow| floats(cx, slow).count());
    assert_helped(|cx, slow| floats(cx, slow).top_by(9, |x| *x as u64 % 3));
    assert_helped(|cx, slow| floats(cx, slow).map(f64::to_bits).count_approx_distinct(0.05));
    assert_helped(|cx, slow| floats(cx, slow).aggregate(String::new(), |text, x| format!("{text} {x}"), |a, b| a + &b));
}

#[test]
fn every_shuffle_gives_what_it_gives_alone() {
    macro_rules! assert_helped_after {
        ($($chain:tt)*) => {
            assert_helped(|cx, slow| {
                let lines = cx.parallelize((0..ROWS).map(|n| format!("k{} v{n}", n % 13)));
                pipeline!(lines.filter_map(|line| slow.pass(line.split_once(' '))) $($chain)*.collect())
            })
        };
    }
    assert_helped_after!(.reduce_by_key(|a, b| a + &b));
    assert_helped_after!(.group_by_key().map_values(Group::into_vec));
    assert_helped_after!(.sort_by(|(key, _)| *key));
    assert_helped_after!(.repartition(3));
    assert_helped_after!(.cache());
}

#[test]
fn rows_after_a_shuffle_or_a_cache_are_helped() {
    fn pairs(cx: &RddContext) -> Rdd<'static, (u64, String)> {
        cx.range(0..ROWS).map(|n| (n / 2, n.to_string()))
    }
    assert_helped(|cx, slow| pipeline!(pairs(cx).join(&pairs(cx)).map(|row| slow.pass(row)).collect()));
    assert_helped(|cx, slow| pairs(cx).sort_by_key_desc().map(|row| slow.pass(row)).collect());
    assert_helped(|cx, slow| {
        pipeline!(pairs(cx).cache().borrow_as::<(u64, &str)>().map(|row| slow.pass(row)).collect())
    });
    assert_helped(|cx, slow| {
        pairs(cx).partition_by(1).union(&pairs(cx).partition_by(1)).map(|row| slow.pass(row)).collect()
    });
}

#[test]
fn one_gzip_file_is_saved_with_the_same_bytes() {
    let folder = Folder::new();
    let input = folder.write("in.gz", gzip(String::from_iter((0..ROWS).map(|n| format!("{n}\n"))).as_bytes()));
    assert_helped(|cx, slow| {
        let output = Folder::new();
        let output = output.join("out.csv.gz");
        let rows = cx.text_file(&input).map(|line| slow.pass(line)).filter(|line| line.len() > 1);
        rows.map(|line| (line.repeat(1000), 1)).save_as_csv_file(&output, For::Programs)?;
        Ok(std::fs::read(output).unwrap())
    });
}

#[test]
fn counters_count_each_row_once_when_slow_rows_come_and_go() -> Result<()> {
    const ALL: u64 = 400_000;
    let (cx, slow) = (one_partition_on(3), Slow::default());
    let (seen, odd) = (cx.counter("seen"), cx.counter("odd"));
    let rows = cx.range(0..ALL).map(|n| {
        seen.add(1);
        if n % (ALL / 2) < ROWS { slow.pass(n) } else { n }
    });
    let rows = rows.filter(|n| {
        odd.add(n % 2);
        n % 1000 < 500
    });
    for _ in 0..2 {
        assert!(rows.collect()?.into_iter().eq((0..ALL).filter(|n| n % 1000 < 500)));
        assert_eq!((seen.get(), odd.get()), (ALL, ALL / 2));
    }
    assert!(slow.was_helped());
    assert_eq!(cx.metrics().stages[0].rows, ALL / 2);
    Ok(())
}

#[test]
fn the_first_bad_row_is_the_error() {
    let (cx, slow, folder) = (one_partition_on(4), Slow::default(), Folder::new());
    let line = |n: u64| if n < 150 { format!("{n}\n") } else { format!("bad{n}\n") };
    let lines = cx.text_file(folder.write("in.txt", String::from_iter((0..ROWS).map(line))));
    let outcome = pipeline!(lines.map(|line| slow.pass(line)).try_map(|line| line.parse::<u64>()).sum());
    assert_fails(outcome, ErrorKind::Closure, &["try_map", "line 151"]);
    assert!(slow.was_helped());

    let outcome =
        cx.range(0..ROWS).map(|n| slow.pass(n)).reduce(|a, b| if b == 170 { panic!("in the sink") } else { a });
    assert_fails(outcome, ErrorKind::Panic, &["reduce", "in the sink"]);
    assert_nothing_left(&cx);
}

#[test]
fn operators_that_need_their_rows_in_order_get_no_help() -> Result<()> {
    let (cx, slow) = (one_partition_on(4), Slow::default());
    let is_alone = |count: Result<u64>| count.map(|_| std::mem::take(&mut *slow.threads.lock().unwrap()).len() == 1);
    assert!(is_alone(pipeline!(cx.range(0..50).inspect(|_| slow.pass(())).count()))?);
    assert!(is_alone(cx.range(0..50).inspect(|_| slow.pass(())).count())?);
    assert!(is_alone(pipeline!(cx.range(0..50).map_init(|| (), |(), n| slow.pass(n)).count()))?);
    assert!(is_alone(pipeline!(cx.range(0..50).sample(1.0, 1).map(|n| slow.pass(n)).count()))?);
    assert!(is_alone(cx.range(0..50).zip_with_unique_id().map(|n| slow.pass(n)).count())?);
    assert!(is_alone(cx.range(0..50).coalesce(1).map(|n| slow.pass(n)).count())?);
    Ok(())
}

#[test]
fn helpers_make_way_for_another_action() -> Result<()> {
    let (cx, slow, is_done) = (one_partition_on(2), Slow::default(), AtomicU64::new(0));
    let long = cx.range(0..20_000).map(|n| if is_done.load(Relaxed) == 0 { slow.pass(n) } else { n });
    thread::scope(|scope| {
        let count = scope.spawn(|| long.count());
        while !slow.was_helped() {
            thread::yield_now();
        }
        assert_eq!(cx.range(0..3).count()?, 3);
        is_done.store(1, Relaxed);
        assert_eq!(count.join().unwrap()?, 20_000);
        assert!(slow.calls.load(Relaxed) < 20_000, "the short action has waited for the long one");
        Ok(())
    })
}

#[test]
fn a_very_long_chain_stays_on_one_stack() -> Result<()> {
    let slow = Slow::default();
    let chain = (0..300).fold(one_partition_on(4).range(0..ROWS), |chain, _| chain.map(|n| n + 1));
    assert_eq!(chain.map(|n| slow.pass(n)).count()?, ROWS);
    assert!(!slow.was_helped());
    Ok(())
}
