//! The known types in Parquet's own.

use std::collections::BTreeMap;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Utc};
use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{Known, random_rows};
use crate::common::{Folder, LARGE, assert_fails, context};
use crate::interop::peer;

#[test]
fn known_values_come_back_at_any_depth() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Due(NaiveDate);
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Deep {
        rows: Vec<Option<Known>>,
        by_day: BTreeMap<NaiveDate, Decimal>,
        due: Due,
        boxed: Option<Box<Decimal>>,
        offset: DateTime<FixedOffset>,
    }
    #[derive(Deserialize)]
    struct Stored {
        due: i32,
        boxed: Option<f64>,
        offset: String,
    }
    let deep = |rows: &[Known]| Deep {
        rows: rows.iter().map(|row| row.net.map(|_| row.clone())).collect(),
        by_day: rows.iter().filter_map(|row| Some((row.day, row.net?))).collect(),
        due: Due(NaiveDate::default() + chrono::Days::new(3)),
        boxed: Some(Decimal::new(25, 1).into()),
        offset: "2024-03-05T06:07:08+02:00".parse().unwrap(),
    };
    let (cx, folder, rows) = (context(LARGE), Folder::new(), Vec::from_iter(random_rows(9_000).chunks(3).map(deep)));
    cx.parallelize(rows.clone()).save_as_parquet(folder.join("deep"))?;
    assert!(cx.parquet_file::<Deep>(folder.join("deep")).collect()? == rows);
    // Text could be read as neither number.
    let stored = cx.parquet_file::<Stored>(folder.join("deep")).map(|row| (row.due, row.boxed, row.offset));
    assert_eq!(stored.first()?, (3, Some(2.5), "2024-03-05T06:07:08+02:00".to_owned()));
    Ok(())
}

#[test]
fn finer_digits_are_refused_until_an_option_rounds_or_keeps_them() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sale {
        net: Decimal,
        at: DateTime<Utc>,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let saved = |net: &str, at: &str, options: fn(Output) -> Output| {
        let (sale, path) = (Sale { net: net.parse().unwrap(), at: at.parse().unwrap() }, folder.join("sales"));
        cx.parallelize([sale]).save_as_parquet(options(Output::dir(&path).overwrite()))?;
        cx.parquet_file::<Sale>(&path).first().map(|sale| format!("{} {:?}", sale.net, sale.at))
    };
    let (coarse, fine) = ("2024-03-05T06:07:08Z", "1969-12-31T23:59:59.999999999Z");
    let refused = |outcome, parts: &[&str]| drop(assert_fails(outcome, ErrorKind::Output, parts));

    assert_eq!(saved("1.5", coarse, |output| output)?, format!("1.500000000000000000 {coarse}"));
    assert_eq!(
        saved("12345678901234567890.5", coarse, |output| output)?,
        format!("12345678901234567890.500000000 {coarse}")
    );
    assert_eq!(saved("-1.500", coarse, |output| output.decimal("net", 4, 2))?, format!("-1.50 {coarse}"));
    refused(
        saved("1.005", coarse, |output| output.decimal("net", 18, 2)),
        &["`net` has 1.005", "`.round()`", "`.decimal(\"net\""],
    );
    refused(saved("99.995", coarse, |output| output.decimal("net", 4, 2).round()), &["too large for DECIMAL(4, 2)"]);
    refused(saved("1", fine, |output| output), &["`at`", "`.round()`", "`.nanoseconds()`"]);
    assert_eq!(
        saved("-1.005", fine, |output| output.decimal("net", 18, 2).round())?,
        "-1.01 1969-12-31T23:59:59.999999Z"
    );
    assert_eq!(saved("1", fine, |output| output.decimal("net", 20, 0).nanoseconds())?, format!("1 {fine}"));
    refused(saved("1", "9999-01-01T00:00:00Z", Output::nanoseconds), &["nanoseconds cannot reach"]);
    refused(saved("1", coarse, |output| output.decimal("gross", 18, 2)), &["\"gross\"", "names no field"]);
    refused(saved("1", coarse, |output| output.decimal("net", 39, 2)), &["from 1 to 38"]);
    Ok(())
}

