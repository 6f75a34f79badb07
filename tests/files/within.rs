//! `.within` keeps what `filter` would, and reads less to find it.

use std::ops::RangeBounds;
use std::path::Path;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::ErrorKind::Input;
use rdd_runtime::prelude::*;
use rdd_runtime::{Limit, Result};
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, assert_fails, context, sorted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    id: u64,
    year: Option<i32>,
    place: String,
    level: Option<f64>,
}

fn reading(id: u64) -> Reading {
    let place = ["Oslo", "a/b", "Åre", "10", "9"][id as usize % 5].to_owned();
    Reading {
        id,
        year: (!id.is_multiple_of(11)).then_some(id as i32 % 13 - 3),
        place,
        level: (!id.is_multiple_of(7)).then_some(id as f64 / 8.0 - 9.0),
    }
}

/// The ids that each format and layout keeps.
fn kept_by_all<L: Limit>(
    cx: &RddContext,
    folder: &Path,
    column: &str,
    range: impl RangeBounds<L> + Clone,
) -> Result<Vec<Vec<u64>>> {
    let mut kept = Vec::new();
    for layout in ["flat", "folders"] {
        let path = |format: &str| folder.join(layout).join(format);
        let mut sources: Vec<Rdd<Reading>> = vec![cx.csv_file(path("csv")).within(column, range.clone()).into()];
        sources.push(cx.json_lines(path("json")).within(column, range.clone()).into());
        #[cfg(feature = "parquet")]
        sources.push(cx.parquet_file(path("parquet")).within(column, range.clone()).into());
        for source in sources {
            kept.push(sorted(source.map(|row| row.id).collect()?));
        }
    }
    Ok(kept)
}

#[test]
fn a_range_keeps_what_a_filter_keeps() -> Result<()> {
    let (cx, folder, mut random) = (context(LARGE), Folder::new(), StdRng::seed_from_u64(1));
    let rows = cx.range(0..150).map(reading);
    for (layout, columns) in [("flat", &[][..]), ("folders", &["year", "place"])] {
        let output = |format: &str| Output::dir(folder.join(layout).join(format)).partition_by(columns.iter().copied());
        rows.save_as_csv(output("csv"))?;
        rows.save_as_json_lines(output("json"))?;
        #[cfg(feature = "parquet")]
        rows.save_as_parquet(output("parquet"))?;
    }
    let check = |kept: Vec<Vec<u64>>, keeps: &dyn Fn(Reading) -> bool| {
        let expected = Vec::from_iter((0..150).filter(|&id| keeps(reading(id))));
        kept.iter().for_each(|kept| assert_eq!(*kept, expected));
    };
    for _ in 0..8 {
        let (low, high) = (random.random_range(-5..9), random.random_range(-2..12));
        check(kept_by_all(&cx, &folder, "year", low..high)?, &|row| {
            row.year.is_some_and(|year| (low..high).contains(&year))
        });
        check(kept_by_all(&cx, &folder, "year", ..=high)?, &|row| row.year.is_some_and(|year| year <= high));
        check(kept_by_all(&cx, &folder, "level", low..)?, &|row| row.level.is_some_and(|level| level >= low.into()));
        let levels = f64::from(low) + 0.125..=f64::from(high);
        check(kept_by_all(&cx, &folder, "level", levels.clone())?, &|row| {
            row.level.is_some_and(|level| levels.contains(&level))
        });
    }
    check(kept_by_all(&cx, &folder, "place", "9"..="a/b")?, &|row| ("9"..="a/b").contains(&row.place.as_str()));
    Ok(())
}

#[test]
fn folders_outside_the_range_are_not_read_and_the_plan_says_so() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for (year, month) in [(2023, 1), (2024, 1), (2024, 2), (2024, 10)] {
        let is_wanted = (year, month) == (2024, 2);
        folder.write(&format!("year={year}/month={month}/a"), if is_wanted { "id\n7\n" } else { "\"no CSV" });
    }
    #[derive(Deserialize)]
    struct Id {
        id: u8,
    }
    let rows = cx.csv_file::<Id>(&*folder).within("year", 2024..).within("month", 2..10);
    assert_eq!(pipeline!(rows.map(|row| row.id).collect())?, [7]);
    let plan = rows.explain()?;
    assert!(plan.contains("with year in 2024.., with month in 2..10, passing over 3 folders"), "{plan}");
    assert_eq!(cx.csv_file::<Id>(folder.join("year=*")).within("year", ..1900).count()?, 0);
    Ok(())
}

