//! An action sees one version of each input, or fails. Only caches and shuffles outlast it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rdd_runtime::ErrorKind::{Input, Usage};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{Folder, LARGE, assert_fails, assert_nothing_left, context};

fn numbers(range: std::ops::Range<u64>) -> String {
    range.map(|n| format!("{n:05}\n")).collect()
}

fn append(path: &Path, text: &str) {
    fs::File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_cached_partition_is_computed_once_however_many_tasks_read_it() -> Result<()> {
    let next_id = AtomicU64::new(0);
    let slow_id = |_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        next_id.fetch_add(1, Relaxed)
    };
    let ids = context(LARGE).range_with(1, 0..100).map(slow_id).cache();
    assert_eq!((ids.union(&ids).distinct().count()?, next_id.load(Relaxed)), (100, 100));
    Ok(())
}

#[test]
fn a_new_shuffle_reads_a_plain_input_again() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("log", numbers(0..100));
    let pairs = cx.text_file(&path).key_by(String::clone);
    let groups = pairs.group_by_key();
    assert_eq!(groups.count()?, 100);
    append(&path, &numbers(100..150));
    assert_eq!((groups.count()?, pairs.group_by_key().count()?, pairs.join(&pairs).count()?), (100, 150, 150));
    drop(groups);
    assert_nothing_left(&cx);
    Ok(())
}

#[test]
fn each_action_lists_the_files_anew() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let save = |partitions, rows| {
        cx.range_with(partitions, 0..rows).save_as_json_lines(Output::dir(folder.join("t")).overwrite())
    };
    let rows = cx.json_lines::<u64>(folder.join("t"));
    for (partitions, count) in [(2, 1_000), (8, 1_000), (3, 10)] {
        save(partitions, count)?;
        assert!(rows.collect()?.into_iter().eq(0..count));
    }
    Ok(())
}

#[test]
fn a_file_that_changes_during_an_action_is_an_error() {
    let folder = Folder::new();
    let cx = RddContext::builder().threads(1).partitions(4).build().unwrap();
    let changes: [fn(&Path); 5] = [
        |path| {
            // Only the time of the inode's change tells, and some file systems keep that to a few milliseconds.
            std::thread::sleep(std::time::Duration::from_millis(20));
            fs::write(path, numbers(1..1_001)).unwrap();
            fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        },
        |path| append(path, "99999\n"),
        |path| fs::write(path, numbers(0..10)).unwrap(),
        |path| fs::write(path, numbers(1..1_001)).unwrap(),
        |path| {
            // Only the inode tells this copy from the file.
            let (copy, modified) = (path.with_extension("new"), path.metadata().unwrap().modified().unwrap());
            fs::write(&copy, numbers(1..1_001)).unwrap();
            fs::File::open(&copy).unwrap().set_modified(modified).unwrap();
            fs::rename(copy, path).unwrap();
        },
    ];
    for change in changes {
        let path = folder.write("log", numbers(0..1_000));
        // Some file systems keep times only to a few milliseconds.
        fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let is_first = AtomicBool::new(true);
        let lines = cx.text_file(&path).inspect(|_| {
            if is_first.swap(false, Relaxed) {
                change(&path);
            }
        });
        assert_fails(lines.zip_with_index().count(), Input, &["text_file at", "log", "has changed"]);
        assert!(lines.count().is_ok(), "the next action reads the new version");
    }
}

#[cfg(feature = "parquet")]
#[test]
fn a_parquet_file_that_is_replaced_during_an_action_is_an_error() -> Result<()> {
    let (cx, folder) = (RddContext::builder().threads(1).partitions(2).build()?, Folder::new());
    for (name, first) in [("old", 0), ("new", 10)] {
        cx.range(first..first + 10).map(|n| (n,)).save_as_parquet(folder.join(name))?;
    }
    let [old, new] = ["old", "new"].map(|name| folder.join(name).join("part-00001.parquet"));
    let rows = cx.parquet_file::<(u64,)>(folder.join("old")).inspect(|_| _ = fs::rename(&new, &old));
    assert_fails(rows.count(), Input, &["part-00001.parquet", "has changed"]);
    Ok(())
}

