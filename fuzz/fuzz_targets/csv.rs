//! Any bytes give the same records in any number of pieces, and those that are sound are the `csv` crate's.
#![no_main]

use std::sync::LazyLock;

use rdd_runtime::BadRecord;
use rdd_runtime::prelude::*;

static CONTEXT: LazyLock<RddContext> = LazyLock::new(|| RddContext::builder().threads(1).build().unwrap());

#[derive(Debug, arbitrary::Arbitrary)]
struct Input<'i> {
    has_quotes: bool,
    has_escapes: bool,
    has_comments: bool,
    pieces: u8,
    text: &'i [u8],
}

fn ours(input: &Input<'_>, path: &std::path::Path, pieces: usize) -> Option<Vec<Result<Vec<String>, BadRecord>>> {
    let mut source = CONTEXT.csv_file::<Vec<String>>(path).no_header().delimiter(b',').partitions(pieces);
    if !input.has_quotes {
        source = source.no_quotes();
    }
    if input.has_escapes {
        source = source.escape(b'\\');
    }
    if input.has_comments {
        source = source.comment(b'#');
    }
    source.results().collect().ok()
}

fn model(input: &Input<'_>) -> impl Iterator<Item = Vec<String>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).quoting(input.has_quotes).escape(input.has_escapes.then_some(b'\\'));
    builder.from_reader(input.text).into_records().map(|record| record.unwrap().iter().map(str::to_owned).collect())
}

/// Without the empty fields that may pad a record, and without blank records.
fn essence(records: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let unpadded = records.map(|mut fields| {
        fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
        fields
    });
    unpadded.filter(|fields| fields.iter().any(|field| !field.trim_ascii().is_empty())).collect()
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input.text).unwrap();
    let whole = ours(&input, file.path(), 1);
    assert_eq!(whole, ours(&input, file.path(), 2 + usize::from(input.pieces % 5)));

    // The model knows neither `sep=` nor byte order marks, and its comments end only at a line feed.
    let is_plain = str::from_utf8(input.text).is_ok_and(|text| !text.contains("sep=") && !text.contains('\u{feff}'));
    if let Some(Ok(rows)) = whole.map(Result::<Vec<_>, _>::from_iter)
        && is_plain
        && !input.has_comments
    {
        assert_eq!(essence(rows.into_iter()), essence(model(&input)));
    }
});
