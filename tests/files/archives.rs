//! Compressed files, archives, and the formats that must not be taken for text.

use std::io::Write;

use rdd_runtime::ErrorKind::{Input, Output};
use rdd_runtime::Result;

use crate::common::{Folder, LARGE, assert_fails, context, gzip, names_in};

#[test]
fn gzip_may_be_padded_with_zeros() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let padded = [gzip(b"a\n"), vec![0; 100_000], gzip(b"b\n"), vec![0; 7]].concat();
    assert_eq!(cx.text_file(folder.write("padded.gz", &padded)).collect()?, ["a", "b"]);
    assert_fails(
        cx.text_file(folder.write("junk.gz", [&padded, &b"junk and more junk"[..]].concat())).count(),
        Input,
        &["junk.gz"],
    );
    Ok(())
}

#[test]
fn a_long_zstd_window_is_read_if_it_fits_the_budget() -> Result<()> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(31).unwrap();
    encoder.write_all(b"far\n").and_then(|()| encoder.flush()).unwrap();
    let folder = Folder::new();
    let path = folder.write("long.zst", encoder.finish().unwrap());
    assert_eq!(context(4 << 30).text_file(&path).collect()?, ["far"]);
    assert_fails(context(LARGE).text_file(&path).count(), Input, &["window has 2.0 GiB", "budget of 4.0 GiB"]);
    Ok(())
}

#[test]
fn a_format_that_is_not_text_is_named() {
    let (cx, folder) = (context(LARGE), Folder::new());
    let files: [(&str, &[u8], &str); 5] = [
        ("a.csv", b"PAR1\x15\x04", "use `parquet_file`"),
        ("a.snappy", b"\0\0\0\x05\0\0\0\x07\x05\x10a,b\n1", "Hadoop's framing of snappy"),
        ("a.lz4", b"\0\0\0\x05\0\0\0\x06\x50a,b\n1", "Hadoop's framing of lz4"),
        ("a.deflate", b"\x78\x9c\x4b\x04\0\0\x62\0\x62", "Hadoop's framing of deflate"),
        ("a.xlsx", b"PK\x03\x04\x14\0", "a zip archive"),
    ];
    for (name, bytes, problem) in files {
        let error =
            assert_fails(cx.csv_file::<(String,)>(folder.write(name, bytes)).header().count(), Input, &[problem]);
        assert!(!error.to_string().contains("lossy"));
    }
    #[cfg(not(feature = "archives"))]
    assert_fails(cx.text_file(folder.write("a.xz", b"\xfd7zXZ\0\0")).count(), Input, &["feature `archives`"]);
}

