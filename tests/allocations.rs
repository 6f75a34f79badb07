//! What jobs allocate. This is a program of its own, because it replaces the allocator.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use common::{Folder, LARGE, TINY, context};
use rdd_runtime::prelude::*;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);
static MOST_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator as it is.
#[expect(unsafe_code, reason = "an allocator")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        MOST_BYTES.fetch_max(BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The tests take turns, since they share the counts.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn peak_mib_of(job: impl FnOnce()) -> usize {
    let before = BYTES.load(Relaxed);
    MOST_BYTES.store(before, Relaxed);
    job();
    (MOST_BYTES.load(Relaxed) - before) >> 20
}

#[test]
fn large_accumulators_of_small_values_are_weighed_one_by_one() {
    let _turn = turn();
    let pairs = context(TINY).range_with(1, 0..300).map(|n| (format!("k{n}"), n));
    let texts = pairs.aggregate_by_key("x".repeat(200_000), |text, _| text, |text, _| text);
    let peak = peak_mib_of(|| assert_eq!(texts.count().unwrap(), 300));
    assert!(peak < 8, "{peak} MiB");
}

#[cfg(feature = "parquet")]
#[test]
fn a_long_text_that_parquet_holds_once_is_not_copied_for_a_whole_batch() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Page {
        text: String,
    }
    let _turn = turn();
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.join("pages");
    cx.range_with(1, 0..1_000).map(|_| Page { text: "x".repeat(50_000) }).save_as_parquet(&path).unwrap();
    let lengths = cx.parquet_file::<Page>(&path).map(|page| page.text.len());
    let peak = peak_mib_of(|| assert_eq!(lengths.sum().unwrap(), 50_000_000));
    assert!(peak < 8, "{peak} MiB");
}

#[test]
fn the_fused_word_count_allocates_per_distinct_word() {
    const DISTINCT: u64 = 1_000;
    let _turn = turn();
    let (cx, folder) = (context(LARGE), Folder::new());
    let allocations = |lines: u64, fused: bool| {
        let line = |n| format!("w{} a-word-that-is-not-short-{}\n", n % (DISTINCT / 2), n % (DISTINCT / 2));
        let text = cx.text_file(folder.write("words.txt", (0..lines).map(line).collect::<String>()));
        let before = ALLOCATIONS.load(Relaxed);
        let counts = if fused {
            pipeline!(text.flat_map(|line| line.split(' ')).map(|word| (word, 1u64)).reduce_by_key(|a, b| a + b))
        } else {
            text.flat_map(|line| Vec::from_iter(line.split(' ').map(|word| (word.to_owned(), 1))))
                .reduce_by_key(|a, b| a + b)
        };
        assert_eq!(pipeline!(counts.filter(|(_, count)| *count == 2 * lines / DISTINCT).count()).unwrap(), DISTINCT);
        ALLOCATIONS.load(Relaxed) - before
    };
    let (few, many) = (allocations(20_000, true), allocations(200_000, true));
    assert!(few < 6 * DISTINCT, "{few} allocations for {DISTINCT} distinct words");
    assert!(many < few + 100, "ten times the lines took {many} allocations instead of {few}");
    assert!(allocations(20_000, false) > 60_000, "the allocator sees the plain form allocate per line and word");
}
