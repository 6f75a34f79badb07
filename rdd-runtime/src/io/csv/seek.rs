//! Finding a record's start in the middle of a file, where a line end may be inside quotes.
//!
//! At the start of a line the scanner is either inside quotes or outside. Both guesses are followed from some way
//! back. Almost any quoted field makes them agree, and then the state is certain. So it is where another task has
//! begun a record. A guess that ends no record for longer than the record limit is ruled out, since the piece that
//! has that record fails anyway.

use super::Dialect;
use super::scan::Scanner;
use crate::base::Result;
use crate::io::chunks::{Blocks, count_lines, first_line_len};
use crate::io::survey::Summary;
use crate::io::text::TextInput;

/// What some lines do to each guess: first to that of starting outside quotes, then to that of starting inside.
#[derive(Clone, Copy)]
pub(super) struct Quoting([Outcome; 2]);

#[derive(Clone, Copy)]
struct Outcome {
    ends_inside: bool,
    ends_a_record: bool,
}

impl Quoting {
    /// That of lines which are known to be whole records.
    pub(super) const OF_RECORDS: Self = Self([Outcome { ends_inside: false, ends_a_record: true }; 2]);

    fn of(lines: &[u8], dialect: Dialect) -> Self {
        if memchr::memchr(b'"', lines).is_none() {
            return Self([false, true].map(|ends_inside| Outcome { ends_inside, ends_a_record: !ends_inside }));
        }
        Self([false, true].map(|starts_inside| {
            let (mut scanner, mut record_ends) = (Scanner::new(dialect, starts_inside), 0);
            Blocks::of(lines).iter().for_each(|(_, block)| record_ends |= scanner.scan(block).record_ends);
            Outcome { ends_inside: scanner.is_inside(), ends_a_record: record_ends != 0 }
        }))
    }

    /// Whether the lines end inside quotes, if they settle that.
    fn verdict(self, is_past_limit: bool) -> Option<bool> {
        let Self([outside, inside]) = self;
        match (outside.ends_a_record, inside.ends_a_record) {
            _ if outside.ends_inside == inside.ends_inside => Some(outside.ends_inside),
            (_, false) if is_past_limit => Some(outside.ends_inside),
            (false, _) if is_past_limit => Some(inside.ends_inside),
            _ => None,
        }
    }
}

impl Default for Quoting {
    fn default() -> Self {
        Self([false, true].map(|ends_inside| Outcome { ends_inside, ends_a_record: false }))
    }
}

impl Summary for Quoting {
    fn then(self, later: Self) -> Self {
        Self(self.0.map(|earlier| {
            let later = later.0[usize::from(earlier.ends_inside)];
            Outcome { ends_a_record: earlier.ends_a_record || later.ends_a_record, ..later }
        }))
    }
}

/// Goes to the first record that starts in the piece. Returns `false` if none does.
pub(super) fn first_record(text: &mut TextInput<'_>, first_of_file: u64, dialect: Dialect) -> Result<bool> {
    let Some(line) = text.first_owned_line()? else { return Ok(false) };
    text.seek(line)?;
    if !dialect.has_quotes || !starts_inside(text, first_of_file..line, dialect)? {
        return Ok(true);
    }
    while text.chunks.position() < text.owned.end
        && let Some(chunk) = text.place.next(&mut text.chunks, 0)?
    {
        let mut scanner = Scanner::new(dialect, true);
        let record_end = Blocks::of(chunk.bytes).iter().find_map(|(offset, block)| {
            let record_ends = scanner.scan(block).record_ends;
            (record_ends != 0).then(|| offset + record_ends.trailing_zeros() as usize)
        });
        if let Some(end) = record_end {
            let start = chunk.offset + (end + first_line_len(&chunk.bytes[end..])) as u64;
            return text.seek(start).map(|()| start < text.owned.end);
        }
    }
    Ok(false)
}

/// Whether the line after `before`, which starts with the file's first record, starts inside quotes.
fn starts_inside(text: &TextInput<'_>, before: std::ops::Range<u64>, dialect: Dialect) -> Result<bool> {
    let (file, shared, limit) = (text.place.file, text.place.shared, text.place.options.record_limit);
    let verdict = std::cell::Cell::new(None);
    let is_enough = |quoting: Quoting, len: u64| {
        verdict.set(quoting.verdict(len > (limit as u64).saturating_add(2)));
        verdict.get().is_some()
    };
    let summarise = |lines: &[u8], offset: u64| {
        shared.lines.note(offset..offset + lines.len() as u64, count_lines(lines));
        Quoting::of(lines, dialect)
    };
    let quoting = shared.csv.quoting.look_back((file, limit), before, is_enough, summarise);
    let Quoting([from_outside, _]) = quoting.map_err(|error| file.error(error))?;
    Ok(verdict.get().unwrap_or(from_outside.ends_inside))
}
