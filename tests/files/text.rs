//! Finding files, and reading lines, JSON Lines and whole files.

use rdd_runtime::ErrorKind::{Input, Usage};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, as_people_save, assert_fails, context, gzip};

#[test]
fn each_line_is_read_once_at_every_split_point() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let lines = ["", "a", "若泽", "", "", "\u{feff}🦀é", "", "", "b c", "last"];
    for mark in ["", "\u{feff}"] {
        let path = folder.write("lines", format!("{mark}\na\r\n若泽\r\r\n\n\u{feff}🦀é\n\r\rb c\r\nlast"));
        for partitions in 1..=45 {
            let text = cx.text_file(&path).partitions(partitions);
            assert_eq!(text.collect()?, lines, "{partitions} partitions");
            assert_eq!(pipeline!(text.collect())?, lines, "{partitions} partitions, fused");
        }
    }
    Ok(())
}

#[test]
fn line_ends_may_straddle_any_buffer() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for shift in 0..3 {
        let lines: Vec<String> =
            ["x".repeat(shift)].into_iter().chain(vec!["y".to_owned(); 100_000]).chain(["é".repeat(200_000)]).collect();
        for end in ["\r\n", "\r"] {
            let path = folder.write("lines", lines.join(end) + end);
            assert!(cx.text_file(&path).partitions(1 + 3 * shift).collect()? == lines);
        }
    }
    Ok(())
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    name: String,
    size: Option<f64>,
}

#[test]
fn text_and_json_as_people_save_them_give_the_clean_rows() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let json = "{\"name\": \"café 🦀\", \"size\": 0.1}\n{\"name\": \"a\\nb\", \"other\": []}\n";
    let events = [Event { name: "café 🦀".into(), size: Some(0.1) }, Event { name: "a\nb".into(), size: None }];
    for partitions in [1, 2, 7] {
        for (way, bytes) in as_people_save("café 🦀\n\nend\n") {
            let path = folder.write("text", bytes);
            assert_eq!(cx.text_file(&path).partitions(partitions).collect()?, ["café 🦀", "", "end"], "{way}");
            let whole = cx.whole_text_files(&path).partitions(partitions).values().collect()?;
            assert_eq!(Vec::from_iter(whole.concat().split_whitespace()), ["café", "🦀", "end"], "{way}");
        }
        for (way, bytes) in
            as_people_save(json).into_iter().chain(as_people_save(&format!("\n{}", json.replace("}\n", "}\n \n\n"))))
        {
            assert_eq!(
                cx.json_lines::<Event>(folder.write("json", bytes)).partitions(partitions).collect()?,
                events,
                "{way}"
            );
        }
    }
    Ok(())
}

#[test]
fn invalid_text_names_its_line_and_both_cures() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let bytes = [&b"ok\r\n".repeat(70_000)[..], b"caf\xe9\nok\n"].concat();
    for path in [folder.write("plain.txt", &bytes), folder.write("packed.txt.gz", gzip(&bytes))] {
        let text = || cx.text_file(&path).partitions(3);
        assert_fails(
            text().count(),
            Input,
            &[path.to_str().unwrap(), "line 70001:", "UTF-8", "`.lossy()`", "`.encoding(..)`"],
        );
        assert_fails(cx.whole_text_files(&path).count(), Input, &["line 70001:"]);
        assert_eq!(text().lossy().filter(|line| line != "ok").collect()?, ["caf\u{fffd}"]);
        assert_eq!(text().encoding("windows-1252").filter(|line| line != "ok").collect()?, ["café"]);
        assert_fails(text().encoding("klingon").count(), Usage, &["klingon"]);
    }
    let cut = folder.write("cut.txt", b"\xff\xfea\0\n\0b");
    assert_fails(cx.text_file(&cut).count(), Input, &["line 2:", "UTF-16LE"]);
    assert_eq!(cx.text_file(&cut).lossy().collect()?, ["a", "\u{fffd}"]);
    Ok(())
}

#[test]
fn all_members_are_read_and_a_cut_file_is_an_error() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    for (name, first, second) in [("a.gz", gzip(b"a\nb"), gzip(b"c\nd\n")), ("a.zst", zstd(b"a\nb"), zstd(b"c\nd\n"))] {
        let whole = [&first[..], &second].concat();
        assert_eq!(cx.text_file(folder.write(name, &whole)).partitions(5).collect()?, ["a", "bc", "d"]);
        assert_eq!(cx.binary_files(folder.join(name)).values().collect()?, [b"a\nbc\nd\n"]);
        for len in (0..whole.len()).filter(|&len| len != first.len()) {
            assert_fails(cx.text_file(folder.write(name, &whole[..len])).count(), Input, &[name]);
        }
    }
    Ok(())
}

#[test]
fn a_bad_json_record_is_named_or_yielded() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let good = "{\"name\":\"a\"}\n".repeat(40_000);
    let path = folder.write(
        "events.jsonl",
        [good.as_bytes(), b"{\"name\":\"b\",\"size\":\"big\"}\n\xff\n", good.as_bytes()].concat(),
    );
    let events = || cx.json_lines::<Event>(&path).partitions(7);
    assert_fails(events().count(), Input, &["json_lines at", "events.jsonl line 40001:", "column 24", "\"big\""]);
    let bad = events().results().filter_map(Result::err).collect()?;
    assert_eq!(Vec::from_iter(bad.iter().map(|bad| (bad.line, bad.column))), [(40_001, Some(24)), (40_002, None)]);
    let named = events().with_origin().results();
    assert_eq!(pipeline!(named.filter(|(file, row)| file.ends_with("events.jsonl") && row.is_ok()).count())?, 80_000);
    Ok(())
}