#[test]
fn a_date_is_read_under_flatten_and_as_a_kind_that_keeps_it() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        number: u8,
        #[serde(flatten)]
        known: Known,
    }
    #[derive(Deserialize)]
    struct Midnight {
        day: NaiveDateTime,
    }
    #[derive(Deserialize)]
    struct Counted {
        #[serde(with = "chrono::serde::ts_seconds")]
        day: DateTime<Utc>,
        #[serde(with = "chrono::serde::ts_nanoseconds_option")]
        instant: Option<DateTime<Utc>>,
    }
    #[derive(Deserialize)]
    struct Zoned {
        #[serde(rename = "local")]
        _local: DateTime<Utc>,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let rows = [Some(Decimal::MAX / Decimal::from(u64::MAX >> 20)).map(|net| net.round_dp(9)), None];
    let rows = rows.map(|net| Flat { number: 1, known: Known::new(1_709_618_828_000_001, net, 5) });
    cx.parallelize(rows.clone()).save_as_parquet(folder.join("flat"))?;
    assert_eq!(cx.parquet_file::<Flat>(folder.join("flat")).collect()?, rows);
    assert_eq!(
        cx.parquet_file::<Midnight>(folder.join("flat")).map(|row| row.day.to_string()).first()?,
        "2024-03-05 00:00:00"
    );
    let counted = cx.parquet_file::<Counted>(folder.join("flat")).map(|row| (row.day, row.instant));
    assert_eq!(counted.first()?, ("2024-03-05T00:00:00Z".parse().unwrap(), Some(rows[0].known.instant)));
    cx.empty::<Flat>().save_as_parquet(folder.join("none"))?;
    assert_eq!(cx.parquet_file::<Flat>(folder.join("none")).count()?, 0);
    assert_fails(
        cx.parquet_file::<Zoned>(folder.join("flat")).count(),
        ErrorKind::Input,
        &["`local`", "`NaiveDateTime`"],
    );
    Ok(())
}

/// `peer.py` makes the same rows.
fn shared_rows() -> Vec<Known> {
    let row = |n: i64| {
        Known::new((n - 100) * 987_654_321_012, (n % 5 > 0).then(|| Decimal::new(n * n - 500, 2)), (n as u128) << 118)
    };
    (0..1_000).map(row).collect()
}

fn exchange_with(peers: &str, files: &[&str]) -> Result<()> {
    let (cx, folder, rows) = (context(LARGE), Folder::new(), shared_rows());
    let ours = cx.parallelize(rows.clone());
    ours.save_as_parquet(folder.join("ours"))?;
    ours.save_as_parquet(Output::file(folder.join("ours.parquet")).decimal("net", 9, 2).zstd())?;
    ours.save_as_csv(folder.join("ours-csv"))?;
    ours.save_as_json_lines(folder.join("ours-json"))?;
    peer(peers, &folder);
    for name in files {
        let theirs: Rdd<Known> = match name.rsplit('.').next() {
            Some("csv") => cx.csv_file(folder.join(name)).into(),
            Some("jsonl") => cx.json_lines(folder.join(name)).into(),
            _ => cx.parquet_file(folder.join(name)).into(),
        };
        assert!(theirs.collect()? == rows, "{name}");
    }
    Ok(())
}

#[test]
#[ignore = "needs Python with duckdb, pandas, polars and pyarrow"]
fn duckdb_polars_and_pyarrow_exchange_every_known_type() -> Result<()> {
    let files = ["duckdb.parquet", "duckdb.csv", "duckdb.jsonl", "polars.parquet", "polars.csv", "polars.jsonl"];
    exchange_with("exchange", &[&files[..], &["pyarrow.parquet", "pyarrow.csv", "pandas.csv"]].concat())
}

#[test]
#[ignore = "needs Java, and Python with pyspark"]
fn spark_exchanges_every_known_type_that_it_has() -> Result<()> {
    exchange_with("exchange-with-spark", &["spark.parquet", "spark.csv", "spark.jsonl"])
}
