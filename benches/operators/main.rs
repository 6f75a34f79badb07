//! Every operator on one thread, fused and plain, beside the same work with std.
//!
//! `cargo bench --bench operators -- WORDS` runs the lines that have all of the words, such as
//! `10000000 integer join`. The whole table takes over an hour.

mod rows;
mod table;

use std::time::{Duration, Instant};

use rdd_runtime::prelude::*;

use crate::rows::{Integer, Keys, Kind, Struct, Text};

pub(crate) struct Bench<'b, R: Kind> {
    cx: &'b RddContext,
    keys: Keys,
    rows: Vec<(R::Key, R::Value)>,
    /// A tenth as many, with different keys.
    others: Vec<(R::Key, u64)>,
    words: &'b [String],
}

impl<R: Kind> Bench<'_, R> {
    /// Prints the nanoseconds per row of std, fused and plain, and the ratio of the first two.
    fn line(&self, operator: &str, forms: [&dyn Fn(); 3]) {
        let name = format!("{:>9} {:<8} {:<9} {operator:<39}", self.rows.len(), R::NAME, self.keys.name());
        if !self.words.iter().all(|word| name.split(' ').any(|part| word.split(',').any(|choice| choice == part))) {
            return;
        }
        // The forms take turns, so that a noisy moment is as likely to hit any.
        let (mut best, started) = ([Duration::MAX; 3], Instant::now());
        let patience = Duration::from_millis(if self.rows.len() > 1000 { 500 } else { 10 });
        // The first round pays for fresh memory.
        for _ in (0..).take_while(|&round| round < 2 || started.elapsed() < patience) {
            for (best, form) in best.iter_mut().zip(forms) {
                let started = Instant::now();
                form();
                // glibc tidies up after many small frees at the next large request, which the next form would pay for.
                std::hint::black_box(Vec::<u8>::with_capacity(4096));
                *best = started.elapsed().min(*best);
            }
        }
        let [std, fused, plain] = best.map(|time| time.as_secs_f64() * 1e9 / self.rows.len() as f64);
        println!("{name} {std:8.1} {fused:8.1} {plain:8.1} {:8.2}", fused / std);
    }
}

fn run<R: Kind>(cx: &RddContext, len: u64, words: &[String]) {
    let is_ruled_out = |own: &str, all: &[&str]| {
        words.iter().any(|word| word.split(',').all(|choice| choice != own && all.contains(&choice)))
    };
    if is_ruled_out(&len.to_string(), &["100", "10000000"])
        || is_ruled_out(R::NAME, &[Integer::NAME, Text::NAME, Struct::NAME])
    {
        return;
    }
    for keys in Keys::ALL.into_iter().filter(|keys| !is_ruled_out(keys.name(), &Keys::ALL.map(Keys::name))) {
        let rows = keys.draw(len).zip(0..).map(|(key, index)| (R::key(key), R::value(index))).collect();
        let bench = Bench::<R> { cx, keys, rows, others: (0..len / 10).map(|key| (R::key(key), key)).collect(), words };
        // Only shuffles care how keys are spread.
        if keys == Keys::Uniform {
            table::row_wise(&bench);
            table::partition_wise(&bench);
            table::actions(&bench);
        }
        table::shuffles(&bench);
        table::joins(&bench);
    }
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let cx = RddContext::builder().threads(1).progress(false).build().unwrap();
    println!(
        "{:>9} {:<8} {:<9} {:<39} {:>8} {:>8} {:>8} {:>8}",
        "rows", "type", "keys", "ns per row", "std", "fused", "plain", "ratio"
    );
    for len in [100, 10_000_000] {
        run::<Integer>(&cx, len, &words);
        run::<Text>(&cx, len, &words);
        run::<Struct>(&cx, len, &words);
    }
}
