//! Finding a file's header, which settles its separator and its columns.

use std::collections::BTreeSet;

use super::record::{Record, Unescaped};
use super::split::Splitter;
use super::{CsvOptions, Dialect};
use crate::base::Result;
use crate::io::BOM;
use crate::io::chunks::{count_lines, first_line_len};
use crate::io::fields::{Fields, match_columns};
use crate::io::text::TextInput;
use crate::io::values::has_decimal_comma;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header must be among this many records, and start within this many bytes.
const RECORDS_SEARCHED: usize = 100;
const BYTES_SEARCHED: usize = 64 << 10;

/// How the records of one file map to rows.
#[derive(Default)]
pub(super) struct Columns {
    pub dialect: Dialect,
    /// The header as it stands in the file, without its line end.
    pub header: String,
    /// The file starts with a line like `sep=;`.
    pub declares_delimiter: bool,
    /// How many fields each record has.
    pub count: usize,
    /// Empty if the file has no header.
    pub headings: Vec<String>,
    /// For a struct, the column of each of its fields that the header has.
    pub named: Vec<(usize, &'static str)>,
    /// The columns that a row takes as a sequence: those that are `named` if there are any, or else all.
    pub in_order: Vec<usize>,
    /// The header has a space after each separator, which so belongs to no field.
    pub is_spaced: bool,
    /// The columns in which the first records have numbers with a comma.
    pub decimal_commas: Vec<usize>,
}

impl Columns {
    /// A quick test that every comment, `sep=` line and header passes, and few rows do.
    #[inline(always)]
    pub fn may_be_other_than_row(&self, record: &str) -> bool {
        let (record, header) = (record.as_bytes(), self.header.as_bytes());
        let is_like_header = record.first_chunk::<4>().zip(header.first_chunk()).is_none_or(|(a, b)| a == b);
        is_like_header && !header.is_empty()
            || record.starts_with(BOM.as_bytes())
            || self.dialect.is_comment(record)
            || self.declares_delimiter && record.starts_with(b"sep=")
    }

    /// A quicker test yet, which blank records pass too.
    pub fn may_start_other_than_row(&self, byte: u8) -> bool {
        let firsts =
            [self.header.bytes().next(), BOM.bytes().next(), self.dialect.comment, Some(self.dialect.delimiter)];
        byte.is_ascii_whitespace() || firsts.contains(&Some(byte)) || self.declares_delimiter && byte == b's'
    }

    /// Whether `record` is the file's `sep=` line again.
    pub fn is_declaration(&self, record: &str) -> bool {
        self.declares_delimiter && declared_delimiter(record.strip_prefix(BOM).unwrap_or(record).as_bytes()).0.is_some()
    }

    /// Whether `record` is the header again, as where files have been joined end to end.
    pub fn is_header(&self, record: &str) -> bool {
        let rest = record.strip_prefix(BOM).unwrap_or(record).strip_prefix(&self.header);
        !self.header.is_empty() && matches!(rest, Some("" | "\n" | "\r" | "\r\n"))
    }
}

/// A record near the top of the file, as one separator cuts it.
struct Candidate {
    dialect: Dialect,
    raw: String,
    fields: Vec<String>,
    /// Where it ends in the text.
    end: usize,
}

/// Reads past the header. Returns how much of the last chunk comes after it, or `None` if the file
/// has no records at all.
pub(super) fn find(text: &mut TextInput<'_>, fields: Fields) -> Result<Option<(Columns, usize)>> {
    let TextInput { chunks, place, .. } = text;
    let mut put_back = 0;
    loop {
        let Some(chunk) = place.next(chunks, put_back)? else { return Ok(None) };
        put_back = chunk.bytes.len();
        if !chunk.is_last && put_back < BYTES_SEARCHED {
            continue;
        }
        let options = &place.options.csv;
        let (declared, start) = declared_delimiter(chunk.bytes);
        let named = options.delimiter.or(declared);
        let delimiters = named.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let records = |&delimiter| candidates(chunk.bytes, start, options.dialect(delimiter));
        let found = match fields {
            Fields::Named(names) if options.header != Some(false) => by_names(delimiters.iter().map(records), names),
            _ => by_position(delimiters.iter().filter_map(|d| records(d).next()).collect(), fields, options),
        };
        let (mut columns, end) = match found {
            Ok((columns, end)) => (columns, end.max(start)),
            Err(_)
                if chunk.is_last
                    && chunk.bytes[start..].iter().all(|b| b.is_ascii_whitespace() || delimiters.contains(b)) =>
            {
                return Ok(None);
            }
            Err(_) if place.text(&chunk.bytes[..first_line_len(chunk.bytes)]).is_none() => {
                return Err(place.error(place.not_text()));
            }
            Err(problem) => return Err(place.file.error(problem)),
        };
        if place.text(&chunk.bytes[..end]).is_none() {
            return Err(place.error(place.not_text()));
        }
        columns.declares_delimiter = declared.is_some();
        columns.decimal_commas = decimal_commas(candidates(chunk.bytes, end, columns.dialect));
        columns.in_order = match &columns.named[..] {
            [] => (0..columns.count).collect(),
            named => named.iter().map(|&(column, _)| column).collect(),
        };
        place.line.set(count_lines(&chunk.bytes[..end]));
        return Ok(Some((columns, chunk.bytes.len() - end)));
    }
}

/// The delimiter in a first line such as Excel's `sep=;`, and the length of that line.
fn declared_delimiter(text: &[u8]) -> (Option<u8>, usize) {
    match text {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..]
            if delimiter.is_ascii_punctuation() || *delimiter == b'\t' =>
        {
            (Some(*delimiter).filter(|delimiter| *delimiter != b'"'), first_line_len(text))
        }
        _ => (None, 0),
    }
}

