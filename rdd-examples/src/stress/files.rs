//! Large inputs and outputs.

use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use super::{expect, scattered, sum_below};
use crate::Result;

#[derive(Serialize, Deserialize)]
struct Row {
    id: u64,
    text: String,
}

pub fn every_format(cx: &RddContext) -> Result {
    let count = 10 * cx.memory() as u64 / 100;
    let rows =
        cx.range(0..count).map(|id| Row { id, text: format!("{:x}, \"{id}\"", scattered(id, 1 << 60)).repeat(4) });
    let folder = tempfile::tempdir()?;
    let path = cx.once(|| folder.path().join("rows"))?;
    let check = |format: &str, ids: Rdd<u64>| expect(format, ids.sum()?, sum_below(count));

    for output in [Output::dir(&path), Output::dir(&path).gzip(), Output::dir(&path).zstd()].map(Output::overwrite) {
        pipeline!(rows.map(|row| format!("{:<100}", row.id)).save_as_text_file(output.clone()))?;
        check("text", pipeline!(cx.text_file(&path).try_map(|line| line.trim_end().parse::<u64>())))?;
        rows.save_as_csv(output.clone())?;
        check("CSV", cx.csv_file::<Row>(&path).map(|row| row.id))?;
        rows.save_as_json_lines(output.clone())?;
        check("JSON Lines", cx.json_lines::<Row>(&path).map(|row| row.id))?;
        #[cfg(feature = "parquet")]
        {
            rows.save_as_parquet(output)?;
            check("Parquet", cx.parquet_file::<Row>(&path).map(|row| row.id))?;
        }
    }
    let one = path.with_extension("csv");
    rows.save_as_csv_file(&one, For::Programs)?;
    check("one CSV file", cx.csv_file::<Row>(&one).map(|row| row.id))?;

    pipeline!(
        cx.range_with(640, 0..count).map(|id| format!("{id:<99}")).save_as_text_file(Output::dir(&path).overwrite())
    )?;
    expect("whole text files", cx.whole_text_files(&path).map(|(_, text)| text.len() as u64).sum()?, 100 * count)?;
    expect("binary files", cx.binary_files(&path).map(|(_, bytes)| bytes.len() as u64).sum()?, 100 * count)
}

pub fn many_files(cx: &RddContext) -> Result {
    const FILES: u64 = 300_000;
    let folder = tempfile::tempdir()?;
    let path = cx.once(|| {
        let write = |n: u64| std::fs::write(folder.path().join(format!("events-of-device-{n:012}.log")), n.to_string());
        (0..FILES).try_for_each(write).map(|()| folder.path().to_owned()).map_err(|error| error.to_string())
    })??;
    let numbers = pipeline!(cx.text_file(&path).try_map(str::parse::<u64>));
    expect("files in their places", numbers.zip_with_index().filter(|(n, index)| n == index).count()?, FILES)
}

pub fn many_folders(cx: &RddContext) -> Result {
    const ROWS: u64 = 2_000_000;
    #[derive(Serialize, Deserialize)]
    struct Event {
        device: u64,
        id: u64,
        text: String,
    }
    let events = cx.range(0..ROWS).map(|id| Event { device: scattered(id, 10_000), id, text: format!("{id:>60}") });
    let folder = tempfile::tempdir()?;
    let path = cx.once(|| folder.path().join("events"))?;
    let output = Output::dir(&path).partition_by(["device"]);
    #[cfg(feature = "parquet")]
    let saved = events.save_as_parquet(output).map(|()| cx.parquet_file::<Event>(&path))?;
    #[cfg(not(feature = "parquet"))]
    let saved = events.save_as_csv(output).map(|()| cx.csv_file::<Event>(&path))?;
    let in_place = saved.filter(|event| event.device == scattered(event.id, 10_000));
    expect("rows in their folders", in_place.map(|event| event.id).sum()?, sum_below(ROWS))
}

pub fn compressing_threads(cx: &RddContext) -> Result {
    let cx = RddContext::builder().memory(cx.memory()).threads(64).build()?;
    let count = 2 * cx.memory() as u64 / 64;
    let rows = cx.range(0..count).map(|id| Row { id, text: format!("{:x}", scattered(id, 1 << 60)).repeat(4) });
    // The cache fills the half of the budget that tasks do not have.
    let rows = rows.cache();
    let folder = tempfile::tempdir()?;
    let path = cx.once(|| folder.path().join("rows"))?;
    rows.save_as_json_lines(Output::dir(&path).zstd())?;
    expect("JSON Lines", cx.json_lines::<Row>(&path).map(|row| row.id).sum()?, sum_below(count))
}
