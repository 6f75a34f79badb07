//! Parquet's rarer types, and damaged files. `peer.py` writes them.

use std::collections::BTreeMap;
use std::fmt::Debug;

use chrono::{DateTime, NaiveDateTime, Utc};
use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::peer;
use crate::common::{Folder, LARGE, assert_fails, context};

#[derive(Deserialize)]
struct Row<T> {
    x: T,
}

/// Asserts that each row of the file, or the problem with it, has the text that is expected.
#[track_caller]
fn assert_reads<T: DeserializeOwned + Debug + 'static>(folder: &Folder, name: &str, expected: &[&str]) {
    let source = context(LARGE).parquet_file::<Row<T>>(folder.join(name)).results();
    let rows = source.map(|row| row.map_or_else(|bad| bad.problem, |row| format!("{:?}", row.x))).collect().unwrap();
    let agrees =
        |(row, expected): (&String, &&str)| row == expected || row.starts_with("in `x`") && row.contains(expected);
    assert!(rows.len() == expected.len() && rows.iter().zip(expected).all(agrees), "{name}: {rows:?}");
}

#[test]
#[ignore = "needs Python with duckdb and pyarrow"]
fn a_value_is_read_as_it_is_or_is_a_bad_record() {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "the fields are only shown")]
    struct Inner {
        a: i64,
        note_text: Option<String>,
    }
    let folder = &Folder::new();
    peer("write-hard", folder);

    assert_reads::<DateTime<Utc>>(folder, "int96.parquet", &["9999-12-31T00:00:00Z", "2020-01-01T12:00:00Z"]);
    assert_reads::<NaiveDateTime>(folder, "int96.parquet", &["9999-12-31T00:00:00", "2020-01-01T12:00:00"]);
    assert_reads::<i64>(folder, "int96.parquet", &["expected i64", "1577880000000000000"]);
    assert_reads::<String>(folder, "zone.parquet", &["\"2020-01-01T12:00:00Z\""]);
    assert_reads::<DateTime<Utc>>(folder, "units", &["2020-01-01T12:00:00Z"; 3]);
    assert_reads::<i64>(folder, "units", &["1577880000000", "another unit", "another unit"]);
    assert_reads::<String>(folder, "time.parquet", &["\"06:07:08.500\""]);
    assert_reads::<String>(folder, "infinity.parquet", &["infinite"]);
    assert_reads::<i32>(folder, "infinity.parquet", &["2147483647"]);

    assert_reads::<Inner>(folder, "struct.parquet", &["Inner { a: 1, note_text: Some(\"x\") }", "it is null"]);
    assert_reads::<BTreeMap<String, u8>>(folder, "map.parquet", &["{\"a\": 1}", "it is null"]);
    assert_reads::<String>(folder, "uuid.parquet", &["\"123e4567-e89b-12d3-a456-426614174000\""]);
    assert_reads::<String>(folder, "binary.parquet", &["\"é\"", "not UTF-8"]);
    assert_reads::<Vec<u8>>(folder, "binary.parquet", &["[195, 169]", "[255]"]);

    assert_reads::<f64>(folder, "integers.parquet", &["3.0", "is not exactly a float"]);
    assert_reads::<Decimal>(folder, "decimals.parquet", &["1234567890123456.78", "0.10", "-7.00"]);
    assert_reads::<f64>(folder, "decimals.parquet", &["1234567890123456.8", "0.1", "-7.0"]);
    assert_reads::<i64>(folder, "decimals.parquet", &["is not an integer", "0.10, is not an integer", "-7"]);

    assert_reads::<i64>(folder, "wide.parquet", &["-5", "is not an integer"]);
    assert_reads::<i64>(folder, "durations", &["1", "another unit"]);
    assert_reads::<String>(folder, "durations", &["\"PT1s\"", "\"-PT1.500s\""]);
    let twins = context(LARGE).parquet_file::<BTreeMap<String, u8>>(folder.join("twins.parquet"));
    assert_fails(twins.count(), ErrorKind::Input, &["several columns have the name `x`"]);

    assert_reads::<u8>(folder, "uncounted.parquet", &["1", "2", "3"]);
    let flipped = context(LARGE).parquet_file::<Row<i64>>(folder.join("flipped.parquet"));
    assert_fails(flipped.results().count(), ErrorKind::Input, &["flipped.parquet", "checksum"]);
}

#[test]
fn every_shape_that_a_save_writes_is_read_back() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Colour {
        Red,
        Green,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Id(u64);
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Shapes {
        numbers: (u8, i16, u32, f32, [f64; 2]),
        id: Id,
        letter: char,
        colour: Option<Colour>,
        nothing: (),
        bytes: Vec<u8>,
        lists: Vec<Option<Vec<String>>>,
        by_number: BTreeMap<i32, (bool, String)>,
    }
    let shapes = |n: u8| Shapes {
        numbers: (n, -i16::from(n), u32::MAX, 0.1, [1.5, f64::MAX]),
        id: Id(u64::MAX - u64::from(n)),
        letter: '若',
        colour: [None, Some(Colour::Red), Some(Colour::Green)][usize::from(n % 3)].clone(),
        nothing: (),
        bytes: vec![n; usize::from(n % 4)],
        lists: (0..n % 3)
            .map(|len| (len > 0).then(|| vec!["longer than a view's twelve bytes".to_owned(); 2]))
            .collect(),
        by_number: (0..n % 3).map(|key| (key.into(), (key > 0, key.to_string()))).collect(),
    };
    let (cx, folder, rows) = (context(LARGE), Folder::new(), Vec::from_iter((0..20).map(shapes)));
    cx.parallelize(rows.clone()).save_as_parquet(folder.join("shapes"))?;
    assert_eq!(cx.parquet_file::<Shapes>(folder.join("shapes")).collect()?, rows);

    let pairs = [("a".to_owned(), 1u64), ("b".to_owned(), 2)];
    cx.parallelize(pairs.clone()).save_as_parquet(Output::file(folder.join("pairs")))?;
    assert_eq!(cx.parquet_file::<(String, u64)>(folder.join("pairs")).collect()?, pairs);
    Ok(())
}
