//! Reading objects gives what reading the same files gives, whatever the network does.

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

use rdd_runtime::ErrorKind::{Cancelled, Input};
use rdd_runtime::prelude::*;

use super::proxy::Answer;
use super::store::{KEY, SECRET};
use super::{answer_first, is_download, with_store};
use crate::common::{Folder, LARGE, TINY, as_people_save, assert_fails, context};
use crate::partitioned::{FORMATS, Format, Visit, visit};

fn lines(count: u64) -> String {
    (0..count).map(|n| format!("{n}\n")).collect()
}

#[test]
#[ignore = "needs an S3 server"]
fn files_in_any_number_of_pieces_give_their_rows() {
    with_store(&[], |store| {
        let (folder, expected) = (Folder::new(), Vec::from_iter((0..80_000).map(visit)));
        for Format { name, save, read } in FORMATS {
            save(&context(LARGE).range_with(1, 0..80_000).map(visit), Output::dir(folder.join(name)))?;
            let url = store.put(name, std::fs::read(folder.join(name).join(format!("part-00000.{name}"))).unwrap());
            for (memory, partitions) in [(TINY, 1), (TINY, 7), (LARGE, 2)] {
                let cx = RddContext::builder().memory(memory).partitions(partitions).build()?;
                assert!(read(&cx, url.as_ref()).collect()? == expected, "{name} in {partitions}");
            }
        }
        for (way, bytes) in as_people_save(&lines(100_000)) {
            let rows = context(TINY).text_file(store.put("text", bytes)).partitions(3).collect()?;
            assert!(rows.iter().eq(lines(100_000).lines()), "{way}");
        }
        let bad = context(TINY).csv_file::<(u64,)>(store.put("bad", lines(300_000) + "x\n")).no_header();
        assert_fails(bad.count(), Input, &["/bad line 300001"]);

        crate::interop::peer("write-archives", &folder);
        for name in ["t.zip", "t.tar.gz"] {
            let url = store.put(name, std::fs::read(folder.join(name)).unwrap());
            let texts = context(TINY).text_file(url).filter_files(|path| path.ends_with("a.csv"));
            assert_eq!(texts.count()?, 40_002);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn folders_and_globs_are_as_on_a_disk() {
    with_store(&[], |store| {
        let (cx, folder) = (context(LARGE), Folder::new());
        for name in [
            "d/a.txt",
            "d/b.log",
            "d/e/c.txt",
            "d/e-f/c.txt",
            "d/_x/c.txt",
            "d/.h",
            "d/_day=1/c.txt",
            "d2/a.txt",
            "s*/a",
            "sx/a",
        ] {
            folder.write(name, name);
            store.put(name, name);
        }
        folder.write("d/empty", "");
        ["d/empty", "d/", "d/marked/", "d/e_$folder$"].iter().for_each(|key| _ = store.put(key, ""));
        for path in [
            "",
            "d",
            "d/",
            "d/a.txt",
            "d/*.txt",
            "d/**/c.*",
            "d*/a.txt",
            "d/*/",
            "d/{a,b}.*",
            "d/_*",
            "d/e*",
            "d/empty",
            "s*",
        ] {
            let [local, remote] =
                [folder.join(path), store.url(path).into()].map(|path| cx.whole_text_files(path).values().collect());
            assert_eq!(remote?, local?, "{path}");
        }
        assert_eq!(cx.text_file(store.url("d/e")).with_origin().keys().collect()?, [store.url("d/e/c.txt")]);
        assert_eq!(cx.text_file([store.url("d2").into(), folder.join("sx")]).collect()?, ["d2/a.txt", "sx/a"]);
        let bucket = store.url("").split_inclusive('/').take(3).collect::<String>();
        assert_eq!(cx.text_file(bucket).count()?, cx.text_file(&*folder).count()?);
        assert_fails(cx.text_file(store.url("d/a")).count(), Input, &["d/a: it does not exist"]);
        assert_fails(cx.text_file(store.url("d/*.csv")).count(), Input, &["no file matches"]);

        for (table, marker, format) in [
            ("a", "_delta_log/0.json", "Delta"),
            ("b", ".hoodie/x", "Hudi"),
            ("c", "metadata/v1.metadata.json", "Iceberg"),
        ] {
            [marker, "data/year=1/x"].iter().for_each(|name| _ = store.put(&format!("lake-{table}/t/{name}"), "{}"));
            for below in ["", "t", "t/data/year=1", "t/*/*/x"] {
                assert_fails(cx.text_file(store.url(&format!("lake-{table}/{below}"))).count(), Input, &[format]);
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn a_listing_of_several_pages_is_whole() {
    with_store(&[], |store| {
        let cx = context(LARGE);
        cx.range(0..2100)
            .map(|id| Visit { year: id as i32, ..visit(id) })
            .save_as_csv(Output::dir(store.url("t")).partition_by(["year"]))?;
        let later_pages = answer_first(store, 0, |request| request.contains("continuation-token"), || Answer::Real);
        let rows = cx.csv_file::<Visit>(store.url("t"));
        assert_eq!(rows.map(|row| row.id).sum()?, 2099 * 2100 / 2);
        assert_eq!(rows.within("year", 990..1010).count()?, 20);
        assert!(later_pages.load(Relaxed) >= 4);
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn one_month_of_three_years_reads_under_a_twentieth() {
    with_store(&[], |store| {
        let (cx, month_of) = (context(LARGE), |id: u64| (id / 5000) as i32);
        let rows = cx.range_with(36, 0..180_000).map(|id| Visit { year: month_of(id), ..visit(id) });
        rows.save_as_parquet(Output::dir(store.url("folders")).partition_by(["year"]))?;
        rows.flat_map(|row| vec![row; 4])
            .map(|row| Visit { note: Some(format!("{:x}", row.id.pow(3))), ..row })
            .save_as_parquet(Output::file(store.url("groups")))?;
        for (name, copies) in [("folders", 1), ("groups", 4)] {
            let table = cx.parquet_file::<Visit>(store.url(name)).partitions(1);
            let [all, month] = [(table.clone(), 36), (table.within("year", 17..=17), 1)].map(|(rows, months)| {
                store.proxy.bytes.store(0, Relaxed);
                assert_eq!(rows.count().unwrap(), months * 5000 * copies);
                store.proxy.bytes.load(Relaxed)
            });
            println!("{name}: {month} of {all} bytes");
            assert!(month < all / 20, "{name}: {month} of {all}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn faults_that_pass_are_tried_again() {
    with_store(&[("AWS_TIMEOUT", "2s")], |store| {
        let (cx, url) = (context(LARGE), store.put("lines", lines(500_000)));
        type Fault = (fn(&str) -> bool, fn() -> Answer);
        let faults: [Fault; 4] = [
            (|_| true, || Answer::Error(503, "SlowDown")),
            (is_download, || Answer::Error(500, "InternalError")),
            (is_download, || Answer::Cut(1000)),
            (is_download, || Answer::Stall(1000)),
        ];
        for (is_chosen, answer) in faults {
            let count = answer_first(store, 3, is_chosen, answer);
            assert!(cx.text_file(&url).collect()?.iter().eq(lines(500_000).lines()));
            assert!(count.load(Relaxed) > 3);
        }
        store.put("folder/a", "a");
        let count = answer_first(
            store,
            1,
            |request| request.contains("%2Ffolder%2F ") || request.contains("%2Ffolder%2F&"),
            || Answer::Cut(10),
        );
        assert_eq!(cx.text_file(store.url("folder")).collect()?, ["a"]);
        assert!(count.load(Relaxed) > 1);
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn an_object_that_is_replaced_in_mid_read_is_an_error() {
    with_store(&[], |store| {
        let cx = RddContext::builder().memory(TINY).threads(1).build()?;
        for Format { name, save, read } in FORMATS {
            let (url, key) = (store.url(name), format!("{name}/part-00000.{name}"));
            save(&cx.range(0..400_000).map(visit), Output::dir(&url))?;
            let once = Once::new();
            let rows = read(&cx, url.as_ref()).inspect(|_| once.call_once(|| _ = store.put(&key, "new")));
            assert_fails(rows.count(), Input, &[&key, "it has changed since this action listed it"]);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn a_wrong_key_and_a_missing_bucket_are_each_one_clear_error() {
    with_store(&[("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")], |store| {
        let url = store.put("a", "a");
        let errors = [
            context(LARGE).text_file(&url).count().map(drop),
            context(LARGE).range(0..1).save_as_text_file(store.url("b")),
        ];
        for error in errors.map(|outcome| format!("{:?}", outcome.unwrap_err())) {
            assert!(error.contains("403 SignatureDoesNotMatch") && error.contains("credentials"), "{error}");
            assert!(!error.contains("a-wrong-secret") && !error.contains(KEY), "{error}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn no_error_plan_or_report_has_a_secret() {
    with_store(&[], |store| {
        let folder = Folder::new();
        let cx = RddContext::builder().report(folder.join("report.html")).build()?;
        assert_fails(
            cx.text_file("s3://no-such-bucket/a").count(),
            Input,
            &["s3://no-such-bucket/a: its bucket does not exist"],
        );
        assert!(
            cx.range(0..1).save_as_text_file("s3://no-such-bucket/a").unwrap_err().to_string().contains("its bucket")
        );

        let rows = cx.text_file(store.put("a", "a"));
        answer_first(store, u64::MAX, is_download, || Answer::Error(400, "ExpiredToken"));
        let mut shown = format!("{:?}", assert_fails(rows.count(), Input, &["400 ExpiredToken"])) + &rows.explain()?;
        drop((rows, cx));
        shown += &std::fs::read_to_string(folder.join("report.html")).unwrap();
        assert!([KEY, SECRET, "Signature="].iter().all(|secret| !shown.contains(secret)), "{shown}");
        Ok(())
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn a_job_that_waits_for_the_store_can_be_cancelled() {
    with_store(&[("AWS_TIMEOUT", "1h")], |store| {
        let (cx, url) = (context(LARGE), store.put("a", lines(1000)));
        let canceller = cx.canceller();
        store.proxy.set(move |request| {
            if !is_download(request) {
                return Answer::Real;
            }
            canceller.cancel();
            Answer::Stall(0)
        });
        assert_fails(cx.text_file(&url).count(), Cancelled, &[]);
        assert_fails(cx.parquet_file::<Visit>(&url).count(), Cancelled, &[]);
        Ok(())
    });
}