#[test]
fn a_column_that_cannot_be_compared_is_an_error() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let source = |name: &str, text: &str| cx.csv_file::<(u8, String)>(folder.write(name, text)).header();
    let rows = source("a", "id,year\n1,2024\n2,soon\n");
    assert_fails(rows.clone().within("yaer", 0..).count(), Input, &["`yaer`", "\"year\""]);
    assert_fails(rows.clone().within("year", 0..).count(), Input, &["line 3", "`.within`"]);
    assert_eq!(rows.within("year", 0..).results().map(|row| row.is_ok()).collect()?, [true, false]);
    assert_fails(source("year=2024/b", "id,year\n1,1999\n").within("year", 2000..).count(), Input, &["disagree"]);
    let json = cx.json_lines::<serde_json::Value>(folder.write("c", "{\"year\": 2024}\n{}\n{\"year\": null}\n"));
    assert_eq!(json.within("year", 0..).count()?, 1);
    Ok(())
}

#[test]
fn filter_files_works_on_any_source() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    ["a.log", "b.txt", "c/d.log"].iter().for_each(|name| _ = folder.write(name, name));
    let is_log = |path: &Path| path.extension().is_some_and(|extension| extension == "log");
    assert_eq!(cx.text_file(&*folder).filter_files(is_log).collect()?, ["a.log", "c/d.log"]);
    let last = cx.binary_files(&*folder).filter_files(is_log).filter_files(|path| !path.ends_with("a.log"));
    assert_eq!(last.values().collect()?, [b"c/d.log"]);
    assert!(last.explain()?.contains("passing over 2 files"));
    Ok(())
}

#[cfg(all(feature = "parquet", feature = "known-types"))]
#[test]
fn row_groups_are_passed_over_by_dates_and_decimals() -> Result<()> {
    use chrono::{Days, NaiveDate};
    use rust_decimal::Decimal;

    #[derive(Serialize, Deserialize)]
    struct Sale {
        day: NaiveDate,
        net: Decimal,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let day = |n: u64| NaiveDate::from_ymd_opt(1969, 12, 1).unwrap() + Days::new(n);
    let sales = cx.range_with(10, 0..100).map(|n| Sale { day: day(n), net: Decimal::new(n as i64 - 50, 1) });
    sales.save_as_parquet(Output::file(folder.join("sales")))?;
    let source = || cx.parquet_file::<Sale>(folder.join("sales"));
    let by_day = source().within("day", day(25)..=day(40));
    assert_eq!(by_day.map(|sale| sale.day).collect()?, Vec::from_iter((25..=40).map(day)));
    assert_fails(source().within("day", 1970..=1970).count(), Input, &["that column has dates or times"]);
    assert_eq!(source().within("day", "1970-01".."1970-02").count()?, 31);
    let report = RddContext::builder().report(folder.join("report.html")).build()?;
    let by_net =
        report.parquet_file::<Sale>(folder.join("sales")).within("net", Decimal::new(-15, 1)..Decimal::new(5, 1));
    assert_eq!(by_net.map(|sale| sale.day).collect()?, Vec::from_iter((35..55).map(day)));
    drop((by_net, report));
    let page = std::fs::read_to_string(folder.join("report.html")).unwrap();
    let words =
        Vec::from_iter(page.split('<').flat_map(|tag| tag.split_once('>').unwrap_or_default().1.split_whitespace()));
    assert!(words.join(" ").contains("passing over 7 row groups"));
    Ok(())
}

#[test]
fn a_name_that_is_only_like_the_column_hides_no_row() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let json = cx.json_lines::<serde_json::Value>(
        folder.write("json/_id=7/a", "{\"id\": 1}\n{\"id\": 7}\n").parent().unwrap().parent().unwrap(),
    );
    assert_eq!(json.within("id", 1..=1).map(|row| row.to_string()).collect()?, ["{\"id\":1}"]);
    folder.write("csv/_id=7/a", "id\n1\n7\n");
    assert_eq!(cx.csv_file::<(u8,)>(folder.join("csv")).header().within("id", 1..=1).collect()?, [(1,)]);
    let other_case = cx.json_lines::<serde_json::Value>(folder.write("b", "{\"ID\": 1}"));
    assert_eq!(other_case.within("id", 1..=1).count()?, 0);
    Ok(())
}

#[test]
fn a_number_that_is_in_doubt_is_not_guessed() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let rows = cx.csv_file::<(String,)>(folder.write("a", "n\n3.000\n2.5\n4.0\n")).header().within("n", 2..4);
    assert_fails(rows.count(), Input, &["line 2", "decimal_point"]);
    assert_eq!(rows.decimal_point().map(|(n,)| n).collect()?, ["3.000", "2.5"]);
    Ok(())
}
