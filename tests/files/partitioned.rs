//! Saves into folders like `year=2024`, and of files of a limited size.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, TINY, assert_fails, at_both_budgets, context, names_in, sorted};

pub const AWKWARD: [Option<&str>; 12] = [
    None,
    Some("../x"),
    Some("a/b"),
    Some(".."),
    Some("50% = half"),
    Some("%2F"),
    Some("two\nlines"),
    Some("*[?]{a,b}\\"),
    Some(" a+b "),
    Some("若泽"),
    Some("007"),
    Some("_.hidden"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Visit {
    pub id: u64,
    pub city: Option<String>,
    pub year: i32,
    pub note: Option<String>,
}

pub fn visit(id: u64) -> Visit {
    let city = AWKWARD[id as usize % AWKWARD.len()].map(String::from);
    Visit { id, city, year: id as i32 % 5 - 1, note: (!id.is_multiple_of(3)).then(|| format!("note {id}")) }
}

pub struct Format {
    pub name: &'static str,
    pub save: fn(&Rdd<Visit>, Output) -> Result<()>,
    pub read: fn(&RddContext, &Path) -> Rdd<'static, Visit>,
}

pub const FORMATS: &[Format] = &[
    Format { name: "csv", save: |rows, to| rows.save_as_csv(to), read: |cx, path| cx.csv_file(path).into() },
    Format { name: "jsonl", save: |rows, to| rows.save_as_json_lines(to), read: |cx, path| cx.json_lines(path).into() },
    #[cfg(feature = "parquet")]
    Format {
        name: "parquet",
        save: |rows, to| rows.save_as_parquet(to),
        read: |cx, path| cx.parquet_file(path).into(),
    },
];

fn files_below(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = context(LARGE).binary_files(folder).collect().unwrap().into_iter();
    files.map(|(path, bytes)| (path[folder.as_os_str().len() + 1..].to_owned(), bytes)).collect()
}

#[test]
fn awkward_values_stay_values_inside_the_target() -> Result<()> {
    at_both_budgets(|cx| {
        let folder = Folder::new();
        for Format { name, save, read } in FORMATS {
            save(&cx.range(0..20_000).map(visit), Output::dir(folder.join(name)).partition_by(["city", "year"]))?;
            assert_eq!(sorted(read(cx, &folder.join(name)).collect()?), Vec::from_iter((0..20_000).map(visit)));
            assert_eq!(names_in(&folder.join(name)).len(), AWKWARD.len() + 1);
        }
        assert_eq!(names_in(&folder).len(), FORMATS.len());
        let files = files_below(&folder.join("csv"));
        assert!(files["city=..%2Fx/year=0/part-00000-00000.csv"].starts_with(b"id,note\n1,note 1\n61,note 61\n"));
        assert!(files.contains_key("city=__HIVE_DEFAULT_PARTITION__/year=-1/part-00001-00000.csv"));
        Ok(())
    })
}

#[test]
fn lent_rows_maps_and_nested_values_are_saved_as_they_are_without_folders() -> Result<()> {
    #[derive(Serialize)]
    enum Shape<'r> {
        Dot,
        Line(u8, u8),
        Named { name: &'r str },
    }
    #[derive(Serialize)]
    struct Row<'r> {
        shapes: Vec<Shape<'r>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<f32>,
        #[serde(flatten)]
        rest: BTreeMap<&'r str, bool>,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    pipeline!(
        cx.text_file(folder.write("in", "a b"))
            .map(|name| Row {
                shapes: vec![Shape::Dot, Shape::Line(1, 2), Shape::Named { name }],
                size: None,
                rest: [("is_new", true), (name, false)].into(),
            })
            .save_as_json_lines(Output::dir(folder.join("out")).partition_by(["is_new"]))
    )?;
    let expected = r#"{"shapes":["Dot",{"Line":[1,2]},{"Named":{"name":"a b"}}],"a b":false}"#;
    assert_eq!(cx.text_file(folder.join("out/is_new=true")).collect()?, [expected]);
    Ok(())
}

#[test]
fn a_value_that_no_folder_can_have_fails_the_save_and_leaves_nothing() {
    let (cx, folder) = (context(LARGE), Folder::new());
    let with_city = |city: String| cx.range(0..9).map(move |id| Visit { city: Some(city.clone()), ..visit(id) });
    let by = |column: &str| Output::dir(folder.join("out")).partition_by([column]);
    for Format { save, .. } in FORMATS {
        assert_fails(save(&with_city(String::new()), by("city")), ErrorKind::Output, &["`city` has empty text"]);
        assert_fails(save(&with_city("x".repeat(300)), by("city")), ErrorKind::Output, &["the folder \"city=xxx"]);
        assert_fails(save(&with_city("x".into()), by("town")), ErrorKind::Output, &["no field `town`"]);
    }
    assert_fails(cx.range(0..1).save_as_text_file(by("city")), ErrorKind::Output, &["only for folders of"]);
    assert_eq!(names_in(&folder), [""; 0]);
}

#[test]
fn overwrite_partitions_replaces_only_the_folders_that_have_new_rows() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for Format { name, save, read } in FORMATS {
        let (path, output) = (folder.join(name), Output::dir(folder.join(name)).partition_by(["year", "city"]));
        save(&cx.range(0..100).map(visit), output.clone().overwrite_partitions())?;
        assert_fails(save(&cx.empty(), output.clone()), ErrorKind::Output, &["it exists"]);

        // The job reads what it replaces.
        let is_changed = |row: &Visit| row.year == 2 && row.city.is_some();
        let change = |row: Visit| Visit { id: row.id + 1000, ..row };
        let new =
            read(&cx, &path).filter(is_changed).map(change).union(&cx.parallelize([Visit { year: 77, ..visit(0) }]));
        save(&new, output.clone().overwrite_partitions())?;
        let expected = (0..100).map(visit).map(|row| if is_changed(&row) { change(row) } else { row });
        assert_eq!(
            sorted(read(&cx, &path).collect()?),
            sorted(expected.chain([Visit { year: 77, ..visit(0) }]).collect())
        );

        let other_way = Output::dir(&path).partition_by(["city"]).overwrite_partitions();
        assert_fails(save(&new, other_way), ErrorKind::Output, &["not partitioned by `city`"]);
        assert_fails(save(&new, Output::dir(&path).overwrite()), ErrorKind::Output, &["where this save has none"]);
        save(&cx.parallelize([visit(1)]), Output::dir(&path).partition_by(["year"]).overwrite())?;
        assert_eq!(names_in(&path), ["_SUCCESS", "year=0"]);
    }
    Ok(())
}

