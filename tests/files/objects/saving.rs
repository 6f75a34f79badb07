//! A save to a store is whole or leaves nothing.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rdd_runtime::ErrorKind::{self, Closure, Input};
use rdd_runtime::prelude::*;

use super::proxy::Answer;
use super::store::Store;
use super::{answer_first, with_store};
use crate::common::{LARGE, TINY, assert_fails, context, sorted};
use crate::partitioned::{FORMATS, Format, Visit, visit};

fn is_completion(request: &str) -> bool {
    request.starts_with("POST") && request.contains("?uploadId=")
}

fn ids(cx: &RddContext, store: &Store) -> rdd_runtime::Result<Vec<u64>> {
    cx.csv_file::<Visit>(store.url("t")).map(|row| row.id).collect().map(sorted)
}

#[test]
#[ignore = "needs an S3 server"]
fn every_kind_of_save_reads_back() {
    with_store(&[], |store| {
        let (cx, expected) = (context(TINY), Vec::from_iter((0..120).map(visit)));
        let rows = cx.empty().union(&cx.range(0..120).map(visit));
        for Format { name, save, read } in FORMATS {
            let (url, by_city) = (store.url(name), |output: Output| output.partition_by(["city"]));
            for output in [
                Output::dir(&url).zstd(),
                by_city(Output::dir(&url).overwrite()),
                by_city(Output::dir(&url).overwrite_partitions()),
            ] {
                save(&rows, output)?;
                assert_eq!(sorted(read(&cx, url.as_ref()).collect()?), expected);
            }
            assert_fails(save(&rows, Output::dir(&url)), ErrorKind::Output, &["it exists"]);
            save(
                &read(&cx, url.as_ref()).filter(|row| row.id == 1).map(|row| Visit { id: 500, ..row }),
                by_city(Output::dir(&url).overwrite_partitions()),
            )?;
            assert_eq!(read(&cx, url.as_ref()).count()?, 111);
        }
        let [objects, uploads] = store.keys();
        assert!(
            uploads.is_empty() && objects.iter().all(|key| key.contains("/part-") || key.ends_with("/_SUCCESS")),
            "{objects:?}"
        );

        store.put("csv/city=007/notes.txt", "mine");
        for output in [Output::dir(store.url("csv")).overwrite(), Output::dir(store.url("csv")).overwrite_partitions()]
        {
            assert_fails(rows.save_as_csv(output.partition_by(["city"])), ErrorKind::Output, &["notes.txt"]);
        }
        store.put("padded/year=03/part-00000.csv", "id\n1\n");
        let padded = Output::dir(store.url("padded")).partition_by(["year"]).overwrite_partitions();
        assert_fails(rows.save_as_csv(padded), ErrorKind::Output, &["would spell \"3\""]);
        let other_way = Output::dir(store.url("jsonl")).partition_by(["year"]).overwrite_partitions();
        assert_fails(rows.save_as_json_lines(other_way), ErrorKind::Output, &["not partitioned by `year`"]);
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn large_files_go_up_in_parts_through_faults() {
    with_store(&[], |store| {
        let cx = context(TINY);
        let rows = cx.range(0..24_000).map(|n| format!("{n:>999}"));
        for (name, output) in [("one", Output::file(store.url("one"))), ("many", Output::dir(store.url("many")))] {
            let parts =
                answer_first(store, 2, |request| request.contains("partNumber="), || Answer::Error(503, "SlowDown"));
            rows.save_as_text_file(output)?;
            assert!(cx.text_file(store.url(name)).collect()? == rows.collect()? && parts.load(Relaxed) >= 8);
        }
        assert_eq!(store.keys(), [vec!["many/_SUCCESS", "many/part-00000", "many/part-00001", "one"], vec![]]);
        assert_fails(rows.save_as_text_file(Output::file(store.url("one"))), ErrorKind::Output, &["it exists"]);
        assert_fails(
            rows.save_as_text_file(Output::file(store.url("many")).overwrite()),
            ErrorKind::Output,
            &["not a plain file"],
        );
        cx.range(0..3).map(visit).save_as_parquet(Output::file(store.url("one")).overwrite())?;
        assert_eq!(cx.parquet_file::<Visit>(store.url("one")).count()?, 3);

        let crowded = RddContext::builder().memory(16 << 20).threads(8).build()?;
        assert_fails(
            crowded.range(0..1).save_as_text_file(store.url("crowded")),
            ErrorKind::Output,
            &["a budget of 160.0 MiB"],
        );
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn a_failed_save_leaves_no_object_and_no_upload() {
    with_store(&[], |store| {
        let (cx, has_seen_upload) = (context(TINY), AtomicBool::new(false));
        let rows = cx.range(0..40_000).try_map(|n| {
            if n < 39_999 {
                return Ok(format!("{n:>999}"));
            }
            has_seen_upload.store(!store.keys()[1].is_empty(), Relaxed);
            Err("the last row")
        });
        for output in [Output::dir(store.url("out")), Output::file(store.url("out"))] {
            assert_fails(rows.save_as_text_file(output), Closure, &["the last row"]);
            assert!(has_seen_upload.load(Relaxed));
            assert_eq!(store.keys(), [[""; 0]; 2]);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn whichever_request_is_refused_the_table_is_old_or_new() {
    with_store(&[], |store| {
        let cx = context(LARGE);
        let save =
            |first: u64| cx.range(first..first + 4).map(visit).save_as_csv(Output::dir(store.url("t")).overwrite());
        let (mut stored, mut failures) = (0, 0);
        save(stored)?;
        for refused in 1.. {
            let count = &*Box::leak(Box::new(AtomicU64::new(0)));
            store.proxy.set(move |_| {
                if count.fetch_add(1, Relaxed) + 1 == refused { Answer::Error(400, "Refused") } else { Answer::Real }
            });
            let outcome = save(refused);
            store.proxy.set(|_| Answer::Real);
            let found = ids(&cx, store)?;
            // A commit that fails after its last object has appeared is finished all the same.
            stored = if outcome.is_ok() || found[0] == refused { refused } else { stored };
            failures += u64::from(outcome.is_err());
            assert_eq!(found, Vec::from_iter(stored..stored + 4), "request {refused}");
            assert_eq!(store.keys()[1], [""; 0], "request {refused}");
            if count.load(Relaxed) < refused {
                break;
            }
        }
        assert!(failures > 15);
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn our_readers_refuse_half_a_commit_and_the_next_save_undoes_that_of_a_dead_one() {
    with_store(&[], |store| {
        let cx = context(LARGE);
        let output = Output::dir(store.url("t")).partition_by(["year"]).overwrite_partitions();
        cx.range(0..5).map(visit).save_as_csv(output.clone())?;

        // After one upload has been completed, the store is gone for this save.
        let completions = Mutex::new(0);
        store.proxy.set(move |request| {
            let mut completions = completions.lock().unwrap();
            *completions += u32::from(is_completion(request));
            if *completions > 1 { Answer::Error(400, "Gone") } else { Answer::Real }
        });
        assert_fails(cx.range(10..15).map(visit).save_as_csv(output.clone()), ErrorKind::Output, &["400 Gone"]);
        store.proxy.set(|_| Answer::Real);
        for path in ["t", "t/year=0", ""] {
            assert_fails(cx.text_file(store.url(path)).count(), Input, &["a save is committing to"]);
        }
        let [objects, uploads] = store.keys();
        assert!(!uploads.is_empty() && !objects.contains(&"t/_SUCCESS".to_owned()));

        // This spares the wait for its lease to run out.
        store.delete(objects.iter().find(|key| key.ends_with("/lease")).unwrap());
        cx.range(20..21).map(visit).save_as_csv(output)?;
        assert_eq!(ids(&cx, store)?, [1, 2, 3, 4, 20]);
        assert_eq!(store.keys().map(|keys| keys.len()), [6, 0]);
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn saves_to_different_partitions_of_a_table_may_run_at_once() {
    with_store(&[], |store| {
        let output = Output::dir(store.url("t")).partition_by(["year"]).overwrite_partitions();
        std::thread::scope(|scope| {
            for id in 0..5 {
                let output = output.clone();
                scope.spawn(move || context(LARGE).parallelize([visit(id)]).save_as_csv(output).unwrap());
            }
        });
        assert_eq!(ids(&context(LARGE), store)?, [0, 1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn a_task_that_is_tried_again_commits_only_its_last_attempt() {
    with_store(&[], |store| {
        let cx = RddContext::builder().memory(TINY).partitions(1).retries(1).build()?;
        for output in [Output::dir(store.url("t")), Output::dir(store.url("t")).max_file_bytes(1 << 20)] {
            let has_failed = AtomicBool::new(false);
            let rows = cx.generate(1, |_| 0..if has_failed.load(Relaxed) { 3 } else { 7000 });
            let rows = rows
                .try_map(|id| if id == 6999 && !has_failed.swap(true, Relaxed) { Err("once") } else { Ok(visit(id)) });
            rows.map(|row| Visit { note: Some("x".repeat(1000)), ..row }).save_as_csv(output.overwrite())?;
            assert_eq!((ids(&cx, store)?, store.keys().map(|keys| keys.len())), (vec![0, 1, 2], [2, 0]));
        }
        Ok(())
    });
}
