//! JSON, in and out.
//!
//! The [parser](parse) is our own, since rows need what `serde_json`'s cannot give: escaped text that is lent, every
//! digit of a decimal, and the `NaN` that Python writes.

mod keys;
mod parse;
mod stream;
mod visit;
mod within;
mod write;

use serde::de::Error as _;

use self::keys::KnownKeys;
use self::parse::Parser;
pub use self::stream::JsonFileReader;
pub use self::write::JsonRows;
use super::fields::Fields;
use super::folders::FolderFields;
use super::lines::read_lines;
use super::text::Position;
use super::values::{Fault, HiddenFields};
use super::within::Test;
use super::{BadRecord, Options, Piece, RecordReader, RowType};
use crate::base::Result;
use crate::fusion::{Out, Sink};

/// Reads each line that is not blank as a JSON value.
#[derive(Debug)]
pub struct JsonLinesReader;

impl RecordReader for JsonLinesReader {
    const OPERATOR: &'static str = "json_lines";

    #[inline(always)]
    fn read<'t, R: RowType, T, S: Sink>(
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Result<R::Row<'r>, Box<BadRecord>>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let mut rows = RowReader::new::<R>(piece, options)?;
        read_lines(piece, options, out, |line, place, out| match line {
            Ok(line) if line.trim_start().is_empty() => Ok(()),
            Ok(line) => {
                rows.read::<R>(line, |file, row| body(file, row.map_err(|fault| bad_line(place, line, &fault)), out))
            }
            Err(bytes) => body(&place.file.name, Err(place.bad_record(bytes, place.not_text())), out),
        })
    }
}

struct RowReader<'o> {
    file: &'o str,
    options: &'o Options,
    folders: FolderFields,
    tests: Vec<Test<'o>>,
    hidden_fields: HiddenFields,
    keys: KnownKeys,
    /// Where strings with escapes are written as they are meant, which is never longer.
    room: Vec<u8>,
}

impl<'o> RowReader<'o> {
    fn new<R: RowType>(piece: &Piece<'o>, options: &'o Options) -> Result<Self> {
        let folders = FolderFields::of(&piece.file.path, Fields::of::<R>());
        Ok(Self {
            file: &piece.file.name,
            options,
            folders,
            tests: options.ranges.iter().map(|range| range.for_file(piece.file)).collect::<Result<_>>()?,
            hidden_fields: HiddenFields::default(),
            keys: KnownKeys::default(),
            room: Vec::new(),
        })
    }

    /// Calls `visit` with the file's name and the row that is `text`. A fault's column is the number of bytes
    /// up to the one that is wrong, or to the end of the value that is.
    #[inline(always)]
    fn read<R: RowType>(
        &mut self,
        text: &str,
        visit: impl for<'r> FnOnce(&'r str, Result<R::Row<'r>, Fault>) -> Result<()>,
    ) -> Result<()> {
        if self.room.len() < text.len() {
            self.room = vec![0; text.len() + text.len() / 8];
        }
        if !self.tests.is_empty() {
            match within::keeps(&self.tests, text, &mut self.room, self.options) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(fault) => return visit(self.file, Err(fault)),
            }
        }
        loop {
            let mut parser = Parser::new(text, &mut self.room, self.options, &self.hidden_fields, &self.keys);
            let row = match self.folders.deserialize(&mut parser) {
                Ok(row) if parser.peek().is_none() => Ok(row),
                Ok(_) => Err(Fault::custom("more follows the value").in_column(parser.offset() + 1)),
                Err(fault) => Err(fault.in_column(parser.offset())),
            };
            if !self.hidden_fields.need_another_reading(row.is_ok()) {
                return visit(self.file, row);
            }
        }
    }
}

#[cold]
fn bad_record(place: &Position<'_>, text: &str, fault: &Fault) -> Box<BadRecord> {
    let mut record = match fault.name_of_missing_field() {
        Some(name) => place.bad_record(text.as_bytes(), format_args!("missing field `{name}`")),
        None => place.bad_record(text.as_bytes(), fault),
    };
    record.column = fault.column().map(|offset| offset.max(1));
    record
}

#[cold]
fn bad_line(place: &Position<'_>, line: &str, fault: &Fault) -> Box<BadRecord> {
    let mut record = bad_record(place, line, fault);
    let is_array_of_rows = line.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
    if is_array_of_rows || !stream::is_one_value(line) {
        record.problem += "; if the file is an array, or its values are not one to a line, use `json_file`";
    }
    record
}
