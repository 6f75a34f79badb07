//! Lines of text, in and out.

use std::fmt::Display;
use std::io::Write;

use super::chunks::{first_line_len, too_long};
use super::text::{Position, TextInput};
use super::{Access, BOM, Encodes, Encoding, Format, Options, Piece, Textual, each_line};
use crate::base::{Error, ErrorKind, Result};
use crate::fusion::{Out, Sink};

/// Reads each line as a row.
#[derive(Clone, Debug)]
pub struct Lines;

impl Textual for Lines {}

impl Format for Lines {
    type Row<'r> = &'r str;
    type Owned = String;
    const ACCESS: Access = Access::Lines;

    #[inline(always)]
    fn own(line: &str) -> String {
        line.to_owned()
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, &'r str, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        read_lines(
            piece,
            options,
            out,
            #[inline(always)]
            |line, place, out| body(&place.file.name, line.map_err(|_| place.error(place.not_text()))?, out),
        )
    }
}

/// Calls `visit` with each line that starts in `piece`, or with its bytes if they are not text.
#[inline(always)]
pub(super) fn read_lines<'t, T, S: Sink>(
    piece: &Piece<'_>,
    options: &Options,
    out: &mut Out<'t, T, S>,
    mut visit: impl FnMut(Result<&str, &[u8]>, &Position<'_>, &mut Out<'t, T, S>) -> Result<()>,
) -> Result<()> {
    /// A function of its own, so that the compiler knows that its arguments do not overlap.
    #[inline(never)]
    fn each_in<'t, T, S: Sink>(
        text: &str,
        place: &Position<'_>,
        out: &mut Out<'t, T, S>,
        visit: &mut impl FnMut(Result<&str, &[u8]>, &Position<'_>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let task = out.task;
        each_line(
            text.as_bytes(),
            #[inline(always)]
            |line| {
                task.poll_job()?;
                visit(Ok(&text[line]), place, out)?;
                place.line.update(|line| line + 1);
                Ok(())
            },
        )
    }

    each_stretch(piece, options, out.task, &mut |stretch, place| {
        match stretch {
            Ok(text) => each_in(text, place, out, &mut visit)?,
            Err(line) => visit(Err(line), place, out).map(|()| place.line.update(|line| line + 1))?,
        }
        out.pause()
    })
}

type Stretch<'s> = Result<&'s str, &'s [u8]>;

/// Calls `visit` with runs of whole lines that are valid and within the limit, and with each line
/// between them that is not valid.
fn each_stretch(
    piece: &Piece<'_>,
    options: &Options,
    task: &crate::schedule::Task,
    visit: &mut dyn FnMut(Stretch<'_>, &Position<'_>) -> Result<()>,
) -> Result<()> {
    let Some(mut text) = TextInput::open(piece, options)? else { return Ok(()) };
    if text.owned.start > 0 {
        let Some(start) = text.first_owned_line()? else { return Ok(()) };
        text.seek(start)?;
    }
    let TextInput { mut chunks, place, owned } = text;
    place.blamed(task, || {
        while chunks.position() < owned.end
            && let Some(chunk) = place.next(&mut chunks, 0)?
        {
            let last_owned = (owned.end - 1 - chunk.offset).min(chunk.bytes.len() as u64) as usize;
            let mut bytes = &chunk.bytes[..last_owned + first_line_len(&chunk.bytes[last_owned..])];
            let end = chunk.offset + bytes.len() as u64;
            if let Some(text) = place.text(bytes).filter(|_| bytes.len() <= options.record_limit) {
                visit(Ok(&text), &place)?;
                bytes = &[];
            }
            while let Some(line) = bytes.split_off(..first_line_len(bytes)).filter(|line| !line.is_empty()) {
                if line.iter().filter(|byte| !b"\r\n".contains(byte)).count() > options.record_limit {
                    return Err(place.error(too_long(options.record_limit)));
                }
                visit(place.text(line).as_deref().ok_or(line), &place)?;
            }
            place.note_lines(end);
        }
        Ok(())
    })
}

/// Writes each row as it displays itself.
#[derive(Clone)]
pub struct TextRows;

impl Encoding for TextRows {
    const EXTENSION: &'static str = "";

    /// Readers drop one leading byte order mark, so a row that starts with one needs another.
    fn preamble(&self, first_row: &[u8]) -> Vec<u8> {
        if first_row.starts_with(BOM.as_bytes()) { BOM.into() } else { Vec::new() }
    }
}

impl<R: Display> Encodes<R> for TextRows {
    #[inline(always)]
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> Result<()> {
        write_line(row, out)
    }
}

/// Appends `row` as exactly one line.
#[inline]
pub(crate) fn write_line(row: &impl Display, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    write!(out, "{row}").map_err(|error| Error::new(ErrorKind::Output, error.to_string()))?;
    if memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
        let shown: String = String::from_utf8_lossy(&out[start..]).chars().take(200).collect();
        let message = format!("the row {shown:?} has a line break, so it would be read back as several rows");
        return Err(Error::new(ErrorKind::Output, message));
    }
    out.push(b'\n');
    Ok(())
}