#[test]
fn what_was_learnt_of_other_partitions_is_learnt_again_when_the_files_change() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("log", "");
    let rows = cx.text_file(&path).try_map(|line| line.parse::<u64>());
    let (indexed, totals, windows) = (rows.zip_with_index(), rows.scan(0, |a, b| a + b), rows.sliding(2));
    for count in [100, 300] {
        fs::write(&path, numbers(0..count)).unwrap();
        assert!(indexed.collect()?.into_iter().eq((0..count).zip(0..)));
        assert!(totals.collect()?.into_iter().eq((0..count).map(|n| n * (n + 1) / 2)));
        assert!(windows.collect()?.into_iter().eq((1..count).map(|n| vec![n - 1, n])));
    }
    let stages = cx.metrics().stages.len();
    assert_eq!(
        (indexed.count()?, cx.metrics().stages.len()),
        (300, stages + 1),
        "the same files are not counted again"
    );
    Ok(())
}

#[test]
fn two_passes_over_an_input_that_is_not_repeatable_are_an_error() {
    let calls = AtomicU64::new(0);
    let cx = RddContext::builder().threads(1).partitions(2).build().unwrap();
    let ever_more = cx.range(0..2).flat_map(|_| {
        let call = calls.fetch_add(1, Relaxed);
        call..2 * call + 2
    });
    let outcomes = [
        ever_more.zip_with_index().count(),
        ever_more.scan(0, u64::max).count(),
        ever_more.sliding(2).count(),
        ever_more.histogram(2).map(|_| 0),
    ];
    for outcome in outcomes {
        assert_fails(outcome, Usage, &["other rows the second time", "`cache`"]);
    }
}

#[test]
fn a_cache_holds_one_version_of_its_files() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("log", numbers(0..100));
    let cached = cx.text_file(&path).try_map(|line| line.parse::<u64>()).cache();
    assert_eq!(cached.first()?, 0);
    append(&path, &numbers(100..300));
    assert!(cached.collect()?.into_iter().eq(0..300), "a part of the old version is not kept");
    fs::remove_file(&path).unwrap();
    assert_eq!(cached.zip_with_index().max()?, (299, 299), "a whole cache needs no file");
    Ok(())
}

#[test]
fn the_parts_of_a_split_come_from_one_version() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("log", numbers(0..100));
    let parts = cx.text_file(&path).random_split(&[0.5, 0.5], 7);
    assert_eq!(parts[0].count()? + parts[1].count()?, 100);
    append(&path, &numbers(100..300));
    assert_fails(parts[1].count(), Input, &["random_split at", "have changed", "`cache`"]);
    Ok(())
}

#[test]
fn nothing_that_was_made_from_a_cache_is_mixed_with_its_rows_after_unpersist() -> Result<()> {
    let (cx, next_id, divisor) = (context(LARGE), AtomicU64::new(0), AtomicU64::new(2));
    let ids = cx.range(0..6).map(|_| next_id.fetch_add(1, Relaxed)).cache();
    let twice = ids.union(&ids).cache();
    twice.take(1)?;
    ids.unpersist();
    let rows = twice.collect()?;
    assert_eq!(rows[..6], rows[6..]);

    let multiples = cx.range(0..12).filter(|n| n % divisor.load(Relaxed) == 0).cache();
    let (numbered, parts) = (multiples.zip_with_index(), multiples.random_split(&[1.0], 7));
    assert_eq!((numbered.count()?, parts[0].count()?), (6, 6));
    multiples.unpersist();
    divisor.store(3, Relaxed);
    assert_eq!((numbered.collect()?, parts[0].count()?), (vec![(0, 0), (3, 1), (6, 2), (9, 3)], 4));
    Ok(())
}
