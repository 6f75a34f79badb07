//! What a program can do with errors and the other public types.

use std::error::Error as _;
use std::fmt::Debug;
use std::io;

use rdd_runtime::format::{Csv, WholeText, WithOrigin};
use rdd_runtime::prelude::*;
use rdd_runtime::{BadRecord, Builder, CsvFile, Error, FileSource, GroupIter, JsonLinesFile, Paths, Result};

use crate::common::{Folder, LARGE, context};

/// How often `text` is in what `anyhow` prints for `error`.
fn times_reported(error: Error, text: &str) -> usize {
    format!("{:#}", anyhow::Error::from(error)).matches(text).count()
}

#[test]
fn an_error_gives_its_places_and_its_cause_once() {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("numbers.csv", "n\n1\n2\n3\nx\n");
    let (error, line) = (cx.csv_file::<(u8,)>(&path).count().unwrap_err(), line!());
    assert_eq!((error.operator(), error.call_site()), (Some("csv_file"), Some((file!(), line))));
    assert_eq!((error.partition(), error.file(), error.line()), (Some(1), Some(&*path), Some(5)));
    assert_eq!(error.downcast_ref::<BadRecord>().map(|record| &*record.value), Some("x"));
    assert_eq!(times_reported(error, "invalid digit"), 1);

    let error = cx.parallelize(["x"]).try_map(str::parse::<u8>).count().unwrap_err();
    assert_eq!((error.operator(), error.file()), (Some("try_map"), None));
    assert_eq!(times_reported(error, "invalid digit"), 1);
}

#[test]
fn an_error_of_the_system_is_the_source() {
    let (cx, folder) = (context(LARGE), Folder::new());
    let below_a_file = folder.write("file", "").join("out");
    let failures = [
        (cx.text_file(folder.join("missing")).count().unwrap_err(), io::ErrorKind::NotFound),
        (cx.range(0..1).save_as_text_file(below_a_file).unwrap_err(), io::ErrorKind::NotADirectory),
        (cx.range(0..1).pipe("no-such-program", &[]).count().unwrap_err(), io::ErrorKind::NotFound),
    ];
    for (error, kind) in failures {
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>()).unwrap();
        assert_eq!(source.kind(), kind, "{error}");
        let text = source.to_string();
        assert_eq!(format!("{error:?}"), format!("{error}: {text}"));
        assert_eq!(times_reported(error, &text), 1);
    }
}

#[test]
fn sources_can_be_named_and_everything_can_be_debugged() -> Result<()> {
    #[derive(Debug)]
    #[expect(dead_code, reason = "the fields are only shown")]
    struct Program {
        builder: Builder,
        strict: CsvFile<(u8, u8)>,
        lenient: FileSource<Csv<(u8, u8)>>,
        events: JsonLinesFile<u8>,
        books: FileSource<WithOrigin<WholeText>>,
        values: GroupIter<u8>,
    }
    let cx = context(LARGE);
    let program = Program {
        builder: RddContext::builder().threads(3),
        strict: cx.csv_file("a"),
        lenient: cx.csv_file("a").results(),
        events: cx.json_lines(Paths::from_iter(["a", "b"])),
        books: cx.whole_text_files("a"),
        values: Group::from_iter([1, 2]).into_iter(),
    };
    let shown = |value: &dyn Debug| format!("{value:?}");
    assert!(["threads: Some(3)", "json_lines at", "len: 2"].iter().all(|part| shown(&program).contains(part)));
    assert_eq!(cx.range(0..1).with_iter(|rows| shown(&rows))?, "Rows { .. }");
    Ok(())
}

#[test]
fn a_group_that_a_test_makes_equals_one_from_a_shuffle() -> Result<()> {
    let (_, shuffled) = context(LARGE).range(0..100).map(|n| ((), n)).group_by_key().first()?;
    assert_eq!(shuffled, (0..100).collect());
    let nested = Group::from_iter([shuffled, Group::default()]);
    assert_eq!(Vec::from_iter(nested.iter().map(|group| group.iter().sum::<u64>())), [4950, 0]);
    Ok(())
}
