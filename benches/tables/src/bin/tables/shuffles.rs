//! The same fields through a shuffle, as a struct and as a tuple.

use chrono::{Datelike, NaiveDate};
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use tables::{Answer, Input};

const ROWS: u64 = 10_000_000;

#[derive(Serialize, Deserialize)]
struct Sale {
    id: u64,
    day: NaiveDate,
    net: Decimal,
    weight: f64,
    item: String,
}

#[inline]
fn fields(id: u64) -> (u64, NaiveDate, Decimal, f64, String) {
    let day = NaiveDate::from_yo_opt(2024, 1 + (id % 365) as u32).unwrap();
    (id, day, Decimal::new(id as i64, 2), id as f64, ["tea", "coffee", "milk"][id as usize % 3].to_owned())
}

fn digest(id: u64, day: NaiveDate, net: Decimal, weight: f64, item: &str) -> u64 {
    id + u64::from(day.ordinal()) + net.mantissa() as u64 + weight as u64 + item.len() as u64
}

pub fn structs(input: &Input) -> Answer {
    let cx = &input.cx;
    let sum = pipeline!(
        cx.range(0..ROWS)
            .map(fields)
            .map(|(id, day, net, weight, item)| Sale { id, day, net, weight, item })
            .repartition(8)
            .map(|sale| digest(sale.id, sale.day, sale.net, sale.weight, &sale.item))
            .sum()
    )?;
    Ok(vec![sum.to_string()])
}

pub fn tuples(input: &Input) -> Answer {
    let cx = &input.cx;
    let sum = pipeline!(
        cx.range(0..ROWS)
            .map(fields)
            .repartition(8)
            .map(|(id, day, net, weight, item)| digest(id, day, net, weight, &item))
            .sum()
    )?;
    Ok(vec![sum.to_string()])
}
