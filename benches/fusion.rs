//! What fusion buys: the same chain fused, as plain methods, and as a loop written by hand. All
//! run on one thread.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use foldhash::HashMap;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::prelude::*;

const NUMBERS: u64 = 10_000_000;
const LINES: u64 = 200_000;

/// Times a chain both ways beside `$hand`, after checking that all three agree.
macro_rules! compare {
    ($criterion:ident, $name:literal, $rows:expr, $hand:expr, $($chain:tt)*) => {
        let forms: [(&str, &dyn Fn() -> u64); 3] =
            [("hand", &$hand), ("fused", &|| pipeline!($($chain)*).unwrap()), ("unfused", &|| $($chain)*.unwrap())];
        time($criterion, $name, $rows, forms);
    };
}

fn time(criterion: &mut Criterion, name: &str, rows: u64, forms: [(&str, &dyn Fn() -> u64); 3]) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(rows)).sample_size(20);
    for (form, run) in forms {
        assert_eq!(run(), forms[0].1(), "{name}, {form}");
        group.bench_function(form, |bencher| bencher.iter(run));
    }
}

fn context() -> RddContext {
    RddContext::builder().threads(1).progress(false).build().unwrap()
}

/// Lines of ten words, from a Zipf-like vocabulary of 50,000.
fn lines() -> Vec<String> {
    let mut random = StdRng::seed_from_u64(1);
    let mut word = |_| format!("{:X}", (50_000f64.powf(random.random()) as u64).pow(2));
    (0..LINES).map(|_| Vec::from_iter((0..10).map(&mut word)).join(" ")).collect()
}

fn numbers(criterion: &mut Criterion) {
    let cx = context();
    let hand = || {
        let mut sum = 0;
        for n in 0..black_box(NUMBERS) {
            let x = (n * 48_271 + 11) & 0x7fff_ffff;
            if !x.is_multiple_of(3) {
                sum += x * x % 1_000_003 + (x ^ 85) * (x ^ 85) % 1_000_003;
            }
        }
        sum
    };
    compare!(
        criterion,
        "numbers",
        NUMBERS,
        hand,
        cx.range(0..black_box(NUMBERS))
            .map(|n| (n * 48_271 + 11) & 0x7fff_ffff)
            .filter(|x| !x.is_multiple_of(3))
            .flat_map(|x| [x, x ^ 85])
            .map(|x| x * x % 1_000_003)
            .sum()
    );
}

fn strings(criterion: &mut Criterion) {
    let (cx, lines) = (context(), lines());
    let hand = || {
        let mut sum = 0;
        for line in &lines {
            for word in line.split(' ') {
                if word.len() > 2 {
                    sum += word.to_lowercase().bytes().map(u64::from).sum::<u64>();
                }
            }
        }
        sum
    };
    compare!(
        criterion,
        "strings",
        LINES,
        hand,
        cx.parallelize(&lines)
            .flat_map(|line| line.split(' '))
            .filter(|word| word.len() > 2)
            .map(|word| word.to_lowercase())
            .map(|word| word.bytes().map(u64::from).sum::<u64>())
            .sum()
    );
}

fn word_count(criterion: &mut Criterion) {
    let (cx, file) = (context(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, lines().join("\n")).unwrap();
    let text = cx.text_file(file.path());
    let hand = || {
        let (text, mut counts) = (std::fs::read_to_string(&file).unwrap(), HashMap::<&str, u64>::default());
        text.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
        counts.len() as u64
    };
    let fused = || {
        let words = pipeline!(
            text.flat_map(|line| line.split_ascii_whitespace()).map(|word| (word, 1u64)).reduce_by_key(|a, b| a + b)
        );
        words.count().unwrap()
    };
    // Without the macro, a word cannot borrow from its line.
    let unfused = || {
        let words = text.flat_map(|line| Vec::from_iter(line.split_ascii_whitespace().map(String::from)));
        words.map(|word| (word, 1u64)).reduce_by_key(|a, b| a + b).count().unwrap()
    };
    time(criterion, "word count", LINES, [("hand", &hand), ("fused", &fused), ("unfused", &unfused)]);
}

fn overhead(criterion: &mut Criterion) {
    let cx = RddContext::new().unwrap();
    let pairs = || cx.parallelize((0..100u64).map(|n| (n % 10, n)));
    criterion.bench_function("100 rows through reduce_by_key", |bencher| {
        bencher.iter(|| pairs().reduce_by_key(|a, b| a + b).collect())
    });
    criterion.bench_function("a new context", |bencher| bencher.iter(RddContext::new));
}

criterion_group!(benches, numbers, strings, word_count, overhead);
criterion_main!(benches);
