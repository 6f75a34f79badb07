//! Scans of a wide table and of a nested one, which the readers have not been tuned to.

use chrono::{DateTime, Timelike, Utc};
use rdd_runtime::prelude::*;
use serde::Deserialize;
use tables::{Answer, Input, scan};

/// Reads four of 120 columns.
pub fn wide(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Reading<'r> {
        at: DateTime<Utc>,
        label_7: &'r str,
        count_21: Option<i64>,
        level_38: f64,
    }
    let mut totals = scan!(input, "wide" as Reading<'_> =>
        .filter(|reading| reading.at.hour() < 12)
        .map(|reading| (reading.label_7, (reading.count_21.unwrap_or(0), reading.level_38)))
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1))
        .collect())?;
    totals.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(totals.iter().map(|(label, (count, level))| format!("{label}|{count}|{level}")).collect())
}

/// Reads a struct and a list of structs. CSV has no such table.
pub fn nested(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Order<'r> {
        #[serde(borrow)]
        buyer: Buyer<'r>,
        items: Vec<Item>,
    }
    #[derive(Deserialize)]
    struct Buyer<'r> {
        country: &'r str,
    }
    #[derive(Deserialize)]
    struct Item {
        count: i64,
        price: f64,
    }
    let mut totals = scan!(input, "nested" as Order<'_> =>
        .map(|order| (order.buyer.country, order.items.iter().map(|item| item.count as f64 * item.price).sum::<f64>()))
        .reduce_by_key(|a, b| a + b)
        .collect())?;
    totals.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(totals.iter().map(|(country, total)| format!("{country}|{total}")).collect())
}
