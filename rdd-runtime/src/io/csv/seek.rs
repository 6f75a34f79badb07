//! Finding a record's start in the middle of a file, where a line end may be inside quotes.
//!
//! At the start of a line the parser is either inside quotes or outside. Both guesses are followed
//! from some way back. Almost any quoted field makes them agree, and then the state is certain.
//! Staying inside for longer than the record limit rules a guess out, since the piece that has that
//! record fails anyway. Only if neither happens is the file followed from its first record.

use super::Dialect;
use crate::base::Result;
use crate::io::chunks::first_line_len;
use crate::io::text::TextInput;

const FIRST_LOOK_BACK: u64 = 64 << 10;

/// Whether the parser is inside quotes after `bytes`, which start a field if not `inside`.
pub(super) fn ends_in_quotes(bytes: &[u8], inside: bool, dialect: Dialect) -> bool {
    let mut guess = Guess { inside, since: 0 };
    guess.follow(bytes, 0, dialect, drop);
    guess.inside
}

/// Whether a quoted field of `record` goes on after its closing quote, with more than spaces.
pub(super) fn has_text_after_quotes(record: &[u8], dialect: Dialect) -> bool {
    let goes_on = |quote: usize| {
        let next = record[quote + 1..].iter().find(|&&byte| byte != b' ' || byte == dialect.delimiter);
        record.get(quote + 1) != Some(&b'"')
            && next.is_some_and(|next| ![dialect.delimiter, b'\n', b'\r'].contains(next))
    };
    let mut found = false;
    Guess { inside: false, since: 0 }.follow(record, 0, dialect, |quote| found |= goes_on(quote));
    found
}

#[derive(Clone, Copy)]
struct Guess {
    inside: bool,
    /// The offset where the quoted field began, or later.
    since: u64,
}

impl Guess {
    /// Calls `closed` with the place of each quote that ends a field unless another follows.
    fn follow(&mut self, bytes: &[u8], offset: u64, dialect: Dialect, mut closed: impl FnMut(usize)) {
        let mut closed_at = None;
        for quote in memchr::memchr_iter(b'"', bytes) {
            let before = quote.checked_sub(1);
            if self.inside {
                let escapes = bytes[..quote].iter().rev().take_while(|&&byte| Some(byte) == dialect.escape).count();
                if escapes % 2 == 1 {
                    continue;
                }
                (self.inside, closed_at) = (false, Some(quote));
                closed(quote);
            } else if before.is_none_or(|before| [dialect.delimiter, b'\n', b'\r'].contains(&bytes[before])) {
                *self = Self { inside: true, since: offset + quote as u64 };
            } else {
                // A doubled quote carries the field on. Any other in the middle of a field is text.
                self.inside = closed_at == before;
            }
        }
    }
}

/// The offset of the first record that starts in the piece, if one does.
pub(super) fn first_record(text: &mut TextInput<'_>, first_of_file: u64, dialect: Dialect) -> Result<Option<u64>> {
    let Some(line) = text.line_start(text.owned.clone())? else { return Ok(None) };
    if !dialect.has_quotes {
        return Ok(Some(line));
    }
    let limit = text.place.options.record_limit as u64;
    let mut look_backs = [FIRST_LOOK_BACK, limit.saturating_add(FIRST_LOOK_BACK), u64::MAX].into_iter();
    let mut inside = loop {
        let back = line.saturating_sub(look_backs.next().expect("the last look back is certain"));
        let certain = back <= first_of_file;
        let from = if certain { first_of_file } else { text.line_start(back..line)?.unwrap_or(line) };
        let mut guesses = [false, !certain].map(|inside| Guess { inside, since: from });
        text.seek(from)?;
        while text.chunks.position() < line
            && let Some(chunk) = text.place.next(&mut text.chunks, 0)?
        {
            let bytes = &chunk.bytes[..(line - chunk.offset).min(chunk.bytes.len() as u64) as usize];
            guesses.iter_mut().for_each(|guess| guess.follow(bytes, chunk.offset, dialect, drop));
        }
        match guesses.map(|guess| (guess.inside, line - guess.since > limit)) {
            [(a, _), (b, _)] if a == b => break a,
            [(true, true), _] | [_, (true, true)] => break false,
            _ => {}
        }
    };

    text.seek(line)?;
    let mut start = line;
    while inside && let Some(chunk) = text.place.next(&mut text.chunks, 0)? {
        let mut rest = chunk.bytes;
        while inside && let Some(line) = rest.split_off(..first_line_len(rest)).filter(|line| !line.is_empty()) {
            inside = ends_in_quotes(line, true, dialect);
            start += line.len() as u64;
        }
        if start >= text.owned.end {
            break;
        }
    }
    Ok((!inside && start < text.owned.end).then_some(start))
}
