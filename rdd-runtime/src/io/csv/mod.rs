//! CSV as people save it, in and out.
//!
//! Each piece of a file finds the [header](header) for itself, and then the [first record](seek) that starts in it.
//! The text is [scanned](scan) for separators, [split](split) there into [records](record), and [read as rows](row).

mod cell;
mod header;
mod plain;
mod record;
mod row;
mod scan;
mod seek;
mod split;
mod write;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use self::header::Columns;
use self::record::{Record, Unescaped, advice_on_quotes};
use self::row::RowReader;
use self::seek::Quoting;
use self::split::{Cuts, Splitter};
pub use self::write::{CsvRows, For};
use super::chunks::{count_lines, too_long};
use super::fields::Fields;
use super::folders::FolderFields;
use super::survey::Survey;
use super::text::{Position, TextInput};
use super::values::DecimalMark;
use super::within::tests_of;
use super::{BadRecord, Options, Piece, RecordReader, RowType};
use crate::base::{Error, Result};
use crate::fusion::{Out, Sink};

/// Text is split about this much at a time, so that it and the places of its fields stay in the first cache.
const SPLIT_BYTES: usize = 12 << 10;

#[derive(Clone, Default, Hash)]
pub(crate) struct CsvOptions {
    pub nulls: Vec<String>,
    pub delimiter: Option<u8>,
    /// Whether there is one, if the user has said.
    pub header: Option<bool>,
    pub decimal_mark: DecimalMark,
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

impl Dialect {
    #[inline(always)]
    fn is_comment(self, line: &[u8]) -> bool {
        self.comment.is_some() && line.first() == self.comment.as_ref()
    }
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

/// What the pieces of one file tell each other.
#[derive(Default)]
pub(super) struct SharedCsv {
    /// With the offset of the first record.
    columns: OnceLock<(Arc<Columns>, u64)>,
    quoting: Survey<Quoting>,
}

/// Reads each record of CSV that is not blank.
#[derive(Debug)]
pub struct CsvReader;

impl RecordReader for CsvReader {
    const OPERATOR: &'static str = "csv_file";

    fn read<'t, R: RowType, T, S: Sink>(
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Result<R::Row<'r>, Box<BadRecord>>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let fields = Fields::of::<R>();
        let Some((text, columns, put_back)) = open(piece, options, fields)? else { return Ok(()) };
        let rows = RowReader::new(&columns, options, FolderFields::of(&piece.file.path, fields));
        if matches!(fields, Fields::Positions(_)) && options.csv.header.is_none() && rows.can_read_header::<R>() {
            return Err(piece.file.error(header::could_be_a_row(&columns.headings)));
        }
        let Some(tests) = tests_of(&options.ranges, piece.file, &columns.headings)? else { return Ok(()) };
        let (TextInput { chunks, place, owned }, task, mut room) = (text, out.task, Unescaped::default());
        place.blamed(task, || {
            each_stretch(chunks, &place, owned.end, put_back, columns.dialect, &mut |stretch| {
                let (text, cuts) = match stretch {
                    Stretch::Records(text, cuts) => (text, cuts),
                    Stretch::NotText(raw) => {
                        return body(&piece.file.name, Err(place.bad_record(raw, place.not_text())), out);
                    }
                };
                for cut in cuts {
                    task.poll_job()?;
                    let record = Record::new(text, &cut, columns.dialect, &mut room);
                    if record.raw.len() > options.record_limit
                        && record.raw.trim_ascii_end().len() > options.record_limit
                    {
                        return Err(place.error(too_long(options.record_limit)));
                    }
                    let outcome = 'row: {
                        if !tests.is_empty() {
                            match rows.keeps::<R>(&tests, record, &place) {
                                Ok(true) => {}
                                Ok(false) => break 'row Ok(()),
                                Err(bad_record) => break 'row body(&piece.file.name, Err(bad_record), out),
                            }
                        }
                        let row = match rows.read_if_plain::<R>(record) {
                            Some(row) => row,
                            None => match rows.read::<R>(record, &place) {
                                Some(Ok(row)) => row,
                                Some(Err(bad_record)) => break 'row body(&piece.file.name, Err(bad_record), out),
                                None => break 'row Ok(()),
                            },
                        };
                        body(&piece.file.name, Ok(row), out)
                    };
                    outcome?;
                    place.line.update(|line| line + record.lines());
                }
                out.pause()
            })
        })
    }
}

