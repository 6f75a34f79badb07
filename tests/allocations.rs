//! What a fused loop allocates. This is a program of its own, because it replaces the allocator.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use common::{Folder, LARGE, context};
use rdd_runtime::prelude::*;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator as it is.
#[expect(unsafe_code, reason = "an allocator")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn the_fused_word_count_allocates_per_distinct_word() {
    const DISTINCT: u64 = 1_000;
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
