//! Scans of an S3 server on loopback, with and without a delay added to every request.
//!
//! `.ci/with_store.sh cargo bench --bench stores --features parquet,s3 -- [BUDGET]`
#![allow(dead_code, reason = "the tests use the rest of their proxy and their store")]

#[path = "../tests/files/objects/proxy.rs"]
mod proxy;
#[path = "../tests/files/objects/store.rs"]
mod store;

use std::process::Command;
use std::time::{Duration, Instant};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use self::proxy::Answer;
use self::store::Store;

const DELAY: Duration = Duration::from_millis(50);
const RUNS: usize = 3;
const LARGE_ROWS: u64 = 10_000_000;

#[derive(Serialize, Deserialize)]
struct Event<Text> {
    id: u64,
    device: u64,
    payload: Text,
}

/// About 100 bytes that do not compress.
fn event(id: u64) -> Event<String> {
    let noise = |salt: u64| (id + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(id | 1);
    Event { id, device: id % 5000, payload: (1..6).map(|salt| format!("{:016x}", noise(salt))).collect() }
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    if let Ok(url) = std::env::var("SCAN") {
        return scan(&url);
    }
    let Some(store) = Store::in_new_process(&Vec::from_iter(arguments.iter().map(String::as_str)), &[]) else {
        return Ok(());
    };
    let cx = RddContext::new()?;
    let (large, small) = (cx.range_with(1, 0..LARGE_ROWS).map(event), cx.range_with(1, 0..200_000).map(event));
    timed("saving 1 GB of CSV", || large.save_as_csv(store.url("large-csv")))?;
    timed("saving it as Parquet", || large.save_as_parquet(store.url("large-parquet")))?;
    timed("saving 5,000 CSV files", || {
        small.save_as_csv(Output::dir(store.url("small-csv")).partition_by(["device"]))
    })?;
    timed("saving 5,000 Parquet files", || {
        small.save_as_parquet(Output::dir(store.url("small-parquet")).partition_by(["device"]))
    })?;

    for budget in if arguments.is_empty() { vec!["4G".into(), "64M".into()] } else { arguments } {
        for name in ["large-csv", "large-parquet", "large-parquet-shuffled", "small-csv", "small-parquet"] {
            let mut least = [(f64::MAX, 0); 2];
            for (run, delay) in [Duration::ZERO, DELAY].into_iter().cycle().take(2 * RUNS).enumerate() {
                store.proxy.set(move |_| {
                    std::thread::sleep(delay);
                    Answer::Real
                });
                let (seconds, peak) = scan_in_new_process(&store.url(name), &budget);
                least[run % 2] = (least[run % 2].0.min(seconds), least[run % 2].1.max(peak));
            }
            let [(quick, _), (slow, peak)] = least;
            println!(
                "{name:22} budget {budget:4} {quick:5.2} s, delayed {slow:5.2} s; peak {} MiB",
                peak.max(least[0].1)
            );
        }
    }
    Ok(())
}

fn timed(what: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    work().map(|()| println!("{what}: {:.2} s", start.elapsed().as_secs_f64()))
}

/// Returns the seconds, and the peak of resident MiB.
fn scan_in_new_process(url: &str, budget: &str) -> (f64, u64) {
    let (mut command, start) = (Command::new(std::env::current_exe().unwrap()), Instant::now());
    let output = command.env("SCAN", url).env("RDD_MEMORY", budget).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stdout).trim().parse::<u64>().unwrap() >> 10)
}

fn scan(url: &str) -> Result<()> {
    let cx = RddContext::new()?;
    let bytes = if let Some(url) = url.strip_suffix("-shuffled") {
        let events = pipeline!(cx.parquet_file::<Event<&str>>(url).map(|event| (event.id, event.payload.len() as u64)));
        pipeline!(events.reduce_by_key(|a, b| a + b).values().sum())?
    } else if url.ends_with("csv") {
        pipeline!(cx.csv_file::<Event<&str>>(url).map(|event| event.payload.len() as u64).sum())?
    } else {
        pipeline!(cx.parquet_file::<Event<&str>>(url).map(|event| event.payload.len() as u64).sum())?
    };
    assert_eq!(bytes / 80, if url.contains("large") { LARGE_ROWS } else { 200_000 });
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    println!("{}", status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim_end_matches("kB"));
    Ok(())
}
