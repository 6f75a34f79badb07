//! Folders such as `year=2024/` fill the fields that their files lack.

use std::collections::BTreeMap;

use rdd_runtime::ErrorKind::Input;
use rdd_runtime::Result;
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, assert_fails, context};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Visit {
    id: u32,
    year: Option<i32>,
    _city: String,
}

const FOLDERS: [&str; 2] = ["Year=2024/_city=S%C3%A3o%2FPaulo", "Year=__HIVE_DEFAULT_PARTITION__/_city=007"];

fn expected() -> [Visit; 2] {
    [Visit { id: 1, year: Some(2024), _city: "São/Paulo".into() }, Visit { id: 1, year: None, _city: "007".into() }]
}

#[test]
fn folders_fill_fields_of_csv_and_json_lines() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for below in FOLDERS {
        folder.write(&format!("csv/{below}/a"), "id\n1\n");
        folder.write(&format!("json/{below}/a"), "{\"id\": 1}\n");
    }
    assert_eq!(cx.csv_file::<Visit>(folder.join("csv")).collect()?, expected());
    assert_eq!(cx.json_lines::<Visit>(folder.join("json")).collect()?, expected());
    assert_eq!(cx.csv_file::<(u8,)>(folder.join("csv")).collect()?, [(1,), (1,)], "a tuple has no names");
    let first = cx.csv_file::<BTreeMap<String, String>>(folder.join("csv")).first()?;
    assert_eq!(Vec::from_iter(first.into_values()), ["2024", "São/Paulo", "1"]);
    Ok(())
}

#[cfg(feature = "parquet")]
#[test]
fn folders_fill_fields_of_parquet() -> Result<()> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Stored {
        id: u32,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    for below in FOLDERS {
        cx.parallelize([Stored { id: 1 }]).save_as_parquet(folder.join(below))?;
    }
    assert_eq!(cx.parquet_file::<Visit>(&*folder).collect()?, expected());

    #[derive(Deserialize)]
    struct OnlyYear {
        year: Option<i32>,
    }
    assert_eq!(cx.parquet_file::<OnlyYear>(&*folder).map(|row| row.year).collect()?, [Some(2024), None]);
    Ok(())
}

#[test]
fn a_files_own_field_wins_and_a_bad_folder_is_named() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("_city=far/year=1/_city=near/a", "{\"id\": 1, \"year\": 2}\n{\"id\": 2}\n");
    let rows = cx.json_lines::<Visit>(path).map(|visit| (visit.year, visit._city)).collect()?;
    assert_eq!(rows, [(Some(2), "near".to_owned()), (Some(1), "near".to_owned())]);
    let path = folder.write("year=soon/_city=x/a", "id\n1\n");
    assert_fails(cx.csv_file::<Visit>(path).count(), Input, &["folder for `year`", "\"soon\" is not a `i32`"]);
    Ok(())
}
