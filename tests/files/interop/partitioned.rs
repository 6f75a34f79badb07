//! Partitioned tables with awkward values, to and from other programs. `tables.py` is their side.

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use super::peer;
use crate::common::{Folder, LARGE, context, sorted};
use crate::partitioned::{FORMATS, Format, visit};

/// Has `command` check our tables, and checks each of `theirs`, which are like `duckdb/csv`.
fn exchange(command: &str, theirs: &[&str]) -> Result<Folder> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for Format { name, save, .. } in FORMATS {
        save(&cx.range(0..600).map(visit), Output::dir(folder.join("ours").join(name)).partition_by(["city", "year"]))?;
    }
    peer(command, &folder);
    for path in theirs {
        let Format { read, .. } = FORMATS.iter().find(|format| path.ends_with(format.name)).unwrap();
        assert_eq!(sorted(read(&cx, &folder.join(path)).collect()?), Vec::from_iter((0..600).map(visit)), "{path}");
    }
    Ok(folder)
}

#[test]
#[ignore = "needs Python with duckdb, polars and pyarrow"]
fn duckdb_polars_and_pyarrow_exchange_partitioned_tables() -> Result<()> {
    let folder = exchange("exchange-tables", &["duckdb/csv", "duckdb/parquet", "polars/parquet", "pyarrow/parquet"])?;

    // pyarrow has also written a file with the statistics of its pages.
    let cx = context(LARGE);
    let rows =
        cx.parquet_file::<(u64, u64)>(folder.join("pages.parquet")).within("half", 750..=1250).within("id", 1600..);
    assert_eq!(rows.collect()?, Vec::from_iter((1600..2502).map(|id| (id, id / 2))));
    let mut damaged = std::fs::read(folder.join("pages.parquet")).unwrap();
    damaged[30_000..60_000].fill(0xff);
    let damaged = cx.parquet_file::<(u64, u64)>(folder.write("damaged.parquet", damaged));
    assert!(damaged.count().is_err());
    assert_eq!(damaged.within("id", 40_000..40_010).count()?, 10);
    Ok(())
}

#[test]
#[ignore = "needs Java, and Python with pyspark"]
fn spark_exchanges_partitioned_tables() -> Result<()> {
    exchange("exchange-tables-with-spark", &["spark/csv", "spark/jsonl", "spark/parquet"]).map(drop)
}