/// The text at the first record of `piece`, with how many bytes of its last chunk are still to read.
fn open<'p>(
    piece: &Piece<'p>,
    options: &'p Options,
    fields: Fields,
) -> Result<Option<(TextInput<'p>, Arc<Columns>, usize)>> {
    let Some(mut text) = TextInput::open(piece, options)? else { return Ok(None) };
    let known = piece.shared.csv.columns.get().filter(|(_, first_record)| text.owned.start > *first_record);
    let (columns, first_record) = match known {
        Some(known) => known.clone(),
        None => {
            let Some((columns, put_back)) = header::find(&mut text, fields)? else { return Ok(None) };
            let (columns, first_record) = (Arc::new(columns), text.chunks.position() - put_back as u64);
            _ = piece.shared.csv.columns.set((columns.clone(), first_record));
            // A record right after the byte order mark belongs to the first piece.
            if text.owned.start == 0 || text.owned.start <= first_record && text.place.line.get() > 0 {
                return Ok(Some((text, columns, put_back)));
            }
            (columns, first_record)
        }
    };
    Ok(seek::first_record(&mut text, first_record, columns.dialect)?.then_some((text, columns, 0)))
}

enum Stretch<'s> {
    /// The visitor counts their lines.
    Records(&'s str, Cuts<'s>),
    NotText(&'s [u8]),
}

/// Calls `visit` with the records that start before `end`, some at a time.
fn each_stretch(
    mut chunks: super::Chunks,
    place: &Position<'_>,
    end: u64,
    mut put_back: usize,
    dialect: Dialect,
    visit: &mut dyn FnMut(Stretch<'_>) -> Result<()>,
) -> Result<()> {
    let (mut splitter, quoting) = (Splitter::new(dialect), &place.shared.csv.quoting);
    let start = chunks.position() - put_back as u64;
    let mut position = start;
    while position < end
        && let Some(chunk) = place.next(&mut chunks, put_back)?
    {
        let all_text = if let Some(Cow::Borrowed(text)) = place.text(chunk.bytes) { Some(text) } else { None };
        let mut rest = chunk.bytes;
        while !rest.is_empty() && position < end {
            let cuts = splitter.split(rest, SPLIT_BYTES).before((end - position).try_into().unwrap_or(usize::MAX));
            let len = cuts.end();
            if len == 0 {
                check_open_quote(rest, chunk.is_last, place, dialect)?;
                break;
            }
            match all_text {
                Some(text) => visit(Stretch::Records(&text[text.len() - rest.len()..], cuts))?,
                None => cuts.into_iter().try_for_each(|cut| visit_if_text(&rest[cut.range], place, dialect, visit))?,
            }
            (rest, position) = (&rest[len..], position + len as u64);
        }
        put_back = rest.len();
        place.note_lines(position);
        quoting.note(start..position, Quoting::OF_RECORDS);
    }
    Ok(())
}

/// Visits one record of a chunk that has invalid bytes somewhere.
fn visit_if_text(
    raw: &[u8],
    place: &Position<'_>,
    dialect: Dialect,
    visit: &mut dyn FnMut(Stretch<'_>) -> Result<()>,
) -> Result<()> {
    if let Some(text) = place.text(raw) {
        return visit(Stretch::Records(&text, Splitter::new(dialect).split(text.as_bytes(), 0)));
    }
    if !dialect.is_comment(raw) {
        visit(Stretch::NotText(raw))?;
    }
    place.line.update(|line| line + count_lines(raw));
    Ok(())
}

/// Fails unless more text could still close the quote that is open at the end of `record`.
fn check_open_quote(record: &[u8], is_last: bool, place: &Position<'_>, dialect: Dialect) -> Result<()> {
    let limit = place.options.record_limit;
    if !is_last && record.len() <= limit {
        return Ok(());
    }
    let within = if is_last { "the file".to_owned() } else { format!("its limit: {}", too_long(limit)) };
    let advice = advice_on_quotes(record, dialect);
    Err(place.error(format!("a quote opens in this record and does not close within {within}; {advice}")))
}
