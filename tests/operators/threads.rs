//! Actions get along with the caller's own threads and runtimes.

use std::collections::HashSet;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{LARGE, context};

/// Fails where `test` hangs.
fn without_hanging(test: fn() -> Result<()>) -> Result<()> {
    let (sender, outcome) = mpsc::channel();
    std::thread::spawn(move || sender.send(test()));
    outcome.recv_timeout(Duration::from_secs(120)).expect("the test neither hangs nor panics")
}

fn triangle(n: u64) -> u64 {
    (0..=n).into_par_iter().sum()
}

#[test]
fn actions_in_par_iter_may_have_closures_with_par_iter() -> Result<()> {
    without_hanging(|| {
        let (cx, turn) = (context(LARGE), Mutex::new(()));
        let sums = (0..64).into_par_iter().map(|index| {
            // A thread that ran another item while it waited for its action would take this lock twice.
            let _turn = (index % 2 == 0).then(|| turn.lock().unwrap());
            let numbers = cx.range_with(4, 0..100).map(triangle);
            Ok(numbers.map_partitions(|rows| rows).sum()? + numbers.with_iter(Iterator::sum::<u64>)?)
        });
        assert_eq!(sums.collect::<Result<Vec<u64>>>()?, [2 * 166_650; 64]);
        Ok(())
    })
}

#[test]
fn a_closure_may_wait_for_what_it_gives_to_rayon() -> Result<()> {
    without_hanging(|| {
        let echo = |n: u64| {
            let (sender, answer) = mpsc::channel();
            rayon::spawn(move || sender.send(n).unwrap());
            answer.recv().unwrap()
        };
        assert_eq!(context(LARGE).range(0..10).map(echo).sum()?, 45);
        assert_eq!(context(LARGE).range(0..10).map(echo).with_iter(Iterator::sum::<u64>)?, 45);
        Ok(())
    })
}

#[test]
fn closures_may_block_on_futures_when_the_caller_is_async() -> Result<()> {
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    let wait = |n: u64| runtime().block_on(async { n });
    runtime().block_on(async {
        let cx = context(LARGE);
        assert_eq!(cx.range(0..10).map(wait).reduce(|a, b| wait(a + b))?, 45);
        assert_eq!(cx.from_iter((0..10).map(wait)).scan(0, |a, b| wait(a + b)).max()?, 45);
        assert_eq!(cx.range(0..10).sort_by(|n| wait(*n)).with_iter(Iterator::count)?, 10);
        Ok(())
    })
}

#[test]
fn a_closure_may_wait_for_another_threads_action() -> Result<()> {
    without_hanging(|| {
        for threads in [1, 2] {
            let cx = RddContext::builder().threads(threads).build()?;
            let elsewhere = |rdd: &Rdd<u64>| std::thread::scope(|scope| scope.spawn(|| rdd.sum()).join().unwrap());
            let numbers = cx.range_with(50, 0..50).distinct();
            let middle = cx.range(0..2).try_map(|_| elsewhere(&numbers));
            assert_eq!(cx.range(0..2).try_map(|_| elsewhere(&middle)).sum()?, 4 * 1_225);
        }
        Ok(())
    })
}

#[test]
fn tasks_run_on_threads_that_the_context_keeps() -> Result<()> {
    let (cx, threads) = (context(LARGE), Mutex::new(HashSet::new()));
    for _ in 0..50 {
        cx.range_with(4, 0..4).for_each(|_| _ = threads.lock().unwrap().insert(std::thread::current().id()))?;
    }
    let threads = threads.into_inner().unwrap();
    assert!(threads.len() <= 4 && !threads.contains(&std::thread::current().id()), "{threads:?}");
    Ok(())
}

#[test]
fn take_does_not_wait_for_an_iterator_that_searches_for_ever() -> Result<()> {
    without_hanging(|| {
        let (cx, few) = (context(LARGE), || (0u64..).filter(|n| std::hint::black_box(*n) < 2_001));
        assert_eq!(cx.generate(1, |_| few()).take(2_001)?.len(), 2_001);
        assert_eq!(cx.range_with(1, 0..1).flat_map(|_| few()).take(2_001)?.len(), 2_001);
        Ok(())
    })
}