#[test]
fn folders_and_globs() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for name in ["b.txt", "a[1].txt", "a1.txt", "sub/c.txt", "_SUCCESS", ".hidden.txt", "_temporary/d.txt"] {
        folder.write(name, name);
    }
    folder.write("empty.txt", "");
    let read = |pattern: &str| cx.text_file(folder.join(pattern)).collect();
    assert_eq!(read("")?, ["a1.txt", "a[1].txt", "b.txt", "sub/c.txt"]);
    assert_eq!(read("*")?, read("")?);
    for pattern in ["**", "**/*", "**/*.txt"] {
        assert_eq!(read(pattern)?, read("")?, "{pattern}");
    }
    assert_eq!((read("**/sub")?, read(".h*")?), (vec!["sub/c.txt".to_owned()], vec![".hidden.txt".to_owned()]));
    assert_eq!(read("*/*.txt")?, ["sub/c.txt"]);
    assert_eq!(read("*/")?, ["sub/c.txt"]);
    folder.write("_temporary/_deeper/e.txt", "hidden still");
    assert_eq!(read("_t*")?, ["_temporary/d.txt"]);
    assert_eq!((read("a[1].txt")?, read("a[0-9].txt")?), (vec!["a[1].txt".to_owned()], vec!["a1.txt".to_owned()]));
    assert_eq!(read("_SUCCESS")?, ["_SUCCESS"]);
    assert_eq!(cx.text_file([folder.join("b.txt"), folder.join("sub")]).collect()?, ["b.txt", "sub/c.txt"]);
    assert_eq!(cx.binary_files(&*folder).partitions(9).filter(|(_, bytes)| bytes.is_empty()).count()?, 1);
    assert_fails(read("*.csv"), Input, &["*.csv", "no file matches"]);
    assert_fails(read("missing.txt"), Input, &["text_file at", "missing.txt"]);
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_glob_takes_names_that_are_not_utf8_and_passes_broken_links_that_do_not_match() -> Result<()> {
    use std::os::unix::ffi::OsStrExt;
    let (cx, folder) = (context(LARGE), Folder::new());
    std::fs::write(folder.join(std::ffi::OsStr::from_bytes(b"caf\xe9.txt")), "coffee").unwrap();
    std::os::unix::fs::symlink("nowhere", folder.join("gone.doc")).unwrap();
    for pattern in ["*.txt", "**/*.txt"] {
        assert_eq!(cx.text_file(folder.join(pattern)).collect()?, ["coffee"]);
    }
    assert_fails(cx.text_file(folder.join("*")).collect(), Input, &["gone.doc"]);
    assert_eq!(cx.text_file("Cargo.t*").with_origin().keys().first()?, "Cargo.toml");
    Ok(())
}

#[test]
fn many_tiny_files_are_packed() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    (0..20_000).for_each(|n| std::fs::write(folder.join(format!("{n:05}")), format!("{n}\n")).unwrap());
    let numbers = pipeline!(cx.text_file(&*folder).try_map(str::parse::<u32>));
    assert_eq!(numbers.num_partitions()?, 2);
    assert!(numbers.collect()?.into_iter().eq(0..20_000));
    Ok(())
}

#[test]
fn a_record_past_the_limit_is_refused() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let huge = folder.write("huge", "");
    std::fs::File::options().write(true).open(&huge).unwrap().set_len(1 << 30).unwrap();
    assert_fails(cx.text_file(&huge).count(), Input, &["record limit of 64.0 MiB", "`.record_limit(..)`"]);
    assert_fails(cx.binary_files(&huge).count(), Input, &["record limit of 64.0 MiB"]);

    let path = folder.write("lines", "abc\r\nabcd\r\nabc");
    for partitions in 1..15 {
        assert_eq!(cx.text_file(&path).partitions(partitions).record_limit(4).count()?, 3);
        assert_fails(
            cx.text_file(&path).partitions(partitions).record_limit(3).count(),
            Input,
            &["record limit of 3 B"],
        );
    }
    Ok(())
}

#[test]
fn a_file_that_grows_or_shrinks_between_actions_is_read_as_it_is_then() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let lines = cx.text_file(folder.write("log", "line\n".repeat(100)));
    assert_eq!(lines.count()?, 100);
    folder.write("log", "longer line\n".repeat(100));
    assert_eq!(lines.filter(|line| line == "longer line").count()?, 100);
    for left in [0, 30, 99] {
        folder.write("log", "line\n".repeat(left));
        assert_eq!(lines.count()?, left as u64);
    }
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_whole_and_once() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let lines = cx.text_file(&path).partitions(3);
    let writer = std::thread::spawn(move || std::fs::write(path, "line\n".repeat(100_000)));
    assert_eq!(lines.count()?, 100_000);
    writer.join().unwrap().unwrap();
    assert_fails(lines.count(), Input, &["only once", "`cache`"]);
    Ok(())
}
