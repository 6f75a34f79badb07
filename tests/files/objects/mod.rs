//! Sources, saves and checkpoints on S3, against a real server.
#![cfg(all(unix, feature = "s3", feature = "parquet", feature = "cluster", feature = "archives"))]

mod cluster;
mod proxy;
mod reading;
mod saving;
mod store;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::proxy::Answer;
use self::store::Store;

/// Runs `test` in a process of its own, whose environment has `settings` and names the proxy.
fn with_store(settings: &[(&str, &str)], test: impl FnOnce(&'static Store) -> rdd_runtime::Result<()>) {
    if let Some(store) = Store::in_new_process(&this_test().each_ref().map(String::as_str), settings) {
        test(Box::leak(Box::new(store))).unwrap();
    }
}

/// The arguments that run only the test of this thread.
fn this_test() -> [String; 4] {
    [std::thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"].map(String::from)
}

/// Has the proxy give `answer` to the first requests that `is_chosen`, and returns the count of all those.
fn answer_first(store: &Store, times: u64, is_chosen: fn(&str) -> bool, answer: fn() -> Answer) -> &'static AtomicU64 {
    let count = &*Box::leak(Box::new(AtomicU64::new(0)));
    store.proxy.set(
        move |request| if is_chosen(request) && count.fetch_add(1, Relaxed) < times { answer() } else { Answer::Real },
    );
    count
}

fn is_download(request: &str) -> bool {
    request.contains("\r\nrange: ")
}