/// The first records from `start` on that are not blank. Lines that start with `#` may be comments or the
/// header, so they are among these, and do not count towards the limit.
fn candidates(text: &[u8], start: usize, dialect: Dialect) -> impl Iterator<Item = Candidate> {
    let (mut splitter, mut room, mut end, mut counted) = (Splitter::new(dialect), Unescaped::default(), start, 0);
    std::iter::from_fn(move || {
        while counted < RECORDS_SEARCHED && end < text.len() {
            let mut rest = &text[end..];
            if dialect.is_comment(rest) {
                end += first_line_len(rest);
                continue;
            }
            // A quote in what may be a comment must not swallow the lines below.
            let may_be_comment = rest[0] == b'#' && counted == 0;
            if may_be_comment {
                rest = &rest[..first_line_len(rest)];
            }
            let Some(len) = splitter.split(rest, 0).next().map(|cut| cut.range.end) else {
                end += may_be_comment.then_some(rest.len())?;
                continue;
            };
            end += len;
            let raw = String::from_utf8_lossy(&rest[..len]);
            let record = Record::new(&raw, &splitter.split(raw.as_bytes(), 0).next()?, dialect, &mut room);
            if !record.is_blank(dialect) {
                counted += usize::from(!may_be_comment);
                let fields = record.fields().map(heading).collect();
                return Some(Candidate { dialect, raw: raw.trim_end_matches(['\r', '\n']).to_owned(), fields, end });
            }
        }
        None
    })
}

/// A quote after a separator's space does not open a field for the scanner, so its quotes are still there.
fn heading(field: &str) -> String {
    match field.strip_prefix(" \"").and_then(|rest| rest.strip_suffix('"')) {
        Some(unquoted) => format!(" {unquoted}"),
        None => field.to_owned(),
    }
}

fn decimal_commas(records: impl Iterator<Item = Candidate>) -> Vec<usize> {
    let fields = records.flat_map(|record| record.fields.into_iter().enumerate());
    Vec::from_iter(BTreeSet::from_iter(fields.filter(|(_, field)| has_decimal_comma(field)).map(|(column, _)| column)))
}

/// The earliest record that has the most of `names`.
fn by_names(
    readings: impl Iterator<Item = impl Iterator<Item = Candidate>>,
    names: &'static [&'static str],
) -> Result<(Columns, usize), String> {
    let score =
        |candidate: &Candidate| match_columns(&candidate.fields, names).map_or(names.len(), |found| found.len());
    let (mut best, mut first) = (Vec::<(usize, Candidate)>::new(), None);
    for records in readings {
        let (mut top, mut follows_hash) = (None::<(usize, Candidate)>, false);
        for candidate in records {
            first.get_or_insert_with(|| candidate.raw.clone());
            let (found, starts_with_hash) = (score(&candidate), candidate.raw.starts_with('#'));
            // A comment may quote the header, so the line below wins if it has as many names.
            let is_better = |(most, top): &(usize, Candidate)| {
                found > *most || found == *most && follows_hash && top.raw.starts_with('#')
            };
            if found > 0 && top.as_ref().is_none_or(is_better) {
                top = Some((found, candidate));
            }
            if found == names.len() && !starts_with_hash {
                break;
            }
            follows_hash = starts_with_hash;
        }
        best.extend(top);
    }
    best.sort_by_key(|(score, candidate)| (std::cmp::Reverse(*score), candidate.end));
    let mut best = best.into_iter();
    let Some((score, header)) = best.next() else {
        let first: String = first.unwrap_or_default().chars().take(200).collect();
        return Err(format!(
            "no header with any of the fields {names:?} is in the first {RECORDS_SEARCHED} records, which start with \
             {first:?}; use `.no_header()` if there is none, or `.delimiter(..)` if the separator is unusual"
        ));
    };
    if let Some((_, rival)) =
        best.find(|(s, rival)| (*s, rival.end) == (score, header.end) && rival.fields != header.fields)
    {
        return Err(two_readings(&header, &rival));
    }
    let named = match_columns(&header.fields, names)?;
    let Candidate { dialect, raw: header, fields: headings, end } = header;
    let (count, is_spaced) = (headings.len(), is_spaced(&headings));
    Ok((Columns { dialect, header, count, is_spaced, headings, named, ..Columns::default() }, end))
}

