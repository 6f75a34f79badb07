//! The tables, in one of three formats.

use std::path::PathBuf;
use std::str::FromStr;

use rdd_runtime::RddContext;

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    JsonLines,
    Parquet,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "csv" => Ok(Self::Csv),
            "jsonl" => Ok(Self::JsonLines),
            "parquet" => Ok(Self::Parquet),
            _ => Err(format!("{name:?} is not csv, jsonl or parquet")),
        }
    }
}

pub struct Input {
    pub cx: RddContext,
    pub format: Format,
    pub folder: PathBuf,
}

/// A `pipeline!` that starts with the rows of a table, in whichever format the input has.
macro_rules! scan {
    ($input:expr, $table:literal as $row:ty => $($chain:tt)*) => {{
        let (cx, path) = (&$input.cx, $input.folder.join($table));
        match $input.format {
            $crate::input::Format::Csv => pipeline!(cx.csv_file::<$row>(path.with_extension("csv")) $($chain)*),
            $crate::input::Format::JsonLines => pipeline!(cx.json_lines::<$row>(path.with_extension("jsonl")) $($chain)*),
            $crate::input::Format::Parquet => pipeline!(cx.parquet_file::<$row>(path.with_extension("parquet")) $($chain)*),
        }
    }};
}
