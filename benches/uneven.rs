//! Work that is not spread evenly over the partitions, beside rayon: `cargo bench --bench uneven`.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use rdd_runtime::prelude::*;

/// Takes about `steps` nanoseconds.
fn work(seed: u64, steps: u64) -> u64 {
    (0..black_box(steps)).fold(seed, |state, _| (state ^ state >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15)) >> 40
}

/// Prints the least of five times of each form, and ours over rayon's.
fn line(name: &str, forms: [&dyn Fn() -> u64; 3]) {
    let (mut best, mut sums) = ([Duration::MAX; 3], Vec::new());
    for _ in 0..5 {
        for (best, form) in best.iter_mut().zip(forms) {
            let started = Instant::now();
            sums.push(form());
            *best = started.elapsed().min(*best);
        }
    }
    assert!(sums.iter().all(|sum| *sum == sums[0]));
    let [rayon, fused, plain] = best.map(|time| time.as_secs_f64());
    println!("{name:<52} {rayon:6.3} {fused:6.3} {plain:6.3} {:6.2} {:6.2}", fused / rayon, plain / rayon);
}

fn main() -> std::io::Result<()> {
    let cx = RddContext::builder().progress(false).build().unwrap();
    println!("{:<52} {:>6} {:>6} {:>6} {:>13}", "seconds", "rayon", "fused", "plain", "ratios");
    for (rows, steps) in [(2_000, 2_000_000), (100_000, 40_000), (1_000_000, 4_000)] {
        for (place, first) in [("first", 0), ("fourth", rows * 3 / 10)] {
            let heavy = first..first + rows / 10;
            let row = |n: u64| work(n, if heavy.contains(&n) { steps } else { 1 });
            let forms: [&dyn Fn() -> u64; 3] = [
                &|| (0..rows).into_par_iter().map(row).sum(),
                &|| pipeline!(cx.range(0..rows).map(row).sum()).unwrap(),
                &|| cx.range(0..rows).map(row).sum().unwrap(),
            ];
            line(&format!("{rows} rows, of which the {place} tenth are slow"), forms);
        }
    }

    let mut packed = GzEncoder::new(tempfile::NamedTempFile::new()?, Compression::fast());
    (0..20_000).try_for_each(|n| writeln!(packed, "{n} and some more words"))?;
    let file = packed.finish()?;
    let row = |line: &str| work(line.len() as u64, 20_000);
    let lines = || BufReader::new(GzDecoder::new(file.reopen().unwrap())).lines();
    let forms: [&dyn Fn() -> u64; 3] = [
        &|| lines().par_bridge().map(|line| row(&line.unwrap())).sum(),
        &|| pipeline!(cx.text_file(file.path()).map(row).sum()).unwrap(),
        &|| cx.text_file(file.path()).map(|line| row(&line)).sum().unwrap(),
    ];
    line("one gzip file of 20000 slow lines", forms);
    Ok(())
}
