//! Telling the separators of CSV from those inside quotes, 64 bytes at a time.
//!
//! Each mask has a bit for each byte of a block. A quote opens a field only at the field's start, and any other
//! outside quotes is text. Most files have no such quote, and then the bytes inside quotes are those after an odd
//! number of them.

use super::Dialect;
use crate::io::chunks::mask;

pub(super) const BLOCK_BYTES: usize = 64;

/// What a block has.
pub(super) struct Marks {
    /// The separators and line ends outside quotes. Of a CRLF, only the CR.
    pub field_ends: u64,
    pub record_ends: u64,
    /// Places in fields that are more than plain text between two quotes: a doubled or an escaped quote, a line
    /// break, or text after the closing quote.
    pub oddities: u64,
}

/// Remembers how the last block ended. Each mask here has at most its lowest bit set, for the next byte.
pub(super) struct Scanner {
    dialect: Dialect,
    /// All ones while inside quotes.
    inside: u64,
    may_open: u64,
    after_closing: u64,
    after_cr: u64,
    starts_line: u64,
    escaped: u64,
    is_in_comment: bool,
}

impl Scanner {
    /// For text that starts with a line.
    pub fn new(dialect: Dialect, is_inside: bool) -> Self {
        let inside = if is_inside { u64::MAX } else { 0 };
        Self {
            dialect,
            inside,
            may_open: 1,
            after_closing: 0,
            after_cr: 0,
            starts_line: 1,
            escaped: 0,
            is_in_comment: false,
        }
    }

    pub fn is_inside(&self) -> bool {
        self.inside != 0
    }

    #[inline(always)]
    pub fn scan(&mut self, block: &[u8; BLOCK_BYTES]) -> Marks {
        self.scan_with(block, mask)
    }

    /// `mask` must do what [`mask`] does.
    #[inline(always)]
    pub fn scan_with(&mut self, block: &[u8; BLOCK_BYTES], mask: impl Fn(&[u8; BLOCK_BYTES], u8) -> u64) -> Marks {
        let (lf, cr, delimiters) = (mask(block, b'\n'), mask(block, b'\r'), mask(block, self.dialect.delimiter));
        let (breaks, separators) = (lf | cr, lf | cr | delimiters);
        let line_ends = cr | lf & !(cr << 1 | self.after_cr);

        let (mut quotes, mut escapes) = (if self.dialect.has_quotes { mask(block, b'"') } else { 0 }, 0);
        let mut inside = odd_so_far(quotes) ^ self.inside;
        let strays = quotes & inside & !((separators | quotes) << 1 | self.may_open);
        if strays != 0 || self.dialect.escape.is_some() || self.dialect.comment.is_some() {
            (quotes, escapes) = self.sort_out(block, quotes, separators, breaks);
            inside = odd_so_far(quotes) ^ self.inside;
        }
        let closing = quotes & !inside;
        let oddities = (closing << 1 | self.after_closing) & !separators | inside & breaks | escapes;

        self.inside = (inside.cast_signed() >> 63).cast_unsigned();
        (self.may_open, self.after_closing, self.after_cr) = ((separators | quotes) >> 63, closing >> 63, cr >> 63);
        Marks { field_ends: (delimiters | line_ends) & !inside, record_ends: line_ends & !inside, oddities }
    }

    /// Goes through a block mark by mark. Returns the quotes that open or close, and the escapes that escape.
    #[inline(always)]
    fn sort_out(&mut self, block: &[u8; BLOCK_BYTES], quotes: u64, separators: u64, breaks: u64) -> (u64, u64) {
        let find = |byte: Option<u8>| byte.map_or(0, |byte| mask(block, byte));
        let (escapes, comments) = (find(self.dialect.escape), find(self.dialect.comment));
        let comments = comments & (breaks << 1 | self.starts_line);
        let (mut is_inside, mut true_quotes, mut true_escapes) = (self.is_inside(), 0, 0);
        let mut marks = quotes | escapes | comments | breaks;
        while marks != 0 {
            let bit = 1 << marks.trailing_zeros();
            marks ^= bit;
            let is_escaped = (true_escapes << 1 | self.escaped) & bit != 0;
            let may_open = ((separators | true_quotes) << 1 | self.may_open) & bit != 0;
            if self.is_in_comment {
                self.is_in_comment = breaks & bit == 0;
            } else if is_inside && escapes & bit != 0 && !is_escaped {
                true_escapes |= bit;
            } else if quotes & bit != 0 && !is_escaped && (is_inside || may_open) {
                true_quotes |= bit;
                is_inside = !is_inside;
            } else if comments & bit != 0 && !is_inside {
                self.is_in_comment = true;
            }
        }
        (self.starts_line, self.escaped) = (breaks >> 63, true_escapes >> 63);
        (true_quotes, true_escapes)
    }
}

/// Sets each bit at or above which an odd number of `bits` have been passed.
#[inline(always)]
fn odd_so_far(bits: u64) -> u64 {
    let mut odd = bits;
    for step in 0..u64::BITS.ilog2() {
        odd ^= odd << (1 << step);
    }
    odd
}
