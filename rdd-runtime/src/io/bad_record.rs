//! A record that is not a row.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Error, ErrorKind, Origin};

/// A record that could not be read as a row. See [`FileSource::results`](crate::FileSource::results).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadRecord {
    /// The path of its file.
    pub file: String,
    /// The line that it starts on, from 1. In Parquet, the number of its row.
    pub line: u64,
    /// Where the fault is, if in one place, from 1: the field in CSV, or the byte in JSON.
    pub column: Option<usize>,
    /// That column's heading, if it has one.
    pub heading: Option<String>,
    /// The text of the field, or else of the record.
    pub value: String,
    /// What is wrong with it.
    pub problem: String,
}

impl BadRecord {
    #[cold]
    pub(super) fn into_error(self: Box<Self>) -> Error {
        let origin = Origin { path: self.file.clone().into(), line: self.line };
        Error::new(ErrorKind::Input, self.fault()).reading(Some(origin)).quoting(self)
    }

    fn fault(&self) -> String {
        const MOST_SHOWN: usize = 200;
        let column = match (self.column, &self.heading) {
            (Some(column), Some(heading)) => format!("column {column} ({heading:?}): "),
            (Some(column), None) => format!("column {column}: "),
            (None, _) => String::new(),
        };
        let shown = &self.value[..self.value.floor_char_boundary(MOST_SHOWN)];
        let cut = if shown.len() < self.value.len() { "…" } else { "" };
        let value =
            if shown.is_empty() && self.column.is_none() { String::new() } else { format!(", in {shown:?}{cut}") };
        format!("{column}{}{value}", self.problem)
    }
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} line {}: {}", self.file, self.line, self.fault())
    }
}

impl std::error::Error for BadRecord {}
