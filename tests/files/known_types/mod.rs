//! Dates, times, timestamps, decimals and UUIDs, with the features that make them known.
#![cfg(feature = "known-types")]

#[cfg(feature = "parquet")]
mod parquet;
mod text;

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::prelude::*;
use rdd_runtime::{For, Result};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::common::{Folder, LARGE, TINY, context, sorted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known {
    pub day: NaiveDate,
    pub time: NaiveTime,
    pub local: NaiveDateTime,
    pub instant: DateTime<Utc>,
    pub jiff_day: jiff::civil::Date,
    pub jiff_time: jiff::civil::Time,
    pub jiff_local: jiff::civil::DateTime,
    pub jiff_instant: jiff::Timestamp,
    pub net: Option<Decimal>,
    pub id: Uuid,
}

impl Known {
    /// Each time is the one that is `micros` after 1970.
    pub fn new(micros: i64, net: Option<Decimal>, id: u128) -> Self {
        let (instant, jiff_instant) =
            (DateTime::from_timestamp_micros(micros).unwrap(), jiff::Timestamp::from_microsecond(micros).unwrap());
        let (local, jiff_local) = (instant.naive_utc(), jiff::tz::Offset::UTC.to_datetime(jiff_instant));
        let (day, time, jiff_day, jiff_time) = (local.date(), local.time(), jiff_local.date(), jiff_local.time());
        Self { day, time, local, instant, jiff_day, jiff_time, jiff_local, jiff_instant, net, id: Uuid::from_u128(id) }
    }
}

/// From the year -9000 to 9000, but mostly near today, with decimals of every size that `DECIMAL(38, 18)` holds.
fn random_rows(count: usize) -> Vec<Known> {
    const YEAR: i64 = 31_557_600_000_000;
    let mut random = StdRng::seed_from_u64(7);
    let row = |index: usize| {
        let years = if index.is_multiple_of(4) { -10_970..7_030 } else { -5..100 };
        let unit = [1, 1_000, 1_000_000][index % 3];
        let micros = random.random_range(years.start * YEAR..years.end * YEAR) / unit * unit;
        let net = Decimal::new(random.random::<i64>() >> random.random_range(0..64), random.random_range(0..=18));
        Known::new(micros, (!index.is_multiple_of(9)).then_some(net), random.random())
    };
    (0..count).map(row).collect()
}

/// Unlike `==`, this sees the scale of a decimal.
fn as_json(rows: &impl Serialize) -> String {
    serde_json::to_string(rows).unwrap()
}

#[test]
fn known_values_come_back_from_a_shuffle_that_spills() -> Result<()> {
    let (cx, rows) = (context(TINY), random_rows(20_000));
    let by_day = pipeline!(cx.parallelize(rows.clone()).sort_by(|row| (Reverse(row.day), row.id)).collect())?;
    assert!(cx.metrics().bytes_spilled > 0);
    let mut expected = rows;
    expected.sort_by_key(|row| (Reverse(row.day), row.id));
    assert!(as_json(&by_day) == as_json(&expected));
    Ok(())
}

#[test]
fn a_known_key_finds_its_equals_however_it_is_held() -> Result<()> {
    let (cx, rows) = (context(LARGE), random_rows(3_000));
    let mut expected = BTreeMap::new();
    rows.iter().for_each(|row| *expected.entry(row.day).or_insert(0u64) += 1);
    let (rows, expected) = (cx.parallelize(rows), Vec::from_iter(expected));
    let lent = pipeline!(rows.map(|row| (&row.day, 1u64)).reduce_by_key(|a, b| a + b).collect())?;
    assert_eq!(sorted(lent), expected);
    let boxed = pipeline!(rows.map(|row| (Box::new(row.day), 1u64)).reduce_by_key(|a, b| a + b).collect())?;
    assert!(sorted(boxed).into_iter().map(|(day, count)| (*day, count)).eq(expected));
    Ok(())
}

#[test]
fn a_known_value_shows_as_its_text_where_serde_hides_its_type() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Event {
        Flat {
            #[serde(flatten)]
            known: Known,
            offset: DateTime<chrono::FixedOffset>,
            leap: NaiveTime,
            extremes: Vec<Decimal>,
        },
    }
    let event = |known| Event::Flat {
        known,
        offset: "2024-03-05T06:07:08+02:00".parse().unwrap(),
        leap: "23:59:60.5".parse().unwrap(),
        extremes: vec![Decimal::MAX, Decimal::MIN, Decimal::new(1, 28)],
    };
    let events = Vec::from_iter(random_rows(200).into_iter().map(event));
    let back = context(LARGE).parallelize_with(1, events.clone()).repartition(1).collect()?;
    assert_eq!(as_json(&back), as_json(&events));
    Ok(())
}

#[test]
fn text_saves_write_what_serde_does_and_read_it_back() -> Result<()> {
    let (cx, folder, rows) = (context(LARGE), Folder::new(), random_rows(3_000));
    let (json, csv) = (folder.join("rows.jsonl"), folder.join("rows.csv"));
    cx.parallelize(rows.clone()).save_as_json_lines(Output::file(&json))?;
    assert!(std::fs::read_to_string(&json).unwrap().lines().eq(rows.iter().map(as_json)));
    assert!(as_json(&cx.json_lines::<Known>(&json).collect()?) == as_json(&rows));

    cx.parallelize(rows.clone()).save_as_csv_file(&csv, For::Programs)?;
    let mut model = csv::Writer::from_writer(Vec::new());
    rows.iter().for_each(|row| model.serialize(row).unwrap());
    assert!(std::fs::read(&csv).unwrap() == model.into_inner().unwrap());
    assert!(as_json(&cx.csv_file::<Known>(&csv).collect()?) == as_json(&rows));
    Ok(())
}
