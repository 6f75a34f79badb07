//! Opening a piece as UTF-8 text, and knowing which line is being read.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::io::{self, Read};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::chunks::{Chunk, count_lines, line_start};
use super::compression::{Codec, peek};
use super::csv::SharedCsv;
use super::foreign::refuse_format;
use super::input::{ByteStream, InputFile};
use super::survey::Survey;
use super::{BadRecord, Chunks, Options, Piece};
use crate::base::{Error, ErrorKind, Origin, Result};
use crate::schedule::Task;

/// The text of a file, from its start until told to [`seek`](Self::seek).
pub(super) struct TextInput<'p> {
    pub chunks: Chunks,
    pub place: Position<'p>,
    /// The piece has the records that start at these offsets.
    pub owned: Range<u64>,
}

impl<'p> TextInput<'p> {
    /// Returns `None` if the file cannot be split and another piece reads it.
    pub fn open(piece: &Piece<'p>, options: &'p Options) -> Result<Option<Self>> {
        let Some((bytes, place, owned)) = open(piece, options, Piece::owns_file)? else { return Ok(None) };
        Ok(Some(Self { chunks: Chunks::new(bytes, place.start, options.record_limit), place, owned }))
    }

    /// Goes to the line that starts at `offset`, in a file that is split.
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        let Position { file, options, .. } = self.place;
        let bytes = file.open(offset..self.owned.end).map_err(|error| file.error(error))?;
        self.chunks = Chunks::new(bytes, offset, options.record_limit);
        self.chunks.expected_end = self.owned.end;
        self.place = Position { start: offset, line: Cell::new(0), lines_before: OnceCell::new(), ..self.place };
        Ok(())
    }

    /// The start of the first line that starts in the piece, which is not the file's first.
    pub fn first_owned_line(&self) -> Result<Option<u64>> {
        let Position { file, options, .. } = self.place;
        line_start(file, self.owned.clone(), options.record_limit).map_err(|error| file.error(error))
    }
}

/// What the pieces of one file tell each other.
#[derive(Default)]
pub(super) struct SharedText {
    pub lines: Survey<u64>,
    pub csv: SharedCsv,
}

/// The whole of a file as UTF-8, if `piece` is the one to read it.
pub(super) fn open_whole<'p>(piece: &Piece<'p>, options: &'p Options) -> Result<Option<(ByteStream, Position<'p>)>> {
    let opened = if piece.owns_file() { open(piece, options, |_| true)? } else { None };
    Ok(opened.map(|(bytes, place, _)| (bytes, place)))
}

fn open<'p>(
    piece: &Piece<'p>,
    options: &'p Options,
    reads_all: fn(&Piece<'p>) -> bool,
) -> Result<Option<(ByteStream, Position<'p>, Range<u64>)>> {
    let (file, named) = (piece.file, options.encoding()?);
    let open = || {
        let likely = piece.likely_range();
        let (mut head, mut bytes) = peek(file.open(if likely.start == 0 { likely } else { 0..0 })?)?;
        let codec = Codec::of(&head, &file.path);
        if let Some(codec) = codec {
            if !reads_all(piece) {
                return Ok(None);
            }
            (head, bytes) = peek(codec.unpack(bytes, file.budget)?)?;
        }
        refuse_format(&head, &file.path).map_err(io::Error::other)?;
        let (encoding, bom) = Encoding::for_bom(&head).unwrap_or((named, 0));
        bytes.read_exact(&mut [0; 3][..bom])?;
        if encoding != UTF_8 {
            bytes = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_sniffing(false).build(bytes));
        }
        let place = Position {
            file,
            options,
            shared: piece.shared,
            is_split: codec.is_none() && encoding == UTF_8 && !file.is_stream(),
            encoding,
            first_line: bom as u64,
            start: bom as u64,
            line: Cell::new(0),
            lines_before: OnceCell::from(0),
        };
        if !place.is_split {
            return Ok(reads_all(piece).then_some((bytes, place, 0..u64::MAX)));
        }
        // The first line counts as starting before the mark.
        let end = if piece.range.start == 0 { piece.range.end.max(place.start + 1) } else { piece.range.end };
        io::Result::Ok(Some((bytes, place, piece.range.start..end)))
    };
    open().map_err(|error| file.error(error))
}