#[test]
fn a_folder_with_a_file_that_no_save_made_is_not_replaced() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let (rows, output) = (cx.range(0..10).map(visit), Output::dir(folder.join("out")).partition_by(["year"]));
    rows.save_as_csv(output.clone())?;
    folder.write("out/year=3/notes.txt", "mine");
    let before = files_below(&folder.join("out"));
    for output in [output.clone().overwrite(), output.overwrite_partitions()] {
        assert_fails(rows.filter(|row| row.id > 2).save_as_csv(output), ErrorKind::Output, &["notes.txt"]);
        assert_eq!(files_below(&folder.join("out")), before);
    }
    Ok(())
}

#[test]
fn files_keep_to_their_size_and_rows_to_their_order() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for Format { name, save, read } in FORMATS {
        save(&cx.range(0..20_000).map(visit), Output::dir(folder.join(name)).max_file_bytes(50_000))?;
        assert_eq!(read(&cx, &folder.join(name)).collect()?, Vec::from_iter((0..20_000).map(visit)));
        let sizes = Vec::from_iter(files_below(&folder.join(name)).values().map(Vec::len));
        assert!(sizes.len() > 4 && sizes.iter().all(|&size| size <= 50_000), "{name}: {sizes:?}");
    }
    Ok(())
}

#[test]
fn a_task_that_is_tried_again_leaves_none_of_its_first_files() -> Result<()> {
    let (cx, folder, has_failed) =
        (RddContext::builder().partitions(1).retries(1).build()?, Folder::new(), AtomicBool::new(false));
    let rows = cx.generate(1, |_| 0..if has_failed.load(Relaxed) { 3 } else { 1000 });
    let rows =
        rows.try_map(|id| if id == 999 && !has_failed.swap(true, Relaxed) { Err("once") } else { Ok(visit(id)) });
    rows.save_as_csv(Output::dir(folder.join("out")).max_file_bytes(500))?;
    assert_eq!(cx.csv_file::<Visit>(folder.join("out")).count()?, 3);
    Ok(())
}

