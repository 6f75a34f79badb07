//! Reading and writing JSON, with `serde_json` as the model.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rdd_runtime::ErrorKind::{Input, Output as Unsaved};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{Folder, LARGE, as_people_save, assert_fails, context};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Sale {
    id: i64,
    price: Option<f64>,
    item_name: String,
}

fn random_value(random: &mut StdRng, depth: u32) -> Value {
    let text = |random: &mut StdRng| -> String {
        let pieces = ["a", "plain words of some length", "\"", "\\", "\n", "\u{1}", "é", "😀", "]", "}"];
        (0..random.random_range(0..4)).map(|_| *pieces.choose(random).unwrap()).collect()
    };
    match random.random_range(0..if depth < 3 { 8 } else { 6 }) {
        0 => json!([None, Some(true), Some(false)].choose(random)),
        1 => json!(random.random::<i64>() >> random.random_range(0..64)),
        2 => json!(f64::from(random.random_range(-99_999..99_999)) / 100.0),
        3 => json!(random.random::<f64>() * 10f64.powi(random.random_range(-30..30))),
        4 | 5 => json!(text(random)),
        6 => (0..random.random_range(0..4)).map(|_| random_value(random, depth + 1)).collect(),
        _ => (0..random.random_range(0..4)).map(|_| (text(random), random_value(random, depth + 1))).collect(),
    }
}

#[test]
fn values_are_written_and_read_as_serde_json_does() -> Result<()> {
    let (cx, folder, mut random) = (context(LARGE), Folder::new(), StdRng::seed_from_u64(3));
    let (values, path) = (Vec::from_iter((0..3_000).map(|_| random_value(&mut random, 0))), folder.join("values"));
    cx.parallelize(values.clone()).save_as_json_lines(Output::file(&path))?;
    assert!(std::fs::read_to_string(&path).unwrap().lines().eq(values.iter().map(Value::to_string)));
    assert!(cx.json_lines::<Value>(&path).collect()? == values);
    let pretty = folder.write("pretty", serde_json::to_string_pretty(&values).unwrap());
    assert!(cx.json_file::<Value>(pretty).collect()? == values);

    // Each line has one byte changed, which may or may not break it.
    let damage = |value: &Value| {
        let mut text = value.to_string();
        let place = text.floor_char_boundary(random.random_range(0..text.len()));
        text.replace_range(
            place..text.ceil_char_boundary(place + 1),
            ["\"", ",", "0", "\\", "e", "-", "]", ". "].choose(&mut random).unwrap(),
        );
        text
    };
    let lines = Vec::from_iter(values.iter().map(damage));
    let read = cx.json_lines::<Value>(folder.write("damaged", lines.join("\n"))).results().map(|row| row.ok());
    for (line, read) in lines.iter().zip(read.collect()?) {
        assert_eq!(read, serde_json::from_str(line).ok(), "{line}");
    }
    Ok(())
}

#[test]
fn keys_may_change_their_order_and_their_spaces_from_row_to_row() -> Result<()> {
    let (cx, folder, mut random) = (context(LARGE), Folder::new(), StdRng::seed_from_u64(4));
    let line = |n: i64| {
        let mut entries =
            vec![format!("\"id\":{n}"), format!("\"price\": {n}.5"), format!("\"item_name\":\"n\\u00e9{n}\"")];
        entries.extend(
            ["\"idx\"", "\"a much longer key than the others have\""]
                .map(|key| format!("{key}:{}", random_value(&mut random, 0))),
        );
        if random.random_ratio(1, 4) {
            entries.swap(random.random_range(0..5), random.random_range(0..5));
            entries.truncate(random.random_range(0..=5));
        }
        format!("{{{} }}", entries.join(if random.random_ratio(1, 9) { " , " } else { "," }))
    };
    let lines = Vec::from_iter((0..2_000).map(line));
    let expected = Vec::from_iter(lines.iter().map(|line| serde_json::from_str::<Sale>(line).unwrap()));
    assert!(cx.json_lines::<Sale>(folder.write("sales", lines.join("\n"))).collect()? == expected);
    let twice = cx.json_lines::<Sale>(folder.write("twice", "{\"id\":1,\"x\":2}\n{\"id\":1,\"id\":2}")).partitions(1);
    assert_fails(twice.count(), Input, &["line 2", "duplicate field `id`"]);
    Ok(())
}

#[test]
fn enums_and_keys_that_are_not_text_are_as_serde_json_has_them() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Unit,
        Newtype(BTreeMap<i8, char>),
        Tuple(u128, f32, ()),
        Struct { flags: BTreeMap<bool, Option<u8>> },
    }
    let shapes = [
        Shape::Unit,
        Shape::Newtype([(-1, 'é')].into()),
        Shape::Tuple(u128::MAX, 0.1, ()),
        Shape::Struct { flags: [(true, None)].into() },
    ];
    let (cx, folder) = (context(LARGE), Folder::new());
    cx.parallelize(shapes.clone()).save_as_json_lines(folder.join("shapes"))?;
    let expected = shapes.each_ref().map(|shape| serde_json::to_string(shape).unwrap());
    assert_eq!(cx.text_file(folder.join("shapes")).collect()?, expected);
    assert_eq!(cx.json_lines::<Shape>(folder.join("shapes")).collect()?, shapes);
    let pairs_as_keys = cx.parallelize([BTreeMap::from([((1, 2), 3)])]);
    assert_fails(pairs_as_keys.save_as_json_lines(folder.join("pairs")), Unsaved, &["key must be a string"]);
    Ok(())
}

