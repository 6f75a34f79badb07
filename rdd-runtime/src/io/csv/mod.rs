//! CSV as people save it, in and out.
//!
//! Each piece of a file finds the [header](header) for itself, and then the [first record](seek)
//! that starts in it. Records are [cut into fields](record) by `csv_core`, and [read as rows](row).

mod cell;
mod header;
mod record;
mod row;
mod seek;
mod write;

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use self::header::Columns;
use self::record::{Parser, Record};
use self::row::RowReader;
pub use self::write::{CsvRows, For};
use super::chunks::{first_line_len, too_long};
use super::fields::Fields;
use super::folders::FolderFields;
use super::format::record_format;
use super::text::{Position, TextInput};
use super::{BadRecord, Format, Options, Piece, Tabular, Textual};
use crate::base::{Error, Result};
use crate::fusion::{Out, Sink};

#[derive(Clone, Default)]
pub(crate) struct CsvOptions {
    pub nulls: Vec<String>,
    pub delimiter: Option<u8>,
    /// Whether there is one, if the user has said.
    pub header: Option<bool>,
    pub decimal_comma: bool,
    /// Whether `"` quotes a field, if the user has said.
    pub quotes: Option<bool>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Whether a record that is the same as the header is passed over, if the user has said.
    pub skips_repeated_headers: Option<bool>,
}

/// How one file's text is cut into records and fields.
#[derive(Clone, Copy, Default)]
struct Dialect {
    delimiter: u8,
    has_quotes: bool,
    /// Inside quotes, this makes the next byte text.
    escape: Option<u8>,
    /// A line that starts with this is no record.
    comment: Option<u8>,
}

impl CsvOptions {
    pub(super) fn check(&self) -> Result<()> {
        let marks = [("delimiter", self.delimiter), ("escape", self.escape), ("comment mark", self.comment)];
        for (index, (what, mark)) in marks.into_iter().enumerate() {
            let Some(byte) = mark else { continue };
            let is_taken = marks[..index].iter().any(|(_, earlier)| *earlier == mark);
            if is_taken || matches!(byte, b'"' | b'\r' | b'\n' | 128..) {
                return Err(Error::usage(format!("'{}' cannot be the {what}", byte.escape_ascii())));
            }
        }
        Ok(())
    }

    fn dialect(&self, delimiter: u8) -> Dialect {
        Dialect { delimiter, has_quotes: self.quotes != Some(false), escape: self.escape, comment: self.comment }
    }
}

record_format! {
    /// Reads each record that is not blank as a row.
    Csv
}

impl<R> Textual for Csv<R> {}
impl<R> Tabular for Csv<R> {}

impl<R: DeserializeOwned + 'static> Format for Csv<R> {
    type Row<'r> = Result<R, BadRecord>;
    type Owned = Result<R, BadRecord>;

    fn own(row: Self::Row<'_>) -> Self::Owned {
        row
    }

    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let fields = Fields::of::<R>();
        let Some((text, columns, put_back)) = open(piece, options, fields)? else { return Ok(()) };
        let (task, mut rows) =
            (out.task, RowReader::new(&columns, &options.csv, FolderFields::of(&piece.file.path, fields)));
        if matches!(fields, Fields::Positions(_)) && options.csv.header.is_none() && rows.can_read_header::<R>() {
            return Err(piece.file.error(header::could_be_a_row(&columns.headings)));
        }
        text.place.blamed(task, || {
            each_record(text.chunks, &text.place, text.owned.end, put_back, columns.dialect, &mut |record| {
                let Some(record) = record else { return out.pause() };
                task.poll_job()?;
                let row = match record {
                    Ok(record) => rows.read(&record, &text.place),
                    Err(raw) => Some(Err(text.place.bad_record(raw, text.place.not_text()))),
                };
                row.map_or(Ok(()), |row| body(&piece.file.name, row, out))
            })
        })
    }
}

/// The text at the first record of `piece`, with how many bytes of its last chunk are still to read.
fn open<'p>(
    piece: &Piece<'p>,
    options: &'p Options,
    fields: Fields,
) -> Result<Option<(TextInput<'p>, Columns, usize)>> {
    // A quote in a comment opens no field, and in mid-file nothing tells a comment from a line of a field.
    let whole = Piece { range: 0..u64::MAX, ..*piece };
    let piece = match options.csv.comment {
        Some(_) if piece.owns_file() => &whole,
        Some(_) => return Ok(None),
        None => piece,
    };
    let Some(mut text) = TextInput::open(piece, options)? else { return Ok(None) };
    let Some((columns, put_back)) = header::find(&mut text, fields)? else { return Ok(None) };
    let first_record = text.chunks.position() - put_back as u64;
    // A record right after the byte order mark belongs to the first piece.
    if text.owned.start == 0 || text.owned.start <= first_record && text.place.line.get() > 0 {
        return Ok(Some((text, columns, put_back)));
    }
    let Some(start) = seek::first_record(&mut text, first_record, columns.dialect)? else { return Ok(None) };
    text.seek(start)?;
    Ok(Some((text, columns, 0)))
}

/// A record, or its bytes if they are not text.
type Found<'r> = Result<Record<'r>, &'r [u8]>;

/// Calls `visit` with each record that starts before `end`, and with `None` after each chunk.
fn each_record(
    mut chunks: super::Chunks,
    place: &Position<'_>,
    end: u64,
    mut put_back: usize,
    dialect: Dialect,
    visit: &mut dyn FnMut(Option<Found<'_>>) -> Result<()>,
) -> Result<()> {
    let (mut parser, limit) = (Parser::new(dialect), place.options.record_limit);
    while chunks.position() - (put_back as u64) < end
        && let Some(chunk) = place.next(&mut chunks, put_back)?
    {
        let all_text = if let Some(Cow::Borrowed(text)) = place.text(chunk.bytes) { Some(text) } else { None };
        let mut rest = chunk.bytes;
        while !rest.is_empty() && chunk.offset + ((chunk.bytes.len() - rest.len()) as u64) < end {
            if Some(rest[0]) == dialect.comment {
                rest = &rest[first_line_len(rest)..];
                place.line.update(|line| line + 1);
                continue;
            }
            let Some(raw) = parser.parse(rest, chunk.is_last) else {
                if chunk.is_last || rest.len() > limit {
                    let within =
                        if chunk.is_last { "the file".to_owned() } else { format!("its limit: {}", too_long(limit)) };
                    let problem = format!("a quote opens in this record and does not close within {within}");
                    return Err(place.error(format!("{problem}; {}", record::advice_on_quotes(rest, dialect))));
                }
                break;
            };
            rest = &rest[raw.len()..];
            if raw.len() > limit && raw.trim_ascii_end().len() > limit {
                return Err(place.error(too_long(limit)));
            }
            let lines = parser.lines(raw);
            if let Some(text) = all_text {
                let end = text.len() - rest.len();
                visit(Some(Ok(parser.record(&text[end - raw.len()..end]))))?;
            } else if let Some(text) = place.text(raw) {
                parser.parse(text.as_bytes(), true);
                visit(Some(Ok(parser.record(&text))))?;
            } else {
                visit(Some(Err(raw)))?;
            }
            place.line.update(|line| line + lines);
        }
        put_back = rest.len();
        visit(None)?;
    }
    Ok(())
}
