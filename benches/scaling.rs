//! What would keep many cores from being busy, counted on any machine: `cargo bench --bench scaling`.
//!
//! Each shuffle runs on 2 and on 64 threads, and with ten times the rows. If a figure grows with either, some step
//! is serial or quadratic.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rdd_runtime::__private::counts::{BYTES_STORED, LOCKS};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use rustix::time::{ClockId, clock_gettime};
use tracing::span::Id;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::Registry;

const MEMORY: usize = 1 << 30;

/// The CPU time of tasks and of spill threads, in nanoseconds.
static PARALLEL_TIME: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// How many spans of a stage this thread is in, and its CPU time when it entered the first.
    static ENTERED: Cell<(usize, u64)> = const { Cell::new((0, 0)) };
}

fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

struct TimeOfStages;

fn is_stage(span: &Id, context: &Context<'_, Registry>) -> bool {
    context.metadata(span).is_some_and(|span| span.name() == "stage")
}

impl Layer<Registry> for TimeOfStages {
    fn on_enter(&self, span: &Id, context: Context<'_, Registry>) {
        if is_stage(span, &context) {
            let (depth, since) = ENTERED.get();
            ENTERED.set((depth + 1, if depth == 0 { nanoseconds(ClockId::ThreadCPUTime) } else { since }));
        }
    }

    fn on_exit(&self, span: &Id, context: Context<'_, Registry>) {
        if is_stage(span, &context) {
            let (depth, since) = ENTERED.get();
            ENTERED.set((depth - 1, since));
            if depth == 1 {
                PARALLEL_TIME.fetch_add(nanoseconds(ClockId::ThreadCPUTime) - since, Relaxed);
            }
        }
    }
}

fn pairs(cx: &RddContext, rows: u64, keys: u64) -> Rdd<'static, (u64, u64)> {
    pipeline!(cx.range(0..rows).map(move |n| ((n % keys).wrapping_mul(0x9E37_79B9_7F4A_7C15), n)))
}

fn main() -> Result<()> {
    tracing::subscriber::set_global_default(Registry::default().with(TimeOfStages)).expect("the only subscriber");
    type Job = fn(&RddContext, u64) -> Result<u64>;
    let jobs: [(&str, Job); 4] = [
        ("reduce", |cx, rows| pairs(cx, rows, rows / 5).reduce_by_key(u64::max).count()),
        ("group", |cx, rows| pairs(cx, rows, rows / 5).group_by_key().count()),
        ("join", |cx, rows| pairs(cx, rows, rows / 5).join(&pairs(cx, rows / 5, rows / 5)).count()),
        ("sort", |cx, rows| pairs(cx, rows, rows).sort_by_key().count()),
    ];
    println!("job     rows       threads  CPU outside tasks  locks per MiB  stored per shuffled  spilled per shuffled");
    for (name, job) in jobs {
        for (rows, threads) in [(10_000_000, 2), (10_000_000, 64), (100_000_000, 2), (100_000_000, 64)] {
            // The threads of the last context end in their own time.
            std::thread::sleep(std::time::Duration::from_millis(500));
            let cx = RddContext::builder().threads(threads).memory(MEMORY).progress(false).build()?;
            _ = (LOCKS.take(), BYTES_STORED.take(), PARALLEL_TIME.swap(0, Relaxed));
            let started = nanoseconds(ClockId::ProcessCPUTime);
            job(&cx, rows)?;
            let all = (nanoseconds(ClockId::ProcessCPUTime) - started) as f64;
            let outside = 100.0 * (1.0 - PARALLEL_TIME.load(Relaxed) as f64 / all);
            let (shuffled, spilled) = (cx.metrics().bytes_shuffled as f64, cx.metrics().bytes_spilled as f64);
            let (locks, stored) = (LOCKS.take() as f64 / shuffled * f64::from(1 << 20), BYTES_STORED.take() as f64);
            let (stored, spilled) = (stored / shuffled, spilled / shuffled);
            println!("{name:<7} {rows:<10} {threads:>7} {outside:>17.1}% {locks:>14.1} {stored:>20.2} {spilled:>21.2}");
        }
    }
    Ok(())
}
