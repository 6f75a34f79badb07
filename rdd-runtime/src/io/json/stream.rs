//! Files whose JSON values are the items of an array, or follow each other in any layout.

use std::io::Read;

use super::parse::plain_len;
use super::{RowReader, bad_record};
use crate::base::Result;
use crate::fusion::{Out, Sink};
use crate::io::chunks::too_long;
use crate::io::text::{Position, open_whole};
use crate::io::{Access, BadRecord, Options, Piece, RecordReader, RowType};

const READ_BYTES: usize = 128 << 10;

/// Reads each item of an array as a row, and so each value that is not in one.
#[derive(Debug)]
pub struct JsonFileReader;

impl RecordReader for JsonFileReader {
    const OPERATOR: &'static str = "json_file";
    const ACCESS: Access = Access::WholeText;

    fn read<'t, R: RowType, T, S: Sink>(
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Result<R::Row<'r>, Box<BadRecord>>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let Some((input, place)) = open_whole(piece, options)? else { return Ok(()) };
        let (mut rows, name) = (RowReader::new::<R>(piece, options)?, &piece.file.name);
        let mut values =
            Values { input, place: &place, buffer: Vec::new(), start: 0, given: 0, expected: Expected::Any };
        place.blamed(out.task, || {
            while let Some(value) = values.next()? {
                match place.text(value) {
                    Some(text) => rows.read::<R>(&text, |name, row| {
                        body(name, row.map_err(|fault| bad_record(&place, &text, &fault)), out)
                    })?,
                    None => body(name, Err(place.bad_record(value, place.not_text())), out)?,
                }
                out.task.poll_job()?;
                if values.is_buffer_nearly_read() {
                    out.pause()?;
                }
            }
            out.pause()
        })
    }
}

/// What may come next, between values.
#[derive(Clone, Copy)]
enum Expected {
    /// An array of rows, a row, or the end of the file.
    Any,
    FirstItem,
    Item,
    CommaOrEnd,
}

/// Cuts a stream into the texts of its rows.
struct Values<'p> {
    input: Box<dyn Read + Send>,
    place: &'p Position<'p>,
    buffer: Vec<u8>,
    /// Where the unread bytes start, and how many of them the last value has.
    start: usize,
    given: usize,
    expected: Expected,
}

impl Values<'_> {
    fn next(&mut self) -> Result<Option<&[u8]>> {
        self.pass(self.given);
        loop {
            if self.start == self.buffer.len() && !self.read_more()? {
                return match self.expected {
                    Expected::Any => Ok(None),
                    _ => Err(self.place.error("the file ends before its array does")),
                };
            }
            self.expected = match (self.buffer[self.start], self.expected) {
                (b' ' | b'\t' | b'\n' | b'\r', expected) => expected,
                (b'[', Expected::Any) => Expected::FirstItem,
                (b']', Expected::FirstItem | Expected::CommaOrEnd) => Expected::Any,
                (b',', Expected::CommaOrEnd) => Expected::Item,
                (_, Expected::CommaOrEnd) => return Err(self.place.error("expected `,` or `]` after an item")),
                (b',' | b']' | b'}', _) => return Err(self.place.error("expected a value")),
                (_, Expected::Any) => return self.value().map(Some),
                (_, Expected::FirstItem | Expected::Item) => {
                    self.expected = Expected::CommaOrEnd;
                    return self.value().map(Some);
                }
            };
            self.pass(1);
        }
    }

    fn value(&mut self) -> Result<&[u8]> {
        let limit = self.place.options.record_limit;
        self.given = loop {
            let unread = &self.buffer[self.start..];
            let (len, is_bare) = (value_len(unread), !matches!(unread[0], b'"' | b'[' | b'{'));
            if len.unwrap_or(unread.len()) > limit {
                return Err(self.place.error(too_long(limit)));
            }
            match len {
                Some(len) => break len,
                None if self.read_more()? => {}
                None if is_bare => break self.buffer.len() - self.start,
                None => return Err(self.place.error("the file ends inside the value that starts here")),
            }
        };
        Ok(&self.buffer[self.start..][..self.given])
    }

    fn is_buffer_nearly_read(&self) -> bool {
        self.buffer.len() - self.start < 3 * self.given || self.start % READ_BYTES < self.given
    }

    fn pass(&mut self, len: usize) {
        let passed = &self.buffer[self.start..][..len];
        self.place.line.update(|line| line + memchr::memchr_iter(b'\n', passed).count() as u64);
        (self.start, self.given) = (self.start + len, 0);
    }

    /// At least doubles the unread bytes, so that looking through a long value again and again is linear work.
    /// Returns `false` at the end of the file.
    fn read_more(&mut self) -> Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let wanted = self.buffer.len().max(READ_BYTES) as u64;
        let read = self.input.by_ref().take(wanted).read_to_end(&mut self.buffer);
        read.map(|len| len > 0).map_err(|error| self.place.error(error))
    }
}

/// The length of the value that `text` starts with, going only by quotes and brackets, if it ends in the text.
fn value_len(text: &[u8]) -> Option<usize> {
    if !matches!(text.first()?, b'"' | b'[' | b'{') {
        return text
            .iter()
            .position(|byte| byte.is_ascii_whitespace() || b",]}[{\"".contains(byte))
            .map(|len| len.max(1));
    }
    let (mut len, mut depth) = (0, 0usize);
    loop {
        match text.get(len)? {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => loop {
                len += 1 + plain_len(text.get(len + 1..)?);
                match text.get(len)? {
                    b'"' => break,
                    b'\\' => len += 1,
                    _ => {}
                }
            },
            _ => {}
        }
        len += 1;
        if depth == 0 {
            return Some(len);
        }
    }
}

/// Whether the quotes and brackets of `line` are those of a single value.
pub(super) fn is_one_value(line: &str) -> bool {
    let line = line.trim();
    value_len(format!("{line} ").as_bytes()) == Some(line.len()) && !line.starts_with([']', '}'])
}
