//! What jobs allocate and read. This is a program of its own, because it replaces the allocator.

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

#[test]
fn lent_rows_that_lose_are_not_allocated() {
    const ROWS: u64 = 50_000;
    let _turn = turn();
    let (cx, folder) = (context(LARGE), Folder::new());
    let lines = Vec::from_iter((0..ROWS).map(|n| format!("{:020}", n * 7919 % ROWS)));
    let text = cx.text_file(folder.write("lines.txt", lines.join("\n")));
    let before = ALLOCATIONS.load(Relaxed);
    let max = pipeline!(text.map(|line| &line[1..]).max()).unwrap();
    let top = pipeline!(text.map(|line| (line, 1u8)).top_by(2, |(line, _)| line.parse::<u64>().ok())).unwrap();
    let last_digits = pipeline!(text.distinct_by(|line| line.as_bytes()[19]).count()).unwrap();
    let allocations = ALLOCATIONS.load(Relaxed) - before;
    assert_eq!(max, format!("{:019}", ROWS - 1));
    assert_eq!(top, [1, 2].map(|place| (format!("{:020}", ROWS - place), 1)));
    assert_eq!(last_digits, 10);
    assert!(allocations < ROWS / 20, "{allocations} allocations");
}

#[test]
fn lent_rows_are_read_and_saved_without_an_allocation_each() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Note<'r> {
        id: u64,
        text: &'r str,
    }
    const ROWS: u64 = 50_000;
    let _turn = turn();
    let (cx, folder) = (context(LARGE), Folder::new());
    let lines = (0..ROWS).map(|id| format!("{id},\"say \"\"{id}\"\"\"\n"));
    let (csv, json) =
        (folder.write("notes.csv", format!("id,text\n{}", String::from_iter(lines))), folder.join("json"));
    let before = ALLOCATIONS.load(Relaxed);
    // Finding the header takes a few thousand.
    pipeline!(cx.csv_file::<Note<'_>>(&csv).save_as_json_lines(&json)).unwrap();
    assert_eq!(
        pipeline!(cx.json_lines::<Note<'_>>(&json).filter(|note| note.text.ends_with('"')).count()).unwrap(),
        ROWS
    );
    let allocations = ALLOCATIONS.load(Relaxed) - before;
    assert!(allocations < ROWS / 5, "{allocations} allocations");
}

#[cfg(feature = "parquet")]
#[test]
fn a_wide_table_is_saved_inside_its_budget() {
    let _turn = turn();
    let (cx, folder) = (context(8 << 20), Folder::new());
    let row = |n: u64| -> [[f64; 30]; 10] {
        std::array::from_fn(|a| std::array::from_fn(|b| (n as f64).sqrt() + (a * b) as f64))
    };
    let peak = peak_mib_of(|| cx.range(0..16_000).map(row).save_as_parquet(folder.join("wide")).unwrap());
    assert!(peak < 10, "{peak} MiB");
}

#[test]
fn stored_rows_are_borrowed_without_an_allocation_each() {
    const ROWS: u64 = 200_000;
    let _turn = turn();
    let pairs = context(LARGE).range(0..ROWS).map(|n| (format!("the key with the number {n}"), n));
    let (cached, counted) = (pairs.cache(), pairs.reduce_by_key(|a, b| a + b));
    let (sorted, joined) = (pairs.sort_by_key(), pairs.map(|(key, n)| (n, key)).join(&pairs.map(|(key, n)| (n, key))));
    for rows in [&cached, &counted, &sorted] {
        rows.count().unwrap();
        let before = ALLOCATIONS.load(Relaxed);
        let sum = pipeline!(rows.borrow_as::<(&str, u64)>().filter(|(key, _)| key.ends_with('7')).values().sum());
        let allocations = ALLOCATIONS.load(Relaxed) - before;
        assert_eq!(sum.unwrap(), (7..ROWS).step_by(10).sum::<u64>());
        assert!(allocations < ROWS / 20, "{allocations} allocations");
    }

    joined.count().unwrap();
    let before = ALLOCATIONS.load(Relaxed);
    assert_eq!(
        pipeline!(joined.borrow_as::<(u64, (&str, &str))>().filter(|(_, (a, b))| a == b).count()).unwrap(),
        ROWS
    );
    let allocations = ALLOCATIONS.load(Relaxed) - before;
    assert!(allocations < ROWS / 20, "{allocations} allocations");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_in_many_pieces_is_read_at_most_twice() {
    fn bytes_read() -> usize {
        let counts = std::fs::read_to_string("/proc/self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
    }
    const LINES: usize = 64 << 10;
    let _turn = turn();
    let (cx, folder) = (context(LARGE), Folder::new());
    // Neither no quote nor `""` tells a piece whether it starts inside quotes.
    for middle in ["", "\"\""] {
        let line = |n: usize| format!("{},{middle},{:500}\n", if n % 100 == 99 { "bad" } else { "1" }, "");
        let text = String::from_iter((0..LINES).map(line));
        let rows = cx.csv_file::<(u8, (), ())>(folder.write("rows.csv", &text)).no_header().partitions(16).results();
        let before = bytes_read();
        let lines = pipeline!(rows.filter_map(|row| row.err()).map(|bad| bad.line as usize).collect()).unwrap();
        assert!(lines.into_iter().eq((100..LINES).step_by(100)));
        let read = bytes_read() - before;
        assert!(read <= 2 * text.len(), "{read} bytes read of {}", text.len());
    }
}
