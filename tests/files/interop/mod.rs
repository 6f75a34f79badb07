//! Files that DuckDB and pyarrow write, and ours as they read them. `peer.py` is their side.
#![cfg(feature = "parquet")]

mod hard_files;
mod partitioned;

use std::path::Path;

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, assert_fails, context};

/// `peer.py` makes the same rows.
const ROWS: i64 = 5_000;
const TEXTS: [Option<&str>; 6] = [None, Some(""), Some("a,b"), Some("say \"hi\""), Some("two\nlines"), Some("若泽")];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    id: i64,
    text: Option<String>,
    weight: Option<f64>,
    flag: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nested {
    id: i64,
    tags: Vec<Option<i32>>,
    inner: Option<Flat>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Typed {
    id: i64,
    at: String,
    at_micros: i64,
    day: String,
    price: String,
    kind: String,
}

fn flat(id: i64) -> Flat {
    Flat {
        id,
        text: TEXTS[id as usize % 6].map(String::from),
        weight: (id % 4 > 0).then_some(id as f64 / 7.0),
        flag: id % 2 == 0,
    }
}

fn nested(id: i64) -> Nested {
    Nested {
        id,
        tags: (0..id as i32 % 4).map(|n| (n != 1).then_some(n)).collect(),
        inner: (id % 5 > 0).then(|| flat(id)),
    }
}

fn typed(id: i64) -> Typed {
    let (second, day, price) = (id % 60, 1 + id % 28, format!("{}.{:02}", id / 100, id % 100));
    let (at, at_micros) = (format!("2020-01-01T00:00:{second:02}"), (1_577_836_800 + second) * 1_000_000);
    Typed {
        id,
        at,
        at_micros,
        day: format!("2020-02-{day:02}"),
        price,
        kind: ["red", "green", "blue"][id as usize % 3].into(),
    }
}

pub fn peer(command: &str, folder: &Path) {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/interop/peer.py");
    assert!(std::process::Command::new("python3").arg(script).arg(command).arg(folder).status().unwrap().success());
}

#[test]
#[ignore = "needs Python with duckdb and pyarrow"]
fn duckdb_reads_what_we_save() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let (flats, nesteds) =
        (cx.range(0..ROWS as u64).map(|id| flat(id as i64)), cx.range(0..ROWS as u64).map(|id| nested(id as i64)));
    // An empty part must be readable too.
    let (flats, nesteds) = (cx.empty().union(&flats), cx.empty().union(&nesteds));
    let packings: [(&str, fn(Output) -> Output); 3] =
        [("plain", |output| output), ("gzip", Output::gzip), ("zstd", Output::zstd)];
    for (name, pack) in packings {
        let output = |format: &str| pack(Output::dir(folder.join(name).join(format)));
        flats.map(|row| format!("line {}", row.id)).save_as_text_file(output("text"))?;
        flats.save_as_csv(output("csv"))?;
        nesteds.save_as_json_lines(output("json"))?;
        nesteds.save_as_parquet(output("parquet"))?;
    }
    flats.save_as_csv_file(folder.join("one.csv.gz"), For::Programs)?;
    nesteds.save_as_parquet(Output::file(folder.join("one.parquet")))?;
    peer("read", &folder);
    Ok(())
}

#[test]
#[ignore = "needs Python with duckdb and pyarrow"]
fn we_read_what_duckdb_and_pyarrow_write() -> Result<()> {
    let folder = Folder::new();
    peer("write", &folder);
    for partitions in [1, 2, 7] {
        let cx = RddContext::builder().partitions(partitions).build()?;
        for name in ["duckdb.csv", "duckdb.csv.gz", "duckdb.csv.zst", "pyarrow.csv"] {
            assert!(cx.csv_file::<Flat>(folder.join(name)).collect()?.into_iter().eq((0..ROWS).map(flat)), "{name}");
        }
        assert!(cx.json_lines::<Nested>(folder.join("duckdb.jsonl")).collect()?.into_iter().eq((0..ROWS).map(nested)));
        for name in ["duckdb-snappy", "duckdb-zstd", "pyarrow-snappy", "pyarrow-zstd"] {
            let path = folder.join(name).with_extension("parquet");
            assert!(cx.parquet_file::<Nested>(&path).collect()?.into_iter().eq((0..ROWS).map(nested)), "{name}");
            let rows = cx.parquet_file::<Typed>(&path);
            assert_eq!(rows.collect()?, Vec::from_iter((0..ROWS).map(typed)), "{name}");
            assert!(partitions == 1 || rows.glom().filter(|rows| !rows.is_empty()).count()? > 1, "{name} is split");
        }
    }
    Ok(())
}

#[test]
fn parquet_reads_only_the_columns_of_the_row_and_says_what_is_wrong() -> Result<()> {
    #[derive(Debug, Serialize, Deserialize)]
    struct Weight {
        #[serde(rename = "WEIGHT")]
        weight: f64,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Stranger {
        other: u8,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.join("rows.parquet");
    cx.range(1..6).map(|id| flat(id as i64)).save_as_parquet(Output::file(&path))?;
    // The first column starts right after the magic bytes.
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[4..24].fill(0xff);
    let damaged = folder.write("damaged.parquet", &bytes);
    assert_fails(cx.parquet_file::<Flat>(&damaged).count(), ErrorKind::Input, &["damaged.parquet"]);
    assert_eq!(cx.parquet_file::<Weight>(&damaged).results().filter(Result::is_ok).count()?, 4);

    assert_fails(
        cx.parquet_file::<Weight>(&path).count(),
        ErrorKind::Input,
        &["rows.parquet line 4", "`weight`: it is null"],
    );
    assert_fails(cx.parquet_file::<Stranger>(&path).count(), ErrorKind::Input, &["none of the fields [\"other\"]"]);
    assert_fails(
        cx.parquet_file::<Flat>(folder.write("cut.parquet", &bytes[..99])).count(),
        ErrorKind::Input,
        &["cut.parquet"],
    );
    assert_fails(
        cx.range(0..1).save_as_parquet(folder.join("numbers")),
        ErrorKind::Output,
        &["`u64` have no Parquet columns"],
    );
    Ok(())
}
