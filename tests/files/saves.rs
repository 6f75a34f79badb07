//! Saves are whole or absent, and what they write reads back as it was.

use std::fs::read_to_string;

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, assert_fails, context, names_in};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    #[serde(skip_serializing_if = "Option::is_none", default)]
    id: Option<i64>,
    text: Option<String>,
    weight: Option<f64>,
}

fn notes() -> Vec<Note> {
    let texts = ["", " ", "a,b", "a;b", "\"", "two\r\nlines", "=1+1", "\u{feff}x", "NA", " padded ", "若泽"];
    let note = |(id, text): (i64, &str)| Note {
        id: Some(-id),
        text: Some(text.to_owned()),
        weight: Some(0.1 * 1e30f64.powi(id as i32 - 5)),
    };
    [Note { id: None, text: None, weight: None }].into_iter().chain((0..).zip(texts).map(note)).collect()
}

#[test]
fn a_folder_of_parts_looks_like_sparks() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    cx.range_with(3, 0..2).save_as_text_file(folder.join("new/text"))?;
    assert_eq!(names_in(&folder.join("new/text")), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
    assert_eq!(
        (read_to_string(folder.join("new/text/part-00002")).unwrap(), names_in(&folder.join("new"))),
        ("1\n".into(), vec!["text".into()])
    );

    cx.parallelize_with(2, notes()[..1].to_vec()).save_as_csv(folder.join("csv"))?;
    assert_eq!(
        read_to_string(folder.join("csv/part-00000.csv")).unwrap(),
        "id,text,weight\n",
        "an empty part has the header"
    );
    cx.range(0..2).save_as_json_lines(Output::dir(folder.join("json")).zstd())?;
    assert_eq!(names_in(&folder.join("json")), ["_SUCCESS", "part-00000.jsonl.zst", "part-00001.jsonl.zst"]);
    Ok(())
}

#[test]
fn every_format_reads_back_as_it_was_saved() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let packings: [fn(Output) -> Output; 3] = [|output| output, Output::gzip, Output::zstd];
    let lines = ["\u{feff}a", "", " ", "\u{feff}若泽"].map(String::from);
    for (fused, partitions, pack) in
        [(true, 1, packings[0]), (false, 5, packings[1]), (true, 20, packings[2]), (false, 20, packings[0])]
    {
        let (rows, dir, file) = (cx.parallelize_with(partitions, notes()), folder.join("dir"), folder.join("file"));
        for (path, output) in [(&dir, Output::dir(&dir)), (&file, Output::file(&file))] {
            let output = || pack(output.clone().overwrite());
            chain!(fused, cx.parallelize_with(partitions, lines.clone()).save_as_text_file(output()))?;
            assert_eq!(cx.text_file(path).collect()?, lines);
            chain!(fused, rows.save_as_json_lines(output()))?;
            assert_eq!(cx.json_lines::<Note>(path).collect()?, notes());
            if path == &dir {
                chain!(fused, rows.save_as_csv(output()))?
            } else {
                chain!(fused, rows.save_as_csv_file(output(), For::Programs))?
            }
            assert_eq!(cx.csv_file::<Note>(path).collect()?, notes());
            #[cfg(feature = "parquet")]
            {
                chain!(fused, rows.save_as_parquet(output()))?;
                assert_eq!(cx.parquet_file::<Note>(path).partitions(7).collect()?, notes());
            }
        }
        let column = rows.map(|note| note.text);
        column.save_as_csv(pack(Output::dir(&dir).overwrite()))?;
        assert_eq!(cx.csv_file::<Option<String>>(&dir).no_header().collect()?, column.collect()?);
    }
    assert_eq!(names_in(&folder), ["dir", "file"]);
    Ok(())
}