/// The first record, cut by the one separator that can be meant.
fn by_position(mut firsts: Vec<Candidate>, fields: Fields, options: &CsvOptions) -> Result<(Columns, usize), String> {
    let wanted = if let Fields::Positions(len) = fields { len } else { None };
    // A header may be padded with empty fields, which another separator would make a part of its last heading.
    let is_padded =
        |first: &Candidate, len: usize| first.fields.len() > len && first.fields[len..].iter().all(String::is_empty);
    if let Some(len) = wanted.filter(|_| options.header != Some(false))
        && let Some(padded) = firsts.iter().position(|first| is_padded(first, len))
    {
        firsts = vec![firsts.swap_remove(padded)];
        firsts[0].fields.truncate(len);
    }
    let fits = |candidate: &Candidate| wanted.map_or(candidate.fields.len() > 1, |len| candidate.fields.len() == len);
    let first = match &Vec::from_iter(firsts.iter().filter(|candidate| fits(candidate)))[..] {
        [a, b, ..] if a.fields != b.fields => return Err(two_readings(a, b)),
        _ if firsts.is_empty() && options.header == Some(false) => {
            let (dialect, count) = (options.dialect(options.delimiter.unwrap_or(b',')), wanted.unwrap_or(1));
            return Ok((Columns { dialect, count, ..Columns::default() }, 0));
        }
        _ if firsts.is_empty() => return Err("its header has a quote that never closes".to_owned()),
        _ => firsts.swap_remove(firsts.iter().position(fits).unwrap_or(0)),
    };
    let columns = Columns { dialect: first.dialect, count: first.fields.len(), ..Columns::default() };
    if options.header == Some(false) {
        return Ok((Columns { count: wanted.unwrap_or(columns.count), ..columns }, 0));
    }
    let is_value = |field: &str| field.parse::<f64>().is_ok_and(f64::is_finite) || field.parse::<bool>().is_ok();
    let may_be_row = first.fields.iter().any(|field| is_value(field.trim()));
    if first.raw.starts_with('#') && options.header.is_none() && fields == Fields::Open {
        let record = &first.raw;
        return Err(format!(
            "{record:?} could be the header or a comment; say which with `.header()` or `.comment(b'#')`"
        ));
    }
    // A map's headings may be numbers, unless its real header may have been taken for a comment.
    if may_be_row && (fields != Fields::Open || options.comment.is_some()) && options.header.is_none() {
        return Err(could_be_a_row(&first.fields));
    }
    let headings: Vec<String> = first.fields.iter().map(|heading| heading.trim().to_owned()).collect();
    let repeated = |(index, heading): &(usize, &String)| !heading.is_empty() && headings[..*index].contains(heading);
    match headings.iter().enumerate().find(repeated) {
        Some((_, heading)) if fields == Fields::Open => Err(format!("several columns have the heading {heading:?}")),
        _ => Ok((Columns { headings, is_spaced: is_spaced(&first.fields), header: first.raw, ..columns }, first.end)),
    }
}

pub(super) fn could_be_a_row(fields: &[String]) -> String {
    format!("its first record, {fields:?}, could be a header or a row; say which with `.header()` or `.no_header()`")
}

fn is_spaced(headings: &[String]) -> bool {
    headings.len() > 1 && headings.iter().skip(1).all(|heading| heading.starts_with(' '))
}

fn two_readings(a: &Candidate, b: &Candidate) -> String {
    let [a, b] = [a, b].map(|candidate| char::from(candidate.dialect.delimiter));
    format!("its separator could be {a:?} or {b:?}; say which with `.delimiter(..)`")
}
