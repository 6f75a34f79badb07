//! What several test programs share.
#![allow(dead_code, unused_macros, reason = "each program uses a part")]

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use rdd_runtime::prelude::*;
use rdd_runtime::{Error, ErrorKind, Result};

pub const TINY: usize = 1 << 20;
pub const LARGE: usize = 1 << 30;

pub fn context(memory: usize) -> RddContext {
    RddContext::builder().threads(2).partitions(2).memory(memory).build().unwrap()
}

/// Runs `test` with a budget that it does not notice, and with one under which it must spill.
pub fn at_both_budgets(test: impl Fn(&RddContext) -> Result<()>) -> Result<()> {
    for memory in [LARGE, TINY] {
        let cx = context(memory);
        test(&cx)?;
        assert_eq!(cx.metrics().bytes_spilled > 0, memory == TINY, "whether it spilled");
        assert_nothing_left(&cx);
    }
    Ok(())
}

#[track_caller]
pub fn assert_nothing_left(cx: &RddContext) {
    let metrics = cx.metrics();
    assert_eq!((metrics.memory_in_use, metrics.disk_in_use), (0, 0), "memory and disk still in use");
}

/// Asserts that `outcome` is an error of this kind, whose text has all of `parts`.
#[track_caller]
pub fn assert_fails<T: Debug>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = outcome.expect_err("it should fail");
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(format!("{error:#}").contains(part), "{part:?} is not in: {error:#}");
    }
    error
}

pub fn sorted<T: Ord>(mut rows: Vec<T>) -> Vec<T> {
    rows.sort();
    rows
}

/// A folder that is removed when the test ends.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }
}

impl std::ops::Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.0.path()
    }
}

/// The names in a folder, hidden ones too.
pub fn names_in(folder: &Path) -> Vec<String> {
    sorted(folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// The ways in which people save the same text, each with its name.
pub fn as_people_save(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    vec![
        ("clean", text.into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("BOM", format!("\u{feff}{text}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("no final newline", text.trim_end_matches('\n').into()),
        ("gzip", gzip(text.as_bytes())),
        ("gzip of UTF-16", gzip(&utf16(u16::to_le_bytes))),
        ("zstd", zstd::encode_all(text.as_bytes(), 1).unwrap()),
    ]
}

/// Evaluates a chain in `pipeline!` if `$fused`, and as plain methods if not.
macro_rules! chain {
    ($fused:expr, $($chain:tt)*) => {
        if $fused { pipeline!($($chain)*) } else { $($chain)* }
    };
}