#[test]
fn a_table_with_a_log_is_refused_from_any_folder_of_its_rows() {
    let cx = context(LARGE);
    for (marker, format) in
        [("_delta_log/0.json", "Delta"), (".hoodie/x", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
    {
        let folder = Folder::new();
        folder.write(&format!("lake/t/{marker}"), "{}");
        folder.write("lake/t/data/year=1/a", "deleted");
        for path in ["lake", "lake/t", "lake/t/data", "lake/t/data/year=1", "lake/t/*/*/a"] {
            assert_fails(cx.text_file(folder.join(path)).count(), Input, &[format, "deleted or replaced"]);
        }
    }
}

#[test]
fn a_url_is_never_a_local_folder() {
    let cx = context(LARGE);
    let mut urls = vec![("hdfs://host/k", "no object store"), ("file:///k", "without `file://`")];
    urls.extend((!cfg!(feature = "s3")).then_some(("s3://b/k", "feature `s3`")));
    urls.extend([("gs://b/k", "feature `gcs`"), ("abfss://c@a.dfs.core.windows.net/k", "feature `azure`")]);
    for (url, problem) in urls {
        assert_fails(cx.text_file(url).count(), Input, &[url, problem]);
        assert_fails(cx.range(0..1).save_as_text_file(url), Output, &[url, problem]);
    }
    for url in [
        "s3://key:hunter2/x@b/k",
        "https://host/k?X-Amz-Signature=hunter2",
        "az://c/k?sv=1&sig=hunter2",
        "s3://b/k?X-Amz-Security-Token=hunter2",
    ] {
        for error in [cx.text_file(url).count().unwrap_err(), cx.range(0..1).save_as_text_file(url).unwrap_err()] {
            assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }
    assert!(!names_in(".".as_ref()).iter().any(|name| name.ends_with(':')));
}

#[cfg(all(feature = "archives", feature = "parquet"))]
mod made_by_python {
    use rdd_runtime::prelude::*;
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::interop::peer;

    pub const ARCHIVES: [&str; 6] = ["t.zip", "stored.zip", "t.tar", "t.tar.gz", "t.tbz2", "t.tar.xz"];

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        year: u32,
        id: u32,
    }

    #[test]
    #[ignore = "needs Python with pyarrow"]
    fn each_codec_gives_all_its_streams_or_an_error() -> Result<()> {
        let (cx, folder) = (context(LARGE), Folder::new());
        peer("write-archives", &folder);
        for name in ["two.bz2", "two.xz", "two.lz4"] {
            let bytes = std::fs::read(folder.join(name)).unwrap();
            for path in [folder.join(name), folder.write("unnamed", &bytes)] {
                assert_eq!(cx.text_file(path).collect()?, Vec::from_iter((0..60_000).map(|n| n.to_string())), "{name}");
            }
            for len in [0, 3, 7, 40, bytes.len() / 3, bytes.len() - 4, bytes.len() - 1] {
                assert_fails(
                    cx.text_file(folder.write(&format!("cut-{name}"), &bytes[..len])).count(),
                    Input,
                    &["cut-two"],
                );
            }
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs Python with pyarrow"]
    fn an_archive_reads_as_the_folder_that_it_was_made_of() -> Result<()> {
        let folder = Folder::new();
        peer("write-archives", &folder);
        let is_csv = |path: &std::path::Path| path.extension().is_some_and(|extension| extension == "csv");
        for (name, partitions) in ARCHIVES.into_iter().flat_map(|name| [(name, 1), (name, 5)]) {
            let cx = RddContext::builder().partitions(partitions).build()?;
            let [packed, plain] = [name, "t"].map(|name| {
                let rows =
                    cx.csv_file::<Row>(folder.join(name)).filter_files(is_csv).within("year", 2024..).with_origin();
                let start = folder.join(name).as_os_str().len();
                rows.map(move |(path, row)| (path[start..].to_owned(), row)).collect().unwrap()
            });
            assert!(packed.len() == 40_000 && packed == plain, "{name}");
            let parquet = cx.parquet_file::<Row>(folder.join(name)).filter_files(move |path| !is_csv(path));
            assert_eq!(parquet.collect()?, [Row { year: 2023, id: 7 }]);
            assert_eq!(cx.text_file(folder.join(name)).take(1)?, ["id"]);
            assert_eq!(cx.binary_files(folder.join(name)).count()?, 1);

            let bytes = std::fs::read(folder.join(name)).unwrap();
            for len in [bytes.len() / 2, bytes.len() / 2 / 512 * 512, 512] {
                let cut = cx.whole_text_files(folder.write(&format!("cut-{name}"), &bytes[..len]));
                assert_fails(cut.filter_files(is_csv).count(), Input, &["cut-"]);
            }
        }
        let long = context(LARGE).text_file(folder.join("long.zip")).partitions(1);
        assert_eq!(long.take(1)?, ["first"], "a reader may stop while more is being unpacked");
        let mut flipped = std::fs::read(folder.join("stored.zip")).unwrap();
        let digit = flipped.windows(6).position(|bytes| bytes == b"12345\n").unwrap();
        flipped[digit] = b'9';
        let flipped = context(LARGE).csv_file::<Row>(folder.write("flipped.zip", flipped)).filter_files(is_csv);
        assert_fails(flipped.count(), Input, &["flipped.zip/", "checksum"]);
        assert_fails(context(LARGE).text_file(folder.join("linked.tar")).count(), Input, &["b is a link"]);
        Ok(())
    }
}
