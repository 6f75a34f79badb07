//! JSON Lines, in and out.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fields::Fields;
use super::finite::Finite;
use super::folders::FolderFields;
use super::format::record_format;
use super::lines::read_lines;
use super::text::Position;
use super::{BadRecord, Encodes, Encoding, Format, Options, Piece, Textual};
use crate::base::{Error, ErrorKind, Result};
use crate::fusion::{Out, Sink};

record_format! {
    /// Reads each line that is not blank as a JSON value.
    JsonLines
}

impl<R> Textual for JsonLines<R> {}

impl<R: DeserializeOwned + 'static> Format for JsonLines<R> {
    type Row<'r> = Result<R, BadRecord>;
    type Owned = Result<R, BadRecord>;

    fn own(row: Self::Row<'_>) -> Self::Owned {
        row
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let folders = FolderFields::of(&piece.file.path, Fields::of::<R>());
        read_lines(piece, options, out, |line, place, out| {
            let row = match line {
                Ok(line) if line.trim_start().is_empty() => return Ok(()),
                Ok(line) => parse(line, &folders).map_err(|error| bad_record(place, line, &error)),
                Err(bytes) => Err(place.bad_record(bytes, place.not_text())),
            };
            body(&place.file.name, row, out)
        })
    }
}

#[inline(always)]
fn parse<R: DeserializeOwned>(line: &str, folders: &FolderFields) -> serde_json::Result<R> {
    let mut json = serde_json::Deserializer::from_str(line);
    let row = folders.deserialize(&mut json)?;
    json.end().map(|()| row)
}

#[cold]
fn bad_record(place: &Position<'_>, line: &str, error: &serde_json::Error) -> BadRecord {
    let (message, position) = (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    let record = place.bad_record(line.as_bytes(), message.strip_suffix(&position).unwrap_or(&message));
    BadRecord { column: Some(error.column().max(1)), ..record }
}

/// Writes each row as a line of JSON.
#[derive(Clone)]
pub struct JsonRows;

impl Encoding for JsonRows {
    const EXTENSION: &'static str = "jsonl";
}

impl<R: Serialize> Encodes<R> for JsonRows {
    #[inline]
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> Result<()> {
        let refused =
            |problem: &dyn fmt::Display| Error::new(ErrorKind::Output, format!("a row is not JSON: {problem}"));
        let start = out.len();
        serde_json::to_writer(&mut *out, row).map_err(|error| refused(&error))?;
        // serde_json writes NaN as `null` without a word.
        if memchr::memmem::find(&out[start..], b"null").is_some() {
            row.serialize(Finite).map_err(|error| refused(&error))?;
        }
        out.push(b'\n');
        Ok(())
    }
}
