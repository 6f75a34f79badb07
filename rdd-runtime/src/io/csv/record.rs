//! The fields of one record, without their quotes.

use std::ops::Range;

use super::Dialect;
use super::split::Cut;
use crate::io::chunks::{count_lines, first_line_len};
use crate::io::values::digits_at_end;

#[derive(Clone, Copy)]
pub(super) struct Record<'r> {
    /// As it stands in the file, with its line end.
    pub raw: &'r str,
    /// Has the fields. One that starts with a quote ends in one, and is the very text between those.
    text: &'r str,
    start: usize,
    field_ends: &'r [usize],
    has_quotes: bool,
    pub oddity: Oddity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Oddity {
    None,
    /// Quotes or line breaks inside quotes.
    Harmless,
    /// A quote closes in the middle of a field. It may have been meant to open one, after an earlier quote that
    /// never closed, and then this is several records.
    TextAfterQuote,
}

/// Room for a record whose fields are not in the file as they are meant.
#[derive(Default)]
pub(super) struct Unescaped {
    text: String,
    field_ends: Vec<usize>,
}

impl<'r> Record<'r> {
    /// The record that has been `cut` from `text`.
    #[inline(always)]
    pub fn new(text: &'r str, cut: &Cut<'r>, dialect: Dialect, room: &'r mut Unescaped) -> Self {
        let (raw, has_quotes) = (&text[cut.range.clone()], dialect.has_quotes);
        if !cut.is_odd {
            return Self {
                raw,
                text,
                start: cut.range.start,
                field_ends: cut.field_ends,
                has_quotes,
                oddity: Oddity::None,
            };
        }
        let oddity = room.fill(text, cut.range.start, cut.field_ends, dialect);
        Self { raw, text: &room.text, start: 0, field_ends: &room.field_ends, has_quotes, oddity }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.field_ends.len()
    }

    /// The text of a field, and whether it was in quotes.
    #[inline(always)]
    pub fn field(&self, index: usize) -> (&'r str, bool) {
        let Range { start, end } = self.range_of(index);
        let is_quoted = self.text.as_bytes().get(start) == Some(&b'"') && self.has_quotes;
        (if is_quoted { &self.text[start + 1..end - 1] } else { &self.text[start..end] }, is_quoted)
    }

    /// The number in a field that has only digits, and is not at the very start of the text.
    #[inline(always)]
    pub fn digits(&self, index: usize) -> Option<i64> {
        let Range { start, end } = self.range_of(index);
        digits_at_end(self.text.as_bytes().get(..end)?.last_chunk()?, end - start)
    }

    #[inline(always)]
    fn range_of(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(self.start, |before| self.field_ends[before] + 1)..self.field_ends[index]
    }

    pub fn fields(&self) -> impl Iterator<Item = &'r str> {
        (0..self.len()).map(|index| self.field(index).0)
    }

    #[inline(always)]
    pub fn lines(&self) -> u64 {
        if self.oddity == Oddity::None { 1 } else { count_lines(self.raw.as_bytes()) }
    }

    #[inline(always)]
    pub fn is_blank(&self, dialect: Dialect) -> bool {
        is_blank(self.raw, dialect)
    }

    /// Whether this may be several records of a file without quotes, in which one line starts a field with a `"`
    /// and a later one ends a field with one. Files with tabs often have no quotes.
    pub fn may_be_several(&self, dialect: Dialect) -> bool {
        let lines = || self.raw.split(['\n', '\r']).filter(|line| !line.is_empty());
        dialect.delimiter == b'\t' && lines().count() > 1 && lines().all(|line| line.split('\t').count() == self.len())
    }
}

impl Unescaped {
    #[inline(never)]
    fn fill(&mut self, text: &str, mut start: usize, field_ends: &[usize], dialect: Dialect) -> Oddity {
        let mut oddity = Oddity::Harmless;
        self.text.clear();
        self.field_ends.clear();
        for &end in field_ends {
            match text[start..end].strip_prefix('"') {
                Some(quoted) => {
                    if !self.push_quoted(quoted, dialect).bytes().all(|byte| byte == b' ') {
                        oddity = Oddity::TextAfterQuote;
                    }
                }
                None => self.text.push_str(&text[start..end]),
            }
            self.field_ends.push(self.text.len());
            self.text.push(',');
            start = end + 1;
        }
        oddity
    }

    /// Adds a field whose opening quote comes before `rest`. Returns the text after its closing one.
    fn push_quoted<'t>(&mut self, mut rest: &'t str, dialect: Dialect) -> &'t str {
        self.text.push('"');
        while let Some(mark) = memchr::memchr2(b'"', dialect.escape.unwrap_or(b'"'), rest.as_bytes()) {
            self.text.push_str(&rest[..mark]);
            let is_quote = rest.as_bytes()[mark] == b'"';
            rest = &rest[mark + 1..];
            if is_quote && !rest.starts_with('"') {
                break;
            }
            let mut chars = rest.chars();
            self.text.extend(chars.next());
            rest = chars.as_str();
        }
        self.text.push_str(rest);
        self.text.push('"');
        rest
    }
}

/// Whether `record` has only separators and spaces, as an empty row of a spreadsheet has.
#[inline(always)]
pub(super) fn is_blank(record: &str, dialect: Dialect) -> bool {
    record.bytes().all(|byte| byte.is_ascii_whitespace() || byte == dialect.delimiter)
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