#[test]
fn what_python_and_bigquery_write_is_read() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let lines = r#"{"id": "1", "price": NaN, "other": -Infinity}
        {"id": 2.0, "price": -Infinity}
        {"id": -3, "price": "0.5", "item_name": "cut \ud83d, whole \ud83d\ude00"}"#;
    let sales = || cx.json_lines::<Sale>(folder.write("sales", lines));
    assert_fails(sales().count(), Input, &["line 3", "`.lossy()`"]);
    let shown = sales().lossy().map(|sale| format!("{} {:?} {}", sale.id, sale.price, sale.item_name)).collect()?;
    assert_eq!(shown, ["1 Some(NaN) ", "2 Some(-inf) ", "-3 Some(0.5) cut \u{fffd}, whole 😀"]);
    for bad in [r#"{"id": 1.5}"#, r#"{"id": "x"}"#, r#"{"price": 1e999}"#, r#"{"item_name": 1}"#, r#"{"id": 01}"#] {
        assert_fails(cx.json_lines::<Sale>(folder.write("bad", bad)).count(), Input, &["line 1"]);
    }
    Ok(())
}

#[test]
fn a_decimal_keeps_every_digit_even_under_flatten() -> Result<()> {
    #[derive(Deserialize)]
    struct Amounts {
        rate: f64,
        net: Decimal,
    }
    #[derive(Deserialize)]
    struct Row {
        gross: Decimal,
        #[serde(flatten)]
        amounts: Amounts,
    }
    let (cx, folder, long) = (context(LARGE), Folder::new(), "1234567890123456.78");
    let json =
        cx.json_lines::<Row>(folder.write("a", format!(r#"{{"gross": {long}, "rate": {long}, "net": {long}}}"#)));
    let csv = cx.csv_file::<Row>(folder.write("b", format!("gross,rate,net\n{long},{long},{long}")));
    let shown = json.union(&csv).map(|row| format!("{} {} {}", row.gross, row.amounts.rate, row.amounts.net));
    assert_eq!(shown.collect()?, vec![format!("{long} 1234567890123456.8 {long}"); 2]);
    Ok(())
}

#[test]
fn values_that_are_not_one_to_a_line_are_read_by_json_file() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let sales = [1, 2].map(|id| Sale { id, price: None, item_name: "] \" {".to_owned() });
    let pretty = sales.each_ref().map(|sale| serde_json::to_string_pretty(sale).unwrap());
    let compact = sales.each_ref().map(|sale| serde_json::to_string(sale).unwrap());
    let layouts = [
        format!("[{}]", compact.join(",")),
        format!("[\n{}\n]\n", pretty.join(",\n")),
        pretty.join("\n"),
        compact.concat(),
    ];
    for (way, bytes) in layouts.iter().flat_map(|layout| as_people_save(layout)) {
        let path = folder.write("sales", bytes);
        assert_fails(cx.json_lines::<Sale>(&path).partitions(1).count(), Input, &["`json_file`"]);
        assert_eq!(cx.json_file::<Sale>(&path).partitions(3).collect()?, sales, "{way}");
    }
    for (text, problem) in [
        ("[{}, {}", "ends before its array"),
        ("[{} {}]", "`,` or `]`"),
        ("[{},]", "a value"),
        ("{\"id\":", "ends inside"),
    ] {
        assert_fails(cx.json_file::<Sale>(folder.write("cut", text)).results().count(), Input, &[problem]);
    }
    let some_bad = cx.json_file::<Sale>(folder.write("mixed", "[\n{\n},\n{\"id\": []},\n{}]")).results();
    assert_eq!(some_bad.map(|row| row.map(|sale| sale.id).map_err(|bad| bad.line)).collect()?, [Ok(0), Err(4), Ok(0)]);
    Ok(())
}

#[test]
fn nesting_past_the_limit_is_an_error() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let deep = folder.write("deep", format!("{{\"other\": {}", "[".repeat(1 << 20)));
    assert_fails(cx.json_lines::<Sale>(&deep).count(), Input, &["nested more than 128 levels"]);
    assert_fails(cx.json_lines::<Value>(&deep).count(), Input, &["nested more than 128 levels"]);

    let nested = |levels: u64| {
        cx.range(levels..levels + 1).map(|levels| (0..levels).fold(Value::Null, |inner, _| Value::Array(vec![inner])))
    };
    assert_eq!(nested(1_000).repartition(2).count()?, 1);
    assert_fails(
        nested(5_000).repartition(2).count(),
        rdd_runtime::ErrorKind::Codec,
        &["nested more than 1024 levels"],
    );
    assert_fails(nested(5_000).save_as_json_lines(folder.join("out")), Unsaved, &["nested more than 1024 levels"]);
    Ok(())
}