#[cfg(all(feature = "parquet", feature = "known-types"))]
#[test]
fn known_types_name_folders_and_keep_their_parquet_types() -> Result<()> {
    use chrono::{DateTime, NaiveDate, Utc};
    use rust_decimal::Decimal;

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sale {
        day: NaiveDate,
        at: DateTime<Utc>,
        net: Option<Decimal>,
        days: Vec<NaiveDate>,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let at = |n: u64| DateTime::from_timestamp(n as i64 * 50_000, 0).unwrap();
    let sale = |n| Sale {
        day: at(n).date_naive(),
        at: at(n),
        net: (n > 0).then(|| Decimal::new(10 * n as i64, 3)),
        days: vec![at(n).date_naive()],
    };
    for column in ["day", "at", "net"] {
        cx.range(0..9).map(sale).save_as_parquet(Output::dir(folder.join(column)).partition_by([column]))?;
        let rows = cx.parquet_file::<Sale>(folder.join(column)).sort_by(|sale| sale.at);
        assert_eq!(rows.collect()?, Vec::from_iter((0..9).map(sale)));
    }
    // Only a real date can be read as its number of days.
    #[derive(Deserialize)]
    struct Days {
        day: i32,
        days: Vec<i32>,
    }
    assert_eq!(
        cx.parquet_file::<Days>(folder.join("net/net=0.02")).map(|row| (row.day, row.days)).collect()?,
        [(1, vec![1])]
    );
    Ok(())
}

#[test]
fn a_file_that_cannot_be_synced_fails_the_save() -> Result<()> {
    let folder = Folder::new();
    let over_quota = |path: &Path| match path.parent().is_some_and(|parent| parent.ends_with("year=2")) {
        true => Err(std::io::ErrorKind::QuotaExceeded.into()),
        false => Ok(()),
    };
    let rows = RddContext::builder().sync_hook(over_quota).build()?.range(0..50).map(visit);
    assert_fails(
        rows.save_as_csv(Output::dir(folder.join("out")).partition_by(["year"])),
        ErrorKind::Output,
        &["quota"],
    );
    assert_eq!(names_in(&folder), [""; 0]);
    Ok(())
}

#[test]
fn a_commit_that_fails_after_it_has_swapped_folders_swaps_them_back() -> Result<()> {
    let (folder, syncs) = (Folder::new(), AtomicU64::new(0));
    let output = Output::dir(folder.join("out")).partition_by(["year"]).overwrite_partitions();
    context(LARGE).range(0..3).map(visit).save_as_csv(output.clone())?;
    let before = files_below(&folder.join("out"));
    let fail_the_second = move |path: &Path| match path.ends_with("out") && syncs.fetch_add(1, Relaxed) == 1 {
        true => Err(std::io::ErrorKind::QuotaExceeded.into()),
        false => Ok(()),
    };
    let rows = RddContext::builder().sync_hook(fail_the_second).build()?.range(10..20).map(visit);
    assert_fails(rows.save_as_csv(output), ErrorKind::Output, &["quota"]);
    assert!(files_below(&folder.join("out")) == before && folder.join("out/_SUCCESS").exists());
    Ok(())
}

#[test]
fn more_folders_than_buckets_keep_their_rows_in_order() -> Result<()> {
    let (cx, folder) = (context(TINY), Folder::new());
    let row = |id: u64| Visit { year: (id * 7 % 400) as i32, ..visit(id) };
    cx.range_with(1, 0..4000).map(row).save_as_json_lines(Output::dir(folder.join("out")).partition_by(["year"]))?;
    let mut expected = Vec::from_iter((0..4000).map(row));
    expected.sort_by_key(|row| row.year.to_string());
    assert_eq!(cx.json_lines::<Visit>(folder.join("out")).collect()?, expected);
    assert_eq!(files_below(&folder.join("out")).len(), 400);
    Ok(())
}

#[test]
fn a_row_must_have_a_field_beside_those_of_its_folders() {
    let (cx, folder) = (context(LARGE), Folder::new());
    for Format { save, .. } in FORMATS {
        let output = Output::dir(folder.join("out")).partition_by(["id", "city", "year", "note"]);
        assert_fails(save(&cx.range(0..3).map(visit), output), ErrorKind::Output, &["column"]);
    }
}

#[test]
fn a_folder_that_spells_the_same_number_otherwise_is_not_left_beside_the_new_one() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let output = |name: &str| Output::dir(folder.join(name)).partition_by(["city", "year"]).overwrite_partitions();
    let rows = cx.parallelize([Visit { city: Some("7".into()), year: 3, ..visit(1) }]);
    for (index, old) in ["03", "3.0", "+3"].into_iter().enumerate() {
        folder.write(&format!("{index}/city=7/year={old}/part-00000.csv"), "id,note\n9,\n");
        assert_fails(rows.save_as_csv(output(&index.to_string())), ErrorKind::Output, &[old, "would spell \"3\""]);
    }
    // As text, `007` is another value, and so is 30.
    for old in ["city=007/year=3", "city=7/year=30", "city=7/year=-3", "city=%37/year=3"] {
        folder.write(&format!("t/{old}/part-00000.csv"), "id,note\n9,\n");
        rows.save_as_csv(output("t"))?;
        let kept = cx.csv_file::<Visit>(folder.join("t")).filter(|row| row.id == 9).count()?;
        assert_eq!(kept, u64::from(!old.contains('%')), "{old}");
        std::fs::remove_dir_all(folder.join("t")).unwrap();
    }
    Ok(())
}
