//! Numbers and `bool`s in CSV, as other programs export them.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::prelude::*;
use rdd_runtime::{CsvFile, Result};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, context};

/// Asserts that each text, alone in its column, reads as the value beside it, or has a problem that says that.
#[track_caller]
fn assert_reads<T: Data + ToString>(options: fn(CsvFile<(T,)>) -> CsvFile<(T,)>, cases: &[(&str, &str)]) {
    let (cx, folder) = (context(LARGE), Folder::new());
    for (text, expected) in cases {
        let source = options(cx.csv_file(folder.write("value.csv", format!("\"{text}\"\n"))).no_header());
        match source.first() {
            Ok((value,)) => assert_eq!(value.to_string(), *expected, "{text}"),
            Err(error) => assert!(expected.contains('`') && error.to_string().contains(expected), "{text}: {error}"),
        }
    }
}

#[test]
fn a_number_is_read_unless_it_could_mean_two_things() {
    let (comma, point) = ("`.decimal_comma()`", "`.decimal_point()`");
    let integers = [
        ("3.0", "3"),
        ("-3,00", "-3"),
        ("1e+05", "100000"),
        ("1,234,567", "1234567"),
        ("1 234", "1234"),
        ("1234.000", "1234"),
    ];
    assert_reads::<i64>(|source| source, &integers);
    assert_reads::<i64>(
        |source| source,
        &[("3.000", comma), ("3,000", point), ("3.5", "not a `i64`"), ("1,23,4", "not a `i64`")],
    );
    assert_reads::<i64>(CsvFile::decimal_point, &[("3.000", "3"), ("3,000", "3000"), ("3,0", "not a `i64`")]);
    assert_reads::<i64>(CsvFile::decimal_comma, &[("3.000", "3000"), ("3,000", "3"), ("3.0", comma)]);
    assert_reads::<u8>(|source| source, &[("256.0", "not a `u8`"), ("-1", "not a `u8`")]);

    let grouped = ["1,234.50", "1.234,50", "1'234.50", "1\u{a0}234,50"];
    assert_reads::<f64>(|source| source, &grouped.map(|text| (text, "1234.5")));
    assert_reads::<Decimal>(|source| source, &grouped.map(|text| (text, "1234.50")));
    assert_reads::<f64>(
        |source| source,
        &[("3.000", "3"), ("1,234", point), ("12,34,567.5", "1234567.5"), ("-0.0", "-0"), ("1.2.3", "not a `f64`")],
    );
    assert_reads::<bool>(
        |source| source,
        &[("yes", "true"), ("N", "false"), ("t", "true"), ("0.0", "false"), ("2", "not a `bool`")],
    );
}

#[test]
fn short_numbers_are_what_std_parses() -> Result<()> {
    let (cx, folder, mut random) = (context(LARGE), Folder::new(), StdRng::seed_from_u64(2));
    let text = |_| {
        (0..random.random_range(1..22))
            .map(|_| char::from(b"0123456789012345678901234567.-:/"[random.random_range(0..32)]))
            .collect()
    };
    let texts: Vec<String> = (0..20_000).map(text).collect();
    let floats = cx.csv_file::<(f64,)>(folder.write("numbers.csv", texts.join("\n"))).no_header().decimal_point();
    let bits = floats.results().map(|row| row.ok().map(|(float,)| float.to_bits())).collect()?;
    assert!(bits.into_iter().eq(texts.iter().map(|text| text.parse().ok().map(f64::to_bits))));
    Ok(())
}

#[test]
fn one_optional_column_is_saved_without_an_empty_line() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Only<T> {
        x: Option<T>,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let (numbers, texts) =
        ([None, Some(1u8)].map(|x| Only { x }), [None, Some(String::new()), Some("a".to_owned())].map(|x| Only { x }));
    cx.parallelize(numbers.clone()).save_as_csv_file(folder.join("numbers"), For::Programs)?;
    cx.parallelize(texts.clone()).save_as_csv_file(folder.join("texts"), For::Programs)?;
    assert_eq!(
        cx.text_file([folder.join("numbers"), folder.join("texts")]).collect()?,
        ["x", "\"\"", "1", "x,", ",", "\"\",", "a,"]
    );
    assert_eq!(cx.csv_file::<Only<u8>>(folder.join("numbers")).collect()?, numbers);
    assert_eq!(cx.csv_file::<Only<String>>(folder.join("texts")).collect()?, texts);
    // As version 0.1.0 saved them.
    assert_eq!(cx.csv_file::<Only<String>>(folder.write("old", "x\n\n\"\"\na\n")).collect()?, texts);
    Ok(())
}