/// Where in its file a reader is.
pub(super) struct Position<'p> {
    pub file: &'p InputFile,
    pub options: &'p Options,
    pub shared: &'p SharedText,
    /// Offsets in the text are those in the file, which other pieces may read too.
    is_split: bool,
    encoding: &'static Encoding,
    /// The offset after the byte order mark, and the one that `line` counts from.
    first_line: u64,
    start: u64,
    /// How many lines have been read to their end.
    pub line: Cell<u64>,
    /// Counted only when something is wrong, since it may mean reading the file again.
    lines_before: OnceCell<u64>,
}

impl Position<'_> {
    /// The next chunk, with errors that name this place.
    pub fn next<'c>(&self, chunks: &'c mut Chunks, put_back: usize) -> Result<Option<Chunk<'c>>> {
        chunks.next(put_back).map_err(|error| self.error(error))
    }

    /// `bytes` as text, or `None` if they are not valid and may not be mended.
    #[inline]
    pub fn text<'b>(&self, bytes: &'b [u8]) -> Option<Cow<'b, str>> {
        match simdutf8::basic::from_utf8(bytes) {
            // The decoder has put this character in place of what it could not read.
            Ok(text) if self.encoding != UTF_8 && !self.options.lossy && text.contains('\u{fffd}') => None,
            Ok(text) => Some(text.into()),
            Err(_) => self.options.lossy.then(|| String::from_utf8_lossy(bytes)),
        }
    }

    /// Tells other pieces how many lines have been read, up to `offset`.
    pub fn note_lines(&self, offset: u64) {
        if self.is_split {
            self.shared.lines.note(self.start..offset, self.line.get());
        }
    }

    pub fn not_text(&self) -> String {
        let encoding = self.encoding.name();
        format!(
            "invalid {encoding}; use `.lossy()` to replace the bad bytes, or `.encoding(..)` to name another encoding"
        )
    }

    #[cold]
    pub fn error(&self, problem: impl ToString) -> Error {
        Error::new(ErrorKind::Input, problem.to_string()).reading(Some(self.origin()))
    }

    #[cold]
    pub fn bad_record(&self, value: &[u8], problem: impl ToString) -> Box<BadRecord> {
        let (file, value) =
            (self.file.name.clone(), String::from_utf8_lossy(value).trim_end_matches(['\n', '\r']).to_owned());
        let (line, problem) = (self.origin().line, problem.to_string());
        Box::new(BadRecord { file, line, column: None, heading: None, value, problem })
    }

    /// Runs `read`. If an operator fails on a row meanwhile, the error will name that row's line.
    #[inline(always)]
    pub fn blamed(&self, task: &Task, read: impl FnOnce() -> Result<()>) -> Result<()> {
        struct Blame<'b>(&'b Task, &'b Position<'b>);
        impl Drop for Blame<'_> {
            fn drop(&mut self) {
                self.0.blame_input(|| Some(self.1.origin()));
            }
        }
        let blame = Blame(task, self);
        let outcome = read();
        if outcome.as_ref().err().is_none_or(|error| matches!(error.kind(), ErrorKind::Enough | ErrorKind::Cancelled)) {
            std::mem::forget(blame);
        }
        outcome
    }

    fn origin(&self) -> Origin {
        let before = self.lines_before.get_or_init(|| {
            let (text, count) = ((self.file, self.options.record_limit), |lines: &[u8], _| count_lines(lines));
            // If the text before cannot be read, then the task that has it fails.
            self.shared.lines.look_back(text, self.first_line..self.start, |_, _| false, count).unwrap_or(0)
        });
        Origin { path: self.file.path.clone().into(), line: before + self.line.get() + 1 }
    }
}