#[test]
fn a_spreadsheet_gets_formulas_as_text() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let row = |text: &'static str| std::collections::BTreeMap::from([("@heading", text)]);
    cx.parallelize(["=A1", "+1", "-1", " =x", "\tx", "=a,\"b\"", "a=b"].map(row))
        .save_as_csv_file(folder.join("a.csv"), For::Spreadsheets)?;
    let expected = "\u{feff}'@heading\n'=A1\n'+1\n'-1\n' =x\n\"'\tx\"\n\"'=a,\"\"b\"\"\"\na=b\n";
    assert_eq!(read_to_string(folder.join("a.csv")).unwrap(), expected);
    assert_fails(
        cx.range(0..1).save_as_csv(Output::file(folder.join("b.csv"))),
        ErrorKind::Usage,
        &["`save_as_csv_file`"],
    );
    Ok(())
}

#[test]
fn what_a_format_cannot_hold_is_an_error() {
    let (cx, folder) = (context(LARGE), Folder::new());
    let refused = |outcome, parts| assert_fails(outcome, ErrorKind::Output, parts);
    let out = folder.join("out");
    refused(cx.parallelize(["a\nb"]).save_as_text_file(&out), &["save_as_text_file at", "line break"]);
    refused(cx.parallelize(["a\rb"]).save_as_text_file(&out), &["line break"]);
    refused(cx.parallelize([(None::<u8>, [f32::NAN])]).save_as_json_lines(&out), &["NaN"]);
    refused(cx.parallelize([(1, vec![2])]).save_as_csv(&out), &["several values"]);
    refused(cx.parallelize_with(1, [vec![1], vec![1, 2]]).save_as_csv(&out), &["columns"]);
    refused(
        cx.parallelize(['a', 'b'].map(|key| std::collections::BTreeMap::from([(key, 1)]))).save_as_csv(&out),
        &["columns"],
    );
    assert!(names_in(&folder).is_empty());
}

#[test]
fn old_data_is_whole_until_the_new_is_complete() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let (dir, file) = (folder.join("dir"), folder.join("file"));
    for (path, output) in [(&dir, Output::dir(&dir)), (&file, Output::file(&file))] {
        let failing = cx.range(0..100_000).try_map(|n| if n < 99_000 { Ok(n) } else { Err("late") });
        assert_fails(failing.save_as_text_file(output.clone()), ErrorKind::Closure, &["late"]);
        assert!(!path.exists());

        cx.range(0..3).inspect(|_| assert!(!path.exists())).save_as_text_file(output.clone())?;
        assert_fails(
            cx.range(0..9).save_as_text_file(output.clone()),
            ErrorKind::Output,
            &["exists", "`.overwrite()`"],
        );
        assert_fails(failing.save_as_text_file(output.clone().overwrite()), ErrorKind::Closure, &["late"]);
        pipeline!(cx.text_file(path).map(|line| format!("{line}!")).save_as_text_file(output.overwrite()))?;
        assert_eq!(cx.text_file(path).collect()?, ["0!", "1!", "2!"]);
    }
    assert_eq!(names_in(&folder), ["dir", "file"]);
    Ok(())
}

#[test]
fn overwrite_replaces_only_what_a_save_could_have_made() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let save = |output: Output| cx.range(0..1).save_as_text_file(output.overwrite());
    for stranger in [
        "a/thesis.tex",
        "b/part-00000/inner",
        "c/part-time.txt",
        "d/.git",
        "e/part-00000.bak",
        "f/part-00001-notes.txt",
    ] {
        let path = folder.write(stranger, "precious");
        assert_fails(save(Output::dir(folder.join(&stranger[..1]))), ErrorKind::Output, &["not replaced"]);
        assert_fails(save(Output::file(folder.join(&stranger[..1]))), ErrorKind::Output, &["not replaced"]);
        assert_fails(save(Output::dir(&path)), ErrorKind::Output, &["not replaced"]);
        assert_eq!(read_to_string(path).unwrap(), "precious");
    }
    for name in [
        "spark/part-00007-0a1b-c000.snappy.parquet",
        "spark/part-00001-0a1b_00003.c000.csv.gz",
        "spark/._SUCCESS.crc",
        "spark/_SUCCESS",
    ] {
        folder.write(name, "");
    }
    save(Output::dir(folder.join("spark/")))?;
    assert_eq!(names_in(&folder.join("spark")), ["_SUCCESS", "part-00000", "part-00001"]);
    Ok(())
}
