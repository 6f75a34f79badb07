//! Any line is read as `serde_json` reads it, apart from Python's words for floats.
#![no_main]

use std::sync::LazyLock;

use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

static CONTEXT: LazyLock<RddContext> =
    LazyLock::new(|| RddContext::builder().threads(1).partitions(1).build().unwrap());

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    a: Option<i64>,
    b: Option<f64>,
    c: Option<String>,
    d: Option<Vec<Row>>,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let file = tempfile::NamedTempFile::new().unwrap();
    // The space keeps a byte order mark from being the file's.
    std::fs::write(&file, format!(" {text}")).unwrap();
    let lines = Vec::from_iter(text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()));
    let values = CONTEXT.json_lines::<Value>(file.path()).results().map(|row| row.ok()).collect().unwrap();
    let rows = CONTEXT.json_lines::<Row>(file.path()).results().map(|row| row.ok()).collect().unwrap();
    assert_eq!((values.len(), rows.len()), (lines.len(), lines.len()));
    for ((line, value), row) in lines.iter().zip(values).zip(rows) {
        let is_near_depth_limit = line.matches(['[', '{']).count() > 120;
        if line.contains("NaN") || is_near_depth_limit {
            continue;
        }
        assert_eq!(value, serde_json::from_str(line).ok());
        // We read more than the model does, such as numbers in quotes.
        if let Ok(expected) = serde_json::from_str::<Row>(line) {
            assert_eq!(row, Some(expected));
        }
    }
    _ = CONTEXT.json_file::<Row>(file.path()).results().count();
});
