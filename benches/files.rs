//! `csv_file` and `json_lines` on two threads, beside a plain loop over the same library on one.

use std::fs::File;
use std::io::{BufRead, BufReader};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

const ROWS: u64 = 1_000_000;

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: String,
    price: f64,
    count: Option<u32>,
    note: String,
}

fn orders(cx: &RddContext, note: &'static str) -> Rdd<'static, Order> {
    cx.range(0..ROWS).map(move |id| Order {
        id,
        customer: format!("customer {}", id * 7919 % 100_003),
        price: (id * 31 % 10_000) as f64 / 100.0,
        count: (id % 5 > 0).then_some(id as u32 % 40),
        note: note.to_owned(),
    })
}

fn time(criterion: &mut Criterion, name: &str, plain: impl Fn() -> u64, ours: impl Fn() -> u64) {
    assert_eq!(plain(), ours());
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(ROWS)).sample_size(10);
    group.bench_function("plain loop", |bencher| bencher.iter(&plain));
    group.bench_function("two threads", |bencher| bencher.iter(&ours));
}

fn files(criterion: &mut Criterion) {
    let (cx, folder) =
        (RddContext::builder().threads(2).progress(false).build().unwrap(), tempfile::tempdir().unwrap());
    for (name, note) in [("csv", "leave at the door"), ("csv with quotes", "ring, then say \"parcel\"")] {
        let path = folder.path().join(name);
        orders(&cx, note).save_as_csv_file(&path, For::Programs).unwrap();
        let plain =
            || csv::Reader::from_path(&path).unwrap().deserialize::<Order>().map(|order| order.unwrap().id).sum();
        time(criterion, name, plain, || pipeline!(cx.csv_file::<Order>(&path).map(|order| order.id).sum()).unwrap());
    }

    let path = folder.path().join("orders.jsonl");
    orders(&cx, "leave at the door").save_as_json_lines(Output::file(&path)).unwrap();
    let plain = || {
        let lines = BufReader::new(File::open(&path).unwrap()).lines();
        lines.map(|line| serde_json::from_str::<Order>(&line.unwrap()).unwrap().id).sum()
    };
    time(criterion, "json lines", plain, || {
        pipeline!(cx.json_lines::<Order>(&path).map(|order| order.id).sum()).unwrap()
    });
}

criterion_group!(benches, files);
criterion_main!(benches);
