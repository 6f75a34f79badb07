//! Cutting text into records and fields.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::Dialect;
use super::seek::{ends_in_quotes, has_text_after_quotes};
use crate::io::chunks::{count_lines, first_line_len, mask};

pub(super) struct Parser {
    reader: Reader,
    dialect: Dialect,
    /// The fields of the last record, without their quotes, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
    /// The last record had no quotes, so `ends` are places in the record itself.
    is_bare: bool,
}

pub(super) struct Record<'r> {
    /// As it stands in the file.
    pub raw: &'r [u8],
    text: &'r str,
    ends: &'r [usize],
    /// The number of bytes between fields in `text`.
    gap: usize,
    dialect: Dialect,
}

fn reader(dialect: Dialect) -> Reader {
    let mut reader = ReaderBuilder::new().delimiter(dialect.delimiter).escape(dialect.escape).build();
    restart(&mut reader);
    reader
}

/// The options that could read `record`, whose quotes do not pair up.
#[cold]
pub(super) fn advice_on_quotes(record: &[u8], dialect: Dialect) -> &'static str {
    let first_line = &record[..first_line_len(record)];
    if dialect.escape.is_none() && memchr::memmem::find(first_line, b"\\\"").is_some() {
        "if a backslash escapes a quote, as in Spark's files, use `.escape(b'\\\\')`"
    } else {
        "if quotes are only text in this file, use `.no_quotes()`"
    }
}

/// A fresh reader would drop a byte order mark, which only the file's first may lose.
fn restart(reader: &mut Reader) {
    reader.reset();
    reader.read_record(b"\n", &mut [0], &mut [0]);
}

impl Parser {
    pub fn new(dialect: Dialect) -> Self {
        Self { reader: reader(dialect), dialect, text: vec![0; 1024], ends: vec![0; 64], count: 0, is_bare: false }
    }

    /// Parses the first record of `input`, which is whole lines, and returns its bytes. Returns `None`
    /// if a quote is still open at the end. An empty line is a record of one empty field.
    #[inline(always)]
    pub fn parse<'i>(&mut self, input: &'i [u8], is_last: bool) -> Option<&'i [u8]> {
        let bare = self.parse_bare(input);
        self.is_bare = bare.is_some();
        bare.or_else(|| self.parse_quoted(input, is_last))
    }

    /// Takes a line that has no quote, which is several times as quick.
    #[inline(always)]
    fn parse_bare<'i>(&mut self, input: &'i [u8]) -> Option<&'i [u8]> {
        self.count = 0;
        for start in (0..).step_by(64) {
            let (rest, mut padded) = (&input[start..], None);
            let block = rest.first_chunk().unwrap_or_else(|| {
                let padded = padded.insert([b'\n'; 64]);
                padded[..rest.len()].copy_from_slice(rest);
                padded
            });
            let line_ends = mask(block, b'\n') | mask(block, b'\r');
            let in_line = line_ends ^ line_ends.wrapping_sub(1);
            if mask(block, b'"') & in_line != 0 && self.dialect.has_quotes {
                break;
            }
            if self.ends.len() < self.count + 64 {
                self.ends.resize(2 * self.ends.len(), 0);
            }
            let mut ends = (mask(block, self.dialect.delimiter) | line_ends) & in_line;
            while ends != 0 {
                self.ends[self.count] = start + ends.trailing_zeros() as usize;
                self.count += 1;
                ends &= ends - 1;
            }
            if line_ends != 0 {
                let end = start + line_ends.trailing_zeros() as usize;
                return Some(&input[..input.len().min(end + 1 + usize::from(input[end..].starts_with(b"\r\n")))]);
            }
        }
        None
    }

    fn parse_quoted<'i>(&mut self, input: &'i [u8], is_last: bool) -> Option<&'i [u8]> {
        let (mut read, mut written) = (0, 0);
        self.count = 0;
        loop {
            let (outcome, more_read, more_written, more_ends) =
                self.reader.read_record(&input[read..], &mut self.text[written..], &mut self.ends[self.count..]);
            (read, written, self.count) = (read + more_read, written + more_written, self.count + more_ends);
            match outcome {
                ReadRecordResult::Record | ReadRecordResult::End => {
                    return Some(&input[..read + usize::from(input[read - 1..].starts_with(b"\r\n"))]);
                }
                ReadRecordResult::OutputFull => self.text.resize(2 * self.text.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                // The next round gives the reader nothing, which it takes for the end of the file.
                ReadRecordResult::InputEmpty if is_last && !ends_in_quotes(input, false, self.dialect) => {}
                ReadRecordResult::InputEmpty => {
                    restart(&mut self.reader);
                    return None;
                }
            }
        }
    }

    /// The number of lines of the last record, which is `raw`.
    #[inline]
    pub fn lines(&self, raw: &[u8]) -> u64 {
        if self.is_bare { 1 } else { count_lines(raw) }
    }

    /// The last record, which is `raw`.
    #[inline(always)]
    pub fn record<'r>(&'r self, raw: &'r str) -> Record<'r> {
        let ends = &self.ends[..self.count];
        let unquoted =
            || simdutf8::basic::from_utf8(&self.text[..ends[self.count - 1]]).expect("only ASCII was taken out");
        let (text, gap) = if self.is_bare { (raw, 1) } else { (unquoted(), 0) };
        Record { raw: raw.as_bytes(), text, ends, gap, dialect: self.dialect }
    }
}

impl<'r> Record<'r> {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn field(&self, index: usize) -> &'r str {
        &self.text[if index == 0 { 0 } else { self.ends[index - 1] + self.gap }..self.ends[index]]
    }

    pub fn fields(&self) -> impl Iterator<Item = &'r str> {
        (0..self.len()).map(|index| self.field(index))
    }

    /// Whether it has only separators and spaces, as an empty row of a spreadsheet has.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.raw.iter().all(|byte| byte.is_ascii_whitespace() || *byte == self.dialect.delimiter)
    }

    /// Whether a quote closes in the middle of a field. It may have been meant to open one, after an
    /// earlier quote that never closed, and then this is several records.
    #[inline]
    pub fn is_misquoted(&self) -> bool {
        self.gap == 0 && has_text_after_quotes(self.raw, self.dialect)
    }

    /// Whether this may be several records of a file without quotes, in which one line starts a field with a `"`
    /// and a later one ends a field with one. Files with tabs often have no quotes.
    #[inline]
    pub fn may_be_several(&self) -> bool {
        if self.gap > 0 || self.dialect.delimiter != b'\t' {
            return false;
        }
        let lines = || self.raw.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
        lines().count() > 1 && lines().all(|line| memchr::memchr_iter(b'\t', line).count() + 1 == self.len())
    }

    /// Whether the field at `index`, which is empty, was written as `""`.
    pub fn is_quoted(&self, index: usize) -> bool {
        let mut rest = self.raw;
        if self.gap > 0 {
            return false;
        }
        for _ in 0..index {
            // The field ends at the first separator outside quotes.
            let mut separators = memchr::memchr_iter(self.dialect.delimiter, rest);
            let (mut start, mut inside) = (0, false);
            let end = separators.find(|&end| {
                inside = ends_in_quotes(&rest[start..=end], inside, self.dialect);
                start = end + 1;
                !inside
            });
            rest = &rest[end.map_or(rest.len(), |end| end + 1)..];
        }
        rest.starts_with(b"\"")
    }
}
