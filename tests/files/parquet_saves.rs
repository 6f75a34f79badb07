//! What a save to Parquet makes of a row's `Serialize`.
#![cfg(feature = "parquet")]

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::ErrorKind::Output as Unsaved;
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{Folder, LARGE, TINY, assert_fails, context};

#[test]
fn the_columns_are_what_serialize_writes() -> Result<()> {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Sale {
        #[serde(rename(deserialize = "Unit Price"))]
        price: Option<f64>,
        #[serde(alias = "quantity")]
        count: i128,
        #[serde(skip_deserializing)]
        note: Option<String>,
        #[serde(skip_serializing)]
        secret: u8,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let full = Sale { price: Some(1.5), count: 2, note: Some("a".to_owned()), secret: 3 };
    // One part has only nulls, and one has no rows.
    cx.parallelize_with(3, [(1, vec![Sale::default()]), (2, vec![full])]).save_as_parquet(folder.join("sales"))?;
    let expected = [
        json!({"0": 1, "1": [{"price": null, "count": "0", "note": null}]}),
        json!({"0": 2, "1": [{"price": 1.5, "count": "2", "note": "a"}]}),
    ];
    assert_eq!(cx.parquet_file::<Value>(folder.join("sales")).collect()?, expected);
    Ok(())
}

#[test]
fn fields_that_serde_leaves_out_or_shows_late_come_back() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Event {
        Ping,
        Click { x: i32, keys: Vec<(u8, String)> },
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Visit {
        from: Ipv4Addr,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tags: Vec<String>,
        events: Option<Vec<Event>>,
    }
    let visit = |n: u8| Visit {
        from: Ipv4Addr::new(10, 0, 0, n),
        tags: vec!["a".to_owned(); usize::from(n % 3)],
        events: (n > 0).then(|| {
            (1..n)
                .map(|x| {
                    if x < 3 {
                        Event::Ping
                    } else {
                        Event::Click { x: x.into(), keys: vec![(x, "k".to_owned()); usize::from(x - 3)] }
                    }
                })
                .collect()
        }),
    };
    let (cx, folder, visits) = (context(LARGE), Folder::new(), Vec::from_iter((0..8).map(visit)));
    cx.parallelize_with(1, visits.clone()).save_as_parquet(folder.join("visits"))?;
    assert_eq!(cx.parquet_file::<Visit>(folder.join("visits")).collect()?, visits);
    assert_fails(cx.parallelize_with(4, visits).save_as_parquet(folder.join("parts")), Unsaved, &["the same columns"]);
    Ok(())
}

#[test]
fn pages_and_row_groups_hold_any_run_of_values() -> Result<()> {
    type Row = (u64, Option<i16>, String, Vec<Option<bool>>, BTreeMap<u8, f32>);
    // Stretches of one value, of a few, and of distinct ones, so that runs and dictionaries start and end everywhere.
    let row = |index: u64| -> Row {
        let distinct = [1, 3, 700, u64::MAX]
            [StdRng::seed_from_u64(index / 9_001 + index % 2 * (index / 77 % 2)).random_range(0..4)];
        let n = index.wrapping_mul(0x9E37_79B9_7F4A_7C15) % distinct;
        let flags = (0..n % 4).map(|bit| (n >> bit & 3 > 0).then_some(n >> bit & 1 == 1)).collect();
        (
            n,
            (!n.is_multiple_of(3)).then_some(n as i16),
            format!("{n:x}"),
            flags,
            (0..n as u8 % 3).map(|key| (key, n as f32)).collect(),
        )
    };
    let folder = Folder::new();
    let saves = [
        (TINY, 280_000, 1, Output::dir(folder.join("rows"))),
        (LARGE, 50_000, 7, Output::file(folder.join("one")).gzip()),
    ];
    for ((memory, count, partitions, output), name) in saves.into_iter().zip(["rows", "one"]) {
        let cx = context(memory);
        cx.range_with(partitions, 0..count).map(row).save_as_parquet(output)?;
        let read = cx.parquet_file::<Row>(folder.join(name)).partitions(1).zip_with_unique_id();
        assert_eq!(read.filter(|(read, index)| *read == row(*index)).count()?, count);
    }
    Ok(())
}

#[test]
fn what_parquet_has_no_type_for_is_refused() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Chain {
        next: Option<Box<Chain>>,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.join("out");
    assert_fails(cx.parallelize([Chain { next: None }]).save_as_parquet(&path), Unsaved, &["holds itself"]);
    assert_fails(cx.parallelize([(1, Ok::<u8, u8>(1))]).save_as_parquet(&path), Unsaved, &["`1` is an enum"]);
    let mixed = cx.parallelize_with(1, [json!({"a": 1}), json!({"a": "x"})]);
    assert_fails(mixed.save_as_parquet(&path), Unsaved, &["`a` has values of several types"]);
    assert_fails(mixed.save_as_json_lines(Output::dir(&path).round()), Unsaved, &["only for Parquet"]);
    #[cfg(not(feature = "known-types"))]
    assert_fails(
        cx.parallelize([(1, None::<chrono::NaiveDate>)]).save_as_parquet(&path),
        Unsaved,
        &["feature `chrono`"],
    );
    assert!(!path.exists());
}
